// Chooses a cluster and a user as kubectl does. The client's own loader merges differently, and refuses a whole file
// for one bad entry.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { readTextSync } from '../../files/text.ts';
import { UserError, unlessThrown } from '../../util/errors.ts';
import { didYouMean } from '../../util/nearest.ts';
import { isRecord } from '../../util/prune.ts';
import {
  type ClusterEntry,
  type ClusterFlags,
  clusterWith,
  impersonationHeaders,
  type UserEntry,
  userWith,
} from './kubeconfig-entries.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const PATHS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

interface Entries {
  readonly cluster: Partial<ClusterEntry>;
  readonly user: UserEntry;
  readonly context: { readonly cluster?: string; readonly user?: string; readonly namespace?: string };
}

export interface ClusterConfig {
  /** The name of the kubeconfig's context, if one was used. */
  readonly context?: string | undefined;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
  readonly namespace: string | undefined;
  readonly impersonation: Readonly<Record<string, string[]>>;
}

/** Reads the configuration afresh on each call, so that a rotated token is picked up. */
export type ConfigLoader = () => Promise<ClusterConfig>;

export function insidePod(): boolean {
  return process.env.KUBERNETES_SERVICE_HOST !== undefined && existsSync(`${SERVICE_ACCOUNT}/token`);
}

function configOf({ cluster, user, context }: Entries, flags: ClusterFlags): ClusterConfig {
  const chosen = userWith(user, flags);
  return {
    cluster: clusterWith(cluster, flags),
    user: chosen,
    namespace: String(context.namespace ?? '').trim() || undefined,
    impersonation: impersonationHeaders(flags.as, chosen),
  };
}

async function fromServiceAccount(flags: ClusterFlags): Promise<ClusterConfig> {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const cluster = { server, 'certificate-authority': `${SERVICE_ACCOUNT}/ca.crt` };
  const context = { namespace: unlessThrown(() => readTextSync(`${SERVICE_ACCOUNT}/namespace`)) };
  return configOf({ cluster, context, user: { tokenFile: `${SERVICE_ACCOUNT}/token` } }, flags);
}

interface Kubeconfig {
  readonly folder: string;
  readonly content: Readonly<Record<string, unknown>>;
}

async function readKubeconfig(file: string): Promise<Kubeconfig> {
  const { parseDocuments } = await import('../../files/parse.ts');
  const [document] = parseDocuments(readTextSync(file), file);
  const content = document?.value ?? {};
  if (!isRecord(content)) throw new UserError(`${file} is not a usable kubeconfig: it is not a mapping.`);
  return { folder: dirname(resolve(file)), content };
}

/** Paths are relative to the file that gives them. A command is a path only if it has a slash. */
function withAbsolutePaths(entry: Record<string, unknown>, folder: string): object {
  const paths = PATHS.filter((key) => entry[key]).map((key) => [key, resolve(folder, String(entry[key]))]);
  const { exec } = entry;
  const isPath = isRecord(exec) && /[\\/]/.test(String(exec.command));
  return {
    ...entry,
    ...Object.fromEntries(paths),
    ...(isPath && { exec: { ...exec, command: resolve(folder, String(exec.command)) } }),
  };
}

/** The first file to define a name wins. Nothing is checked here, since an entry that is not used may be broken. */
function entriesIn<T extends keyof Entries>(files: readonly Kubeconfig[], type: T): Map<string, Entries[T]> {
  const entries = new Map<string, Entries[T]>();
  for (const { folder, content } of files) {
    for (const item of [content[`${type}s`]].flat().filter(isRecord)) {
      const [name, entry] = [String(item.name ?? ''), item[type]];
      if (name && !entries.has(name)) entries.set(name, withAbsolutePaths(isRecord(entry) ? entry : {}, folder));
    }
  }
  return entries;
}

async function fromFiles(paths: readonly string[], flags: ClusterFlags): Promise<ClusterConfig> {
  const files = await Promise.all(paths.map(readKubeconfig));
  const find = <T extends keyof Entries>(type: T, name: unknown, required: unknown): Entries[T] => {
    const entries = entriesIn(files, type);
    const entry = entries.get(String(name));
    if (entry || !required) return entry ?? {};
    const hint = didYouMean(String(name), entries.keys()) || `. Choose one with --${type}.`;
    throw new UserError(`${paths.join(', ')}: no ${type} "${name}"${hint}`);
  };
  const current = flags.context || files.map(({ content }) => content['current-context']).find(Boolean);
  const context = find('context', current, flags.context || (current && !flags.server));
  const cluster = find('cluster', flags.cluster || context.cluster, flags.cluster);
  if (!cluster.server && !flags.server) {
    const problem = current ? `context "${current}" has no cluster with a server` : 'no current context';
    throw new UserError(`${paths.join(', ')}: ${problem}.${flags.context ? '' : ' Choose one with --context.'}`);
  }
  const config = configOf({ context, cluster, user: find('user', flags.user || context.user, flags.user) }, flags);
  return { ...config, context: entriesIn(files, 'context').has(String(current)) ? String(current) : undefined };
}

function listedFiles(): string[] {
  return (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
}

function userFiles({ kubeconfig }: ClusterFlags): string[] {
  return kubeconfig ? [kubeconfig] : listedFiles().filter((file) => file && existsSync(file));
}

/** The names that --context, --cluster or --user could be given. */
export async function namesIn(type: keyof Entries, flags: ClusterFlags): Promise<string[]> {
  return [...entriesIn(await Promise.all(userFiles(flags).map(readKubeconfig)), type).keys()];
}

/** Credentials are reloaded during a long operation. A `use-context` elsewhere must not move it to another cluster. */
function pinnedToFirstCluster(paths: readonly string[], flags: ClusterFlags): ConfigLoader {
  let first: ClusterConfig | undefined;
  return async () => {
    const config = await fromFiles(paths, { ...flags, context: first?.context ?? flags.context });
    first ??= config;
    if (config.cluster.server === first.cluster.server) return config;
    const change = `from ${first.cluster.server} to ${config.cluster.server}`;
    throw new UserError(`${paths.join(', ')}: the server changed ${change} during this run.`);
  };
}

/** Finds a cluster as kubectl does. A pod's own token never goes to another server that --server names. */
export function userConfig(flags: ClusterFlags): ConfigLoader {
  const files = userFiles(flags);
  if (files.length > 0 || flags.server) return pinnedToFirstCluster(files, flags);
  if (insidePod()) return () => fromServiceAccount(flags);
  throw new UserError(
    `no cluster is configured: ${listedFiles().join(', ')} not found. Pass --kubeconfig or set KUBECONFIG.`,
  );
}

/** For long-running commands, which must never act on whatever a person's current context happens to be. */
export function serviceConfig(flags: ClusterFlags): ConfigLoader | undefined {
  const { kubeconfig } = flags;
  if (kubeconfig) return () => fromFiles([kubeconfig], flags);
  return insidePod() ? () => fromServiceAccount(flags) : undefined;
}
