// A drain that no PDB blocks, and that stalls because of the tool that runs it.

import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import { controllerOf, fullName, isTerminating, nameOf } from '../../kube/kinds.ts';
import { MACHINE_NAME } from '../../kube/nodes/drain.ts';
import { itemsIn } from '../../kube/view.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';

const A_WHILE = 10 * MINUTE;

function drainFix({ node, pods, drainer, leaving, now }: NodeContents, { movable }: DrainOutlook): Step | undefined {
  // A recent error shows that the tool still runs.
  const error = leaving?.errors.find(({ reason, lastAt = 0 }) => /drain/i.test(reason) && now - lastAt < A_WHILE);
  if (!error || !drainer) return undefined;
  const words = error.message.split(/[\s,;"]+/);
  const bare = itemsIn(pods).find((pod) => !controllerOf(pod) && !isTerminating(pod) && words.includes(fullName(pod)));
  if (bare && /owner|controller|not replicated/i.test(error.message))
    return deleteStep(
      `The drain refuses pod ${fullName(bare)}, because no controller would recreate it. If nobody needs it, delete it`,
      [bare],
    );
  const isLate = now - (parseTime(node.metadata.deletionTimestamp) ?? now) > A_WHILE;
  const awaitsEviction = isLate && movable.length > 0 && /waiting to be evicted/.test(error.message);
  const text =
    `Restart the controller of ${drainer.tool}. It waits for evictions that nothing was found to refuse, ` +
    'so it has probably stopped asking for them. If that happens again, upgrade it.';
  return awaitsEviction && drainer.tool === 'Karpenter' ? step('repair', text) : undefined;
}

/** For a Node whose finalizer waits for a drain. */
export function withDrainFix(given: Explanation, facts: NodeContents, outlook: DrainOutlook): Explanation {
  const fix = drainFix(facts, outlook);
  return fix ? { ...given, steps: [fix, ...(given.steps ?? [])] } : given;
}

/** The kubelet of a control plane node may use only its own API server, which stops with its etcd member. */
export function lostEtcdSteps({ node, status: { health }, leaving }: NodeContents): Step[] {
  const { labels = {}, annotations = {} } = node.metadata;
  const runsEtcd = ['etcd', 'control-plane'].some((role) => `node-role.kubernetes.io/${role}` in labels);
  const gap = Math.abs((health?.downSince ?? Infinity) - (leaving?.cordonedAt ?? 0));
  if (!runsEtcd || !annotations[MACHINE_NAME] || health?.ready !== 'Unknown' || gap > 5 * MINUTE) return [];
  const text =
    `This control plane node went silent within ${formatDuration(gap)} of its cordon. Look for ${nameOf(node)} in ` +
    '"etcdctl member list". If it is missing, its etcd member was removed before the drain, which cut off its kubelet. ' +
    "The machine then still runs: power it off as below, and upgrade Cluster API's control plane provider.";
  return [step('inspect', text)];
}
