// Break glass and the policy's contact in an exported policy, as break-glass.ts and response.ts have them in the webhook.
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Settings } from '../../policy/settings.ts';
import { unique } from '../../util/collections.ts';
import { sanitize } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { MARKS } from '../audit-note.ts';
import { type Limits, REASON_PLACEHOLDER, suggestedDuration } from '../break-glass.ts';
import { all, any, at, either, sentence, slot, text, texts } from './cel.ts';
import { type CelScope, NAMESPACE, type Setting, SLOTS, TARGET } from './scope.ts';

const { allow, allowUntil, allowReason } = ANNOTATIONS;
/** A hundred years, in seconds. */
const NO_LIMIT = 3_153_600_000;

/** Only days and times that exist: `timestamp` fails on any other, and a failure would let the request through. */
const DATE = [
  '\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])',
  '\\d{4}-(0[13-9]|1[0-2])-(29|30)',
  '\\d{4}-(0[13578]|1[02])-31',
  '\\d\\d([02468][048]|[13579][26])-02-29',
].join('|');
const TIME = '[Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d)';

const HONOURED: Setting = {
  isSetBy: ({ breakGlass }) => breakGlass,
  valueIn: ({ breakGlass }) => Number(breakGlass !== false),
  lax: 'max',
};

/** `breakGlass: true` in an override lifts both limits. */
function limit(key: keyof Limits, lax: Setting['lax'], valueIn: (limits: Partial<Limits>) => number): Setting {
  return {
    isSetBy: ({ breakGlass }) => (typeof breakGlass === 'object' ? breakGlass[key] : breakGlass),
    valueIn: ({ breakGlass }) => valueIn(breakGlass || {}),
    lax,
  };
}

const NEEDS_REASON = limit('requireReason', 'min', ({ requireReason }) => Number(requireReason === true));
const MAX_SECONDS = limit('maxDuration', 'max', ({ maxDuration }) =>
  Math.min(NO_LIMIT, Math.ceil((maxDuration ?? Number.POSITIVE_INFINITY) / SECOND)),
);

function annotationOf(scope: CelScope, key: string): string {
  return `${scope.define('annotations', at(TARGET, 'metadata.annotations', '{}'))}[?${text(key)}]`;
}

function allowedIn(scope: CelScope): string {
  return scope.define('allowed', `string(${annotationOf(scope, allow)}.orValue("")).split(",").map(id, id.trim())`);
}

function reasonIn(scope: CelScope): string {
  return `string(${annotationOf(scope, allowReason)}.orValue("")).trim()`;
}

/** CEL has no clock. So an exception is as old as the object's last write, and its limit counts from that write. */
function isInTime(scope: CelScope): string {
  const annotation = annotationOf(scope, allowUntil);
  const until = `string(${annotation}.value())`;
  const end = scope.define(
    'allowEnd',
    `${until}.size() == 10 ? timestamp(${until} + "T00:00:00Z") + duration("24h") : timestamp(${until})`,
  );
  const seconds = scope.setting('breakGlassSeconds', MAX_SECONDS);
  const isUnlimited = seconds === String(NO_LIMIT) ? 'true' : `${seconds} == ${NO_LIMIT}`;
  const writesUnknown = `size(${at(TARGET, 'metadata.managedFields', '[]')}) == 0`;
  const endsSoon = scope.hasPassed(`${end} - duration(string(${seconds}) + "s")`);
  const isValid = all(
    `${until}.matches(${text(`^(${DATE})(${TIME})?$`)})`,
    `!${scope.hasPassed(end)}`,
    isUnlimited !== 'true' && any(isUnlimited, writesUnknown, endsSoon),
  );
  return scope.define('allowedNow', `${annotation}.hasValue() ? ${isValid} : ${isUnlimited}`);
}

/** Whether break glass allows this rule. An `allow-until` that cannot be read is taken as past, as in the webhook. */
export function isExcused(scope: CelScope, ruleId: string): string {
  const needsReason = scope.setting('breakGlassReason', NEEDS_REASON);
  return all(
    `${scope.setting('breakGlass', HONOURED)} == 1`,
    `${text(ruleId)} in ${allowedIn(scope)}`,
    isInTime(scope),
    needsReason !== '0' && any(`${needsReason} == 0`, `!(${reasonIn(scope)} in ${texts(['', REASON_PLACEHOLDER])})`),
  );
}

