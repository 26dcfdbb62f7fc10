import { type Request, targetOf } from '../kube/admission/request.ts';
import type { PodSpec } from '../kube/kinds.ts';
import { unmetPlacement } from '../kube/selector.ts';
import { type ClusterView, objectIn } from '../kube/view.ts';
import type { Problems, Rule } from './rule.ts';
import { POD_SPEC_WRITES, type PodPlan, podPlanOf, templateWrites } from './shared/templates.ts';

function placementOf(spec: PodSpec | undefined): string {
  return JSON.stringify([spec?.nodeName, spec?.nodeSelector, spec?.affinity?.nodeAffinity]);
}

async function compare(
  request: Request,
  { spec = {}, specPath }: PodPlan,
  nodeName: string,
  view: ClusterView,
): Promise<Problems> {
  const node = objectIn(await view.get('Node', nodeName));
  const unmet = node && unmetPlacement(spec, node);
  if (!unmet) return [];
  return {
    message: `${request.kind} ${targetOf(request)} is bound to ${nodeName}, which fails its ${unmet}; the kubelet will reject the pod, and older ones never remove it.`,
    fix: 'Remove nodeName, or correct the selector.',
    path: `${specPath}.nodeName`,
  };
}

export const nodeSelectorMismatch: Rule = {
  id: 'node-selector-mismatch',
  summary: 'A pod bound to a node that fails its selector is rejected by the kubelet, and may never be removed.',
  action: 'warn',
  triggers: POD_SPEC_WRITES,
  triggersFor: templateWrites,

  check(request, { view, workloads }) {
    const { object, oldObject } = request;
    const plan = podPlanOf(request, object, workloads);
    const { spec } = plan;
    if (!spec?.nodeName || !(spec.nodeSelector || spec.affinity?.nodeAffinity)) return [];
    return oldObject && placementOf(podPlanOf(request, oldObject, workloads).spec) === placementOf(spec)
      ? []
      : compare(request, plan, spec.nodeName, view);
  },
};
