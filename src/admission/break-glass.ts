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
/** It stands for the reason in a printed command, and does not count as one. */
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

function hasPlaceholder({ annotations }: Metadata): boolean {
  const reason = annotations?.[ANNOTATIONS.allowReason];
  return typeof reason === 'string' && reason.trim() === REASON_PLACEHOLDER;
}

export function allowReasonOf(metadata: Metadata): string | undefined {
  const reason = hasPlaceholder(metadata) ? undefined : metadata.annotations?.[ANNOTATIONS.allowReason];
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
    requireReason &&
      !allowReasonOf(metadata) &&
      ANNOTATIONS.allowReason +
        (hasPlaceholder(metadata) ? `, with your own words in place of ${REASON_PLACEHOLDER}` : ''),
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

interface ExceptionContext {
  readonly metadata: Metadata;
  readonly limits: Limits;
  readonly now: number;
}

interface NewException {
  readonly ids: string;
  readonly until: string;
  /** The arguments of `kubectl annotate`. */
  readonly changes: readonly string[];
  /** The rules whose exception had no end, and gets one. */
  readonly ended: readonly string[];
}

/** The annotations that allow these rules under the policy. They keep active exceptions, and revive no others. */
export function exceptionFor(rules: readonly string[], { metadata, limits, now }: ExceptionContext): NewException {
  const { allow, allowUntil, allowReason } = ANNOTATIONS;
  // A command that was pasted with its placeholder has named the exceptions that were active before it.
  const needed = hasPlaceholder(metadata) ? { ...limits, requireReason: false } : limits;
  const isActive = !hasExpired(metadata, now) && unmetLimits(metadata, needed, now).length === 0;
  const inForce = isActive ? allowedRules(metadata).filter(Boolean) : [];
  const ids = unique([...inForce, ...rules]).join(',');
  const given = inForce.length > 0 ? parseExpiry(metadata.annotations?.[allowUntil]) : undefined;
  const until = formatTime(Math.max(given ?? 0, now + suggestedDuration(limits)));
  const changes = [`${allow}=${ids}`, `${allowUntil}=${until}`];
  // Otherwise the reason of an earlier exception would be recorded for this one.
  if (limits.requireReason) changes.push(`${allowReason}=${REASON_PLACEHOLDER}`);
  else if (hasExpired(metadata, now) && allowReasonOf(metadata)) changes.push(`${allowReason}-`);
  return { ids, until, changes, ended: given === undefined ? inForce : [] };
}

export function toGoAhead(ended: readonly string[]): string {
  const note = ended.length > 0 ? ` (its exception for ${listNames(ended.map(sanitize))} will then expire too)` : '';
  return `To go ahead anyway${note}`;
}

export function howToAllow(denials: readonly Finding[], request: Request, context: ExceptionContext): string {
  const { allow, allowUntil, allowReason } = ANNOTATIONS;
  const rules = denials.map(({ rule }) => rule);
  const { ids, until, changes, ended } = exceptionFor(rules, context);
  const lead = toGoAhead(ended);
  if (request.operation === 'CREATE' && !actsOnParent(request)) {
    const reason = context.limits.requireReason ? `, with your reason in ${allowReason}` : '';
    return `${lead}, add the annotation ${allow}: ${ids} and ${allowUntil}: "${until}"${reason}`;
  }
  const type = (request.group.includes('.') ? `${request.kind}.${request.group}` : request.kind).toLowerCase();
  return `${lead}: ${kubectl(request.namespace, 'annotate', '--overwrite', type, request.name, ...changes)}`;
}
