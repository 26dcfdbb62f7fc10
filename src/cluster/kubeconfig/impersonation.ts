import { UserError } from '../../util/errors.ts';

/** The fields of a kubeconfig's user that say whom to act as. */
export interface Impersonation {
  readonly as?: string | undefined;
  readonly 'as-uid'?: string;
  readonly 'as-groups'?: readonly string[];
  readonly 'as-user-extra'?: Readonly<Record<string, readonly string[]>>;
}

export type ImpersonationHeaders = Readonly<Record<string, string[]>>;

/** As in kubectl, `--as` replaces the kubeconfig's user name and keeps the rest. */
export function impersonationHeaders(flag: string | undefined, configured: Impersonation = {}): ImpersonationHeaders {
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
