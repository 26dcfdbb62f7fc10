import { targetOf } from '../kube/admission/request.ts';
import type { PodSpec } from '../kube/kinds.ts';
import { unmetPlacement } from '../kube/selector.ts';
import { objectIn } from '../kube/view.ts';
import type { Rule } from './rule.ts';
import { POD_SPEC_WRITES, podPlanOf, templateWrites } from './shared/templates.ts';

function placementOf(spec: PodSpec | undefined): string {
  return JSON.stringify([spec?.nodeName, spec?.nodeSelector, spec?.affinity?.nodeAffinity]);
}

export const nodeSelectorMismatch: Rule = {
  id: 'node-selector-mismatch',
  summary: 'The kubelet rejects a pod whose nodeName does not match its selector, and may never remove it.',
  action: 'warn',
  triggers: POD_SPEC_WRITES,
  triggersFor: templateWrites,

  check(request, { view, workloads }) {
    const { object, oldObject } = request;
    const { spec, specPath } = podPlanOf(request, object, workloads);
    if (!spec?.nodeName || !(spec.nodeSelector || spec.affinity?.nodeAffinity)) return [];
    if (oldObject && placementOf(podPlanOf(request, oldObject, workloads).spec) === placementOf(spec)) return [];
    return view.get('Node', spec.nodeName).then((lookup) => {
      const node = objectIn(lookup);
      const unmet = node && unmetPlacement(spec, node);
      if (!unmet) return [];
      return {
        message:
          `${request.kind} ${targetOf(request)} is bound to ${spec.nodeName}, which does not match its ${unmet}. ` +
          'The kubelet will reject the pod, and may never remove it.',
        fix: 'Remove nodeName, or fix the selector.',
        path: `${specPath}.nodeName`,
      };
    });
  },
};
