// Whether the evidence allows a removal. It reads nothing and removes nothing.
import type { PodDiagnosis } from '../diagnosis/pods/diagnose.ts';
import { isLegible, type NodeFacts } from '../evidence/nodes/node-facts.ts';
import { isTerminating, type Pod } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { Resolution } from '../policy/policy.ts';
import { sanitize, truncate } from '../util/text.ts';
import { formatDuration, SECOND } from '../util/time.ts';
import { describeOutage, isMassOutage, type NodeCountLookup } from './outage.ts';

/** The values of the `reason` label on graceguard_removal_refusals_total. */
export const REFUSAL_REASONS = [
  'not-terminating',
  'held',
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

export interface Refusal {
  readonly reason: (typeof REFUSAL_REASONS)[number];
  readonly text: string;
  /** What to run instead, or next. */
  readonly command?: string | undefined;
  /** Milliseconds after which the answer may be another. */
  readonly retryIn?: number;
}

/** A person chooses the pod and the moment, so the policy's switch, timer and list of causes bind only the watchdog. */
export type Actor = 'watchdog' | 'person';

/** All that a removal is decided on. */
export interface RemovalInput {
  readonly pod: Pod;
  readonly node: NodeFacts | undefined;
  readonly diagnosis: PodDiagnosis;
  readonly policy: Resolution;
  readonly now: number;
}

export function refusal(reason: Refusal['reason'], text: string): Refusal {
  return { reason, text: sanitize(text) };
}

/** The one removal without proof: `resolve.replaceablePods`. */
function isReplaceable({ diagnosis, policy }: RemovalInput): boolean {
  const { cause, forceDelete, replaceable, veto } = diagnosis;
  const allowed = policy.settings.watchdog.resolve.replaceablePods;
  return allowed && replaceable && cause === 'node-unreachable' && forceDelete === 'unsafe' && veto !== 'live-process';
}

function doubtAboutSilence({ node }: RemovalInput): string | undefined {
  if (!node || !isLegible(node)) return 'its node, or the Lease of its node, could not be read';
  // A node whose clock is behind renews a Lease that only looks lapsed. The node controller goes by its own clock.
  const silent = node.health?.ready === 'Unknown' && node.health.lease === 'lapsed';
  return silent ? undefined : `the Lease and the Ready condition of node ${node.name} do not both show it silent`;
}

function byEvidence(facts: RemovalInput): Refusal | undefined {
  const { pod, diagnosis } = facts;
  const hold = pod.metadata.annotations?.[ANNOTATIONS.hold];
  if (!isTerminating(pod)) return refusal('not-terminating', 'Nobody has deleted it.');
  if (hold !== undefined)
    return refusal('held', `It has ${ANNOTATIONS.hold}: ${truncate(hold.replace(/\.$/, ''), 200) || 'no reason'}.`);
  if (diagnosis.forceDelete !== 'safe' && !isReplaceable(facts))
    return refusal(diagnosis.forceDelete, diagnosis.verdict);
  const doubt = diagnosis.doubt ?? (isReplaceable(facts) ? doubtAboutSilence(facts) : undefined);
  return doubt === undefined ? undefined : refusal('doubt', `The evidence is not enough to act on: ${doubt}.`);
}

function bySchedule({
  diagnosis: { stuck, stuckAt = Number.POSITIVE_INFINITY },
  policy,
  now,
}: RemovalInput): Refusal | undefined {
  const { enabled, after } = policy.settings.watchdog.resolve;
  if (!enabled) return refusal('disabled', 'Removal is off.');
  return stuck && now >= stuckAt + after ? undefined : refusal('too-early', 'It has not been stuck for long enough.');
}

function byCause(facts: RemovalInput): Refusal | undefined {
  const { cause } = facts.diagnosis;
  if (isReplaceable(facts) || facts.policy.settings.watchdog.resolve.causes.includes(cause)) return undefined;
  return refusal('cause-not-listed', `${cause} is not in watchdog.resolve.causes.`);
}

function byOverrides({ policy }: RemovalInput): Refusal | undefined {
  if (policy.undecided.length === 0) return undefined;
  return refusal('policy-undecided', "An override may apply, and the namespace's labels could not be read.");
}

export function refusalOf(facts: RemovalInput, actor: Actor): Refusal | undefined {
  if (actor === 'person') return byEvidence(facts) ?? byOverrides(facts);
  return bySchedule(facts) ?? byEvidence(facts) ?? byOverrides(facts) ?? byCause(facts);
}

export function byOutage(nodeCount: NodeCountLookup): Refusal | undefined {
  if (nodeCount.state === 'unknown')
    return refusal(
      'unreadable',
      `The nodes could not be listed, so a mass outage cannot be ruled out: ${nodeCount.reason}.`,
    );
  return isMassOutage(nodeCount.value) ? refusal('mass-outage', describeOutage(nodeCount.value)) : undefined;
}

/** A person who has proof may act in a mass outage. Nothing else may. */
function mindsOutage(facts: RemovalInput, actor: Actor): boolean {
  return actor === 'watchdog' || isReplaceable(facts);
}

/** PodGC waits this long. A live kubelet's Lease is collected with its Node, and is made again within seconds. */
const SECOND_LOOK_AFTER = 40 * SECOND;

function bySecondLook({ diagnosis }: RemovalInput, nodeGoneFor: number): Refusal | undefined {
  const retryIn = SECOND_LOOK_AFTER - nodeGoneFor;
  if (diagnosis.proof !== 'node-deleted' || retryIn <= 0) return undefined;
  const text = `Node ${diagnosis.node} must still be gone, with no heartbeat, in ${formatDuration(retryIn)}.`;
  return { ...refusal('second-look', text), retryIn };
}

export interface Surroundings {
  readonly actor: Actor;
  readonly nodeCount: NodeCountLookup;
  /** Milliseconds since the gate first saw that the pod's Node is deleted and silent. */
  readonly nodeGoneFor: number;
  /** What the pod's impact says against it. */
  readonly byData?: Refusal | undefined;
}

/** The gate's whole decision. Undefined allows the removal. */
export function decide(facts: RemovalInput, surroundings: Surroundings): Refusal | undefined {
  const { actor, nodeCount, nodeGoneFor, byData } = surroundings;
  return (
    refusalOf(facts, actor) ??
    byData ??
    (mindsOutage(facts, actor) ? byOutage(nodeCount) : undefined) ??
    bySecondLook(facts, nodeGoneFor)
  );
}

/** Why the pod may go, for a case that was not refused. */
export function justification(facts: RemovalInput): string {
  return isReplaceable(facts)
    ? 'It may still be running, but it is not exclusive and can write to no shared storage, and the policy has replaceablePods.'
    : facts.diagnosis.verdict;
}
