// A kubeconfig's cluster and user, and how kubectl's flags override them.
import type { ConnectionFlags } from '../../kube/connection-flags.ts';
import { UserError } from '../../util/errors.ts';
import type { ExecConfig } from './exec-plugin.ts';

export interface ClusterEntry {
  readonly server: string;
  readonly 'certificate-authority'?: string;
  readonly 'certificate-authority-data'?: string;
  readonly 'insecure-skip-tls-verify'?: boolean;
  readonly 'tls-server-name'?: string;
  readonly 'proxy-url'?: string;
  readonly extensions?: readonly { readonly name?: string; readonly extension?: unknown }[];
}

export interface UserEntry {
  readonly as?: string;
  readonly 'as-uid'?: string;
  readonly 'as-groups'?: readonly string[];
  readonly 'as-user-extra'?: Readonly<Record<string, readonly string[]>>;
  readonly token?: string;
  readonly tokenFile?: string;
  readonly 'client-certificate'?: string;
  readonly 'client-key'?: string;
  readonly exec?: ExecConfig;
  readonly 'auth-provider'?: { readonly name?: string; readonly config?: Readonly<Record<string, string>> };
}

export interface ClusterFlags extends ConnectionFlags {
  readonly token?: string;
}

export function userWith(user: UserEntry, flags: ClusterFlags): UserEntry {
  return {
    ...user,
    ...(flags.token && { token: flags.token, tokenFile: undefined }),
    ...(flags.clientCertificate && { 'client-certificate': flags.clientCertificate }),
    ...(flags.clientKey && { 'client-key': flags.clientKey }),
    ...(flags.asGroup && { 'as-groups': flags.asGroup }),
    ...(flags.asUid && { 'as-uid': flags.asUid }),
  };
}

/** As in kubectl, `--as` replaces the kubeconfig's user name and keeps the rest. */
export function impersonationHeaders(flag: string | undefined, configured: UserEntry): Record<string, string[]> {
  const user = flag ?? (configured.as || undefined);
  const extras = Object.entries(configured['as-user-extra'] ?? {});
  const headers = Object.entries({
    'Impersonate-User': user,
    'Impersonate-Uid': configured['as-uid'] || undefined,
    'Impersonate-Group': configured['as-groups'],
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  })
    .map(([name, values]) => [name, [values ?? []].flat().map(asUtf8)] as const)
    .filter(([, values]) => values.length > 0);
  // The server ignores a blank name, and would use the caller's own permissions.
  if (headers.length > 0 && !String(user ?? '').trim())
    throw new UserError('impersonation needs a user name: give one with --as, or as "as" in the kubeconfig.');
  return Object.fromEntries(headers);
}

/** Node sends each character of a header as one byte. */
function asUtf8(text: string): string {
  return Buffer.from(String(text)).toString('latin1');
}

/** As in kubectl, a bare `host:port` is http. */
function serverUrl(given: unknown): string {
  const server = String(given).replace(/\/+$/, '');
  const url = server.includes('://') ? server : `http://${server}`;
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw new UserError(`the server "${server}" is not an http or https URL.`);
}

export function clusterWith(cluster: Partial<ClusterEntry>, flags: ClusterFlags): ClusterEntry {
  const { server, tlsServerName, certificateAuthority, insecureSkipTlsVerify } = flags;
  if (certificateAuthority && insecureSkipTlsVerify)
    throw new UserError('--certificate-authority and --insecure-skip-tls-verify cannot be used together.');
  const merged = {
    ...cluster,
    ...(server && { server }),
    // The configured name was for the configured server.
    ...((server || tlsServerName) && { 'tls-server-name': tlsServerName }),
    ...((certificateAuthority || insecureSkipTlsVerify) && {
      'certificate-authority': certificateAuthority,
      'certificate-authority-data': undefined,
      'insecure-skip-tls-verify': insecureSkipTlsVerify,
    }),
  };
  return { ...merged, server: serverUrl(merged.server) };
}
