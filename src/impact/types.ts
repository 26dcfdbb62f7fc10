import type { KubeObject, Pod, Workload } from '../kube/kinds.ts';
import type { Unknown } from '../kube/view.ts';
import type { Cleanup } from '../vendors/cleanups.ts';

/** As in `kubectl delete --cascade`. */
export type Propagation = 'background' | 'foreground' | 'orphan';

export type Action =
  /** With no propagation policy, the object's finalizers and the default for its kind decide, as in the API server. */
  | { readonly type: 'delete'; readonly object: KubeObject; readonly propagation?: Propagation | undefined }
  | { readonly type: 'remove-finalizer'; readonly object: KubeObject; readonly finalizer: string }
  /** A force delete, or anything else that ends a pod without its kubelet. */
  | { readonly type: 'remove-pod'; readonly object: Pod }
  | { readonly type: 'scale'; readonly object: Workload; readonly replicas: number };

/**
 * How much is read.
 * - `everything`: every kind, so that every object is listed.
 * - `disks`: PVCs and what leads to them. It finds the same disks, but not every object.
 * - `served`: the same, but it does not search the cluster for dependents of a Namespace or another built-in object.
 * - `built-in`: as `served`, without discovery. It does not follow a path through an unrelated custom object.
 */
export type Reach = 'everything' | 'disks' | 'served' | 'built-in';

/** Why an object goes. */
export type Link =
  | 'named'
  | 'owner'
  | 'namespace'
  | 'crd'
  /** A StatefulSet's `persistentVolumeClaimRetentionPolicy`. */
  | 'retention'
  | 'scale'
  /** The pod garbage collector deletes the pods of a Node that is gone. */
  | 'node'
  /** It was already being deleted, and waited only for this. */
  | 'released'
  /** A PV's reclaim policy, or a VolumeSnapshotContent's deletion policy. */
  | 'reclaim'
  /** A controller deletes it, as the one behind a finalizer does. */
  | 'cleanup';

export interface Taken {
  readonly object: KubeObject;
  /** What takes it. Undefined for what was named. */
  readonly via: KubeObject | undefined;
  readonly link: Link;
}

export interface NamespacedName {
  readonly namespace: string;
  readonly name: string;
}

interface StoredData {
  readonly driver: string | undefined;
  /** Its ID in the storage system. */
  readonly handle: string | undefined;
  /** The object whose deletion destroys it. */
  readonly via: KubeObject;
  /** False where its policy could not be read, so that it may be kept. */
  readonly certain: boolean;

  readonly namespaceTerminating: boolean;
}

export interface Disk extends StoredData {
  readonly persistentVolume: string;
  readonly claim: NamespacedName | undefined;
  /** It is a generic ephemeral volume, which belongs to its pod. */
  readonly ephemeral: boolean;
}

export interface StoredSnapshot extends StoredData {
  /** The name of its VolumeSnapshotContent. */
  readonly content: string;
  readonly snapshot: NamespacedName | undefined;
}

export type Stored = Disk | StoredSnapshot;

/** What a controller deletes outside the Kubernetes API. */
export interface ExternalLoss {
  readonly finalizer: string;
  readonly what: NonNullable<Cleanup['external']>;
  readonly via: KubeObject;
}

export interface Gap {
  /** As kubectl and RBAC name it, such as `widgets.example.com`. */
  readonly resource: string;
  readonly namespace?: string | undefined;
  /** Undefined for a list. */
  readonly name?: string | undefined;
  /** `other-cluster`: this object deletes objects in another cluster. */
  readonly code: Unknown['code'] | 'other-cluster';
  readonly reason: string;
  readonly hidesDisk: boolean;
}

export interface Impact {
  /** Each comes after the object that takes it, unless that is a StatefulSet that is only scaled. */
  readonly objects: readonly Taken[];
  readonly disks: readonly Disk[];
  readonly snapshots: readonly StoredSnapshot[];
  readonly external: readonly ExternalLoss[];
  readonly gaps: readonly Gap[];
}

export const NO_IMPACT: Impact = { objects: [], disks: [], snapshots: [], external: [], gaps: [] };
