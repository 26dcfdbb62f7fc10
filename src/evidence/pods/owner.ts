// A pod's owner that has been deleted, and what keeps the garbage collector from deleting the pod.

import { controllerOf, isTerminating, kindKey, ownersOf, type Pod } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import { gatherDeadWebhook, type RefusedWrite } from '../admission/refusals.ts';
import { type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import { lookUpAnyOwner, servedType } from '../objects/references.ts';
import { builtInKind } from './exclusivity.ts';

/** `unlisted` is only missing from a file. `waiting` has nothing left to do but wait for its dependents. */
export type OwnerFate = 'gone' | 'unlisted' | 'waiting';

export async function lookUpOwnerFate(pod: Pod, view: ClusterView): Promise<OwnerFate | undefined> {
  const owner = controllerOf(pod);
  if (!owner) return undefined;
  const lookup = await lookUpAnyOwner(pod, owner, view);
  if (lookup.state === 'absent') return lookup.proven ? 'gone' : 'unlisted';
  if (lookup.state === 'found')
    return isTerminating(lookup.value) && `${lookup.value.metadata.finalizers}` === 'foregroundDeletion'
      ? 'waiting'
      : undefined;
  // A file has no list for a kind with no objects left. If it has the CRD, the kind was probably saved.
  const hasCrd = lookup.code === 'omitted' && !builtInKind(owner) && (await servedType(kindKey(owner), view));
  return hasCrd ? 'unlisted' : undefined;
}

export interface Uncollected {
  readonly fate: OwnerFate;
  /** A webhook that is down, and fails closed. */
  readonly refused?: RefusedWrite | undefined;
  /** The webhooks that receive the pod's delete, the mutating ones first. */
  readonly webhooks: readonly RegisteredWebhook[];
}

/** For a pod that is not Terminating. Its exclusivity has read these owners already, so a live one costs no request. */
export async function gatherUncollected(pod: Pod, view: ClusterView): Promise<Uncollected | undefined> {
  const owner = controllerOf(pod);
  if (!owner || ownersOf(pod).length > 1 || !/^(ReplicaSet|Job)$/.test(builtInKind(owner) ?? '')) return undefined;
  const fate = await lookUpOwnerFate(pod, view);
  if (!fate) return undefined;
  // In a cluster, a dry run of the delete names the webhook. Only a file has to guess.
  if (fate !== 'unlisted') return { fate, webhooks: [] };
  const webhooks = await webhooksOn(pod, 'DELETE', view);
  // Many files have pods without their owners.
  return webhooks.length > 0 ? { fate, webhooks, refused: await gatherDeadWebhook(pod, 'DELETE', view) } : undefined;
}
