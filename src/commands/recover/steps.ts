// The steps of `recover --powered-off`.
import { type Api, statusOf } from '../../cluster/client/api.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { deleteBehindFence, fence, hasSoundFence } from '../../gate/fence.ts';
import { PersonsGate } from '../../gate/gate.ts';
import {
  type Attachment,
  fullName,
  isTerminating,
  type KubeObject,
  type Node,
  nameOf,
  type Pod,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { fenceCommand, OUT_OF_SERVICE } from '../../kube/nodes/node.ts';
import { omitted } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Logger } from '../../util/logger.ts';
import { some } from '../../util/text.ts';
import { SECOND } from '../../util/time.ts';
import { commandsFor, uidsOf } from '../operation/current.ts';
import type { OperationStep, WriteResult } from '../operation/plan.ts';
import { rightsTo } from '../operation/rights.ts';
import { Refused } from '../operation/step-run.ts';
import { DEPARTURE_RIGHTS, podsToLeave, readNode, secondsUntilFenceEvicts, volumesToLeave } from './departures.ts';
import { type Loss, ownerIn, recordOf, unreplaced } from './replacements.ts';

/** A kubelet renews its Lease every 10 seconds. */
const LONGER_THAN_A_RENEWAL = 15 * SECOND;
/** It looks every 20 seconds. */
const LONGER_THAN_PODGC = 30 * SECOND;

export interface Recovery {
  readonly api: Api;
  readonly policy: Policy;
  readonly log: Logger;
  readonly nodeName: string;
}

/** A node whose clock is behind renews a Lease that only looks lapsed. The node controller goes by its own clock. */
export function awaitSilence({ api, nodeName }: Recovery, node: Node): OperationStep {
  const watchedFrom = api.clock.monotonic();
  return {
    code: 'await-silence',
    description: 'Wait until its Ready condition agrees that it is silent',
    commands: [kubectl(undefined, 'get', 'node', nodeName, '--watch')],
    objects: [node],
    rights: [],
    async remaining() {
      const { object, health } = await readNode(nodeName, liveView(api));
      const watched = api.clock.monotonic() - watchedFrom > LONGER_THAN_A_RENEWAL;
      const silent = health?.ready === 'Unknown' || (health?.ready === 'False' && watched);
      return object && !silent ? [{ object, text: `still shows Ready=${health?.ready}` }] : [];
    },
  };
}

export function fenceStep({ api, nodeName }: Recovery, node: Node, losses: readonly Loss[]): OperationStep {
  const record = recordOf(losses);
  return {
    code: 'fence',
    description: 'Fence the node',
    commands: [fenceCommand(nodeName)],
    objects: [node],
    rights: rightsTo(['patch'], 'Node', { name: nodeName }),
    async remaining() {
      const facts = await readNode(nodeName, liveView(api));
      const done = hasSoundFence(facts) && facts.object?.metadata.annotations?.[ANNOTATIONS.recovery] === record;
      return facts.object && !done ? [{ object: facts.object, text: 'is not fenced' }] : [];
    },
    write: async () =>
      (await fence(api, node, record))
        ? { state: 'written', text: `fenced the node with ${OUT_OF_SERVICE}, on their word that it is powered off.` }
        : { state: 'later', text: 'could not be seen to be silent' },
  };
}

export function toleratesFence(pod: Pod): boolean {
  return secondsUntilFenceEvicts(pod) > 0;
}

/** If the gate declines, PodGC still ends what was begun. */
async function remove(pod: Pod, { api, policy, log }: Recovery, named: readonly KubeObject[]): Promise<WriteResult> {
  const deletes = !isTerminating(pod);
  if (deletes && !(await deleteBehindFence(api, pod))) return { state: 'later', text: 'waits for a sound fence' };
  const { namespace, uid } = pod.metadata;
  const gate = new PersonsGate({ api, policy: () => policy, log, consent: { named, reach: 'built-in' } });
  const outcome = await gate.remove({ namespace, name: nameOf(pod), uid }, omitted('the fence is the proof'));
  if (deletes || (!outcome.refusal && !outcome.dryRun)) {
    const reason = outcome.refusal?.reason === 'gone' ? undefined : outcome.refusal?.text;
    const warning = reason && `Pod ${fullName(pod)} was deleted, and left for Kubernetes to remove. ${reason}`;
    return { state: 'written', text: 'deleted the pod from its fenced node.', warning };
  }
  return outcome.refusal ? { state: 'later', text: `stays: ${outcome.refusal.text}` } : { state: 'unchanged' };
}

/** Kubernetes removes the pods that do not tolerate the fence. Only if it is late, and RBAC allows, are those ours too. */
export function podsStep(
  recovery: Recovery,
  pods: readonly Pod[],
  node: Node | undefined,
  named: readonly KubeObject[],
): OperationStep {
  const { api, nodeName } = recovery;
  const tolerant = node ? pods.filter(toleratesFence) : [];
  const planned = uidsOf(pods);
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
    description: 'See its pods go, and remove any that Kubernetes leaves',
    commands: commandsFor('delete', tolerant),
    objects: pods,
    rights: [...DEPARTURE_RIGHTS, ...tolerant.flatMap(({ metadata }) => rightsTo(['get', 'delete'], 'Pod', metadata))],
    remaining: async () =>
      (await podsToLeave(nodeName, liveView(api)))
        .filter(({ metadata }) => planned.has(metadata.uid))
        .map((object) => ({ object, text: 'is still on the node' })),
    // With no Node there is no fence, and PodGC removes every pod.
    ...(node && pods.length > 0 && { write: (object) => write(object as Pod) }),
  };
}

export function detachStep({ api, nodeName }: Recovery, attachments: readonly Attachment[]): OperationStep {
  return {
    code: 'detach',
    description: 'Wait for their volumes to be detached',
    commands: [kubectl(undefined, 'get', 'volumeattachments', '--watch')],
    objects: attachments,
    rights: DEPARTURE_RIGHTS,
    remaining: async () =>
      (await volumesToLeave(nodeName, batched(liveView(api)))).map((object) => ({ object, text: 'is still attached' })),
  };
}

export function replacementsStep({ api, nodeName }: Recovery, losses: readonly Loss[]): OperationStep {
  return {
    code: 'replace',
    description: 'Wait for their replacements to be Ready',
    commands: [],
    objects: losses.map(ownerIn),
    rights: [],
    async remaining() {
      const pending = await unreplaced(losses, nodeName, batched(liveView(api)));
      const returned = pending.filter(({ object }) => (object as Pod).spec?.nodeName === nodeName);
      if (returned.length === 0 || returned.length < pending.length) return pending;
      const text = `${some(returned.map(({ object }) => fullName(object)))} was put on ${nodeName} again: it names that node, or tolerates its taints. Change that in its workload, and run this again.`;
      throw new Refused({ code: 'put-back', text });
    },
  };
}
