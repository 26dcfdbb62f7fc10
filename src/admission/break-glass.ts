import { actsOnParent, type Request } from '../kube/admission/request.ts';
import type { Metadata } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { Settings } from '../policy/settings.ts';
import type { Finding } from '../rules/finding.ts';
import { unique } from '../util/collections.ts';
import { mask } from '../util/mask/mask.ts';
import { listNames, sanitize, truncate } from '../util/text.ts';
import { formatDuration, formatTime, HOUR, MINUTE, parseExpiry } from '../util/time.ts';

const LONGEST_REASON = 200;
/** The printed command works as it is, so that nobody is kept from a repair. A report then shows these words. */
export const REASON_PLACEHOLDER = 'YOUR REASON';

export type Limits = Exclude<Settings['breakGlass'], false>;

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

export function allowReasonOf({ annotations }: Metadata): string | undefined {
  const reason = annotations?.[ANNOTATIONS.allowReason];
  // Cut before it is masked too, since an annotation can be 256 KiB.
  const text = typeof reason === 'string' ? sanitize(mask(truncate(reason, 10 * LONGEST_REASON))).trim() : '';
  return truncate(text, LONGEST_REASON) || undefined;
}

/** What the annotations lack under the policy's limits. An exception that ends too late is not in force yet. */
export function unmetLimits(metadata: Metadata, { maxDuration, requireReason }: Limits, now: number): string[] {
  const until = parseExpiry(metadata.annotations?.[ANNOTATIONS.allowUntil]) ?? Number.POSITIVE_INFINITY;
  return [
    maxDuration !== undefined &&
      until > now + maxDuration &&
      `${ANNOTATIONS.allowUntil}, at most ${formatDuration(maxDuration)} ahead`,
    requireReason && !allowReasonOf(metadata) && ANNOTATIONS.allowReason,
  ].filter((lack) => lack !== false);
}

/** Whether the object asks for an exception to this rule, whatever the policy's limits. */
export function asksToAllow(metadata: Metadata, ruleId: string, now: number): boolean {
  return allowedRules(metadata).includes(ruleId) && !hasExpired(metadata, now);
}

/** An hour, or a little less than the limit, since the replica that reads it may have a clock that is behind. */
export function suggestedDuration({ maxDuration = Number.POSITIVE_INFINITY }: Limits): number {
  return Math.min(HOUR, maxDuration - Math.min(MINUTE, maxDuration / 10));
}

interface HintContext {
  readonly request: Request;
  readonly metadata: Metadata;
  readonly limits: Limits;
  readonly now: number;
}

/** How to allow the request under the policy. The command keeps active exceptions, and revives no others. */
export function howToAllow(denials: readonly Finding[], { request, metadata, limits, now }: HintContext): string {
  const { allow, allowUntil, allowReason } = ANNOTATIONS;
  const isActive = !hasExpired(metadata, now) && unmetLimits(metadata, limits, now).length === 0;
  const inForce = isActive ? allowedRules(metadata).filter(Boolean) : [];
  const ids = unique([...inForce, ...denials.map(({ rule }) => rule)]).join(',');
  const given = inForce.length > 0 ? parseExpiry(metadata.annotations?.[allowUntil]) : undefined;
  const until = formatTime(Math.max(given ?? 0, now + suggestedDuration(limits)));
  const endsOthers = inForce.length > 0 && given === undefined;
  const note = endsOthers ? ` (its exception for ${listNames(inForce.map(sanitize))} will then expire too)` : '';
  const lead = `To go ahead anyway${note}`;
  if (request.operation === 'CREATE' && !actsOnParent(request)) {
    const reason = limits.requireReason ? `, with your reason in ${allowReason}` : '';
    return `${lead}, add the annotation ${allow}: ${ids} and ${allowUntil}: "${until}"${reason}`;
  }
  const type = (request.group.includes('.') ? `${request.kind}.${request.group}` : request.kind).toLowerCase();
  const changes = [`${allow}=${ids}`, `${allowUntil}=${until}`];
  // Otherwise the reason of an earlier exception would be recorded for this one.
  if (limits.requireReason) changes.push(`${allowReason}=${REASON_PLACEHOLDER}`);
  else if (isPast(metadata.annotations?.[allowUntil], now) && allowReasonOf(metadata)) changes.push(`${allowReason}-`);
  return `${lead}: ${kubectl(request.namespace, 'annotate', '--overwrite', type, request.name, ...changes)}`;
}
