import { complaintsOf } from '../../evidence/objects/complaints.ts';
import { podsOfWorkload } from '../../evidence/pods/pods-of.ts';
import { type Claim, fullName, isTerminating, nameOf, type Pod, typeNameOf, type Workload } from '../../kube/kinds.ts';
import { stalledScaleDownOf } from '../../kube/pods/ordered-scale-down.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { oneAtATime, readinessOf } from '../../kube/pods/workload.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { plural, sanitize, some } from '../../util/text.ts';
import { latest, parseTime } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { about, gap, quoted } from '../phrases.ts';
import { step } from '../types.ts';
import { holdByFinalizers } from './finalizers.ts';
import { type Hold, isPending, NOT_HELD, type Tracer, withEvidence, withoutNested } from './hold.ts';
import { startupComplaints } from './replacement.ts';
import { cannotTell } from './unread.ts';

/** `StatefulSet shop/db has 2 of 3 pods ready`, if it is short. */
export function shortfallOf(workload: Workload | undefined): string[] {
  const readiness = workload && !isTerminating(workload) ? readinessOf(workload) : undefined;
  if (!workload || !readiness || readiness.ready >= readiness.wanted) return [];
  return [sanitize(`${workload.kind} ${fullName(workload)} has ${readiness.ready} of ${readiness.wanted} pods ready`)];
}

/** A StatefulSet makes no pod whose claim is still being deleted. */
async function endingClaimsOf(set: Workload, pods: readonly Pod[], view: ClusterView): Promise<Claim[]> {
  const { volumeClaimTemplates = [], replicas = 1, ordinals } = set.spec ?? {};
  const names = new Set(pods.map(nameOf));
  const absent = Array.from(
    { length: Math.min(replicas, pods.length + 3) },
    (_, index) => `${nameOf(set)}-${(ordinals?.start ?? 0) + index}`,
  ).filter((name) => !names.has(name));
  const lookups = absent.flatMap((pod) =>
    volumeClaimTemplates.map(({ metadata }) =>
      view.get('PersistentVolumeClaim', `${metadata?.name}-${pod}`, set.metadata.namespace),
    ),
  );
  return (await Promise.all(lookups)).flatMap((lookup) => objectIn(lookup) ?? []).filter(isTerminating);
}

function unreadySince({ metadata, status }: Pod): number | undefined {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  return parseTime(ready?.lastTransitionTime ?? metadata.creationTimestamp);
}

async function holdByScaleDown(set: Workload, pods: readonly Pod[], view: ClusterView): Promise<Hold | undefined> {
  const stalled = stalledScaleDownOf(set, pods);
  if (!stalled) return undefined;
  const { next, waitsFor, waitsForReplica } = stalled;
  const [high, low] = [nameOf(next), nameOf(waitsFor)];
  const repeat = `delete ${high} with its usual grace period. Repeat with the next highest pod if it stops again`;
  return {
    cause: 'held-by-pod',
    state: 'cannot finish its scale-down',
    summary: waitsForReplica
      ? `${low} is not Ready. An OrderedReady StatefulSet does not delete ${high} until the pods that stay are Ready.`
      : `${high} and ${low} are not Ready. An OrderedReady StatefulSet does not delete ${high} until one of them is.`,
    since: latest((waitsForReplica ? [waitsFor] : [waitsFor, next]).map(unreadySince)) ?? 0,
    evidence: (await startupComplaints(waitsFor, view)).slice(0, 1),
    down: shortfallOf(set),
    steps: waitsForReplica
      ? [step('repair', `Get ${low} Ready.`), deleteStep(`Or, if the others can do without it, ${repeat}`, [next])]
      : [deleteStep(`To go on, ${repeat}`, [next])],
  };
}

/** An ordered StatefulSet replaces no pod until all are Ready, not even the one that the new template would mend. */
function holdByOldRevision(set: Workload, pods: readonly Pod[]): Hold | undefined {
  const { podManagementPolicy, updateStrategy } = set.spec ?? {};
  const wanted = set.status?.updateRevision;
  const isRolling = updateStrategy?.type !== 'OnDelete' && !updateStrategy?.rollingUpdate?.partition;
  if (!wanted || podManagementPolicy === 'Parallel' || !isRolling) return undefined;
  const old = pods.find(
    (pod) => !isPodReady(pod) && (pod.metadata.labels?.['controller-revision-hash'] ?? wanted) !== wanted,
  );
  if (!old) return undefined;
  return {
    cause: 'replacement-waits',
    state: 'cannot finish its rollout',
    summary: `${nameOf(old)} is of an older revision and not Ready, and an ordered StatefulSet replaces no pod until it is.`,
    since: unreadySince(old) ?? 0,
    down: shortfallOf(set),
    steps: [deleteStep('If the present template is the right one, delete the old pod, with its usual grace', [old])],
  };
}

/** For a workload none of whose pods is being waited for. */
async function holdByItself(workload: Workload, list: ListLookup<Pod>, tracer: Tracer): Promise<Hold> {
  if (isTerminating(workload)) return holdByFinalizers(workload, tracer);
  return holdByOldRevision(workload, itemsIn(list)) ?? (hasFailed(list) ? cannotTell(['pods']) : NOT_HELD);
}

export async function holdOnWorkload(workload: Workload, tracer: Tracer): Promise<Hold> {
  const { view } = tracer;
  const kind = workload.kind ?? '';
  const list = await podsOfWorkload(kind, workload, view);
  const pods = itemsIn(list);
  const unwell = pods.filter((pod) => isTerminating(pod) || !(isPodReady(pod) || isFinished(pod)));
  const claims = isTerminating(workload) ? [] : await endingClaimsOf(workload, pods, view);
  const chains = await tracer.follow([...unwell, ...claims]);
  const heldBy = withoutNested(chains.filter(isPending));
  const down = shortfallOf(workload);
  const scaleDown = hasFailed(list) ? undefined : await holdByScaleDown(workload, pods, view);
  if (scaleDown) return { ...scaleDown, heldBy };
  if (heldBy.length === 0) {
    // Why else a pod does not start is not ours to pursue.
    const other =
      down.length === 0
        ? []
        : [
            ...(await Promise.all(unwell.slice(0, 1).map((pod) => startupComplaints(pod, view)))).flat(),
            ...(await complaintsOf(workload, view)).map((each) => quoted(each)),
          ];
    const hold = await holdByItself(workload, list, tracer);
    return withEvidence(hold, [
      ...(hold.down ? [] : down).map((text) => about(workload, `${text}.`)),
      ...other.slice(0, 1),
      ...gap('its pods', list),
    ]);
  }
  const ending = pods.filter(isTerminating);
  const waits = kind === 'DaemonSet' ? 'a DaemonSet' : oneAtATime(kind, workload);
  const order =
    waits && ending.length > 0
      ? [about(workload, `As ${waits}, it starts no replacement until the old pod has ended.`)]
      : [];
  const hold = { evidence: [...order, ...gap('its pods', list)], heldBy, onlyWaits: true, down };
  if (ending.length > 0)
    return {
      ...hold,
      cause: 'held-by-pod',
      summary: `It has ${plural(ending.length, 'terminating pod')}: ${some(ending.map(nameOf))}.`,
    };
  const names = heldBy.map(({ diagnosis }) => `${typeNameOf(diagnosis)}/${diagnosis.name}`);
  return { ...hold, cause: 'replacement-waits', state: 'is short of pods', summary: `It waits for ${some(names)}.` };
}
