// Whether a person may take a finalizer off an object, and the write that does it.
import type { Api } from '../cluster/client/api.ts';
import { diagnose } from '../diagnosis/pods/diagnose.ts';
import type { DiagnosisSettings } from '../diagnosis/types.ts';
import { protectionOf } from '../evidence/controllers/protection.ts';
import { lookUpNode } from '../evidence/nodes/node-facts.ts';
import { exclusiveAmong } from '../evidence/pods/exclusivity.ts';
import { gather } from '../evidence/pods/gather.ts';
import { podsOnNode } from '../evidence/pods/pods-of.ts';
import { podsUsingAttachment } from '../evidence/storage/attachments.ts';
import {
  type Attachment,
  fullName,
  isKind,
  isTerminating,
  type KubeObject,
  labelOfObject,
  type Node,
  nameOf,
  type Pod,
  type TypeRef,
} from '../kube/kinds.ts';
import { recoverCommand, whyCommand } from '../kube/kubectl.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { drainCommand } from '../kube/nodes/node.ts';
import type { Reason } from '../kube/operation.ts';
import { type ClusterView, hasFailed, observed } from '../kube/view.ts';
import { some } from '../util/text.ts';
import { finalizerRowOf } from '../vendors/finalizers.ts';
import { hasSoundFence, isAlive } from './fence.ts';
import { patchVersion } from './write.ts';

/** `kubernetes` is a namespace's own. */
const KUBERNETES_OWN = /^kubernetes(\.io\/.*-protection)?$/;

/** For a finalizer that is never removed, from any object. */
export function refusalOfFinalizer(finalizer: string): Reason | undefined {
  const { never, cost = 'hides what it protects' } = finalizerRowOf(finalizer) ?? {};
  if (!never && !KUBERNETES_OWN.test(finalizer)) return undefined;
  return { code: 'protected', text: `${finalizer} goes by itself once that is safe. Removing it ${cost}.` };
}

/** For a finalizer that guards this object now, such as Rook's while a CephCluster exists. */
async function byProtection(object: KubeObject, finalizer: string, view: ClusterView): Promise<Reason | undefined> {
  const protection = await protectionOf(object, finalizer, view);
  if (!protection) return undefined;
  const { cost, waitsFor, unread } = protection;
  if (unread) return { code: 'unreadable', text: `What ${finalizer} protects could not be read: ${unread}.` };
  const until = waitsFor.length > 0 ? `${some(waitsFor.map(labelOfObject))} is gone` : 'that is safe';
  return {
    code: 'protected',
    text: `${finalizer} goes by itself once ${until}. Removing it ${cost}.`,
    command: whyCommand(object.metadata.namespace, labelOfObject(object)),
  };
}

export function refusalByHold(object: KubeObject): Reason | undefined {
  if (object.metadata.annotations?.[ANNOTATIONS.hold] === undefined) return undefined;
  return { code: 'held', text: `${labelOfObject(object)} has the annotation ${ANNOTATIONS.hold}.` };
}

/** Once its Node is gone, PodGC force-deletes its pods. */
async function byNode(node: Node, view: ClusterView, { workloads }: DiagnosisSettings): Promise<Reason | undefined> {
  const name = nameOf(node);
  const facts = await lookUpNode(name, view);
  const danger = 'without its finalizer, second copies of its pods would start';
  if (isAlive(facts, view.now()))
    return { code: 'node-alive', text: `Node ${name} is still heartbeating: ${danger}.`, command: drainCommand(name) };
  const { pods, incomplete } = await exclusiveAmong(await podsOnNode(name, view), view, workloads);
  if (hasSoundFence(facts) || (pods.length === 0 && !incomplete)) return undefined;
  const text = `Node ${name} is silent, but may only be cut off: ${danger}. Power it off, and then:`;
  return { code: 'node-not-fenced', text, command: recoverCommand(name) };
}

async function byAttachment(attachment: Attachment, view: ClusterView): Promise<Reason | undefined> {
  const users = await podsUsingAttachment(attachment, view);
  if (users.length === 0) return undefined;
  const text = `${labelOfObject(attachment)} is in use by ${some(users.map(fullName))}. Without it, a second node could attach the disk.`;
  return { code: 'attachment-in-use', text, command: whyCommand(undefined, labelOfObject(attachment)) };
}

/** A pod that has no grace left goes with its last finalizer, as in a force delete. Any other still waits for its kubelet. */
async function byPod(pod: Pod, view: ClusterView, settings: DiagnosisSettings): Promise<Reason | undefined> {
  if (pod.metadata.deletionGracePeriodSeconds !== 0) return undefined;
  const { exclusive, containersStopped } = diagnose(await gather(pod, view, settings.workloads), settings);
  if (!exclusive || containersStopped) return undefined;
  const text = `Pod ${fullName(pod)} may still be running, and its finalizer is all that keeps a second copy from starting.`;
  return { code: 'pod-may-run', text, command: whyCommand(pod.metadata.namespace, labelOfObject(pod)) };
}

/** What speaks against it in this one object. Evidence that cannot be read does. */
export async function refusalByObject(
  object: KubeObject,
  source: ClusterView,
  settings: DiagnosisSettings,
): Promise<Reason | undefined> {
  const held = refusalByHold(object);
  if (held) return held;
  if (isKind(object, 'Pod')) return byPod(object, source, settings);
  let failure: string | undefined;
  const view = observed(source, (answer) => {
    if (answer.state === 'unknown' && hasFailed(answer)) failure ??= answer.reason;
  });
  const refusal = isKind(object, 'Node')
    ? await byNode(object, view, settings)
    : isKind(object, 'VolumeAttachment') && (await byAttachment(object, view));
  if (!failure) return refusal || undefined;
  return { code: 'unreadable', text: `What uses ${labelOfObject(object)} could not be read: ${failure}.` };
}

/** Why this finalizer stays on this object, whatever the flags and whatever its controller does. */
export async function refusalOfRemoval(
  object: KubeObject,
  finalizer: string,
  view: ClusterView,
  settings: DiagnosisSettings,
): Promise<Reason | undefined> {
  const protection = refusalOfFinalizer(finalizer) ?? (await byProtection(object, finalizer, view));
  return protection ?? refusalByObject(object, view, settings);
}

export interface FinalizerRemoval {
  readonly type: TypeRef;
  readonly finalizer: string;
  /** One that remembers nothing. */
  readonly view: ClusterView;
  readonly settings: DiagnosisSettings;
}

/** Takes the finalizer off this version of the object, or says why not. */
export async function removeFinalizer(
  api: Api,
  object: KubeObject,
  { type, finalizer, view, settings }: FinalizerRemoval,
): Promise<Reason | undefined> {
  if (!isTerminating(object)) return { code: 'not-terminating', text: `Nobody has deleted ${labelOfObject(object)}.` };
  const refusal = await refusalOfRemoval(object, finalizer, view, settings);
  if (refusal) return refusal;
  const finalizers = object.metadata.finalizers?.filter((each) => each !== finalizer);
  await patchVersion(api, type, object, { metadata: { finalizers } });
  return undefined;
}
