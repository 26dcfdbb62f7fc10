import { covers } from '../../evidence/pods/budgets.ts';
import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import { fullName, isTerminating, type Node, namespacesOf, type Pod, type Taint } from '../../kube/kinds.ts';
import { graceOf, isActive, isMirror, secondsTolerated } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { listNames, plural } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import type { Aside } from '../rule.ts';
import { nameList } from './options.ts';

/** Start-up and fencing taints, which are NoExecute on purpose. */
export const WELL_KNOWN_TAINTS = [
  '^node\\.kubernetes\\.io/(not-ready|unreachable|out-of-service)$',
  '^node\\.cloudprovider\\.kubernetes\\.io/(uninitialized|shutdown)$',
  '/agent-not-ready$',
  '^karpenter\\.sh/unregistered$',
  '^aws-node-termination-handler/',
  '^medik8s\\.io/(remediation|fence-agents-remediation)$',
  '^remediation\\.medik8s\\.io/',
  '^readiness\\.k8s\\.io/',
].join('|');
const WELL_KNOWN = new RegExp(WELL_KNOWN_TAINTS);

export const IGNORE_TAINTS = nameList(
  'Keys of NoExecute taints to ignore. Well-known startup and shutdown taints are always ignored.',
  [],
);

export const HAS_NOEXECUTE = "has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute')";

export const NO_SCHEDULE_INSTEAD = 'To keep new pods off the node, use NoSchedule.';

export function evictingTaints(node: Node | undefined, ignored: readonly string[]): Taint[] {
  return (node?.spec?.taints ?? []).filter(
    ({ key = '', effect }) => effect === 'NoExecute' && !WELL_KNOWN.test(key) && !ignored.includes(key),
  );
}

export function addedTaints(node: Node | undefined, old: Node | undefined, ignored: readonly string[]): Taint[] {
  const before = evictingTaints(old, ignored);
  return evictingTaints(node, ignored).filter(
    ({ key, value }) => !before.some((taint) => taint.key === key && taint.value === value),
  );
}

export function nameTaints(taints: readonly Taint[]): string {
  return listNames(taints.map(({ key }) => `${key}:NoExecute`));
}

export function secondsUntilEvicted(pod: Pod, taints: readonly Taint[]): number {
  return Math.min(...taints.map((taint) => secondsTolerated(pod, taint)));
}

async function violatedPdbs(pods: readonly Pod[], view: ClusterView): Promise<string[]> {
  const namespaces = namespacesOf(pods);
  const lists = await Promise.all(namespaces.map((namespace) => view.list('PodDisruptionBudget', { namespace })));
  return lists
    .flatMap(itemsIn)
    .filter((budget) => {
      const covered = pods.filter(
        (pod) => pod.metadata.namespace === budget.metadata.namespace && covers(budget, pod.metadata.labels),
      );
      return covered.length > (budget.status?.disruptionsAllowed ?? 0);
    })
    .map(fullName);
}

export const UNLISTED_PODS = {
  what: () => 'every pod that does not tolerate it, ignoring PDBs',
  howLong: 'until they stop',
};

interface Evictions {
  /** Completes "The taint evicts ...". */
  readonly what: (aside: Aside) => string;
  /** Completes "Do not power off the node ...". */
  readonly howLong: string;
  /** The node is known to have no pod to evict, so advice to drain it would lead nowhere. */
  readonly none?: boolean;
}

/** Taint eviction deletes pods directly, so no PDB can stop it. */
export async function evictionsBy(taints: readonly Taint[], nodeName: string, view: ClusterView): Promise<Evictions> {
  const all = await podsOnNode(nodeName, view);
  const pods = itemsIn(all).filter(
    (pod) =>
      isActive(pod) && !isTerminating(pod) && !isMirror(pod) && Number.isFinite(secondsUntilEvicted(pod, taints)),
  );
  if (pods.length === 0)
    return all.state === 'found' ? { what: () => 'no pod at present', howLong: '', none: true } : UNLISTED_PODS;
  const budgets = await violatedPdbs(pods, view);
  const longest = Math.max(...pods.map((pod) => secondsUntilEvicted(pod, taints) + graceOf(pod.spec)));
  const amount = `${all.state === 'found' ? '' : 'at least '}${plural(pods.length, 'pod')}`;
  return {
    what: (aside) =>
      `${amount}${aside(pods.map(fullName))}${budgets.length > 0 ? `, ignoring PDB ${listNames(budgets)}` : ''}`,
    howLong: `in the next ${formatDuration(longest * SECOND)}`,
  };
}
