// The allow and hold annotations on an object: in a manifest, for `check`, or in a cluster, for `audit`.
import { targetOf } from '../../kube/admission/request.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Rule } from '../../rules/rule.ts';
import { mask } from '../../util/mask/mask.ts';
import { sanitize, truncate } from '../../util/text.ts';
import { formatDuration, formatTime } from '../../util/time.ts';
import { placeOf } from './findings.ts';

export interface Exception {
  readonly annotation: typeof ANNOTATIONS.allow | typeof ANNOTATIONS.hold;
  /** The rules that it allows, or the reason for a hold. */
  readonly value: string;
  readonly until: string | undefined;
  /** It is in the pod template, so every new pod gets it. */
  readonly inTemplate: boolean;
  /** `until` has passed, or is not a date. Only `check` lists these. */
  readonly expired?: boolean;
  readonly kind: string;
  /** As kubectl takes it. */
  readonly type: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** In a cluster: when it was last written, and how long ago that is. */
  readonly since?: number | undefined;
  readonly age?: number | undefined;
  readonly file?: string | undefined;
  readonly line?: number | undefined;
}

/** `check` reads annotations straight from manifests, where nothing has masked them. */
function masked(exception: Exception): Exception {
  return { ...exception, value: mask(exception.value), until: exception.until && mask(exception.until) };
}

export function exceptionJson(exception: Exception): object {
  const { annotation, value, kind, name, inTemplate, since, age, ...optional } = masked(exception);
  const { until = null, namespace = null, file = null, line = null } = optional;
  const times = {
    since: since === undefined ? null : formatTime(since),
    ageSeconds: age === undefined ? null : Math.floor(age / 1000),
  };
  return { annotation, value, until, kind, namespace, name, inTemplate, ...times, file, line };
}

function notesOnAllow({ value, until, expired }: Exception, rules: readonly Rule[]): string[] {
  const unknown = value
    .split(',')
    .map((id) => id.trim())
    .filter((id) => !rules.some((rule) => rule.id === id));
  const end = until ? `until ${truncate(until, 40)}${expired ? ' (expired, or not a date)' : ''}` : 'with no expiry';
  return unknown.length > 0 ? [end, `but there is no rule "${truncate(unknown.join(), 80)}"`] : [end];
}

function fixFor({ annotation, type, namespace, name, inTemplate, file }: Exception): string {
  if (file !== undefined)
    return 'This annotation is for emergencies. For a lasting exception, add an override to the policy.';
  if (inTemplate) return 'To end it, remove it from the template.';
  return `To end it: ${kubectl(namespace, 'annotate', type, name, `${annotation}-`)}`;
}

export function describeException(given: Exception, rules: readonly Rule[]): { message: string; fix: string } {
  const exception = masked(given);
  const { annotation, value, kind, inTemplate, age } = exception;
  const subject = `${inTemplate ? 'The pod template of ' : ''}${kind} ${targetOf(exception)}`;
  const parts = [
    `${subject} has ${annotation}: ${truncate(value, 200)}`,
    age === undefined ? [] : `set ${formatDuration(age)} ago`,
    annotation === ANNOTATIONS.allow ? notesOnAllow(exception, rules) : [],
  ];
  return { message: sanitize(`${parts.flat().join(', ')}.`), fix: fixFor(exception) };
}

export function exceptionText(exception: Exception, rules: readonly Rule[]): string {
  const { message, fix } = describeException(exception, rules);
  const label = exception.annotation === ANNOTATIONS.hold ? 'hold' : 'break-glass';
  return `${placeOf(exception)}${label}: ${message}\n  ${fix}\n`;
}
