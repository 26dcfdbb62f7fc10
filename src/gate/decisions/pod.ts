// Whether the evidence allows a pod to be force-deleted.

import { type NodeFacts, wasFullyRead } from '../../evidence/nodes/node-facts.ts';
import type { PodDiagnosis } from '../../explain/pods/pod.ts';
import { isTerminating, type Pod } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { Lookup } from '../../kube/view.ts';
import type { Resolution } from '../../policy/policy.ts';
import { sanitize, truncate } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { describeOutage, isMassOutage, type NodeCountLookup } from './outage.ts';

/** The values of the `reason` label on graceguard_removal_refusals_total. */
export const REFUSAL_REASONS = [
  'not-terminating',
  'held',
  'protected',
  'useless',
  'unsafe',
  'doubt',
  'claims-not-named',
  'cannot-see',
  'plan-changed',
  'second-look',
  'policy-undecided',
  'disabled',
  'too-early',
  'cause-not-listed',
  'mass-outage',
  'budget',
  'unreadable',
  'gone',
  'changed',
  'stale-evidence',
  'not-leader',
  'forbidden',
  'delete-failed',
] as const;

export interface PodRefusal extends Refusal<(typeof REFUSAL_REASONS)[number]> {
  /** Milliseconds after which the answer may change. */
  readonly retryIn?: number;
}

/** A person chooses the pod and the moment, so `enabled`, `after` and `causes` apply only to the watchdog. */
export type Actor = 'watchdog' | 'person';

export interface RemovalInput {
  readonly pod: Pod;
  readonly node: NodeFacts | undefined;
  readonly diagnosis: PodDiagnosis;
  readonly policy: Resolution;
  readonly now: number;
}

export function refusal(code: PodRefusal['code'], text: string): PodRefusal {
  return { code, text: sanitize(text) };
}

const GONE = refusal('gone', 'The pod is already gone.');

/** The one removal without proof: `resolve.replaceablePods`. */
function isReplaceable({ diagnosis, policy }: RemovalInput): boolean {
  const { cause, forceDelete, replaceable, veto } = diagnosis;
  const allowed = policy.settings.watchdog.resolve.replaceablePods;
  return allowed && replaceable && cause === 'node-unreachable' && forceDelete === 'unsafe' && veto !== 'live-process';
}

function doubtAboutNode({ node }: RemovalInput): string | undefined {
  if (!node || !wasFullyRead(node)) return 'could not read the Node or its Lease';
  // A node whose clock is behind renews a Lease that only looks lapsed. The node controller goes by its own clock.
  const isDown = node.health?.ready === 'Unknown' && node.health.lease === 'lapsed';
  return isDown ? undefined : `the Lease and the Ready condition of node ${node.name} do not both show it as down`;
}

function byEvidence(facts: RemovalInput): PodRefusal | undefined {
  const { pod, diagnosis } = facts;
  const hold = pod.metadata.annotations?.[ANNOTATIONS.hold];
  if (!isTerminating(pod)) return refusal('not-terminating', 'The pod is not Terminating.');
  if (hold !== undefined) {
    const note = truncate(hold.replace(/\.$/, ''), 200) || 'no reason';
    return refusal('held', `The pod has the annotation ${ANNOTATIONS.hold}: ${note}.`);
  }
  if (diagnosis.forceDelete !== 'safe' && !isReplaceable(facts))
    return refusal(diagnosis.forceDelete, diagnosis.verdict);
  const doubt = diagnosis.doubt ?? (isReplaceable(facts) ? doubtAboutNode(facts) : undefined);
  return doubt === undefined ? undefined : refusal('doubt', `The evidence is not enough to act on: ${doubt}.`);
}

function bySchedule({
  diagnosis: { stuck, stuckAt = Number.POSITIVE_INFINITY },
  policy,
  now,
}: RemovalInput): PodRefusal | undefined {
  const { enabled, after } = policy.settings.watchdog.resolve;
  if (!enabled) return refusal('disabled', 'Removal is off.');
  return stuck && now >= stuckAt + after ? undefined : refusal('too-early', 'The pod has not been stuck long enough.');
}

