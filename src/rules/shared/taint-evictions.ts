import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import { fullName, isTerminating, type Node, type Pod, type Taint } from '../../kube/kinds.ts';
import { graceOf, isActive, isMirror, secondsTolerated } from '../../kube/pods/pod.ts';
import { selects } from '../../kube/selector.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { plural, some } from '../../util/text.ts';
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
  'Keys of NoExecute taints to leave alone, besides the well-known start-up and fencing ones.',
  [],
);

export const HAS_NOEXECUTE = "has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute')";

export const NO_SCHEDULE_INSTEAD = 'To keep pods off it, use the effect NoSchedule.';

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
  return some(taints.map(({ key }) => `${key}:NoExecute`));
}

export function secondsUntilEvicted(pod: Pod, taints: readonly Taint[]): number {
  return Math.min(...taints.map((taint) => secondsTolerated(pod, taint)));
}

async function budgetsBroken(pods: readonly Pod[], view: ClusterView): Promise<string[]> {
  const namespaces = unique(pods.map(({ metadata }) => metadata.namespace));
  const lists = await Promise.all(namespaces.map((namespace) => view.list('PodDisruptionBudget', { namespace })));
  return lists
    .flatMap(itemsIn)
    .filter(({ metadata, spec, status }) => {
      const covered = pods.filter(
        (pod) =>
          pod.metadata.namespace === metadata.namespace &&
          spec?.selector &&
          selects(spec.selector, pod.metadata.labels),
      );
      return covered.length > (status?.disruptionsAllowed ?? 0);
    })
    .map(fullName);
}

export interface Evictions {
  /** Completes "The taint evicts ...". */
  readonly what: (aside: Aside) => string;
  /** Completes "Keep the power on ...". */
  readonly howLong: string;
  /** The node is known to have no pod to evict, so advice to drain it would lead nowhere. */
  readonly none?: boolean;
}

/** Taint eviction deletes pods directly, so no disruption budget can hold it back. */
export async function evictionsBy(taints: readonly Taint[], nodeName: string, view: ClusterView): Promise<Evictions> {
  const all = await podsOnNode(nodeName, view);
  const pods = itemsIn(all).filter(
    (pod) =>
      isActive(pod) && !isTerminating(pod) && !isMirror(pod) && Number.isFinite(secondsUntilEvicted(pod, taints)),
  );
  if (pods.length === 0) {
    const what =
      all.state === 'found'
        ? 'no pod at present'
        : 'every pod that does not tolerate it, past their disruption budgets';
    return { what: () => what, howLong: 'until its pods are gone', none: all.state === 'found' };
  }
  const budgets = await budgetsBroken(pods, view);
  const longest = Math.max(...pods.map((pod) => secondsUntilEvicted(pod, taints) + graceOf(pod.spec)));
  const amount = `${all.state === 'found' ? '' : 'at least '}${plural(pods.length, 'pod')}`;
  return {
    what: (aside) =>
      `${amount}${aside(pods.map(fullName))}${budgets.length > 0 ? `, past budget ${some(budgets)}` : ''}`,
    howLong: `for ${formatDuration(longest * SECOND)}`,
  };
}
