// Reads what decides whether a finalizer may be removed, and removes it.

import type { Api } from '../cluster/client/api.ts';
import { liveView } from '../cluster/views/live.ts';
import { diagnosePod } from '../diagnosis/pods/diagnose.ts';
import { protectionOf } from '../evidence/controllers/protection.ts';
import { lookUpNode } from '../evidence/nodes/node-facts.ts';
import { exclusiveAmong } from '../evidence/pods/exclusivity.ts';
import { gatherPodFacts } from '../evidence/pods/gather.ts';
import { podsOnNode } from '../evidence/pods/pods-of.ts';
import { ReadRecorder } from '../evidence/read-recorder.ts';
import type { DiagnosisSettings } from '../evidence/reader.ts';
import { podsUsingAttachment } from '../evidence/storage/attachments.ts';
import { isHeld } from '../explain/objects.ts';
import {
  isKind,
  isTerminating,
  type KubeObject,
  labelOfObject,
  type Node,
  nameOf,
  type Pod,
  type TypeRef,
} from '../kube/kinds.ts';
import type { Refusal } from '../kube/refusal.ts';
import type { ClusterView } from '../kube/view.ts';
import {
  refusalByAttachment,
  refusalByHold,
  refusalByLiveNode,
  refusalByProtection,
  refusalByRunningPod,
  refusalByUnfencedNode,
  refusalOfFinalizer,
} from './decisions/finalizer.ts';
import { patchVersion } from './write.ts';

async function checkNode(node: Node, view: ClusterView, settings: DiagnosisSettings): Promise<Refusal | undefined> {
  const facts = await lookUpNode(nameOf(node), view);
  return (
    refusalByLiveNode(facts, view.now()) ??
    refusalByUnfencedNode(facts, await exclusiveAmong(await podsOnNode(facts.name, view), view, settings.workloads))
  );
}

async function checkPod(pod: Pod, view: ClusterView, settings: DiagnosisSettings): Promise<Refusal | undefined> {
  // With no grace period left, a pod goes with its last finalizer. Any other pod still waits for its kubelet.
  if (pod.metadata.deletionGracePeriodSeconds !== 0) return undefined;
  return refusalByRunningPod(pod, diagnosePod(await gatherPodFacts(pod, view, settings.workloads), settings).pod);
}

/** Why this finalizer must stay on this object. A failed read is a refusal too. */
export async function refusalOfRemoval(
  object: KubeObject,
  finalizer: string,
  source: ClusterView,
  settings: DiagnosisSettings,
): Promise<Refusal | undefined> {
  const never = refusalOfFinalizer(finalizer);
  if (never) return never;
  const protection = await protectionOf(object, finalizer, source);
  if (protection) return refusalByProtection(object, finalizer, protection);
  if (isHeld(object)) return refusalByHold(object);
  if (isKind(object, 'Pod')) return checkPod(object, source, settings);
  const recorder = new ReadRecorder(source);
  const { view } = recorder;
  const refusal = isKind(object, 'Node')
    ? await checkNode(object, view, settings)
    : isKind(object, 'VolumeAttachment') && refusalByAttachment(object, await podsUsingAttachment(object, view));
  const [failure] = recorder.failures;
  if (!failure) return refusal || undefined;
  return { code: 'unreadable', text: `Could not read what uses ${labelOfObject(object)}: ${failure.reason}.` };
}

export interface FinalizerRemoval {
  readonly type: TypeRef;
  readonly finalizer: string;
  readonly settings: DiagnosisSettings;
}

/** Removes the finalizer from this version of the object, or says why not. */
export async function removeFinalizer(
  api: Api,
  object: KubeObject,
  { type, finalizer, settings }: FinalizerRemoval,
): Promise<Refusal | undefined> {
  if (!isTerminating(object)) return { code: 'not-terminating', text: `${labelOfObject(object)} is not Terminating.` };
  const refusal = await refusalOfRemoval(object, finalizer, liveView(api), settings);
  if (refusal) return refusal;
  const finalizers = object.metadata.finalizers?.filter((each) => each !== finalizer);
  await patchVersion(api, type, object, { metadata: { finalizers } });
  return undefined;
}
