// The objects that the impact model has seen, and a gap for every read that failed. All of its lookups go through here.

import { type ApiResource, qualifiedResource, typeIn } from '../kube/discovery.ts';
import {
  groupOf,
  identityOf,
  type KubeObject,
  kindKey,
  kindOf,
  nameOf,
  type ObjectOf,
  type OwnerReference,
  type ResourceType,
  resourceTypeOf,
  type TypeRef,
} from '../kube/kinds.ts';
import { ABSENT, failed, found, itemsIn, type ListLookup, type Lookup, omitted, type Query } from '../kube/view.ts';
import type { Gap, Reach } from './types.ts';

/** What has been read of a cluster so far. Pure code decides from this, and never waits for the API server. */
export interface Snapshot {
  get<T extends TypeRef>(type: T, name: string, namespace?: string): Lookup<ObjectOf<T>>;
  list<T extends TypeRef>(type: T, query?: Query): ListLookup<ObjectOf<T>>;
}

/** The answer to a lookup that is not in the snapshot yet. The decision is made again once it has been read. */
export const NOT_READ = omitted('not read yet');

/** Whether the failure of a read could hide a disk. */
export type Hides = 'always' | 'unless-forbidden' | 'never';

export type KindRef = Pick<KubeObject, 'apiVersion' | 'kind'>;

/** Finds the type of a kind. It is absent if the cluster does not serve it. */
export function typeFinder(discovery: ListLookup<ApiResource>): (kind: KindRef) => Lookup<ResourceType> {
  const types = new Map(itemsIn(discovery).map((resource) => [nameOf(resource), typeIn(resource)]));
  return (kind) => {
    const type = types.get(kindKey(kind));
    if (type) return found(type);
    if (discovery.state === 'found') return ABSENT;
    if (!discovery.down) return discovery as Lookup<never>;
    const down = discovery.down.find((apiVersion) => groupOf(apiVersion) === groupOf(kind.apiVersion ?? ''));
    return down ? failed(`no answer from ${down}`) : ABSENT;
  };
}

export abstract class Catalog {
  readonly reach: Reach;
  readonly #snapshot: Snapshot;
  /** Whether a lookup has yet to be read, so that this answer is not the last. */
  isWaiting = false;
  readonly #objects = new Map<string, KubeObject>();
  readonly #gaps = new Map<string, Gap>();
  readonly #listed = new WeakSet<object>();
  /** Kinds and namespaces whose list is on its way, and will answer their gets. */
  readonly #awaited = new Set<string>();
  readonly #memo = new Map<string, unknown>();

  constructor(snapshot: Snapshot, reach: Reach) {
    this.#snapshot = snapshot;
    this.reach = reach;
  }

  protected abstract onAdded(object: KubeObject): void;

