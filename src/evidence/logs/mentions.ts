// Whether an entry is about one object, and not about another with a like name, namespace or kind. It reads nothing.
import { fullName, KINDS, type KubeObject, nameOf } from '../../kube/kinds.ts';
import type { Entry } from './entry.ts';
import { firstOf } from './fields.ts';

/** The fields in which controller-runtime, operator-sdk, kopf and kube-rs name the object that they reconcile. */
const NAME_KEYS = ['object.name', 'request.name', 'req.name', 'name', 'resource.name', 'resource_name'];
const NAMESPACE_KEYS = ['object.namespace', 'request.namespace', 'req.namespace', 'app-namespace', 'namespace', 'ns'];
const RECONCILED_KIND_KEYS = ['controllerkind', 'reconciler kind', 'object.kind', 'knative.dev/kind'];
/** These may also give the kind of something that the object owns. */
const KIND_KEYS = [...RECONCILED_KIND_KEYS, 'gvk', 'kind'];
const MEANS_OBJECT = /^(?:(?:namespaced)?name|key|object|obj|resource|request|req|item|instance|cr|for|of)$/;
const MEANS_NAMESPACE = /(?:namespaces?|^ns)$/;
const BUILT_IN = [...Object.keys(KINDS), 'Secret', 'ConfigMap', 'Ingress', 'ServiceAccount', 'PVC', 'PV'];
const OTHER_KINDS = new Set(BUILT_IN.flatMap((kind) => [kind.toLowerCase(), `${kind.toLowerCase()}s`]));
/** What comes before a name: perhaps a word and its punctuation, and perhaps a namespace. */
const LEAD = /(?:([A-Za-z][\w.-]*)(\W{1,6}?))??(?:([\w.-]*)([/_]))?$/;
/** The namespace that follows a name, in prose or in a refusal by RBAC. */
const STATED_NAMESPACE = /^\W{0,3}(?: is forbidden: User .*?)? (?:in|from) (?:the )?namespace:? \W?([a-z0-9-]+)/;
const HAS_UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/;
const MAX_PLACES = 20;
const CONTEXT = 100;
const LONGEST_REFUSAL = 400;

const lettersOf = (word: string): string => word.toLowerCase().replace(/[^a-z0-9]/g, '');

/** `PersistentVolumeClaim`, `persistentvolumeclaims`, `widgets.example.com` or `PVC`. */
function isKindWord(word: string, kind: string): boolean {
  const own = kind.toLowerCase();
  const spellings = [own, `${own}s`, `${own}es`, own.replace(/y$/, 'ies'), kind.replace(/[a-z0-9]/g, '').toLowerCase()];
  return word.split('.').some((part) => spellings.includes(lettersOf(part).replace(/(?<=.)name$/, '')));
}

/** Prose shortens a kind: `claim`, `content` or `app`. */
function suggestsKind(word: string, kind: string): boolean {
  const [short, own] = [lettersOf(word).replace(/(?<=.)name$/, ''), kind.toLowerCase()];
  if (isKindWord(word, kind)) return true;
  return short.length > 2 && !OTHER_KINDS.has(short) && (own.startsWith(short) || own.endsWith(short));
}

/** Each place where the name stands by itself. `db` is not in `db-2`, `my.db` or `db.example.com`. */
function* placesOf(name: string, text: string): Generator<{ before: string; after: string }> {
  let left = MAX_PLACES;
  for (let at = text.indexOf(name); at >= 0 && left > 0; at = text.indexOf(name, at + name.length)) {
    const before = text.slice(Math.max(0, at - CONTEXT), at);
    const after = text.slice(at + name.length, at + name.length + LONGEST_REFUSAL);
    if (/[A-Za-z0-9-]$|\w\.$/.test(before.slice(-2)) || /^(?:[A-Za-z0-9-]|\.\w)/.test(after)) continue;
    left--;
    yield { before, after };
  }
}

/** Whether the word before a name makes it something else: `Kafka(ns/db)`, `secrets "db"` or `namespace=db`. */
function namesAnotherKind(word: string, punctuation: string, kind: string): boolean {
  if (isKindWord(word, kind)) return false;
  const letters = lettersOf(word.split('.')[0] ?? '').replace(/name$/, '');
  if (OTHER_KINDS.has(letters) || MEANS_NAMESPACE.test(letters)) return true;
  const isResource = /^[a-z]+s(?:\.[a-z0-9-]+){2,}$/.test(word) && punctuation === ' "';
  return isResource || (/^[A-Z]/.test(word) && punctuation === '(');
}

function introduces(word: string, punctuation: string, kind: string): boolean {
  return suggestsKind(word, kind) || (MEANS_OBJECT.test(lettersOf(word)) && /[=:]/.test(punctuation));
}

/** A name with a UUID is the same in a storage system, where it follows the name of a pool. */
function mayFollow(scope: string, object: KubeObject): boolean {
  return isKindWord(scope, object.kind ?? '') || HAS_UUID.test(nameOf(object));
}

