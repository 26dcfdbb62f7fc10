// The cluster and the identity that the person chose, as the flags that kubectl and Helm need to choose the same.
import { AsyncLocalStorage } from 'node:async_hooks';

/** There is no token here, so no printed command can carry one. */
export interface ConnectionFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly cluster?: string;
  readonly user?: string;
  readonly server?: string;
  readonly certificateAuthority?: string;
  readonly clientCertificate?: string;
  readonly clientKey?: string;
  readonly insecureSkipTlsVerify?: boolean;
  readonly tlsServerName?: string;
  /** The user to impersonate. */
  readonly as?: string;
  readonly asGroup?: readonly string[];
  readonly asUid?: string;
}

interface ChosenCluster {
  readonly flags: ConnectionFlags;
  /** What the flags and the kubeconfig led to. Absent until a command connects. */
  readonly resolved?: { readonly context: string | undefined; readonly server: string };
}

/** Helm's name for each flag, where it has the flag. kubectl's name is the key in kebab case. */
const HELM_FLAGS: Readonly<Record<keyof ConnectionFlags, string | undefined>> = {
  kubeconfig: '--kubeconfig',
  context: '--kube-context',
  cluster: undefined,
  user: undefined,
  server: '--kube-apiserver',
  certificateAuthority: '--kube-ca-file',
  clientCertificate: undefined,
  clientKey: undefined,
  insecureSkipTlsVerify: '--kube-insecure-skip-tls-verify',
  tlsServerName: '--kube-tls-server-name',
  as: '--kube-as-user',
  asGroup: '--kube-as-group',
  asUid: undefined,
};

/** The daemons never set this: other people read their messages, and have their own kubeconfig. */
let ofProcess: ChosenCluster = { flags: {} };
const ofTask = new AsyncLocalStorage<ChosenCluster>();

/** Every command that is printed from now on is for this cluster. */
export function useCluster(cluster: ChosenCluster): void {
  ofProcess = cluster;
}

/** As `useCluster`, but only for `work` and what it awaits, so one process can answer for several clusters at once. */
export function withCluster<T>(cluster: ChosenCluster, work: () => T): T {
  return ofTask.run(cluster, work);
}

function chosen(): ChosenCluster {
  return ofTask.getStore() ?? ofProcess;
}

/** The commands that `build` prints are for the same cluster, but impersonate nobody. */
export function withoutImpersonation<T>(build: () => T): T {
  const { as: _user, asGroup: _groups, asUid: _uid, ...flags } = chosen().flags;
  return withCluster({ ...chosen(), flags }, build);
}

function withoutUserInfo(server: string): string {
  return server.replace(/^(\w+:\/\/)?.*@/s, '$1');
}

export function connectionWords(tool: 'kubectl' | 'helm'): string[] {
  const { flags, resolved } = chosen();
  // Helm has no --cluster. Without the address, it would use the cluster of the context.
  const server = flags.server ?? (tool === 'helm' && flags.cluster ? resolved?.server : undefined);
  const values: ConnectionFlags = { ...flags, server: server && withoutUserInfo(server) };
  return Object.entries(HELM_FLAGS).flatMap(([name, helmFlag]) => {
    const flag = tool === 'helm' ? helmFlag : `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    const value = values[name as keyof ConnectionFlags];
    if (!flag || !value) return [];
    return value === true ? [flag] : [value].flat().flatMap((each) => [flag, each]);
  });
}

/** `context prod (https://10.0.0.1:6443)`, for a prompt or a plan. Undefined until a command connects. */
export function clusterName(): string | undefined {
  const { flags, resolved } = chosen();
  if (!resolved) return undefined;
  const server = withoutUserInfo(resolved.server);
  // --server and --cluster replace the cluster of the context, so its name would mislead.
  if (flags.server) return server;
  if (flags.cluster) return `cluster ${flags.cluster} (${server})`;
  return resolved.context ? `context ${resolved.context} (${server})` : server;
}
