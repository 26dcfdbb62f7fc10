// The allow and hold annotations on an object: in a manifest, for `check`, or in a cluster, for `audit`.
import type { SourceObject } from '../../files/objects.ts';
import { targetOf } from '../../kube/admission/request.ts';
import { annotationsIn } from '../../kube/annotations.ts';
import { KINDS, type KubeObject, kindOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Rule } from '../../rules/rule.ts';
import { mask } from '../../util/mask/mask.ts';
import { sanitize, truncate } from '../../util/text.ts';
import { formatDuration, formatTime } from '../../util/time.ts';
import { type Note, placeOf } from './findings.ts';

export interface Exception extends Pick<Note, 'file' | 'line'> {
  readonly annotation: typeof ANNOTATIONS.allow | typeof ANNOTATIONS.hold;
  /** The rules that it allows, or the reason for a hold. */
  readonly value: string;
  readonly until: string | undefined;
  /** It is in the pod template, so every new pod gets it. */
  readonly inTemplate: boolean;
  /** `until` has passed, or is not a date. Only `check` lists these. */
  readonly expired?: boolean;
  readonly kind: string;
  /** In a cluster: its type as kubectl takes it. */
  readonly type?: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** In a cluster: when it was last written, and how long ago that is. */
  readonly since?: number | undefined;
  readonly age?: number | undefined;
}

/** The allow annotations in a manifest. From git they are applied again and again, long after the emergency. */
export function exceptionsIn({ value, file, lineOf }: SourceObject, defaultNamespace: string): Exception[] {
  const [kind, known] = [String(value.kind), kindOf(value)];
  const { name = '', namespace } = (value.metadata ?? {}) as KubeObject['metadata'];
  return annotationsIn(value).flatMap(({ path, annotations }) => {
    const allowed = annotations[ANNOTATIONS.allow];
    if (allowed === undefined) return [];
    return {
      annotation: ANNOTATIONS.allow,
      value: allowed,
      until: annotations[ANNOTATIONS.allowUntil],
      kind,
      namespace: known && !KINDS[known].namespaced ? undefined : String(namespace ?? defaultNamespace),
      name: String(name),
      inTemplate: path !== 'metadata',
      file,
      line: lineOf([...path.split('.'), 'annotations', ANNOTATIONS.allow]),
    };
  });
}

export function exceptionJson(exception: Exception): object {
  const {
    annotation,
    value,
    until,
    kind,
    namespace = null,
    name,
    inTemplate,
    since,
    age,
    file = null,
    line = null,
  } = exception;
  const texts = { annotation, value: mask(value), until: until === undefined ? null : mask(until) };
  const times = {
    since: since === undefined ? null : formatTime(since),
    ageSeconds: age === undefined ? null : Math.floor(age / 1000),
  };
  return { ...texts, kind, namespace, name, inTemplate, ...times, file, line };
}

function notesOnAllow({ value, until, expired }: Exception, rules: readonly Rule[]): string[] {
  const unknown = mask(value)
    .split(',')
    .map((id) => id.trim())
    .filter((id) => !rules.some((rule) => rule.id === id));
  const end = until
    ? `until ${truncate(mask(until), 40)}${expired ? ' (expired, or not a date)' : ''}`
    : 'with no expiry';
  return unknown.length > 0 ? [end, `but there is no rule "${truncate(unknown.join(), 80)}"`] : [end];
}

function fixFor({ annotation, type, namespace, name, inTemplate }: Exception): string {
  if (!type) return 'This annotation is for emergencies. For a lasting exception, add an override to the policy.';
  if (inTemplate) return 'To end it, remove it from the template.';
  return `To end it: ${kubectl(namespace, 'annotate', type, name, `${annotation}-`)}`;
}

export function exceptionNote(exception: Exception, rules: readonly Rule[]): Note {
  const { annotation, value, kind, inTemplate, age } = exception;
  const subject = `${inTemplate ? 'The pod template of ' : ''}${kind} ${targetOf(exception)}`;
  const parts = [
    `${subject} has ${annotation}: ${truncate(mask(value), 200)}`,
    age === undefined ? [] : `set ${formatDuration(age)} ago`,
    annotation === ANNOTATIONS.allow ? notesOnAllow(exception, rules) : [],
  ];
  const rule = annotation === ANNOTATIONS.hold ? 'hold' : 'break-glass';
  return {
    ...exception,
    rule,
    action: 'audit',
    message: sanitize(`${parts.flat().join(', ')}.`),
    fix: fixFor(exception),
  };
}

export function exceptionText(exception: Exception, rules: readonly Rule[]): string {
  const { rule, message, fix } = exceptionNote(exception, rules);
  return `${placeOf(exception)}${rule}: ${message}\n  ${fix}\n`;
}
