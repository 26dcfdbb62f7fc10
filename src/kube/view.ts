import { type KubeObject, kindKey, type ObjectOf, type TypeRef } from './kinds.ts';

export interface Found<T> {
  readonly state: 'found';
  readonly value: T;
  /** When it was read, where an answer can be older than the view's clock. */
  readonly at?: number | undefined;
}

export interface Absent {
  readonly state: 'absent';
  /** False where a file has others of the kind and may simply have left this one out. */
  readonly proven: boolean;
}

export interface Unknown<T = never> {
  readonly state: 'unknown';
  /** Completes "could not read X: ...". */
  readonly reason: string;
  /** `omitted`: the cluster was not asked, as when a file lacks the kind. `cut-short`: we hit our own limit. */
  readonly code: 'omitted' | 'forbidden' | 'cut-short' | 'failed';
  /** What a list held before it was cut short. */
  readonly partial?: T;
  /** In discovery: the API versions that did not answer. */
  readonly down?: readonly string[];
}

export type Lookup<T> = Found<T> | Absent | Unknown;
export type ListLookup<T> = Found<readonly T[]> | Unknown<readonly T[]>;

export type AnyLookup<T = KubeObject> = Lookup<T> | ListLookup<T>;

export interface Query {
  readonly namespace?: string | undefined;
  /** Equality field selectors, such as `spec.nodeName`. */
  readonly fields?: Readonly<Record<string, string>>;
  /** Equality label selectors. */
  readonly labels?: Readonly<Record<string, string>> | undefined;
  /** Keeps only what this UID owns. The API cannot select that, so metadata is listed and then each match is read. */
  readonly ownedBy?: string | undefined;
  /** Keeps only what has an owner of one of these kinds, by `kindKey`. The objects have only their metadata. */
  readonly ownerKinds?: readonly string[] | 'any';
  /** Keeps only objects that are being deleted. The API cannot select them, so they are filtered page by page. */
  readonly terminating?: boolean;
}

/** A refusal met by a dry run of the write that would end an object. `invalid`: a mutation spoilt the write. */
export interface AdmissionRefusal {
  readonly step: 'delete' | 'finalizer' | 'eviction';
  readonly by: 'webhook' | 'policy' | 'invalid' | 'budget';
  readonly name: string;
  readonly message: string;
}

/** Whether admission would refuse to let this object end. A review has none: a dry run would call the webhook again. */
export type Probe = (object: KubeObject, step?: 'eviction') => Promise<Lookup<AdmissionRefusal>>;

/** All that rules and causes can see of a cluster. No method rejects: a failure is an `unknown`. */
export interface ClusterView {
  get<T extends TypeRef>(type: T, name: string, namespace?: string): Promise<Lookup<ObjectOf<T>>>;
  list<T extends TypeRef>(type: T, query?: Query): Promise<ListLookup<ObjectOf<T>>>;
  /** Milliseconds since the epoch, on the API server's clock where that is known. */
  now(): number;
}

export function found<T>(value: T, at?: number): Found<T> {
  return { state: 'found', value, at };
}

export function failed(reason: string): Unknown {
  return { state: 'unknown', reason, code: 'failed' };
}

export function cutShort(reason: string): Unknown {
  return { state: 'unknown', reason, code: 'cut-short' };
}

export function omitted(reason: string): Unknown {
  return { state: 'unknown', reason, code: 'omitted' };
}

export const FORBIDDEN: Unknown = { state: 'unknown', reason: 'forbidden', code: 'forbidden' };
export const ABSENT: Absent = { state: 'absent', proven: true };

export function objectIn<T>(lookup: Lookup<T>): T | undefined {
  return lookup.state === 'found' ? lookup.value : undefined;
}

/** What is known to be in a list, which is not all of it unless the lookup is `found`. */
export function itemsIn<T>(lookup: ListLookup<T>): readonly T[] {
  return lookup.state === 'found' ? lookup.value : (lookup.partial ?? []);
}

export function hasFailed(lookup: AnyLookup<unknown>): boolean {
  return lookup.state === 'unknown' && lookup.code !== 'omitted';
}

/** The view of a process that has no cluster. */
export function emptyView(now: () => number): ClusterView {
  return viewOf(now, async () => omitted('no cluster is attached'));
}

/** One string for each distinct lookup, for memos and for dumps. */
export function lookupKey(type: TypeRef, target: Query & { readonly name?: string }): string {
  const pairs = (values: Query['labels']): string[] =>
    Object.entries(values ?? {})
      .map((pair) => pair.join('='))
      .sort();
  const where = [
    ...pairs(target.fields),
    ...pairs(target.labels),
    ...(target.terminating ? ['terminating'] : []),
    ...(target.ownedBy ? [`owner ${target.ownedBy}`] : []),
    ...(target.ownerKinds ? [`owner kinds ${target.ownerKinds}`] : []),
  ];
  return `${kindKey(type)}/${target.namespace ?? ''}/${target.name ?? `?${where.join(',')}`}`;
}

export function probeKey({ metadata }: KubeObject, step?: 'eviction'): string {
  return `${step ?? 'probe'}/${metadata.uid}`;
}

export function wasCutShort(lookup: AnyLookup<unknown>): boolean {
  return lookup.state === 'unknown' && lookup.code === 'cut-short';
}

/** A `get` has a name, and a `list` has none. */
export type Question = Query & { readonly type: TypeRef; readonly name?: string };

/** A view from one function, which must answer a list with a list. */
export function viewOf(now: () => number, answer: (question: Question) => Promise<AnyLookup>): ClusterView {
  return {
    get: (type, name, namespace) => answer({ type, name, namespace }) as never,
    list: (type, query) => answer({ ...query, type }) as never,
    now,
  };
}

/** The one way to wrap a view. */
export function around(
  view: ClusterView,
  handle: (question: Question, ask: () => Promise<AnyLookup>) => Promise<AnyLookup>,
): ClusterView {
  return viewOf(view.now, (question) => {
    const { type, name, ...query } = question;
    return handle(question, () =>
      name === undefined ? view.list(type, query) : view.get(type, name, query.namespace),
    );
  });
}

export function observed(view: ClusterView, onAnswer: (answer: AnyLookup, question: Question) => void): ClusterView {
  return around(view, async (question, ask) => {
    const answer = await ask();
    onAnswer(answer, question);
    return answer;
  });
}

/** The objects in the answer to a `get` or a `list`. */
export function objectsIn(answer: AnyLookup): readonly KubeObject[] {
  if (answer.state === 'absent') return [];
  return answer.state === 'found' ? [answer.value].flat() : (answer.partial ?? []);
}

/** The part of a query that the API server cannot apply. */
export function passesFilters({ metadata }: KubeObject, { terminating, ownedBy, ownerKinds }: Query): boolean {
  const owners = metadata?.ownerReferences ?? [];
  if (terminating && !metadata?.deletionTimestamp) return false;
  if (ownerKinds) return owners.some((owner) => ownerKinds === 'any' || ownerKinds.includes(kindKey(owner)));
  return !ownedBy || owners.some(({ uid }) => uid === ownedBy);
}
