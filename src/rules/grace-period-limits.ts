import { exclusivityOf } from '../evidence/pods/exclusivity.ts';
import { type Request, targetOf } from '../kube/admission/request.ts';
import { controllerOf, type Pod, type Workload } from '../kube/kinds.ts';
import { oneAtATime } from '../kube/pods/workload.ts';
import type { WorkloadTable } from '../kube/pods/workload-table.ts';
import { WORKLOAD } from '../kube/schema/fields.ts';
import { singleWriterMode } from '../kube/storage/volumes.ts';
import { prune, valueAt } from '../util/prune.ts';
import { formatDuration, SECOND } from '../util/time.ts';
import type { Problem, Rule, RuleContext } from './rule.ts';
import { flag, integer } from './shared/options.ts';
import { graceWrites, POD_SPEC_WRITES, type PodPlan, podPlanOf } from './shared/templates.ts';

interface GraceLimits {
  readonly maxSeconds: number;
  readonly minSeconds: number;
  readonly warnAboveSeconds: number;
  readonly clamp: boolean;
}

export const WORDS = {
  subject: (kind: string, name: string, grace: string) => `${kind} ${name} has a grace period of ${grace}`,
  tooLong: (limit: string) => `, above ${limit}s. A pod that hangs blocks drains and rollouts for that long.`,
  tooShort: (minimum: number | string) => `, below the minimum of ${minimum}s. `,
  forced: 'Every delete is a force delete',
  killed: 'Containers are killed before they can stop cleanly',
  fix: (field: string, bound: number | string, side: 'less' | 'more') => `Set ${field} to ${bound} or ${side}.`,
};

function describe(request: Request, grace: number): string {
  const human = grace > 120 && grace < 1e9 ? ` (${formatDuration(grace * SECOND)})` : '';
  return WORDS.subject(request.kind, targetOf(request), `${grace}s${human}`);
}

type Chosen = PodPlan & { readonly grace: number };

function tooLong(request: Request, { grace, graceField }: Chosen, limits: GraceLimits): Problem {
  const overLimit = grace > limits.maxSeconds;
  const limit = overLimit ? limits.maxSeconds : limits.warnAboveSeconds;
  return {
    message: describe(request, grace) + WORDS.tooLong(`${overLimit ? 'the limit of ' : ''}${limit}`),
    fix: WORDS.fix(graceField, limit, 'less'),
    excessiveGrace: overLimit ? grace : undefined,
    onlyWarn: overLimit ? undefined : 'rule',
  };
}

/** Whether the workload must never run two copies of a pod, whatever the pod's spec. */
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
  // An ephemeral volume's PVC is made for the pod, so a replacement never shares it.
  const lasting = { ...pod, spec: { ...spec, volumes: spec.volumes?.filter((volume) => !volume.ephemeral) ?? [] } };
  const answer = isOneAtATime(request, workloads) ? 'yes' : (await exclusivityOf(lasting, view, workloads)).answer;
  // A negative value in a template becomes 1 in its pods.
  const effect = grace === 0 ? WORDS.forced : WORDS.killed;
  const overlap = answer !== 'no' && grace === 0 ? ', so two copies can run at once' : '';
  return {
    message: `${describe(request, grace)}${WORDS.tooShort(options.minSeconds)}${effect}${overlap}.`,
    fix: WORDS.fix(graceField, options.minSeconds, 'more'),
    onlyWarn: ({ yes: undefined, no: 'rule', unknown: 'lookup' } as const)[answer],
  };
}

export const gracePeriodLimits: Rule<GraceLimits> = {
  id: 'grace-period-limits',
  summary: 'A very long grace period blocks drains. A grace period of 0 makes every delete a force delete.',
  action: 'deny',
  denyAutomation: true,
  triggers: POD_SPEC_WRITES,
  triggersFor: graceWrites,
  options: {
    maxSeconds: integer('The longest grace period allowed.', 1, 86400),
    minSeconds: integer('The shortest grace period allowed for a pod that must never run twice.', 0, 1),
    warnAboveSeconds: integer('A grace period above this gets a warning.', 1, 3600),
    clamp: flag('Set the grace period of a new pod to the nearest limit, and only warn.', false),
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
    // A controller that is denied retries where nobody looks. With clamp, new pods are corrected anyway.
    const mild = controllerOf(object) !== undefined || options.clamp;
    const finish = (problem: Problem): Problem => ({
      ...problem,
      path: plan.gracePath,
      ...(mild && { onlyWarn: 'rule' }),
    });
    const chosen = { ...plan, grace };
    return long ? finish(tooLong(request, chosen, options)) : tooShort(request, chosen, context).then(finish);
  },
};