function isPlaceOf(
  object: KubeObject,
  { before, after }: { before: string; after: string },
  isVouched: boolean,
): boolean {
  const { kind = '', metadata } = object;
  // The name is a key, or the namespace of something else.
  if (/^(?:=|": ?["{\d]|\/(?!status\b|finalizers\b)\w)/.test(after)) return false;
  const [, word = '', punctuation = '', scope, separator] = LEAD.exec(before) ?? [];
  if (scope && scope !== metadata.namespace) return separator === '/' && mayFollow(scope, object);
  if (namesAnotherKind(word, punctuation, kind)) return false;
  if (scope) return true;
  // The kubelet writes `NAME_NAMESPACE`.
  if (after.startsWith('_')) return /^_([a-z0-9-]*)/.exec(after)?.[1] === metadata.namespace;
  const stated = STATED_NAMESPACE.exec(after)?.[1];
  if (stated && metadata.namespace) return stated === metadata.namespace;
  // A name such as `default` or `cluster` is also a word, so it needs more.
  const isSetApart = (/["'`]$/.test(before) && !/[=:] ?"$/.test(before)) || word.endsWith('_name');
  return /[\d.-]/.test(nameOf(object)) || introduces(word, punctuation, kind) || (isSetApart && isVouched);
}

/** The kind in `Widget`, `serving.knative.dev.Route` or `example.com/v1, Kind=Widget`. */
function kindIn({ fields }: Entry, keys: readonly string[]): string | undefined {
  return /[A-Z]\w{0,62}$/.exec(firstOf(fields, keys) ?? '')?.[0];
}

export function hasName(entry: Entry, name: string): boolean {
  return !placesOf(name, entry.whole).next().done;
}

/** Whether the fields give the object as the line's subject. Undefined if they give no subject. */
function isSubject(entry: Entry, object: KubeObject, isOwnNamespace: boolean): boolean | undefined {
  const { fields } = entry;
  const { kind = '' } = object;
  const statedKind = kindIn(entry, KIND_KEYS);
  if (statedKind && statedKind !== kind) return false;
  const nested = nestedNameKey(entry);
  const subject = firstOf(fields, [...NAME_KEYS, nested]);
  // `name` alone may be the logger's. With a namespace or a kind, it is the subject of the line.
  if (!subject || subject.includes('/') || !(statedKind || namespaceIn(entry))) return undefined;
  const parent = !statedKind && subject === fields.get(nested) ? nested.slice(0, -'.name'.length) : '';
  // A whole object is logged under a key that gives its kind.
  const isWhole = parent === 'metadata' && entry.whole.toLowerCase().includes(`"${kind.toLowerCase()}"`);
  const isOwnKind = !parent || isWhole || MEANS_OBJECT.test(parent) || isKindWord(parent, kind);
  return subject === nameOf(object) && isOwnNamespace && isOwnKind;
}

/** `widget.name`, for `"Widget": {"name": "db", "namespace": "shop"}`. */
function nestedNameKey({ fields }: Entry): string {
  return [...fields.keys()].find((key) => key.endsWith('.name') && fields.has(`${key}space`)) ?? '';
}

function namespaceIn(entry: Entry): string | undefined {
  return firstOf(entry.fields, [...NAMESPACE_KEYS, `${nestedNameKey(entry)}space`]);
}

/** Whether it names any object, in a field or as `NAMESPACE/NAME`. */
export function hasSubject(entry: Entry): boolean {
  const hasField = firstOf(entry.fields, [...NAME_KEYS, 'reconcileid']) ?? namespaceIn(entry);
  return (
    hasField !== undefined ||
    /(?<![\w./:-])[a-z0-9-]{1,63}\/[a-z0-9][a-z0-9.-]{1,252}(?![\w/.:-])/.test(
      [entry.text, ...entry.fields.values()].join(' '),
    )
  );
}

export function isAbout(entry: Entry, object: KubeObject): boolean {
  const { kind = '', metadata } = object;
  const [name, qualified] = [nameOf(object), fullName(object)];
  if ((kindIn(entry, RECONCILED_KIND_KEYS) ?? kind) !== kind) return false;
  const isOwnNamespace = !metadata.namespace || (namespaceIn(entry) ?? metadata.namespace) === metadata.namespace;
  const isIn = (text: string): boolean => {
    const isVouched = !metadata.namespace || kindIn(entry, KIND_KEYS) === kind || text.includes(metadata.namespace);
    return [...placesOf(name, text)].some((place) => isPlaceOf(object, place, isVouched));
  };
  // Once a line has named the object in full, its other fields may describe anything, such as a child.
  const isKeyed = [...entry.fields].some(
    ([key, value]) => (value === qualified || (value === name && isOwnNamespace)) && isKindWord(key, kind),
  );
  if ((isKeyed && kind !== 'Namespace') || (metadata.namespace && entry.lead.includes(qualified) && isIn(entry.lead)))
    return true;
  // kube-rs writes `Kind.v1.group/NAME.NAMESPACE`.
  const text = entry.whole.replaceAll(`/${name}.${metadata.namespace}`, ` ${qualified}`);
  return isSubject(entry, object, isOwnNamespace) ?? ((isOwnNamespace || text.includes(qualified)) && isIn(text));
}
