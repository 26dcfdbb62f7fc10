/** The webhook or admission policy that an error of the API server names. Quotes may be escaped, in a quoted error. */
export function admissionNamedIn(message: string): { by: 'webhook' | 'policy'; name: string } | undefined {
  const webhook = /(?:admission webhook|failed calling (?:admission )?webhook) \\*"([^"\\]+)/.exec(message)?.[1];
  if (webhook) return { by: 'webhook', name: webhook };
  const policy = /ValidatingAdmissionPolicy '([^']+)'/.exec(message)?.[1];
  return policy ? { by: 'policy', name: policy } : undefined;
}

/** The object that failed the API server's validation, and the first field at fault. */
export function invalidObjectIn(message: string): { kind: string; name: string; field: string } | undefined {
  const [, kind, name = '', field = ''] =
    /\b([A-Z]\w{0,62})(?:\.[\w.-]{1,253})? \\{0,7}"([^"\\]{1,253})\\{0,7}" is invalid: \[?(\w[\w.[\]/-]{0,299}): /.exec(
      message,
    ) ?? [];
  return kind ? { kind, name, field } : undefined;
}

/** The `kindKey` of a kind whose conversion webhook failed. */
export function conversionFailedIn(message: string): string | undefined {
  const [, group, kind] = /conversion webhook for ([\w.-]+)\/\w+, Kind=(\w+) failed/.exec(message) ?? [];
  return kind && `${kind}.${group}`;
}

/** The reason when our own webhook denies a dry run. That is normal for a stateful pod, and is not a failure. */
export const REFUSED_BY_GRACEGUARD = 'graceguard refused it first';

/** The API server refuses every dry run that a webhook with side effects would get. */
export function isDryRunUnsupported(message: string): boolean {
  return message.includes('does not support dry run');
}
