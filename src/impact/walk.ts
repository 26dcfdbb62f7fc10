// The state of one run of the impact model: what goes so far, and what has yet to be followed.

import { identityOf, type KubeObject, kindKey, nameOf, type OwnerReference } from '../kube/kinds.ts';
import { helmReleaseOf } from '../vendors/cleanups.ts';
import { Catalog } from './catalog.ts';
import type { Disk, ExternalLoss, Propagation, StoredSnapshot, Taken } from './types.ts';

export interface Going extends Taken {
  readonly propagation: Propagation;
}

type Way = (going: Going, walk: Walk) => void;

/** An object that was written by hand has no UID, and is matched by its kind and name. */
export function ownerKeysOf(reference: OwnerReference): string[] {
  return [`owner ${kindKey(reference)}/${reference.name}`, ...(reference.uid ? [`uid ${reference.uid}`] : [])];
}

/** The keys under which other objects refer to this one as their owner. */
export function keysAsOwner(object: KubeObject): string[] {
  return ownerKeysOf({ ...object, name: nameOf(object), uid: object.metadata.uid });
}

/** What a controller deletes with another object, although no owner reference says so.  */
export const IMPLICIT_OWNERS = [
  {
    owner: 'ServiceAccount',
    dependent: 'Secret.',
    nameIn: ({ metadata }: KubeObject) => metadata.annotations?.['kubernetes.io/service-account.name'],
  },
  { owner: 'Service', dependent: 'Endpoints.', nameIn: nameOf },
];

export function implicitOwnerOf(object: KubeObject): OwnerReference | undefined {
  const row = IMPLICIT_OWNERS.find(({ dependent }) => dependent === kindKey(object));
  const name = row?.nameIn(object);
  return name ? { apiVersion: 'v1', kind: row?.owner, name } : undefined;
}

/** Everything that could take this object, as keys of the index. */
function takerKeysOf(object: KubeObject): string[] {
  const { namespace, ownerReferences = [] } = object.metadata;
  const [release, implicit] = [helmReleaseOf(object), implicitOwnerOf(object)];
  return [
    ...ownerReferences.flatMap(ownerKeysOf),
    ...(namespace ? [`namespace ${namespace}`] : []),
    ...(implicit ? [`made for ${identityOf({ ...implicit, metadata: { namespace, name: implicit.name } })}`] : []),
    ...(release ? [`release ${release}`] : []),
  ];
}

export class Walk extends Catalog {
  readonly going = new Map<string, Going>();
  readonly disks = new Map<string, Disk>();
  readonly snapshots = new Map<string, StoredSnapshot>();
  readonly external = new Map<string, ExternalLoss>();
  /** By the identity of the object that loses them. */
  readonly removedFinalizers = new Map<string, string[]>();
  namespacesListed = 0;

  readonly #done = new Set<string>();
  /** Searches wait until all that is known to go has been followed, since they skip what goes. */
  readonly #now: ((follow: Way) => void)[] = [];
  readonly #later: (() => void)[] = [];

  protected onAdded(object: KubeObject): void {
    this.index(object, takerKeysOf(object));
  }

  index(object: KubeObject, keys: readonly string[]): void {
    for (const key of keys) {
      this.indexed(key).push(object);
      for (const watcher of this.#watchersOf(key)) this.#now.push(() => watcher(object));
    }
  }

  indexed(key: string): KubeObject[] {
    return this.once(`index ${key}`, () => []);
  }

  #watchersOf(key: string): ((object: KubeObject) => void)[] {
    return this.once(`watchers ${key}`, () => []);
  }

  /** Visits each object under this key, and any that a later read adds to it. */
  watch(key: string, visit: (object: KubeObject) => void): void {
    this.#watchersOf(key).push(visit);
    for (const object of [...this.indexed(key)]) visit(object);
  }

  goes(object: KubeObject): boolean {
    return this.going.has(identityOf(object));
  }

  /** Its finalizers once the actions are done. */
  finalizersOf(object: KubeObject): string[] {
    const removed = this.removedFinalizers.get(identityOf(object));
    return (object.metadata.finalizers ?? []).filter((finalizer) => !removed?.includes(finalizer));
  }

  /** Where one delete of an object orphans its dependents and another does not, either may come first. */
  take(object: KubeObject, via: KubeObject | undefined, link: Taken['link'], given?: Propagation): void {
    const earlier = this.going.get(identityOf(object));
    const propagation = given ?? this.#ownPropagation(object);
    if (earlier && (earlier.propagation !== 'orphan' || propagation === 'orphan')) return;
    const going = { object, via, link, ...earlier, propagation };
    this.going.set(identityOf(object), going);
    this.#now.push((follow) => follow(going, this));
  }

  #ownPropagation(object: KubeObject): Propagation {
    const finalizers = this.finalizersOf(object);
    if (finalizers.includes('orphan')) return 'orphan';
    return finalizers.includes('foregroundDeletion') ? 'foreground' : 'background';
  }

  /** True only the first time that it is asked about this key. */
  isFirst(key: string): boolean {
    return !this.#done.has(key) && Boolean(this.#done.add(key));
  }

  later(task: () => void): void {
    this.#later.push(task);
  }

  finish(follow: Way): void {
    for (let [now, later] = [0, 0]; now < this.#now.length || later < this.#later.length; )
      (now < this.#now.length ? this.#now[now++] : this.#later[later++])?.(follow);
  }
}
