import { exclusivityOf } from '../evidence/pods/exclusivity.ts';
import { type Request, targetOf } from '../kube/admission/request.ts';
import { controllerOf, type Pod, type Workload } from '../kube/kinds.ts';
import { oneAtATime } from '../kube/pods/workload.ts';
import { valueAt, type WorkloadTable } from '../kube/pods/workload-table.ts';
import { WORKLOAD } from '../kube/schema/fields.ts';
import { singleWriterMode } from '../kube/storage/volumes.ts';
import { prune } from '../util/prune.ts';
import { formatDuration, SECOND } from '../util/time.ts';
import type { Problem, Rule, RuleContext } from './rule.ts';
import { flag, integer } from './shared/options.ts';
import { graceWrites, POD_SPEC_WRITES, type PodPlan, podPlanOf } from './shared/templates.ts';

export interface GraceLimits {
  readonly maxSeconds: number;
  readonly minSeconds: number;
  readonly warnAboveSeconds: number;
  readonly clamp: boolean;
}

function describe({ kind, namespace, name }: Request, grace: number): string {
  const human = grace > 120 && grace < 1e9 ? ` (${formatDuration(grace * SECOND)})` : '';
  return `${kind} ${targetOf({ namespace, name })} has ${grace}s${human} of grace`;
}

interface Chosen extends PodPlan {
  readonly grace: number;
}

function tooLong(
  request: Request,
  { grace, graceField }: Chosen,
  { maxSeconds, warnAboveSeconds }: GraceLimits,
): Problem {
  const overLimit = grace > maxSeconds;
  const limit = overLimit ? maxSeconds : warnAboveSeconds;
  return {
    message: `${describe(request, grace)}, above ${overLimit ? 'the limit of ' : ''}${limit}s; a pod that hangs holds up drains and rollouts that long.`,
    fix: `Set ${graceField} to ${limit} or less.`,
    onlyWarn: overLimit ? undefined : 'rule',
  };
}

/** Whether the workload makes its pods exclusive, whatever their spec. */
function isOneAtATime(request: Request, workloads: WorkloadTable): boolean {
  const { kind, object } = request;
  const row = workloads.forRequest(request);
  if (!row) return kind !== 'Pod' && oneAtATime(kind, object as Workload) !== undefined;
  const { strategy, volumeClaimTemplates = [] } = prune(valueAt(object, 'spec'), WORKLOAD.spec) ?? {};
  return row.exclusive || strategy?.type === 'Recreate' || volumeClaimTemplates.some(singleWriterMode);
}

async function tooShort(request: Request, plan: Chosen, context: RuleContext<GraceLimits>): Promise<Problem> {
  const { kind, group, object, namespace, name } = request;
  const { spec = {}, grace, graceField } = plan;
  const { view, workloads, options } = context;
  const pod: Pod = kind === 'Pod' && !group ? (object as Pod) : { kind: 'Pod', metadata: { namespace, name }, spec };
  // An ephemeral volume's claim is made for the pod, so a replacement never shares it.
  const lasting = { ...pod, spec: { ...spec, volumes: spec.volumes?.filter((volume) => !volume.ephemeral) ?? [] } };
  const answer = isOneAtATime(request, workloads) ? 'yes' : (await exclusivityOf(lasting, view, workloads)).answer;
  // A negative value in a template becomes 1 in its pods.
  const effect = grace === 0 ? 'every delete is a force delete' : 'it is killed before it can stop cleanly';
  const overlap = answer !== 'no' && grace === 0 ? ', so two copies can run at once' : '';
  return {
    message: `${describe(request, grace)}, below the minimum of ${options.minSeconds}s; ${effect}${overlap}.`,
    fix: `Set ${graceField} to ${options.minSeconds} or more.`,
    onlyWarn: ({ yes: undefined, no: 'rule', unknown: 'lookup' } as const)[answer],
  };
}

export const gracePeriodLimits: Rule<GraceLimits> = {
  id: 'grace-period-limits',
  summary: 'A very long grace period holds up drains, and none at all makes every delete a force delete.',
  action: 'deny',
  denyAutomation: true,
  triggers: POD_SPEC_WRITES,
  triggersFor: graceWrites,
  options: {
    maxSeconds: integer('The longest grace period allowed.', 1, 86400),
    minSeconds: integer('The shortest grace period allowed for an exclusive pod.', 0, 1),
    warnAboveSeconds: integer('A grace period above this gets a warning.', 1, 3600),
    clamp: flag('Change new pods into range, and only warn.', false),
  },

  conflictIn({ minSeconds, maxSeconds }) {
    return minSeconds > maxSeconds ? `minSeconds (${minSeconds}) is above maxSeconds (${maxSeconds})` : undefined;
  },

  check(request, context) {
    const { object, oldObject } = request;
    const { options, workloads } = context;
    const row = workloads.forRequest(request);
    const graceIn = ({ chosen, grace }: PodPlan): number | undefined => (row ? chosen : grace);
    const plan = podPlanOf(request, object, workloads);
    const grace = graceIn(plan);
    if (!object || typeof grace !== 'number') return [];
    const long = grace > Math.min(options.maxSeconds, options.warnAboveSeconds);
    if (!long && (grace >= options.minSeconds || (row?.neverZero && grace <= 0))) return [];
    if (oldObject && graceIn(podPlanOf(request, oldObject, workloads)) === grace) return [];
    // Denying what a controller makes leaves it retrying where nobody looks. With clamp, new pods are put right.
    const mild = controllerOf(object) !== undefined || options.clamp;
    const finish = (problem: Problem): Problem[] => [
      { ...problem, path: plan.gracePath, onlyWarn: mild ? 'rule' : problem.onlyWarn },
    ];
    return long
      ? finish(tooLong(request, { ...plan, grace }, options))
      : tooShort(request, { ...plan, grace }, context).then(finish);
  },
};
