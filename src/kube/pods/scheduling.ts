// Why the scheduler finds no node for a pod, as the pod's PodScheduled condition says.

import { conditionOf, type Pod } from '../kinds.ts';
import { containersOf } from './pod.ts';

/**
 * Each node is counted under the first filter that it fails. So the reasons of the nodes that nearly fit come first,
 * and those that also describe nodes that the pod was never meant for come last.
 */
const SCHEDULING_REASONS = {
  'anti-affinity': /anti-affinity rules/,
  spread: /topology spread constraints/,
  'pod-affinity': /pod affinity rules/,
  ports: /free ports/,
  'volume-limit': /max volume count/,
  resources: /Insufficient |Too many pods/,
  unbound: /unbound .*PersistentVolumeClaims|available persistent volumes|enough free storage/,
  cordon: /were unschedulable|taint \{node\.kubernetes\.io\/unschedulable/,
  'volume-affinity': /volume node affinity|PersistentVolume's node affinity|no available volume zone/,
  selector: /taint|node affinity|node selector|no nodes available/,
};

export type SchedulingReason = keyof typeof SCHEDULING_REASONS;

export interface Unschedulable {
  readonly message: string;
  /** The most telling first. Empty for a message that is not known. */
  readonly reasons: readonly SchedulingReason[];
}

export function unschedulableOf(pod: Pod): Unschedulable | undefined {
  const condition = conditionOf(pod, 'PodScheduled');
  if (pod.spec?.nodeName || condition?.status !== 'False' || condition.reason !== 'Unschedulable') return undefined;
  const [message = ''] = (condition.message ?? '').split(/ *preemption:/);
  const all = Object.keys(SCHEDULING_REASONS) as SchedulingReason[];
  return { message, reasons: all.filter((reason) => SCHEDULING_REASONS[reason].test(message)) };
}

/** The one node that the pod asks for by name, as the pod of a DaemonSet does. */
export function targetNodeOf({ spec }: Pod): string | undefined {
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return terms?.[0]?.matchFields?.find(({ operator }) => operator === 'In')?.values?.[0];
}

/** The one node that the pod asks for by its hostname label, as a member with data on that node does. */
export function hostOf({ spec }: Pod): string | undefined {
  const key = 'kubernetes.io/hostname';
  const [term, other] =
    spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const values = term?.matchExpressions?.find((each) => each.key === key && each.operator === 'In')?.values;
  return spec?.nodeSelector?.[key] ?? (!other && values?.length === 1 ? values[0] : undefined);
}

export function hostPortsOf({ spec }: Pod): number[] {
  return containersOf(spec).flatMap(({ ports = [] }) => ports.flatMap(({ hostPort }) => hostPort || []));
}

export function revisionOf({ metadata: { labels } }: Pod): string | undefined {
  return labels?.['pod-template-hash'] ?? labels?.['controller-revision-hash'];
}
