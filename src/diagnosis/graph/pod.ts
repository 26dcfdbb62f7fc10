// A pod in the graph: its own diagnosis, and what the objects around it add to that.

import { onceFor } from '../../evidence/cache.ts';
import { findController } from '../../evidence/controllers/search.ts';
import { complaintsOf } from '../../evidence/objects/complaints.ts';
import { type Facts, gather } from '../../evidence/pods/gather.ts';
import { workloadOf } from '../../evidence/pods/pods-of.ts';
import { attachmentsOf } from '../../evidence/storage/attachments.ts';
import { isTerminating, type Node, nameOf, type Pod } from '../../kube/kinds.ts';
import { mustMove, secondsToEviction } from '../../kube/nodes/eviction.ts';
import { needsKubelet, runningContainers } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { sanitize, some } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { ADMISSION_REFUSES_FORCE } from '../causes/admission-blocked.ts';
import { deleteStep } from '../delete-steps.ts';
import { about, fenceStep, quoted } from '../phrases.ts';
import { cleaned, diagnose, type PodDiagnosis } from '../pods/diagnose.ts';
import { withWatchdogCause } from '../pods/watchdog-cause.ts';
import { type Cause, type Chain, type Diagnosis, type Evidence, step } from '../types.ts';
import { holdByAdmission, holdByDeadWebhook, holdOnFinalizerRemoval, suspectMutations } from './admission.ts';
import { controllerEvidence, controllerSteps } from './controller.ts';
import { removalSteps } from './finalizer-removal.ts';
import { leadingFinalizer } from './finalizers.ts';
import { chainOf, type Hold, type Tracer } from './hold.ts';
import { holdOnStart, startupComplaints } from './replacement.ts';
import { shortfallOf } from './workload.ts';

const NODE_IS_DOWN: readonly Cause[] = ['node-unreachable', 'node-not-ready', 'node-fenced'];
const HOLDS_VOLUMES: readonly Cause[] = [
  'volume-cleanup',
  'node-rebooted',
  'plugin-missing',
  'not-reaped',
  'kubelet-silent',
];

/** The pod's own diagnosis, with a hold in place of its cause. */
export async function podUnder(pod: Pod, own: Diagnosis, hold: Hold, tracer: Tracer): Promise<Chain> {
  const chain = await chainOf(pod, hold, tracer);
  const { node, forceDelete, verdict, containersStopped, exclusive } = own;
  return { ...chain, diagnosis: { ...chain.diagnosis, node, forceDelete, verdict, containersStopped, exclusive } };
}

/** A pod that tolerates its dead node's taint, or the fence, is never evicted, and nothing replaces it. */
function holdByToleration({ pod, node, now }: Facts, own: PodDiagnosis): Hold | undefined {
  const taints = node?.object?.spec?.taints?.filter(({ effect }) => effect === 'NoExecute') ?? [];
  if (!node?.object || node.health?.heartbeating || taints.length === 0 || !mustMove(pod)) return undefined;
  if (Number.isFinite(secondsToEviction(pod, node.object, now))) return undefined;
  const fenced = own.containersStopped;
  const when = fenced ? 'The node is fenced, so' : 'Once it is fenced,';
  const remove = deleteStep(`${when} delete the pod, and PodGC removes it`, [pod]);
  return {
    cause: 'never-evicted',
    state: 'never leaves its dead node',
    summary: `It tolerates ${some(taints.map(({ key = '' }) => key))} for good, so it is not evicted from ${node.name}, and nothing replaces it.`,
    since: node.health?.downSince ?? 0,
    evidence: own.evidence,
    steps: [...(fenced ? [] : [step('repair', `Bring ${node.name} back.`), fenceStep(node.name)]), remove],
  };
}

async function aboutAttachments({ claims, node }: Facts, view: ClusterView): Promise<Evidence[]> {
  const volumes = claims.flatMap(({ claim }) => objectIn(claim)?.spec ?? []);
  const lines = await Promise.all(
    volumes.map(async ({ volumeName = '', volumeMode }) =>
      itemsIn(await attachmentsOf('volume', volumeName, view))
        .filter(({ spec }) => spec?.nodeName === node?.name)
        .map((each) =>
          about(
            each,
            `${volumeMode === 'Block' ? 'Block volume' : 'Volume'} ${volumeName} is still attached to ${node?.name} (${nameOf(each)}), so the kubelet may be failing to release it.`,
          ),
        ),
    ),
  );
  return lines.flat();
}

