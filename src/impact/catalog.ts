// The objects that the impact model has seen, and a gap for every read that failed. All of its lookups go through here.
import { qualifiedResource, typeIn } from '../kube/discovery.ts';
import {
  groupOf,
  identityOf,
  type KubeObject,
  kindKey,
  kindOf,
  type ObjectOf,
  type ResourceType,
  resourceTypeOf,
  type TypeRef,
} from '../kube/kinds.ts';
import { NOT_READ, type Snapshot } from '../kube/snapshot.ts';
import { ABSENT, failed, found, itemsIn, type ListLookup, type Lookup, omitted, type Query } from '../kube/view.ts';
import type { Gap, Reach } from './types.ts';

/** Whether the failure of a read could hide a disk. */
export type Hides = 'always' | 'unless-forbidden' | 'never';

type KindRef = Pick<KubeObject, 'apiVersion' | 'kind'>;

export class Catalog {
  readonly reach: Reach;
  readonly #snapshot: Snapshot;
  readonly #onAdded: (object: KubeObject) => void;
  readonly #objects = new Map<string, KubeObject>();
  readonly #gaps = new Map<string, Gap>();
  readonly #listed = new WeakSet<object>();
  /** Kinds and namespaces whose list is on its way, and will answer their gets. */
  readonly #awaited = new Set<string>();
  #discovery: { readonly lookup: ListLookup<KubeObject>; readonly types: Map<string, ResourceType> } | undefined;
  #waiting = false;

  constructor(snapshot: Snapshot, reach: Reach, onAdded: (object: KubeObject) => void) {
    this.#snapshot = snapshot;
    this.reach = reach;
    this.#onAdded = onAdded;
  }

  get gaps(): Gap[] {
    return [...this.#gaps.values()];
  }

  /** Whether a lookup has yet to be read, so that this answer is not the last. */
  get isWaiting(): boolean {
    return this.#waiting;
  }

  /** The first version of an object is the one that counts. */
  add<T extends KubeObject>(object: T): T {
    const known = this.#objects.get(identityOf(object));
    if (known) return known as T;
    this.#objects.set(identityOf(object), object);
    this.#onAdded(object);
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
    if (lookup === NOT_READ) this.#waiting = true;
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
    if (lookup === NOT_READ) this.#waiting = true;
    return lookup === NOT_READ || lookup.state === 'found';
  }

  #addAll(lookup: ListLookup<KubeObject>): void {
    if (this.#listed.has(lookup)) return;
    this.#listed.add(lookup);
    for (const object of itemsIn(lookup)) this.add(object);
  }

  #discover(): { readonly lookup: ListLookup<KubeObject>; readonly types: Map<string, ResourceType> } {
    if (this.#discovery) return this.#discovery;
    const lookup = this.reach === 'built-in' ? found([]) : this.#snapshot.list('APIResource');
    // With some groups down, each lookup that needs one of them decides whether that could hide a disk.
    this.note(
      lookup,
      { resource: 'API discovery' },
      lookup.state === 'unknown' && lookup.down ? 'never' : 'unless-forbidden',
    );
    const types = new Map(
      itemsIn(lookup)
        .map(typeIn)
        .map((type) => [kindKey(type), type]),
    );
    this.#discovery = { lookup, types };
    return this.#discovery;
  }

  get types(): ResourceType[] {
    return [...this.#discover().types.values()];
  }

  /** Absent if the cluster does not serve this kind, or if the reach does not include it. */
  typeOf(kind: KindRef): Lookup<ResourceType> {
    const builtIn = kindOf(kind);
    if (builtIn) return found(resourceTypeOf(builtIn));
    const { lookup, types } = this.#discover();
    const type = types.get(kindKey(kind));
    if (type) return found(type);
    if (lookup.state === 'found') return ABSENT;
    if (!lookup.down) return lookup as Lookup<never>;
    const group = groupOf(kind.apiVersion ?? '');
    const down = lookup.down.find((apiVersion) => groupOf(apiVersion) === group);
    return down ? failed(`no answer from ${down}`) : ABSENT;
  }

  /** An object of any kind, such as an owner. */
  find(kind: KindRef, name: string, namespace: string | undefined, hides: Hides): Lookup<KubeObject> {
    const type = this.typeOf(kind);
    if (type.state === 'found') return this.get(type.value, name, namespace, hides);
    this.note(type, { resource: kindKey(kind).toLowerCase().replace(/\.$/, ''), namespace, name }, hides);
    return type;
  }
}
