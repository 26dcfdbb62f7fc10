import type { Labels } from '../../util/prune.ts';
import { byName, type DrainRule, isTerminating, type Node, type OwnerReference, type Taint } from '../kinds.ts';
import { selects } from '../selector.ts';
import { taintOf } from './node.ts';
import { TERMINATION_FINALIZER } from './reboot-signals.ts';

export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
/** Karpenter v1 ignores it. */
export const DO_NOT_EVICT = 'karpenter.sh/do-not-evict';
export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

export const CLUSTER_API = 'cluster.x-k8s.io';
export const MACHINE_NAME = 'cluster.x-k8s.io/machine';
export const MACHINE_NAMESPACE = 'cluster.x-k8s.io/cluster-namespace';

/** The annotations of pods and Nodes that a drain's diagnosis reads. */
export const DRAIN_ANNOTATIONS = [DO_NOT_DISRUPT, DO_NOT_EVICT, SAFE_TO_EVICT, MACHINE_NAME, MACHINE_NAMESPACE];

const KARPENTER_TAINT: Taint = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };
export const KARPENTER_BETA_TAINT = 'karpenter.sh/disruption';

export type Drainer =
  | { readonly tool: 'kubectl drain' | 'cluster-autoscaler' }
  | { readonly tool: 'Karpenter'; readonly taint: Taint }
  | {
      readonly tool: 'Cluster API';
      /** Those that apply to the node's Machine. */
      readonly rules: readonly DrainRule[];
      readonly namespaceLabels: ReadonlyMap<string | undefined, Labels | undefined>;
      readonly nodeIsUnreachable: boolean;
    };

export const KUBECTL: Drainer = { tool: 'kubectl drain' };

/** The autoscaler that is draining the node. Karpenter and cluster-autoscaler need not cordon. */
export function autoscalerOf(node: Node): Drainer | undefined {
  const taint = taintOf(node, KARPENTER_TAINT.key ?? '') ?? taintOf(node, KARPENTER_BETA_TAINT);
  if (taint || (isTerminating(node) && node.metadata.finalizers?.includes(TERMINATION_FINALIZER)))
    return { tool: 'Karpenter', taint: taint ?? KARPENTER_TAINT };
  return taintOf(node, 'ToBeDeletedByClusterAutoscaler') && { tool: 'cluster-autoscaler' };
}

/** Another group's DaemonSet, such as OpenKruise's, is drained like any other workload. */
export function isSkippedByDrain(owner: OwnerReference | undefined): boolean {
  return owner?.kind === 'DaemonSet' && (owner.apiVersion ?? 'apps/v1') === 'apps/v1';
}

/** In the order in which Cluster API tries them. */
export function rulesForMachine(
  rules: readonly DrainRule[],
  machineLabels: Labels | undefined,
  clusterLabels: Labels | undefined,
): DrainRule[] {
  const applies = ({ spec }: DrainRule): boolean =>
    !spec?.machines?.length ||
    spec.machines.some(
      ({ selector = {}, clusterSelector = {} }) =>
        selects(selector, machineLabels) && selects(clusterSelector, clusterLabels),
    );
  return rules.filter(applies).sort(byName);
}