/** What its node's own Events and finalizers say, such as that a spot machine was taken back. */
function aboutItsNode(node: Node, view: ClusterView): Promise<Pick<Hold, 'evidence' | 'steps'>> {
  return onceFor(view, `node of pods ${nameOf(node)}`, async () => {
    const said = await complaintsOf(node, view);
    const evidence = said.slice(0, 2).map((each) => quoted(each, `Node ${nameOf(node)} has `));
    const finalizer = isTerminating(node) ? leadingFinalizer(node) : undefined;
    if (!finalizer) return { evidence };
    const text = `The Node is being deleted, and ${finalizer} keeps it. If its machine is gone, restart ${ownerOfFinalizer(finalizer)}, so that it notices.`;
    return { evidence, steps: [step('repair', text)] };
  });
}

/** A pod that only its finalizers keep is a root like any other object. */
async function asFinalizerRoot(
  { pod, refusal }: Facts,
  own: PodDiagnosis,
  view: ClusterView,
): Promise<Partial<Diagnosis>> {
  const finalizer = leadingFinalizer(pod) ?? '';
  const [controller, refused] = await Promise.all([
    findController(pod, finalizer, view),
    holdOnFinalizerRemoval(pod, refusal, view),
  ]);
  if (refused)
    return {
      cause: 'admission-blocked',
      summary: sanitize(refused.summary),
      controller,
      ...cleaned([...(refused.evidence ?? []), ...own.evidence], refused.steps ?? []),
    };
  const mutations = refusal.state === 'absent' ? {} : await suspectMutations(pod, view);
  // Where the pod may still run, the cause has its own condition for the removal, or forbids it.
  const guarded = own.nextSteps.slice(1);
  const offered = removalSteps(pod, finalizer, { controller, refusal });
  const last = own.containersStopped || offered[0]?.code === 'do-not' ? offered : guarded;
  const steps = [...controllerSteps(finalizer, controller), ...(mutations.steps ?? []), ...last];
  return {
    controller,
    ...cleaned(
      [
        ...own.evidence.filter(({ text }) => !text.includes(finalizer)),
        controllerEvidence(finalizer, controller),
        ...(mutations.evidence ?? []),
      ],
      steps,
    ),
  };
}

async function enriched(facts: Facts, own: PodDiagnosis, view: ClusterView): Promise<Diagnosis> {
  const { node, refusal } = facts;
  if (own.cause === 'finalizer' || objectIn(refusal)?.step === 'finalizer')
    return { ...own, ...(await asFinalizerRoot(facts, own, view)) };
  const dead =
    refusal.state === 'unknown' &&
    own.cause === 'not-reaped' &&
    (await holdByDeadWebhook(facts.pod, { operation: 'DELETE', write: "the kubelet's final delete" }, view));
  if (dead) {
    const { summary, evidence = [], steps = [] } = dead;
    return {
      ...own,
      cause: 'admission-blocked',
      summary: sanitize(summary),
      forceDelete: 'useless',
      verdict: ADMISSION_REFUSES_FORCE,
      ...cleaned([...evidence, ...own.evidence], steps),
    };
  }
  const refused = objectIn(refusal);
  const more: Pick<Hold, 'evidence' | 'steps'> = {
    ...(HOLDS_VOLUMES.includes(own.cause) &&
      runningContainers(facts.pod).length === 0 && { evidence: await aboutAttachments(facts, view) }),
    ...(NODE_IS_DOWN.includes(own.cause) && node?.object && (await aboutItsNode(node.object, view))),
    ...(refused && { evidence: (await holdByAdmission(refused, 'its final delete', view)).evidence ?? [] }),
  };
  const last = own.nextSteps.findIndex(({ code }) => code === 'force' || code === 'do-not');
  const steps = own.nextSteps.toSpliced(last < 0 ? own.nextSteps.length : last, 0, ...(more.steps ?? []));
  return { ...own, ...cleaned([...own.evidence, ...(more.evidence ?? [])], steps) };
}

export async function explainPod(pod: Pod, tracer: Tracer): Promise<Chain> {
  const { view, probe, settingsFor } = tracer;
  const settings = await settingsFor(pod);
  const facts = await gather(pod, view, settings.workloads, probe);
  const own = withWatchdogCause(diagnose(facts, settings), facts);
  const hold = isTerminating(pod) ? undefined : (holdByToleration(facts, own) ?? (await holdOnStart(pod, tracer)));
  const down = hold || own.stuck ? shortfallOf(await workloadOf(pod, view)) : [];
  if (hold) return podUnder(pod, own, { ...hold, down }, tracer);
  if (isTerminating(pod))
    return { diagnosis: { ...(await enriched(facts, own, view)), down }, heldBy: [], pending: true };
  const said = pod.status?.phase === 'Pending' ? (await startupComplaints(pod, view)).slice(0, 1) : [];
  const evicted =
    facts.node?.object !== undefined &&
    needsKubelet(pod) &&
    Number.isFinite(secondsToEviction(pod, facts.node.object, facts.now));
  return { diagnosis: { ...own, ...cleaned([...own.evidence, ...said], own.nextSteps) }, heldBy: [], pending: evicted };
}
