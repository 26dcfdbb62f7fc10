import { actsOnParent, type Request } from '../kube/admission/request.ts';
import type { Metadata } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { Finding } from '../rules/finding.ts';
import { unique } from '../util/collections.ts';
import { listNames, sanitize } from '../util/text.ts';
import { formatTime, HOUR, parseExpiry } from '../util/time.ts';

function allowedRules({ annotations }: Metadata): string[] {
  const allow = annotations?.[ANNOTATIONS.allow];
  return typeof allow === 'string' ? allow.split(',').map((id) => id.trim()) : [];
}

/** An `allow-until` that cannot be read is taken as past: its author meant the exception to end. */
export function isPast(until: string | undefined, now: number): boolean {
  return until !== undefined && now >= (parseExpiry(until) ?? 0);
}

export function hasExpired({ annotations }: Metadata, now: number): boolean {
  return isPast(annotations?.[ANNOTATIONS.allowUntil], now);
}

export function isAllowed(metadata: Metadata, ruleId: string, now: number): boolean {
  return allowedRules(metadata).includes(ruleId) && !hasExpired(metadata, now);
}

/** How to allow the request for an hour. The command keeps active exceptions, and does not revive expired ones. */
export function breakGlassHint(request: Request, denials: readonly Finding[], metadata: Metadata, now: number): string {
  const inForce = hasExpired(metadata, now) ? [] : allowedRules(metadata).filter(Boolean);
  const ids = unique([...inForce, ...denials.map(({ rule }) => rule)]).join(',');
  const given = inForce.length > 0 ? parseExpiry(metadata.annotations?.[ANNOTATIONS.allowUntil]) : undefined;
  const until = formatTime(Math.max(given ?? 0, now + HOUR));
  const endsOthers = inForce.length > 0 && given === undefined;
  const note = endsOthers ? ` (its exception for ${listNames(inForce.map(sanitize))} will then expire too)` : '';
  const lead = `To go ahead anyway${note}`;
  if (request.operation === 'CREATE' && !actsOnParent(request))
    return `${lead}, add the annotation ${ANNOTATIONS.allow}: ${ids} and ${ANNOTATIONS.allowUntil}: "${until}"`;
  const type = (request.group.includes('.') ? `${request.kind}.${request.group}` : request.kind).toLowerCase();
  const changes = [`${ANNOTATIONS.allow}=${ids}`, `${ANNOTATIONS.allowUntil}=${until}`];
  return `${lead}: ${kubectl(request.namespace, 'annotate', '--overwrite', type, request.name, ...changes)}`;
}
