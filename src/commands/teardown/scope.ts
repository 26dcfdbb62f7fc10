// What a teardown deletes, from the impact model, and which of those objects it must delete itself.

import type { Registrations } from '../../evidence/admission/registrations.ts';
import { impactOfDeleting } from '../../evidence/impact/impact.ts';
import { deletedObjects } from '../../impact/consent.ts';
import type { Impact, Taken } from '../../impact/types.ts';
import {
  controllerOf,
  identityOf,
  isKind,
  type KubeObject,
  kindKey,
  nameOf,
  ofKind,
  type Pod,
  uidsOf,
} from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import type { ClusterView } from '../../kube/view.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import type { Named } from './named.ts';

export function isWorkload(object: KubeObject): boolean {
  return isKind(object, 'Pod') || TEMPLATE_KINDS.some((kind) => isKind(object, kind));
}

export function isManaged(object: KubeObject): boolean {
  return isWorkload(object) || foreignFinalizersOf(object).length > 0;
}

export function isContainer(object: KubeObject): boolean {
  return isKind(object, 'Namespace') || isKind(object, 'CustomResourceDefinition');
}

/** The `kindKey` of a CRD's instances. Undefined for any other object. */
export function definedKindOf(crd: KubeObject): string | undefined {
  return isKind(crd, 'CustomResourceDefinition') ? `${crd.spec?.names?.kind}.${crd.spec?.group}` : undefined;
}

export class Scope {
  readonly named: Named;
  readonly impact: Impact;
  /** All that is deleted, except the PVs and VolumeSnapshotContents that their storage driver deletes afterwards. */
  readonly objects: readonly KubeObject[];
  readonly namespaces: readonly string[];
  readonly #byUid: ReadonlyMap<string | undefined, Taken>;
  readonly #identities: ReadonlySet<string>;
  readonly #namedUids: ReadonlySet<string | undefined>;
  readonly #definedKinds: ReadonlySet<string | undefined>;

  constructor(named: Named, impact: Impact) {
    this.named = named;
    this.impact = impact;
    this.objects = impact.objects.filter(({ link }) => link !== 'reclaim').map(({ object }) => object);
    this.namespaces = ofKind(named.present, 'Namespace').map(nameOf);
    this.#byUid = new Map(impact.objects.map((taken) => [taken.object.metadata.uid, taken]));
    this.#identities = new Set(deletedObjects(impact).map(identityOf));
    this.#namedUids = uidsOf(named.present);
    this.#definedKinds = new Set(named.present.map(definedKindOf));
  }

  get pods(): Pod[] {
    return ofKind(this.objects, 'Pod');
  }

  /** Without the pods. */
  get workloads(): KubeObject[] {
    return this.objects.filter((object) => isWorkload(object) && !isKind(object, 'Pod'));
  }

  /** By kind and name. */
  has(object: KubeObject): boolean {
    return this.#identities.has(identityOf(object));
  }

  isNamed(object: KubeObject): boolean {
    return this.#namedUids.has(object.metadata.uid);
  }

  goesWithNamespace({ metadata: { namespace = '' } }: KubeObject): boolean {
    return this.namespaces.includes(namespace);
  }

  /** The object whose deletion deletes this one. Undefined for what was named. */
  deletedVia(object: KubeObject): KubeObject | undefined {
    return this.#byUid.get(object.metadata.uid)?.via;
  }

  /** The object that teardown deletes so that this one is deleted. It may be this one. */
  rootOf(object: KubeObject): KubeObject {
    const line = new Set([object]);
    for (const each of line) line.add(this.#parentOf(each) ?? each);
    return [...line].at(-1) as KubeObject;
  }

  #parentOf(object: KubeObject): KubeObject | undefined {
    const { ownerReferences = [], finalizers = [] } = object.metadata;
    const owner = this.#byUid.get(controllerOf(object)?.uid ?? 'none')?.object;
    const controller = isKind(owner, 'Namespace') ? undefined : owner;
    if (this.isNamed(object)) {
      // Its controller would only put it back. With a second owner, it may not go with the first.

      return isManaged(object) && ownerReferences.length === 1 ? controller : undefined;
    }
    // Our delete would cancel the finalizer `orphan`, and take dependents that the CRD's deletion leaves.
    const isInstance = this.#definedKinds.has(kindKey(object)) && !finalizers.includes('orphan');
    if (isInstance || this.goesWithNamespace(object)) return controller;
    // A webhook that is served from a namespace does not go with it unless we delete it.
    return this.#byUid.get(object.metadata.uid)?.link === 'namespace' ? undefined : this.deletedVia(object);
  }
}

/** The webhook configurations and APIServices whose Services all go with a namespace. Nothing would answer them. */
export function servedFrom(named: readonly KubeObject[], { all }: Registrations): Taken[] {
  const namespaces = new Map(ofKind(named, 'Namespace').map((each) => [nameOf(each), each]));
  const uids = uidsOf(named);
  return all.flatMap(({ object, services }) => {
    const homes = services.map(({ metadata }) => namespaces.get(metadata.namespace ?? ''));
    const [via] = homes;
    return via && homes.every(Boolean) && !uids.has(object.metadata.uid) ? [{ object, via, link: 'namespace' }] : [];
  });
}

export async function impactOfTeardown(
  named: readonly KubeObject[],
  served: readonly Taken[],
  view: ClusterView,
): Promise<Impact> {
  const impact = await impactOfDeleting([...named, ...served.map(({ object }) => object)], view);
  const byUid = new Map(served.map((taken) => [taken.object.metadata.uid, taken]));
  return { ...impact, objects: impact.objects.map((taken) => byUid.get(taken.object.metadata.uid) ?? taken) };
}