  /** Runs only the first time that this key is given. Later calls get the same result. */
  once<T>(key: string, run: () => T): T {
    if (!this.#memo.has(key)) this.#memo.set(key, run());
    return this.#memo.get(key) as T;
  }

  get gaps(): Gap[] {
    return [...this.#gaps.values()];
  }

  /** The first version of an object is the one that counts. */
  add<T extends KubeObject>(object: T): T {
    const known = this.#objects.get(identityOf(object));
    if (known) return known as T;
    this.#objects.set(identityOf(object), object);
    this.onAdded(object);
    return object;
  }

  addGap(gap: Gap): void {
    const key = `${gap.resource}/${gap.namespace}/${gap.name}`;
    if (!this.#gaps.get(key)?.hidesDisk) this.#gaps.set(key, gap);
  }

  /** Records a lookup that gave no answer. A file that lacks an object does not prove that the cluster lacks it. */
  note(
    lookup: Lookup<unknown> | ListLookup<unknown>,
    what: Pick<Gap, 'resource' | 'namespace' | 'name'>,
    hides: Hides,
  ): void {
    const unknown = lookup.state === 'absent' && !lookup.proven ? omitted('not in the file') : lookup;
    if (lookup === NOT_READ) this.isWaiting = true;
    if (unknown.state !== 'unknown' || lookup === NOT_READ) return;
    const { code, reason } = unknown;
    const hidesDisk =
      hides === 'always' || (hides === 'unless-forbidden' && code !== 'forbidden' && code !== 'omitted');
    this.addGap({ ...what, code, reason, hidesDisk });
  }

  get<T extends TypeRef>(type: T, name: string, home: string | undefined, hides: Hides): Lookup<ObjectOf<T>> {
    const resourceType = resourceTypeOf(type);
    const namespace = resourceType.namespaced ? home : undefined;
    const known = this.#objects.get(identityOf({ ...resourceType, metadata: { name, namespace } }));
    if (known) return found(known as ObjectOf<T>);
    if (this.#awaited.has(`${kindKey(type)}/${namespace}`)) return NOT_READ;
    const lookup = this.#snapshot.get(type, name, namespace);
    this.note(lookup, { resource: qualifiedResource(resourceType), namespace, name }, hides);
    if (lookup.state === 'found') this.add(lookup.value);
    return lookup;
  }

  /** What is known to be in the list. If that may not be all of it, the answer has a gap. */
  list<T extends TypeRef>(type: T, query: Query, hides: Hides): readonly ObjectOf<T>[] {
    const lookup = this.#snapshot.list(type, query);
    const { namespace, fields, ownerKinds } = query;
    // A file leaves out most kinds. Only the lack of PVCs is worth saying.
    const isLeftOut =
      lookup.state === 'unknown' && lookup.code === 'omitted' && kindKey(type) !== 'PersistentVolumeClaim';
    if (lookup === NOT_READ && !fields && !ownerKinds) this.#awaited.add(`${kindKey(type)}/${namespace}`);
    if (lookup === NOT_READ || !isLeftOut)
      this.note(lookup, { resource: qualifiedResource(resourceTypeOf(type)), namespace }, hides);
    if (!ownerKinds) this.#addAll(lookup);
    return itemsIn(lookup);
  }

  /** Tries one list for every namespace, and says whether no other is needed. Its failure is no gap. */
  listEverywhere(type: ResourceType): boolean {
    const lookup = this.#snapshot.list(type);
    this.#addAll(lookup);
    if (lookup === NOT_READ) this.isWaiting = true;
    return lookup === NOT_READ || lookup.state === 'found';
  }

  #addAll(lookup: ListLookup<KubeObject>): void {
    if (this.#listed.has(lookup)) return;
    this.#listed.add(lookup);
    for (const object of itemsIn(lookup)) this.add(object);
  }

  #discover(): ListLookup<ApiResource> {
    const lookup = this.reach === 'built-in' ? found([]) : this.#snapshot.list('APIResource');
    // With some groups down, each lookup that needs one of them decides whether that could hide a disk.
    const isPartial = lookup.state === 'unknown' && lookup.down;
    this.note(lookup, { resource: 'API discovery' }, isPartial ? 'never' : 'unless-forbidden');
    return lookup;
  }

  get types(): ResourceType[] {
    return itemsIn(this.#discover()).map(typeIn);
  }

  /** Also absent if the reach does not include this kind. */
  typeOf(kind: KindRef): Lookup<ResourceType> {
    const builtIn = kindOf(kind);
    return builtIn ? found(resourceTypeOf(builtIn)) : this.once('types', () => typeFinder(this.#discover()))(kind);
  }

  /** An object of any kind, such as an owner. */
  find({ name = '', ...kind }: OwnerReference, namespace: string | undefined, hides: Hides): Lookup<KubeObject> {
    const type = this.typeOf(kind);
    if (type.state === 'found') return this.get(type.value, name, namespace, hides);
    this.note(type, { resource: kindKey(kind).toLowerCase().replace(/\.$/, ''), namespace, name }, hides);
    return type;
  }
}
