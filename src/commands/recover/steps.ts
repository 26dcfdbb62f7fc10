import { type Api, statusOf } from '../../cluster/client/api.ts';
import { hasValidFence } from '../../gate/decisions/fence.ts';
import { deleteIfFenced, fence } from '../../gate/fence.ts';
import { ManualGate } from '../../gate/gate.ts';
import {
  type Attachment,
  fullName,
  isTerminating,
  type KubeObject,
  type Node,
  nameOf,
  type Pod,
  uidsOf,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { fenceCommand, OUT_OF_SERVICE } from '../../kube/nodes/node.ts';
import { omitted } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Logger } from '../../util/logger.ts';
import { listNames } from '../../util/text.ts';
import { SECOND } from '../../util/time.ts';
import { commandsFor, freshView } from '../operation/current.ts';
import { type OperationStep, pending, RefusalError, type WriteResult } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';
import { LIST_RBAC, mustLeave, podsOn, readNode, toleratesFence, unusedAttachments } from './on-node.ts';
import { type Loss, ownerIn, recordOf, unreplaced } from './replacements.ts';

/** A kubelet renews its Lease every 10 seconds. */
const LONGER_THAN_A_RENEWAL = 15 * SECOND;
/** The pod garbage collector (PodGC) runs every 20 seconds. */
const LONGER_THAN_PODGC = 30 * SECOND;

export interface Recovery {
  readonly api: Api;
  readonly policy: Policy;
  readonly log: Logger;
  readonly nodeName: string;
}

/** A node whose clock is behind renews a Lease that only looks lapsed. The node controller goes by its own clock. */
export function awaitNotReadyStep({ api, nodeName }: Recovery, node: Node): OperationStep {
  const watchedFrom = api.clock.monotonic();
  return {
    code: 'await-silence',
    description: 'Wait until the node is NotReady',
    commands: [kubectl(undefined, 'get', 'node', nodeName, '--watch')],
    objects: [node],
    async remaining() {
      const { object, health } = await readNode(nodeName, freshView(api));
      const watched = api.clock.monotonic() - watchedFrom > LONGER_THAN_A_RENEWAL;
      const isDown = health?.ready === 'Unknown' || (health?.ready === 'False' && watched);
      return object && !isDown ? [{ object, text: `still shows Ready=${health?.ready}` }] : [];
    },
  };
}

export function fenceStep({ api, nodeName }: Recovery, node: Node, losses: readonly Loss[]): OperationStep {
  const record = recordOf(losses);
  return {
    code: 'fence',
    description: 'Add the out-of-service taint, so that Kubernetes removes the pods',
    commands: [fenceCommand(nodeName)],
    objects: [node],
    rbac: rbacFor(['patch'], 'Node', { name: nodeName }),
    async remaining() {
      const facts = await readNode(nodeName, freshView(api));
      const done = hasValidFence(facts) && facts.object?.metadata.annotations?.[ANNOTATIONS.recovery] === record;
      return facts.object && !done ? [{ object: facts.object, text: 'is not tainted yet' }] : [];
    },
    write: async () =>
      (await fence(api, node, record))
        ? { state: 'written', text: `added the taint ${OUT_OF_SERVICE}. The user said that the node is powered off.` }
        : { state: 'later', text: 'is not confirmed to be down' },
  };
}

/** If the gate refuses, PodGC still removes a pod that was deleted. */
async function remove(pod: Pod, { api, policy, log }: Recovery, named: readonly KubeObject[]): Promise<WriteResult> {
  const deletes = !isTerminating(pod);
  if (deletes && !(await deleteIfFenced(api, pod)))
    return { state: 'later', text: 'waits for a valid out-of-service taint' };
  const { namespace, uid } = pod.metadata;
  const gate = new ManualGate({ api, policy: () => policy, log, consent: { named, reach: 'built-in' } });
  const outcome = await gate.remove({ namespace, name: nameOf(pod), uid }, omitted('the fence is the proof'));
  if (deletes || (!outcome.refusal && !outcome.dryRun)) {
    const reason = outcome.refusal?.code === 'gone' ? undefined : outcome.refusal?.text;
    const warning = reason && `Pod ${fullName(pod)} was deleted, and left for Kubernetes to remove. ${reason}`;
    return { state: 'written', text: 'deleted the pod from its out-of-service node.', warning };
  }
  return outcome.refusal
    ? { state: 'later', text: `was not removed: ${outcome.refusal.text}` }
    : { state: 'unchanged' };
}

/** Kubernetes removes the pods that do not tolerate the taint. We remove those only if it is late and RBAC allows. */
export function podsStep(
  recovery: Recovery,
  pods: readonly Pod[],
  node: Node | undefined,
  named: readonly KubeObject[],
): OperationStep {
  const { api, nodeName } = recovery;
  const tolerant = node ? pods.filter(toleratesFence) : [];
  const planned = uidsOf(pods);
  const isLeft = (pod: Pod): boolean => mustLeave(pod) && planned.has(pod.metadata.uid);
  let lateAt: number | undefined;
  const write = async (pod: Pod): Promise<WriteResult> => {
    lateAt ??= api.clock.monotonic() + LONGER_THAN_PODGC;
    if (toleratesFence(pod)) return remove(pod, recovery, named);
    if (api.clock.monotonic() < lateAt) return { state: 'later', text: 'waits for Kubernetes to remove it' };
    return remove(pod, recovery, named).catch((error: unknown) =>
      statusOf(error) === 403 ? { state: 'unchanged' } : Promise.reject(error),
    );
  };
  return {
    code: 'remove-pods',
    description: 'Wait for the pods to go, and remove any that Kubernetes leaves',
    commands: commandsFor('delete', tolerant),
    objects: pods,
    rbac: [...LIST_RBAC, ...tolerant.flatMap(({ metadata }) => rbacFor(['get', 'delete'], 'Pod', metadata))],
    remaining: async () => pending((await podsOn(nodeName, freshView(api))).filter(isLeft), 'is still on the node'),
    // With no Node there is no taint, and PodGC removes every pod.
    write: node && pods.length > 0 ? write : undefined,
  };
}

export function detachStep({ api, nodeName }: Recovery, attachments: readonly Attachment[]): OperationStep {
  return {
    code: 'detach',
    description: 'Wait for their volumes to be detached',
    commands: [kubectl(undefined, 'get', 'volumeattachments', '--watch')],
    objects: attachments,
    rbac: LIST_RBAC,
    remaining: async () => pending(await unusedAttachments(nodeName, freshView(api)), 'is still attached'),
  };
}

export function replacementsStep({ api, nodeName }: Recovery, losses: readonly Loss[]): OperationStep {
  return {
    code: 'replace',
    description: 'Wait for their replacements to be Ready',
    objects: losses.map(ownerIn),
    async remaining() {
      const waiting = await unreplaced(losses, nodeName, freshView(api));
      const returned = waiting.filter(({ object }) => (object as Pod).spec?.nodeName === nodeName);
      if (returned.length === 0 || returned.length < waiting.length) return waiting;
      const text = `${listNames(returned.map(({ object }) => fullName(object)))} was put on ${nodeName} again.`;
      const advice = 'Its workload names that node, or tolerates its taints. Change the workload, and run this again.';
      throw new RefusalError({ code: 'put-back', text: `${text} ${advice}` });
    },
  };
}