function byCause(facts: RemovalInput): PodRefusal | undefined {
  const { cause } = facts.diagnosis;
  if (isReplaceable(facts) || facts.policy.settings.watchdog.resolve.causes.includes(cause)) return undefined;
  return refusal('cause-not-listed', `${cause} is not in watchdog.resolve.causes.`);
}

function byOverrides({ policy }: RemovalInput): PodRefusal | undefined {
  if (policy.undecided.length === 0) return undefined;
  return refusal('policy-undecided', "Could not read the namespace's labels, so a policy override may apply.");
}

export function refusalOf(facts: RemovalInput, actor: Actor): PodRefusal | undefined {
  if (actor === 'person') return byEvidence(facts) ?? byOverrides(facts);
  return bySchedule(facts) ?? byEvidence(facts) ?? byOverrides(facts) ?? byCause(facts);
}

export function byOutage(nodeCount: NodeCountLookup): PodRefusal | undefined {
  if (nodeCount.state === 'unknown')
    return refusal('unreadable', `Could not list the nodes to rule out a mass outage: ${nodeCount.reason}.`);
  return isMassOutage(nodeCount.value) ? refusal('mass-outage', describeOutage(nodeCount.value)) : undefined;
}

/** The pod garbage collector waits this long. A live kubelet creates its Lease again within seconds. */
const SECOND_LOOK_AFTER = 40 * SECOND;

function bySecondLook({ diagnosis }: RemovalInput, nodeGoneFor: number): PodRefusal | undefined {
  const retryIn = SECOND_LOOK_AFTER - nodeGoneFor;
  if (diagnosis.proof !== 'node-deleted' || retryIn <= 0) return undefined;
  const text = `Node ${diagnosis.node} must still be gone, with no heartbeat, in ${formatDuration(retryIn)}.`;
  return { ...refusal('second-look', text), retryIn };
}

interface GateState {
  readonly actor: Actor;
  readonly nodeCount: NodeCountLookup;
  /** Milliseconds since the gate first saw that the pod's Node is deleted and has no heartbeat. */
  readonly nodeGoneFor: number;
  readonly byData?: PodRefusal | undefined;
}

/** The gate's whole decision. Undefined allows the removal. */
export function decide(facts: RemovalInput, state: GateState): PodRefusal | undefined {
  const { actor, nodeCount, nodeGoneFor, byData } = state;
  // Only a person who has proof may act during a mass outage.
  const checksOutage = actor === 'watchdog' || isReplaceable(facts);
  return (
    refusalOf(facts, actor) ??
    byData ??
    (checksOutage ? byOutage(nodeCount) : undefined) ??
    bySecondLook(facts, nodeGoneFor)
  );
}

export function refusalByLookup(lookup: Lookup<Pod>): PodRefusal {
  if (lookup.state === 'unknown') return refusal('unreadable', `Could not read the pod: ${lookup.reason}.`);
  return lookup.state === 'absent' ? GONE : refusal('changed', 'Another pod has taken its name.');
}

/** A delete can have preconditions on the pod, but not on its node. So the node is read last, and that read expires. */
const NODE_EVIDENCE_LIFETIME = 5 * SECOND;

export function refusalJustBeforeDelete(nodeReadAge: number, isLeader: boolean): PodRefusal | undefined {
  const text = `Reading the node took ${formatDuration(nodeReadAge)}, so the node may have changed. Try again.`;
  if (nodeReadAge > NODE_EVIDENCE_LIFETIME) return refusal('stale-evidence', text);
  return isLeader ? undefined : refusal('not-leader', 'This replica is no longer the leader.');
}

export function refusalByDeleteError(status: number, message: string): PodRefusal {
  if (status === 409) return refusal('changed', 'The pod changed after it was examined.');
  if (status === 404) return GONE;
  // Admission answers 403 too.
  const byRbac = status === 403 && message.includes('cannot delete resource');
  return byRbac ? refusal('forbidden', message) : refusal('delete-failed', `The delete failed: ${message}`);
}

export function justification(facts: RemovalInput): string {
  if (!isReplaceable(facts)) return facts.diagnosis.verdict;
  const harmless = 'It may have a second copy, and it cannot write to shared storage.';
  return `The pod may still be running. ${harmless} The policy sets replaceablePods.`;
}
