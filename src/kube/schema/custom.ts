// What any custom object shows of its deletion: the objects that it names or selects, its pauses, and its errors.

import { createHmac, randomBytes } from 'node:crypto';
import { isRecord, valueAt } from '../../util/prune.ts';
import { placesOf, settingsOf, ticketsOf } from './settings.ts';

export type Fields = Record<string, unknown>;

const MAX_REFERENCES = 100;
const MAX_SELECTORS = 10;
const MAX_DEPTH = 7;
const NAME = /^[a-z0-9]([a-z0-9.:-]{0,251}[a-z0-9])?$/;
/** `secretRef`, `nodeName`, `existingSecret`. A string under `clientSecret` may be the secret itself, so it is none. */
const REFERRING_KEY =
  /^(.+?)(?:Key)?(?:Ref|Reference|Name)s?$|^(?:existing|credentials?|tls|\w*[pP]ull)(Secret|Claim)$/;
/** Keys that are a kind and nothing more, as in `project: billing`. Any other bare string may be a secret. */
const KIND_KEY =
  /(project|cluster|queue|pool|class|gateway|issuer|tenant|subnet|network|vpc|location|broker|realm|workspace|server|instance|store)$/i;
/** Pod templates name much that their object's controller never needs, and free-form values name nothing. */
const SKIPPED_KEYS = /^(template|podTemplate|env|values|metadata|claimRef|conditions|history|data|stringData)$/;
const HOLDING_ANNOTATION =
  /paused?$|suspend(ed)?$|(delet|terminat).*(protect|hook|prevent)|prevent.*delet|finalization/i;
const HOLDING_FIELD =
  /^(paused?|suspend(ed)?|(delet(e|ion)|termination)Protect(ion)?(Enabled)?|prevent(Destroy|Delet(e|ion)))$/;
const ERROR_KEY = /^(error|\w*[eE]rrorMessage|failureMessage|lastError|message|reason|state|phase)$/;
const ID_KEY = /^(id|arn|selfLink|nodeRef)$|[a-z](Id|ID|Arn|ARN)$/;
const USER_COUNT = /^(users|usages)$|[iI]nUse|using/;
const UNREMARKABLE =
  /^(ready|running|\w*succeeded|created|completed?|active|available|bound|(\w+ in )?healthy( state)?|deleting|terminating)$/i;

export function recordAt(object: unknown, path: string): Fields {
  const value = valueAt(object, path);
  return isRecord(value) ? value : {};
}

