// What to do with each saved object, from what the cluster has now. It reads nothing.

import { ownerNamed, type RestoreSite, type ServedType, typeKey, volumeNamedBy } from '../../evidence/restore.ts';
import type { RestoreProblem, RestoreRemark } from '../../explain/restore.ts';
import { RESTORING } from '../../gate/restore.ts';
import {
  fullName,
  identityOf,
  isTerminating,
  type KubeObject,
  kindKey,
  nameOf,
  type OwnerReference,
  readObject,
  type Volume,
} from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import type { WholeObject } from '../../kube/schema/whole-object.ts';
import { losesDataOnRelease } from '../../kube/storage/volumes.ts';
import { uniqueBy } from '../../util/collections.ts';
import { whyNotRestored } from '../backup/made-again.ts';
import { BIND_COMPLETED, fieldsIn, isFinishedJob, recordsIn, withoutVolume } from './manifest.ts';
import { outsideCycles, PHASE_ORDER, type Phase, phaseOf } from './order.ts';

export interface OwnerLink {
  readonly reference: OwnerReference;
  readonly named: KubeObject;
  readonly type: ServedType;
  /** It is created after its dependent, so the reference is added at the end. */
  readonly late: boolean;
}

export interface RestoreItem {
  readonly saved: WholeObject;
  readonly type: ServedType;
  readonly phase: Phase;
  readonly owners: readonly OwnerLink[];
  /** As it is now, if an earlier run created it and was interrupted. */
  readonly unfinished: WholeObject | undefined;
}

function typesDefinedBy({ spec = {} }: WholeObject): ServedType[] {
  const names = fieldsIn(spec.names);
  return recordsIn(spec.versions)
    .filter(({ served }) => served !== false)
    .map(({ name, subresources }) => ({
      apiVersion: `${spec.group}/${name}`,
      kind: String(names.kind),
      resource: encodeURIComponent(String(names.plural)),
      namespaced: spec.scope !== 'Cluster',
      hasStatus: fieldsIn(subresources).status !== undefined,
    }));
}

function isConverted({ spec }: WholeObject): boolean {
  return fieldsIn(spec?.conversion).strategy === 'Webhook';
}

export function asVolume(object: WholeObject): Volume {
  return readObject('PersistentVolume', object);
}

export function wasBound(claim: WholeObject): boolean {
  return claim.metadata.annotations?.[BIND_COMPLETED] !== undefined;
}

/** A PV that was saved while Terminating had its finalizer removed instead, which keeps the disk. */
function lostItsDisk(saved: WholeObject): boolean {
  const volume = asVolume(saved);
  return losesDataOnRelease(volume) && volume.spec?.claimRef?.uid !== undefined && !isTerminating(volume);
}

function diskOf({ spec }: Volume): string | undefined {
  return spec?.csi?.volumeHandle && `${spec.csi.driver} ${spec.csi.volumeHandle}`;
}

/** `reserve`: the PV must first be reserved for the PVC's name. `reserved`: it already is. */
export function bindingOf(claim: WholeObject, volume: Volume): 'reserve' | 'reserved' | RestoreProblem {
  const { claimRef } = volume.spec ?? {};
  if (isTerminating(volume)) return { code: 'still-terminating', object: volume };
  if (!claimRef) return 'reserve';
  const holder = `${claimRef.namespace}/${claimRef.name}`;
  if (holder !== fullName(claim)) return { code: 'volume-taken', object: claim, volume: nameOf(volume), by: holder };
  if (!claimRef.uid) return 'reserved';
  return losesDataOnRelease(volume)
    ? { code: 'volume-not-retained', object: claim, volume: nameOf(volume) }
    : 'reserve';
}

function whyLeftOut(object: WholeObject): RestoreRemark | undefined {
  const why = whyNotRestored(object);
  if (why) return { code: 'not-restored', object, why };
  if (kindKey(object) === 'Pod' && isFinished(readObject('Pod', object))) return { code: 'pod-finished', object };
  return kindKey(object) === 'PersistentVolume' && lostItsDisk(object) ? { code: 'disk-destroyed', object } : undefined;
}

class RestoreDecision {
  readonly items: readonly RestoreItem[];
  readonly problems: RestoreProblem[] = [];
  readonly remarks: RestoreRemark[] = [];
  /** The PVCs whose PV is to be reserved for them. */
  readonly toReserve: WholeObject[] = [];
  readonly #site: RestoreSite;
  readonly #types: ReadonlyMap<string, ServedType>;
  readonly #converted: ReadonlySet<string>;
  readonly #volumeWithDisk: ReadonlyMap<string | undefined, string>;
  /** By identity: what is to be created or finished. */
  readonly #chosen: ReadonlyMap<string, WholeObject>;

