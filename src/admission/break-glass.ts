import type { Finding } from '../model/finding.ts';
import type { Metadata } from '../model/kinds.ts';
import { ANNOTATIONS } from '../model/names.ts';
import type { Request } from '../model/request.ts';
import { kubectl } from '../model/text.ts';
import { parseExpiry } from '../model/time.ts';

/** An `allow-until` that cannot be read is taken as past: its author meant the exception to end. */
export function isAllowed({ annotations }: Metadata, ruleId: string, now: number): boolean {
  const [allow, until] = [annotations?.[ANNOTATIONS.allow], annotations?.[ANNOTATIONS.allowUntil]];
  if (typeof allow !== 'string' || !allow.split(',').some((id) => id.trim() === ruleId)) return false;
  return until === undefined || now < (parseExpiry(until) ?? 0);
}

/** How to get past these denials. */
export function breakGlassHint(request: Request, denials: readonly Finding[]): string {
  const ids = [...new Set(denials.map(({ rule }) => rule))].join(',');
  const isNew = request.operation === 'CREATE' && !request.resource.includes('/');
  if (isNew) return `To go ahead anyway, add the annotation ${ANNOTATIONS.allow}: ${ids}`;
  const command = kubectl(
    request.namespace,
    'annotate',
    '--overwrite',
    request.kind.toLowerCase(),
    request.name,
    `${ANNOTATIONS.allow}=${ids}`,
  );
  return `To go ahead anyway: ${command}`;
}