/** The CEL for a text that depends on the settings, and so on the overrides that apply. */
function textBy(
  scope: CelScope,
  name: string,
  isSetBy: Setting['isSetBy'],
  textIn: (each: Settings) => string,
): string {
  const choices = unique(scope.everySettings().map(textIn));
  if (choices.length === 1) return text(choices[0] ?? '');
  const index = scope.setting(name, { isSetBy, valueIn: (settings) => choices.indexOf(textIn(settings)), lax: 'max' });
  return `${texts(choices)}[${index}]`;
}

/** The shell supplies the time. With no limit, it is the end of the day. GNU's date and BSD's differ in their flags. */
function untilInShell({ breakGlass }: Settings): string {
  if (!breakGlass || breakGlass.maxDuration === undefined) return '$(date -u +%F)';
  const seconds = Math.floor(suggestedDuration(breakGlass) / SECOND);
  return `$(date -u -d +${seconds}sec +%FT%TZ 2>/dev/null || date -u -v+${seconds}S +%FT%TZ)`;
}

function untilInWords({ breakGlass }: Settings): string {
  const maxDuration = breakGlass ? breakGlass.maxDuration : undefined;
  return maxDuration === undefined ? 'a date' : `a time at most ${formatDuration(maxDuration)} ahead`;
}

/** The API server reports one policy's denial at a time, so each command keeps what the one before it allowed. */
function otherRules(scope: CelScope, ruleId: string): string {
  const others = `${allowedIn(scope)}.filter(id, id != ${text(ruleId)} && id.matches("^[a-z0-9-]+$"))`;
  return `(${isInTime(scope)} ? ${others}.map(id, id + ",").join() : "")`;
}

function breakGlassHint(scope: CelScope, ruleId: string): string {
  const needsReason = scope.setting('breakGlassReason', NEEDS_REASON);
  const ifReason = (words: string): string[] => (needsReason === '0' ? [] : [either(`${needsReason} == 1`, words, '')]);
  const annotate = [
    text(' # Or, to go ahead anyway: kubectl '),
    either(`${NAMESPACE} == "" || request.kind.kind == "Namespace"`, '', `-n ${SLOTS.namespace} `),
    '"annotate --overwrite " + request.resource.resource',
    either('request.resource.group == ""', '', `.${slot('request.resource.group')}`),
    sentence(` ${SLOTS.name} ${allow}=`),
    otherRules(scope, ruleId),
    text(`${ruleId} ${allowUntil}=`),
    textBy(scope, 'untilInShell', MAX_SECONDS.isSetBy, untilInShell),
    ...ifReason(` '${allowReason}=${REASON_PLACEHOLDER}'`),
  ];
  const add = [
    text(` To go ahead anyway, add the annotation ${allow}: ${ruleId}, and `),
    textBy(scope, 'untilInWords', MAX_SECONDS.isSetBy, untilInWords),
    text(` in ${allowUntil}`),
    ...ifReason(`, with your reason in ${allowReason}`),
  ];
  const hint = `request.operation == "CREATE" ? ${add.join(' + ')} : ${annotate.join(' + ')}`;
  return `(${scope.setting('breakGlass', HONOURED)} == 0 ? "" : ${hint})`;
}

/** A denial must be one line. After a #, the contact does not spoil the command before it. */
export function contactEnding({ contact }: Settings): string {
  return contact ? ` # ${sanitize(contact)}` : '';
}

/** What follows a rule's message in a denial. */
export function denialEnding(scope: CelScope, ruleId: string): string {
  const contact = textBy(scope, 'contact', (layer) => layer.contact, contactEnding);
  return `${breakGlassHint(scope, ruleId)}${contact === '""' ? '' : ` + ${contact}`}`;
}

/** The marks of an audit note. `enforced` is the action's name before the mode, and `excused` is from `isExcused`. */
export function auditMarks(scope: CelScope, enforced: string, excused: string): string {
  return [
    `${text(MARKS.enforced)} + ${enforced}`,
    `(${at('request', 'dryRun', 'false')} == true ? ${text(MARKS.dryRun)} : "")`,
    `(${excused} ? ${text(`${MARKS.breakGlass} `)} + ${reasonIn(scope)} : "")`,
  ].join(' + ');
}