export function recordsAt(object: unknown, path: string): Fields[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

function isAddress(value: unknown): boolean {
  return typeof value === 'string' && /[.:]/.test(value);
}

function isNamespacedName(value: unknown): boolean {
  return isRecord(value) && Object.keys(value).sort().join() === 'name,namespace';
}

function kindHintIn(key: string, value: unknown): string | undefined {
  const [, stem, existing] = REFERRING_KEY.exec(key) ?? [];
  return (
    stem ??
    existing ??
    ((KIND_KEY.test(key) && !isAddress(value)) || (isNamespacedName(value) && !/secrets?$/i.test(key))
      ? key
      : undefined)
  );
}

function referenceIn(key: string, value: unknown, field: string, parent: Fields): Fields | undefined {
  const hint = kindHintIn(key, value);
  const given = isRecord(value)
    ? value
    : { name: hint && value, namespace: parent[`${hint}Namespace`] ?? (hint === 'pod' ? parent.namespace : undefined) };
  const kind =
    given.kind ?? hint?.replace(/^credentials?$/, 'Secret') ?? (/secrets?$/i.test(key) ? 'Secret' : undefined);
  if (typeof kind !== 'string' || typeof given.name !== 'string' || !NAME.test(given.name)) return undefined;
  const version = typeof given.apiVersion === 'string' ? given.apiVersion.replace(/\/?[^/]*$/, '') : undefined;
  return { field, group: given.group ?? given.apiGroup ?? version, kind, namespace: given.namespace, name: given.name };
}

function* referencesUnder(parent: Fields, path: string, depth: number): Generator<Fields> {
  for (const [key, child] of Object.entries(parent)) {
    if (SKIPPED_KEYS.test(key)) continue;
    for (const value of Array.isArray(child) ? child : [child]) {
      const reference = referenceIn(key, value, `${path}.${key}`, parent);
      if (reference) yield reference;
      if (isRecord(value) && depth < MAX_DEPTH) yield* referencesUnder(value, `${path}.${key}`, depth + 1);
    }
  }
}

export function referencesOf(raw: Fields): Fields[] {
  const { apiVersion: _version, kind: _kind, metadata: _metadata, status, spec, ...top } = raw;
  const own = isRecord(spec) ? referencesUnder(spec, 'spec', 1) : referencesUnder(top, '', MAX_DEPTH);
  return [...own, ...(isRecord(status) ? referencesUnder(status, 'status', 1) : [])].slice(0, MAX_REFERENCES);
}

function isHoldingField(key: string, value: unknown): boolean {
  if (key === 'lifecycleHooks')
    return Object.values(value ?? {}).some((hooks) => Array.isArray(hooks) && hooks.length > 0);
  if (/(delet(e|ion)|termination)Policy$/i.test(key))
    return typeof value === 'string' && /^(DoNot|Prevent|Protect|Block|Deny)/i.test(value);
  return HOLDING_FIELD.test(key) && value === true;
}

function holdsOf(raw: Fields): string[] {
  const annotations = Object.entries(recordAt(raw.metadata, 'annotations'));
  const flags = (path: string): string[] =>
    Object.entries(recordAt(raw, path)).flatMap(([key, on]) => (isHoldingField(key, on) ? `${path}.${key}` : []));
  return [
    ...annotations.flatMap(([key, value]) =>
      HOLDING_ANNOTATION.test(key) && !key.includes('feature') && value !== 'false' ? `annotation ${key}` : [],
    ),
    ...flags('spec'),
    ...flags('spec.forProvider'),
  ];
}

function destroys(key: string, value: unknown): boolean {
  if (value === true)
    return /^(prune|wipeOut|forceDestroy)$|^(destroy|delete|drop|purge)\w{0,30}On(Delet|Finaliz)/.test(key);
  if (value === false) return /^(keep|preserve|retain)\w{0,30}On(Delet|Finaliz)/.test(key);
  return (
    /(delet(e|ion)|reclaim|termination|cleanup)Policy$/i.test(key) &&
    typeof value === 'string' &&
    /^(delete|wipeOut|destroy)$/i.test(value)
  );
}

function destroyingFieldsOf(spec: Fields): string[] {
  return Object.entries(spec).flatMap(([key, value]) => (destroys(key, value) ? `spec.${key}` : []));
}

/** What a field of a status says is wrong, if anything. */
function troubleIn(key: string, value: unknown): string | undefined {
  if (typeof value === 'number') return value > 0 && USER_COUNT.test(key) ? `${value} still in use` : undefined;
  if (key === 'readyToUse') return value === false ? 'false' : undefined;
  if (typeof value !== 'string' || UNREMARKABLE.test(value)) return undefined;
  if (key.endsWith('Status') && /^unschedulable$/i.test(value)) return value;
  return ERROR_KEY.test(key) || /^(failed|error|unable|cannot) /i.test(value) ? value : undefined;
}

/** Each is `path: text`. */
function errorsOf({ status }: Fields): string[] {
  const said = (fields: Fields, path: string): string[] =>
    Object.entries(fields).flatMap(([key, value]) => {
      const trouble = troubleIn(key, value);
      return trouble ? `${path}.${key}: ${trouble}` : [];
    });
  if (!isRecord(status)) return [];
  const nested = Object.entries(status).flatMap(([key, value]) =>
    isRecord(value) ? said(value, `status.${key}`) : [],
  );
  const ofParts = Object.keys(status)
    .flatMap((key) => recordsAt(status, key).flatMap((part) => recordsAt(part, 'conditions')))
    .flatMap(({ message }) => said({ conditions: message }, 'status'));
  return [...said(status, 'status'), ...nested, ...ofParts].slice(0, 6);
}

/** An ID, a list of what was applied, or a flag such as `infrastructureReady`. */
function showsResource(key: string, value: unknown): boolean {
  if (value === true) return /(ready|provisioned|initialized|created)$/i.test(key);
  return /^(inventory|resources|history)$/.test(key)
    ? Object.keys(value ?? {}).length > 0
    : Boolean(value) && ID_KEY.test(key);
}

function identifiersOf(raw: Fields): string[] {
  const inStatus = ['status', 'status.atProvider', 'status.ackResourceMetadata', 'status.initialization'].flatMap(
    (path) =>
      Object.entries(recordAt(raw, path)).flatMap(([key, value]) =>
        showsResource(key, value) ? `${path}.${key}` : [],
      ),
  );
  return valueAt(raw, 'spec.providerID') ? ['spec.providerID', ...inStatus] : inStatus;
}

/** Where a resource is depends on any of its words, such as a host or a type. Sizes and counts do not matter. */
function* wordsUnder(value: unknown, path: string, depth: number): Generator<string> {
  if (typeof value === 'string') yield `${path}=${value}`;
  if (typeof value !== 'object' || !value || depth > MAX_DEPTH) return;
  for (const [key, child] of Object.entries(value))
    if (!/pass|secret$|token|key$/i.test(key)) yield* wordsUnder(child, `${path}.${key}`, depth + 1);
}

let digestKey: Buffer | undefined;

/**
 * Only for a spec that names its resource, in `name` or, for a KafkaTopic, in `topicName`. Any of its words may be a
 * password, so the key is random and never saved: a digest in a dump cannot be used to test a guess.
 */
function resourceDigestsOf({ kind, spec }: Fields): string[] {
  const isNamed = Object.entries(isRecord(spec) ? spec : {}).some(
    ([key, value]) =>
      /name$/i.test(key) &&
      typeof value === 'string' &&
      String(kind).toLowerCase().endsWith(key.slice(0, -4).toLowerCase()),
  );
  if (!isNamed) return [];
  const words = [...wordsUnder(spec, '', 1)].sort();
  digestKey ??= randomBytes(32);
  return [createHmac('sha256', digestKey).update(JSON.stringify(words)).digest('hex').slice(0, 8)];
}

/** A selector is a label selector, a list of them, or a plain map of labels. */
function selectorsOf(parent: Fields, path = 'spec', depth = 1): Fields[] {
  return Object.entries(parent).flatMap(([key, child]) => {
    const field = `${path}.${key}`;
    const records = [child].flat().filter(isRecord);
    if (SKIPPED_KEYS.test(key)) return [];
    if (!/selectors?$/i.test(key))
      return depth < 2 ? records.flatMap((each) => selectorsOf(each, field, depth + 1)) : [];
    return records.map((each) =>
      each.matchLabels || each.matchExpressions ? { ...each, field } : { matchLabels: each, field },
    );
  });
}

export function derivedFromCustom(raw: Fields): Record<string, unknown[]> {
  const selectors = selectorsOf(recordAt(raw, 'spec')).slice(0, MAX_SELECTORS);
  return {
    references: referencesOf(raw),
    selectors,
    holds: [...holdsOf(raw), ...ticketsOf(raw.spec)],
    destroys: destroyingFieldsOf(recordAt(raw, 'spec')).slice(0, 3),
    errors: errorsOf(raw),
    identifiers: identifiersOf(raw),
    resourceDigests: resourceDigestsOf(raw),
    settings: settingsOf(raw.spec),
    places: placesOf(raw),
  };
}

/** The namespaces that a controller is told to watch. None means all, or that it is set some other way. */
export function watchedBy(workload: Fields): string[] {
  const lists = recordsAt(workload, 'spec.template.spec.containers').flatMap((container) => [
    ...recordsAt(container, 'env')
      .filter(({ name }) => /^(\w+_)?WATCH_?NAMESPACES?$/.test(String(name)))
      .map(({ value, valueFrom }) =>
        valueAt(valueFrom, 'fieldRef.fieldPath') === 'metadata.namespace'
          ? valueAt(workload, 'metadata.namespace')
          : value,
      ),
    ...[container.args].flat().flatMap((word) => /^--?watch-namespaces?=(.*)$/.exec(String(word))?.[1] ?? []),
  ]);
  const names = lists.flatMap((list) => String(list ?? '').split(/, ?/));
  return names.every((name) => /^[a-z0-9-]{1,63}$/.test(name)) ? names : [];
}
