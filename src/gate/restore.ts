// The writes of `restore` to objects that exist. Each reaches only the version that was just read.
import type { Api } from '../cluster/client/api.ts';
import { pathOf } from '../cluster/client/paths.ts';
import {
  type KubeObject,
  nameOf,
  type OwnerReference,
  ownersOf,
  type ResourceType,
  type Volume,
} from '../kube/kinds.ts';
import type { WholeObject } from '../kube/schema/whole-object.ts';
import { patchVersion } from './write.ts';

/** Marks an object between its create and its last write, so that the next run can finish it. Has the old UID. */
export const RESTORING = 'graceguard.dev/restoring';

/** Kubernetes binds a PV to the PVC that its claimRef names, if that has no UID. No other PVC can take it meanwhile. */
export function reserveVolume(api: Api, volume: Volume, { metadata: { namespace, name } }: KubeObject): Promise<void> {
  const claimRef = {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    namespace,
    name,
    uid: null,
    resourceVersion: null,
  };
  return patchVersion(api, 'PersistentVolume', volume, { spec: { claimRef } });
}

/** `changed` must have the UID and resourceVersion that were read. */
export function replaceVersion(
  api: Api,
  type: ResourceType,
  changed: WholeObject,
  subresource?: 'status',
): Promise<WholeObject> {
  const path = `${pathOf(type, changed.metadata.namespace, nameOf(changed))}${subresource ? `/${subresource}` : ''}`;
  return api.send<WholeObject>({ method: 'PUT', path, body: changed, exact: true });
}

/** Each new owner must have been read just now, and not be Terminating: the garbage collector acts on it at once. */
export function finishRestore(
  api: Api,
  type: ResourceType,
  current: WholeObject,
  { newOwners, spec }: { newOwners: readonly OwnerReference[]; spec: object | undefined },
): Promise<void> {
  const owners = newOwners.length > 0 ? [...ownersOf(current), ...newOwners] : undefined;
  const metadata = { ownerReferences: owners, annotations: { [RESTORING]: null } };
  return patchVersion(api, type, current, { metadata, spec });
}
