import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { readTextSync } from '../files/text.ts';
import { messageOf, UserError } from '../model/errors.ts';

export interface ClusterFlags {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
  /** The user to impersonate. */
  readonly as?: string | undefined;
}

/** Reads the configuration afresh on each call, so that a rotated token is picked up. */
export type ConfigLoader = () => Promise<KubeConfig>;

export function insidePod(): boolean {
  const token = '/var/run/secrets/kubernetes.io/serviceaccount/token';
  return process.env.KUBERNETES_SERVICE_HOST !== undefined && existsSync(token);
}

// The client takes about a second to import, so only commands that reach a cluster pay for it.
async function emptyConfig(): Promise<KubeConfig> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  return new KubeConfig();
}

async function fromServiceAccount(): Promise<KubeConfig> {
  const config = await emptyConfig();
  config.loadFromCluster();
  return config;
}

interface RawUser {
  readonly name?: string;
  readonly user?: { readonly tokenFile?: string };
}

async function fromFile(file: string): Promise<KubeConfig> {
  const [config, { parse }] = await Promise.all([emptyConfig(), import('yaml')]);
  const text = readTextSync(file);
  try {
    const raw: { users?: RawUser[] } | null = parse(text, { merge: true, logLevel: 'error' });
    if (raw === null) return config;
    config.loadFromString(JSON.stringify(raw));
    config.makePathsAbsolute(dirname(resolve(file)));
    // The client does not know kubectl's `tokenFile`.
    config.users = config.users.map((user) => {
      const tokenFile = raw.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      return tokenFile ? { ...user, token: readTextSync(resolve(dirname(file), tokenFile)).trim() } : user;
    });
    return config;
  } catch (error) {
    throw new UserError(`${file} is not a usable kubeconfig: ${messageOf(error).split('\n')[0]}`);
  }
}

/** As in kubectl, the first file to define a name or a current context wins. The client's own merge differs. */
async function fromFiles(files: readonly string[], flags: ClusterFlags): Promise<KubeConfig> {
  const parts = await Promise.all(files.map(fromFile));
  const config = await emptyConfig();
  const currentContext = flags.context ?? parts.find((part) => part.currentContext)?.currentContext ?? '';
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts
      .flatMap((part) => part.users)
      .map((user) => (flags.as ? { ...user, impersonateUser: flags.as } : user)),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext,
  });
  if (!config.getCurrentCluster()) {
    const problem = currentContext ? `no context "${currentContext}" with a cluster` : 'no current context';
    throw new UserError(`${files.join(', ')}: ${problem}. Choose one with --context.`);
  }
  return config;
}

/** Finds a cluster as kubectl does. */
export function userConfig(flags: ClusterFlags): ConfigLoader {
  const listed = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = flags.kubeconfig ? [flags.kubeconfig] : listed.filter((file) => file && existsSync(file));
  if (files.length > 0) return () => fromFiles(files, flags);
  if (insidePod()) return fromServiceAccount;
  throw new UserError(`no cluster is configured: ${listed.join(', ')} not found. Pass --kubeconfig or set KUBECONFIG.`);
}

/** For long-running commands, which must never act on whatever a person's current context happens to be. */
export function serviceConfig(flags: ClusterFlags): ConfigLoader | undefined {
  const { kubeconfig } = flags;
  if (kubeconfig) return () => fromFiles([kubeconfig], flags);
  return insidePod() ? fromServiceAccount : undefined;
}
