// Why a finalizer stays, where the reason is particular to pods.

import { hasEnded } from '../../evidence/objects/nearby.ts';
import { type FinalizerContext, KUEUE_GROUP } from '../../evidence/pods/finalizers.ts';
import type { OwnerFate } from '../../evidence/pods/owner.ts';
import type { Denial } from '../../evidence/pods/policies.ts';
import { controllerOf, isTerminating, type KubeObject, type Pod } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { finalizerRowOf, runsInControllerManager } from '../../vendors/finalizers.ts';
import type { RootError } from '../errors.ts';
import { isIdle, type Prospect } from '../finalizers/prospect.ts';
import { neverScheduled, reportedEnd } from './containers.ts';
import type { Situation } from './situation.ts';

const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';
const SPEC_CHANGED = /pod updates may not (change fields|add or remove containers)/;
const KUEUE = 'kueue.x-k8s.io/managed';

export type FinalizerLead =
  | { readonly code: 'denied'; readonly denial: Denial }
  | { readonly code: 'recreated' | 'dependents'; readonly objects: readonly KubeObject[] }
  | { readonly code: 'all-stopped'; readonly pods: number }
  | { readonly code: 'ownerless'; readonly fate: OwnerFate; readonly fails?: boolean }
  /** The update that removes the finalizer also changes the pod's spec, and no webhook does that. */
  | { readonly code: 'spec-changed' }
  | { readonly code: 'node-lost' }
  /** One of Kubernetes' own controllers has nothing left to wait for. */
  | { readonly code: 'job-active' }
  | { readonly code: 'collected' }
  | { readonly code: Abandoned };

/** The controller is not going to look at the pod again, and the finalizer guards nothing. */
const ABANDONED = [
  'job-finished',
  'job-gone',
  'job-unread',
  'never-ran',
  'not-grouped',
  'name-held',
  'group-over',
  'unreplaced',
] as const;
export type Abandoned = (typeof ABANDONED)[number];

export function isAbandoned(lead: FinalizerLead | undefined): lead is Extract<FinalizerLead, { code: Abandoned }> {
  return ABANDONED.some((each) => each === lead?.code);
}

function jobLead({ pod, owner }: Situation): Abandoned | undefined {
  const job = objectIn(owner);
  if (job) return hasEnded(job, 'Complete') || hasEnded(job, 'Failed') ? 'job-finished' : undefined;
  return !controllerOf(pod) || (owner.state === 'absent' && owner.proven) ? 'job-gone' : 'job-unread';
}

/** Kueue keeps a pod of a group until it is replaced. A StatefulSet's replacement needs the same name. */
function kueueLead({ pod }: Situation, isGroupOver: boolean): Abandoned | undefined {
  if (!pod.metadata.labels?.[KUEUE_GROUP]) return neverScheduled(pod) ? 'never-ran' : 'not-grouped';
  if (isGroupOver) return 'group-over';
  if (controllerOf(pod)?.kind === 'StatefulSet') return 'name-held';
  return neverScheduled(pod) ? undefined : 'unreplaced';
}

function abandonedBy(
  finalizer: string,
  situation: Situation,
  prospect: Prospect,
  isGroupOver = false,
): Abandoned | undefined {
  const { pod, stuck } = situation;
  const isOver = neverScheduled(pod) || reportedEnd(pod) !== undefined;
  if (!stuck || !isOver) return undefined;
  if (finalizer === JOB_TRACKING) return jobLead(situation);
  if (!isIdle(prospect)) return undefined;
  if (finalizer === KUEUE) return kueueLead(situation, isGroupOver);
  return neverScheduled(pod) ? 'never-ran' : undefined;
}

function dependentsLead({ deletion }: Situation, dependents: readonly KubeObject[]): FinalizerLead {
  const isNew = ({ metadata }: KubeObject): boolean =>
    (parseTime(metadata.creationTimestamp) ?? 0) > (deletion?.began ?? Number.POSITIVE_INFINITY);
  const recreated = dependents.filter((each) => isNew(each) && !isTerminating(each));
  return recreated.length > 0 ? { code: 'recreated', objects: recreated } : { code: 'dependents', objects: dependents };
}

function lostOwnerLead({ pod, stuck }: Situation, error: RootError, fate?: OwnerFate): FinalizerLead | undefined {
  const { kind, name } = controllerOf(pod) ?? {};
  const missed = /([\w.]+) \\*"([^"\\]+)\\*" not found/.exec(error.text.slice(0, 4000));
  const isOwner =
    missed && kind && missed[2] === name && missed[1]?.toLowerCase().startsWith(kind.toLowerCase().slice(0, -1));
  return stuck && isOwner && fate && fate !== 'waiting' ? { code: 'ownerless', fate, fails: true } : undefined;
}

function outageLead({ text, general }: RootError, peers: readonly Pod[]): FinalizerLead | undefined {
  const isUnanswered = /timeout|timed out|deadline exceeded|connection refused|no route to host/i.test(text);
  const allStopped = peers.length > 0 && peers.every((each) => isTerminating(each) && isFinished(each));
  return isUnanswered && allStopped && !general ? { code: 'all-stopped', pods: peers.length + 1 } : undefined;
}

function controlPlaneLead(finalizer: string, { stuck }: Situation, { hopeless }: Prospect): FinalizerLead | undefined {
  if (!stuck || hopeless !== 'silent') return undefined;
  if (finalizer === JOB_TRACKING) return { code: 'job-active' };
  return finalizer === 'foregroundDeletion' ? { code: 'collected' } : undefined;
}

function errorLead(
  situation: Situation,
  error: RootError,
  { mutating = [], ownerFate, peers = [] }: FinalizerContext,
): FinalizerLead | undefined {
  if (mutating.length === 0 && SPEC_CHANGED.test(error.text)) return { code: 'spec-changed' };
  return lostOwnerLead(situation, error, ownerFate) ?? outageLead(error, peers);
}

function operatorLead(
  { stuck, nodeState }: Situation,
  { name, controller }: NonNullable<FinalizerContext['finalizer']>,
  prospect: Prospect,
  ownerFate: OwnerFate | undefined,
): FinalizerLead | undefined {
  const { never, byDesign } = finalizerRowOf(name) ?? {};
  if (!stuck || byDesign) return undefined;
  // Most operators look at a pod only while they reconcile its owner.
  if (ownerFate) return prospect.hopeless === 'silent' ? { code: 'ownerless', fate: ownerFate } : undefined;
  // A controller that was scaled to 0 may finish once it runs again.
  return nodeState === 'gone' && isIdle(prospect) && !controller.start && !never ? { code: 'node-lost' } : undefined;
}

export function finalizerLeadOf(
  situation: Situation,
  context: FinalizerContext,
  prospect: Prospect,
): FinalizerLead | undefined {
  const { finalizer, denial, dependents = [], ownerFate, isGroupOver } = context;
  if (!finalizer || prospect.lostNode) return undefined;
  if (denial) return { code: 'denied', denial };
  if (dependents.length > 0) return dependentsLead(situation, dependents);
  if (prospect.error) return errorLead(situation, prospect.error, context);
  const { state, likely = state } = finalizer.controller;
  if (likely === 'failing') return undefined;
  const code = abandonedBy(finalizer.name, situation, prospect, isGroupOver);
  if (code) return { code };
  if (runsInControllerManager(finalizer.name)) return controlPlaneLead(finalizer.name, situation, prospect);
  return operatorLead(situation, finalizer, prospect, ownerFate);
}