  constructor(saved: readonly WholeObject[], site: RestoreSite) {
    this.#site = site;
    const crds = saved.filter((object) => kindKey(object) === 'CustomResourceDefinition');
    const missing = crds.filter((object) => !site.present.has(identityOf(object)));
    this.#types = new Map([
      ...missing.flatMap(typesDefinedBy).map((type) => [typeKey(type), type] as const),
      ...site.types,
    ]);
    this.#converted = new Set(crds.filter(isConverted).flatMap(typesDefinedBy).map(kindKey));
    this.#volumeWithDisk = new Map(site.volumes.filter(diskOf).map((volume) => [diskOf(volume), nameOf(volume)]));
    const chosen = uniqueBy(saved, identityOf).filter((object) => this.#isToBeWritten(object));
    this.#chosen = new Map(chosen.map((object) => [identityOf(object), object]));
    this.items = this.#items();
  }

  #items(): RestoreItem[] {
    const sameStepOwners = (object: WholeObject): string[] =>
      (object.metadata.ownerReferences ?? [])
        .flatMap((owner) => this.#chosen.get(identityOf(ownerNamed(object, owner, this.#types))) ?? [])
        .filter((owner) => this.#rank(owner) === this.#rank(object))
        .map(identityOf);
    const ordered = outsideCycles(new Map([...this.#chosen].map(([key, object]) => [key, sameStepOwners(object)])));
    return [...this.#chosen].flatMap(([key, object]): RestoreItem[] => {
      const type = this.#types.get(typeKey(object));
      if (!type) {
        this.problems.push({ code: 'type-missing', object });
        return [];
      }
      const unfinished = this.#site.present.get(key);
      const saved = unfinished ? object : this.#checked(object);
      const owners = this.#ownersOf(object, ordered.has(key));
      return [{ saved, type, phase: phaseOf(object, this.#converted), owners, unfinished }];
    });
  }

  #isToBeWritten(object: WholeObject): boolean {
    const current = this.#site.present.get(identityOf(object));
    const leftOut = whyLeftOut(object);
    if (leftOut && (!current || isTerminating(current))) this.remarks.push(leftOut);
    else if (!current) return true;
    else if (isTerminating(current)) this.problems.push(this.#terminating(object));
    else if (current.metadata.annotations?.[RESTORING] === object.metadata.uid) return true;
    else this.remarks.push(this.#existing(object, current));
    return false;
  }

  #terminating(object: KubeObject): RestoreProblem {
    const isNamespace = kindKey(object) === 'Namespace';
    const namespace = isNamespace ? nameOf(object) : object.metadata.namespace;
    if (isNamespace || this.#site.namespaces.get(namespace ?? '') === 'terminating')
      return { code: 'namespace-terminating', object: { metadata: { namespace } } };
    return { code: 'still-terminating', object };
  }

  #existing(object: WholeObject, current: WholeObject): RestoreRemark {
    const volume = volumeNamedBy(object);
    const isRetained = volume && this.#site.present.has(identityOf(volume));
    if (!isRetained || current.spec?.volumeName === nameOf(volume)) return { code: 'exists', object };
    return { code: 'other-disk', object, volume: nameOf(volume) };
  }

  /** Records what prevents the create, and returns the object to create. */
  #checked(object: WholeObject): WholeObject {
    const key = kindKey(object);
    const { namespace = '' } = object.metadata;
    const state = this.#site.namespaces.get(namespace);
    if (state === 'terminating') this.problems.push({ code: 'namespace-terminating', object });
    if (state === 'missing' && !this.#chosen.has(`Namespace/${namespace}`))
      this.problems.push({ code: 'namespace-missing', object });
    if (key === 'Job' && !isFinishedJob(object)) this.remarks.push({ code: 'runs-again', object });
    if (key === 'Pod' && object.spec?.nodeName) this.remarks.push({ code: 'pod-pinned', object });
    const volume = key === 'PersistentVolume' && this.#volumeWithDisk.get(diskOf(asVolume(object)));
    if (volume) this.problems.push({ code: 'disk-taken', object, volume });
    return key === 'PersistentVolumeClaim' ? this.#withVolume(object) : object;
  }

  #withVolume(claim: WholeObject): WholeObject {
    const named = volumeNamedBy(claim);
    if (!named) return claim;
    const volume = this.#site.present.get(identityOf(named));
    if (volume) {
      const binding = bindingOf(claim, asVolume(volume));
      if (binding === 'reserve') this.toReserve.push(claim);
      else if (binding !== 'reserved') this.problems.push(binding);
      return claim;
    }
    if (this.#chosen.has(identityOf(named)) || !wasBound(claim)) return claim;
    this.remarks.push({ code: 'new-disk', object: claim, volume: nameOf(named) });
    return withoutVolume(claim);
  }

  #rank(object: KubeObject): number {
    return PHASE_ORDER.indexOf(phaseOf(object, this.#converted));
  }

  /** With a reference to an owner that is gone or Terminating, the garbage collector would delete the object again. */
  #ownersOf(object: WholeObject, canWait: boolean): OwnerLink[] {
    return (object.metadata.ownerReferences ?? []).flatMap((reference): OwnerLink[] => {
      const named = ownerNamed(object, reference, this.#types);
      const type = this.#types.get(typeKey(reference));
      const current = this.#site.present.get(identityOf(named));
      const isRestored = this.#chosen.has(identityOf(named));
      if (type && !current && isRestored) {
        const after = this.#rank(named) - this.#rank(object);
        return [{ reference, named, type, late: after > 0 || (after === 0 && !canWait) }];
      }
      // Pods reuse names all the time, and the next delete of this one would take the object along.
      const isOtherPod = kindKey(named) === 'Pod' && current?.metadata.uid !== reference.uid;
      if (type && current && !isTerminating(current) && (isRestored || !isOtherPod))
        return [{ reference, named, type, late: false }];
      this.remarks.push({ code: 'owner-gone', object, owner: named });
      return [];
    });
  }
}

export function decideRestore(saved: readonly WholeObject[], site: RestoreSite): RestoreDecision {
  return new RestoreDecision(saved, site);
}
