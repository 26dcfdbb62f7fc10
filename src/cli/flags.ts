import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Api } from '../cluster/client/api.ts';
import type { ClusterConfig } from '../cluster/kubeconfig/kubeconfig.ts';
import type { ClusterFlags } from '../cluster/kubeconfig/kubeconfig-entries.ts';
import { useCluster } from '../kube/connection-flags.ts';
import type { Policy } from '../policy/policy.ts';
import type { PolicyFlags } from '../policy/store.ts';
import { MODES } from '../rules/finding.ts';
import { messageOf, UserError } from '../util/errors.ts';
import { parseDuration, parseTime } from '../util/time.ts';

export interface KubectlFlags extends ClusterFlags {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly requestTimeout?: number;
}

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('Give a port from 0 to 65535.');
}

export function duration(text: string): number {
  const milliseconds = text === '0' ? 0 : parseDuration(text);
  if (milliseconds === undefined) throw new InvalidArgumentError('Give a duration such as 30s or 5m.');
  return milliseconds;
}

/** The default and the limits are written as a user would write them. */
export function durationOption(
  flags: string,
  description: string,
  initial: string,
  [least = '0', most]: readonly string[] = [],
): Option {
  return new Option(flags, description).default(duration(initial), initial).argParser((text) => {
    const given = duration(text);
    if (given >= duration(least) && given <= duration(most ?? text)) return given;
    throw new InvalidArgumentError(most ? `Give a duration from ${least} to ${most}.` : `Give at least ${least}.`);
  });
}

/** kubectl accepts `-n=shop`. */
export const withoutEquals = (text: string): string => text.replace(/^=/, '');

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function nowOption(description = 'use this RFC 3339 time as the current time'): Option {
  return new Option('--now <time>', description).argParser((text) => {
    const time = parseTime(text);
    if (time === undefined) throw new InvalidArgumentError('Give a time such as 2027-01-31T09:30:00Z.');
    return time;
  });
}

export function oneOf<T extends string>(choices: readonly T[], text: string): T {
  if (choices.includes(text as T)) return text as T;
  throw new InvalidArgumentError(`Choose one of: ${choices.join(', ')}.`);
}

/** The first format is the default. */
export function outputOption(formats: readonly string[]): Option {
  return new Option('-o, --output <format>', 'the output format')
    .choices(formats)
    .default(formats[0])
    .argParser((text) => oneOf(formats, withoutEquals(text)));
}

export function examples(command: Command, lines: readonly string[]): Command {
  const text = ['\nExamples:', ...lines].join('\n  ');
  return command.addHelpText('after', text.replaceAll('$0', command.parent?.name() ?? 'graceguard'));
}

export function withPolicyFlags(command: Command): Command {
  return command
    .option('--policy <path>', 'a policy file or folder (default: the built-in policy)')
    .addOption(new Option('--mode <mode>', "replaces the policy's mode").choices(MODES));
}

export async function policyFrom({ policy, mode }: PolicyFlags): Promise<Policy> {
  // Loaded on demand, since a policy brings every rule with it and the agent needs none.
  if (policy === undefined) return new (await import('../policy/policy.ts')).Policy({}, mode);
  return (await import('../policy/load.ts')).loadPolicy(policy, mode);
}

/** `namespace` is the help for -n. `cluster: false` leaves --cluster to a command that has its own. */
export function withKubectlFlags(
  command: Command,
  { allNamespaces = true, cluster = true, namespace = "the namespace (default: the context's)" } = {},
): Command {
  command.option('-n, --namespace <name>', namespace, withoutEquals);
  if (allNamespaces) command.option('-A, --all-namespaces', 'every namespace');
  command
    .optionsGroup('Connection, as in kubectl:')
    .option('--kubeconfig <file>', 'the kubeconfig (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', 'the kubeconfig context');
  if (cluster) command.option('--cluster <name>', "a kubeconfig cluster, in place of the context's");
  command
    .option('--user <name>', "a kubeconfig user, in place of the context's")
    .option('-s, --server <url>', 'the API server', withoutEquals)
    .option('--token <token>', 'a bearer token')
    .option('--certificate-authority <file>', "the API server's CA")
    .option('--client-certificate <file>', 'a client certificate')
    .option('--client-key <file>', 'the key for --client-certificate')
    .option('--tls-server-name <name>', "the name to expect in the API server's certificate")
    .option('--insecure-skip-tls-verify', "do not check the API server's certificate")
    .option('--as <user>', 'a user to impersonate')
    .option('--as-group <group>', 'with --as: a group (repeatable)', repeated)
    .option('--as-uid <uid>', 'with --as: a UID')
    .option('--request-timeout <duration>', 'the time limit for one API request (default: 30s)', duration)
    .optionsGroup('');
  // Before the action, so that errors and answers from files carry the flags too.
  return command.hook('preAction', () => useCluster({ flags: command.opts() }));
}

/** A client of the cluster that kubectl would use. It has not logged in, or sent anything. */
export async function openApi(flags: KubectlFlags): Promise<Api> {
  const [{ Api }, { takingTurns }, { userConfig }] = await Promise.all([
    import('../cluster/client/api.ts'),
    import('../cluster/client/turns.ts'),
    import('../cluster/kubeconfig/kubeconfig.ts'),
  ]);
  const load = userConfig(flags);
  const loadAndNote = async (): Promise<ClusterConfig> => {
    const config = await load();
    useCluster({ flags, resolved: { context: config.context, server: config.cluster.server } });
    return config;
  };
  return Api.open(loadAndNote, { timeout: flags.requestTimeout || undefined, turns: takingTurns() });
}

/** Fails early: otherwise a dead cluster would give only "unknown" lookups. */
export async function requireAnswer(api: Api, flags: KubectlFlags, signal?: AbortSignal): Promise<void> {
  const { statusOf } = await import('../cluster/client/api.ts');
  await api.send({ path: '/version', signal }).catch((error: unknown) => {
    const remedy = api.server.startsWith('http:') ? 'Credentials are never sent over http.' : 'Log in again.';
    if (statusOf(error) === 401) throw new Error(`${api.server} does not accept your credentials. ${remedy}`);
    if (statusOf(error) === 404 || error instanceof SyntaxError)
      throw new Error(`${api.server} does not answer as a Kubernetes API server: ${messageOf(error)}`);
    if (statusOf(error) !== 403) throw error;
  });
  // A proxy may drop the impersonation headers. Where the server will not say who is calling, this cannot be checked.
  const seen = flags.as && (await (await import('../cluster/client/inspection.ts')).whoAmI(api));
  if (seen && seen !== flags.as)
    throw new Error(`--as ${flags.as} did not reach ${api.server}: it sees you as ${seen}. Is a proxy dropping it?`);
}

export async function connect(flags: KubectlFlags): Promise<Api> {
  const api = await openApi(flags);
  await api.logIn();
  await requireAnswer(api, flags);
  return api;
}

/** Undefined for every namespace. */
export function namespaceFrom(flags: KubectlFlags, api: Api): string | undefined {
  return flags.allNamespaces ? undefined : (flags.namespace ?? api.namespace ?? 'default');
}

export function nodeName(text: string): string {
  if (/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('Give the name of a Node, such as worker-3.');
}

/** The limits of a timeout or an interval on a node. */
export const NODE_DURATIONS = ['1s', '1h'];

/** Returns the absolute path. */
export function checkRoot(root: string): string {
  if (existsSync(join(root, 'proc'))) return resolve(root);
  throw new UserError(
    `${join(root, 'proc')} does not exist. Run this on a Linux node, or give --root an unpacked capture.`,
  );
}
