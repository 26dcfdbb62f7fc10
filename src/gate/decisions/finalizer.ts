// When a finalizer must stay on an object, whatever the flags and whatever its controller does.
import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import type { Protection } from '../../evidence/controllers/protection.ts';
import type { NodeFacts } from '../../evidence/nodes/node-facts.ts';
import type { ExclusivePods } from '../../evidence/pods/exclusivity.ts';
import { describeHeld, isHeld, whyCommandFor } from '../../explain/objects.ts';
import { fullName, type KubeObject, labelOfObject, type Pod } from '../../kube/kinds.ts';
import { recoverCommand } from '../../kube/kubectl.ts';
import { drainCommand } from '../../kube/nodes/node.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { hasValidFence, isAlive } from './fence.ts';

/** `kubernetes` is the finalizer of a namespace. */
const KUBERNETES_OWN = /^kubernetes(\.io\/.*-protection)?$/;
const SECOND_COPIES = 'Removing its finalizer would start second copies of its pods.';

/** For a finalizer that is never removed from any object. */
export function refusalOfFinalizer(finalizer: string): Refusal | undefined {
  const { never, cost = 'hides what it protects' } = finalizerRowOf(finalizer) ?? {};
  if (!never && !KUBERNETES_OWN.test(finalizer)) return undefined;
  return { code: 'protected', text: `${finalizer} is removed automatically when that is safe. Removing it ${cost}.` };
}

/** For a finalizer that protects this object now, such as Rook's while a CephCluster exists. */
export function refusalByProtection(object: KubeObject, finalizer: string, protection: Protection): Refusal {
  const { cost, waitsFor, unread } = protection;
  if (unread) return { code: 'unreadable', text: `Could not read what ${finalizer} protects: ${unread}.` };
  const until = waitsFor.length > 0 ? `${listNames(waitsFor.map(labelOfObject))} is gone` : 'that is safe';
  const text = `${finalizer} is removed automatically when ${until}. Removing it ${cost}.`;
  return { code: 'protected', text, command: whyCommandFor(object) };
}

export function refusalByHold(object: KubeObject): Refusal | undefined {
  return isHeld(object) ? { code: 'held', text: describeHeld([object]) } : undefined;
}

/** Once a Node is gone, the pod garbage collector force-deletes its pods. */
export function refusalByLiveNode(facts: NodeFacts, now: number): Refusal | undefined {
  const text = `Node ${facts.name} is still heartbeating. ${SECOND_COPIES} Drain it first:`;
  return isAlive(facts, now) ? { code: 'node-alive', text, command: drainCommand(facts.name) } : undefined;
}

export function refusalByUnfencedNode(facts: NodeFacts, { pods, incomplete }: ExclusivePods): Refusal | undefined {
  if (hasValidFence(facts) || (pods.length === 0 && !incomplete)) return undefined;
  const text = `Node ${facts.name} is unreachable, but may still be running. ${SECOND_COPIES} Power it off, then run:`;
  return { code: 'node-not-fenced', text, command: recoverCommand(facts.name) };
}

export function refusalByAttachment(attachment: KubeObject, users: readonly Pod[]): Refusal | undefined {
  if (users.length === 0) return undefined;
  const inUse = `${labelOfObject(attachment)} is in use by ${listNames(users.map(fullName))}.`;
  const text = `${inUse} Without it, a second node could attach the disk.`;
  return { code: 'attachment-in-use', text, command: whyCommandFor(attachment) };
}

export function refusalByRunningPod(
  pod: Pod,
  { exclusive, containersStopped }: PodDecision['pod'],
): Refusal | undefined {
  if (!exclusive || containersStopped) return undefined;
  const text = `Pod ${fullName(pod)} may still be running. Only its finalizer keeps a second copy from starting.`;
  return { code: 'pod-may-run', text, command: whyCommandFor(pod) };
}
