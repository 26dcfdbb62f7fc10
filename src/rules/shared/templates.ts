// Where the rules about pod specs find one, in Kubernetes' own kinds and in the workload table's.

import type { Operation, Request } from '../../kube/admission/request.ts';
import { groupOf, KINDS, type KubeObject, type PodSpec } from '../../kube/kinds.ts';
import { DEFAULT_GRACE_SECONDS } from '../../kube/pods/pod.ts';
import { podSpecOf, podSpecPath, TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import { gracePathOf, type WorkloadKind, type WorkloadTable } from '../../kube/pods/workload-table.ts';
import { POD_SPEC } from '../../kube/schema/fields.ts';
import { prune, valueAt } from '../../util/prune.ts';
import type { Trigger } from '../rule.ts';

/** Every write that sets a pod spec. A pod's own spec cannot be changed, so its updates are not checked. */
export const POD_SPEC_WRITES: readonly Trigger[] = [
  { group: '', resources: ['pods'], operations: ['CREATE'] },
  ...TEMPLATE_KINDS.map(
    (kind): Trigger => ({
      group: groupOf(KINDS[kind].apiVersion),
      resources: [KINDS[kind].resource],
      operations: ['CREATE', 'UPDATE'],
    }),
  ),
];

export function graceWrites(row: WorkloadKind): Trigger[] {
  const operations: Operation[] = row.immutable ? ['CREATE'] : ['CREATE', 'UPDATE'];
  return gracePathOf(row) ? [{ group: row.group, resources: [row.resource], operations, custom: true }] : [];
}

export function templateWrites(row: WorkloadKind): Trigger[] {
  return row.podTemplate ? graceWrites(row) : [];
}

export interface PodPlan {
  readonly spec: PodSpec | undefined;
  readonly specPath: string;
  readonly chosen: number | undefined;
  /** The grace that its pods get. Undefined where that is left to an operator's default, or to the rest of a patch. */
  readonly grace: number | undefined;
  readonly gracePath: string;
  readonly graceField: string;
}

export function podPlanOf(request: Request, object: KubeObject | undefined, workloads: WorkloadTable): PodPlan {
  const row = workloads.forRequest(request);
  const specPath = row ? `${row.podTemplate}.spec` : podSpecPath(request.kind);
  // No schema need have checked a custom object's template.
  const spec = row ? prune(row.podTemplate && valueAt(object, specPath), POD_SPEC) : podSpecOf(request.kind, object);
  const given = row?.gracePeriod ? valueAt(object, row.gracePeriod) : undefined;
  const own = typeof given === 'number';
  const chosen = own ? given : (spec?.terminationGracePeriodSeconds ?? undefined);
  const isDefault = spec && !row?.gracePeriod && !request.patch;
  const graceField = own ? (row?.gracePeriod?.split('.').at(-1) ?? '') : 'terminationGracePeriodSeconds';
  const gracePath = (own && row?.gracePeriod) || `${specPath}.${graceField}`;
  const grace = chosen ?? (isDefault ? DEFAULT_GRACE_SECONDS : undefined);
  return { spec, specPath, chosen, grace, gracePath, graceField };
}
