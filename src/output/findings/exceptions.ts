// Break glass and holds that stand on an object: in a manifest, for `check`, or in a cluster, for `audit`.
import { labelOf } from '../../files/text.ts';
import { targetOf } from '../../kube/admission/request.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { RULES } from '../../rules/index.ts';
import { mask } from '../../util/mask/mask.ts';
import { sanitize, truncate } from '../../util/text.ts';
import { formatDuration, formatTime } from '../../util/time.ts';

export interface Exception {
  readonly annotation: typeof ANNOTATIONS.allow | typeof ANNOTATIONS.hold;
  /** The rules that it allows, or the reason for a hold. */
  readonly value: string;
  /** As it is written. */
  readonly until: string | undefined;
  /** `until` has passed, or is no date. Only `check` lists such a one. */
  readonly ranOut?: boolean;
  readonly kind: string;
  /** As kubectl takes it. */
  readonly type: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** It is in the pod template, so every new pod gets it. */
  readonly inTemplate: boolean;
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
  const {
    annotation,
    value,
    until = null,
    kind,
    namespace = null,
    name,
    inTemplate,
    since,
    age,
    file = null,
    line = null,
  } = masked(exception);
  const times = {
    since: since === undefined ? null : formatTime(since),
    ageSeconds: age === undefined ? null : Math.floor(age / 1000),
  };
  return { annotation, value, until, kind, namespace, name, inTemplate, ...times, file, line };
}

function endOf({ annotation, value, until, ranOut }: Exception): string[] {
  if (annotation !== ANNOTATIONS.allow) return [];
  const unknown = value
    .split(',')
    .map((id) => id.trim())
    .filter((id) => !RULES.some((rule) => rule.id === id));
  const end = until ? `until ${truncate(until, 40)}${ranOut ? ', which is past or no date' : ''}` : 'with no end';
  return unknown.length > 0 ? [end, `but there is no rule "${truncate(unknown.join(), 80)}"`] : [end];
}

export function describeException(exception: Exception): { message: string; fix: string } {
  const { annotation, value, kind, type, namespace, name, inTemplate, age, file } = masked(exception);
  const what = `${inTemplate ? 'The pod template of ' : ''}${kind} ${targetOf(exception)} has ${annotation}: ${truncate(value, 200)}`;
  const ends = endOf(masked(exception));
  const message = sanitize(
    `${[what, ...(age === undefined ? [] : [`set ${formatDuration(age)} ago`]), ...ends].join(', ')}.`,
  );
  if (file !== undefined)
    return {
      message,
      fix: 'Break glass is for an emergency. What is to stay belongs in the policy, as an override with a reason.',
    };
  return {
    message,
    fix: inTemplate
      ? 'To end it, take it out of the template.'
      : `To end it: ${kubectl(namespace, 'annotate', type, name, `${annotation}-`)}`,
  };
}

export function exceptionText(exception: Exception): string {
  const { file, line, annotation } = exception;
  const { message, fix } = describeException(exception);
  const place = file === undefined ? '' : `${sanitize(labelOf(file))}:${line}: `;
  return `${place}${annotation === ANNOTATIONS.hold ? 'hold' : 'break-glass'}: ${message}\n  ${fix}\n`;
}
