// What keeps a drain from moving one pod.

import { webhooksOn } from '../../evidence/admission/webhooks.ts';
import { complaintsOf } from '../../evidence/objects/complaints.ts';
import { familyOf } from '../../evidence/objects/references.ts';
import { workloadOf } from '../../evidence/pods/pods-of.ts';
import { describeMark } from '../../explain/nodes/eviction.ts';
import {
  controllerOf,
  fullName,
  identityOf,
  isTerminating,
  labelOfObject,
  type Node,
  nameOf,
  type ObjectOf,
  type Pod,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { selects } from '../../kube/selector.ts';
import { type ClusterView, itemsIn, omitted } from '../../kube/view.ts';
import { some } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { type DrainMark, drainActionOf } from '../nodes/drain.ts';
import { about, quoted } from '../phrases.ts';
import { type Step, step } from '../types.ts';
import { aboutDryRun, holdByAdmission, holdByDeadWebhook } from './admission.ts';
import { type Hold, isPending, type Tracer, withEvidence } from './hold.ts';
import { startupComplaints } from './replacement.ts';

type Budget = ObjectOf<'PodDisruptionBudget'>;

const BLOCKED = { cause: 'eviction-blocked', state: 'cannot be evicted', since: 0 } as const;

function covers({ spec }: Budget, pod: Pod): boolean {
  return spec?.selector !== undefined && selects(spec.selector, pod.metadata.labels);
}

/** As the Eviction API decides: a pending pod always goes, and one that is not Ready while the budget is still met. */
function refuses({ spec, status = {} }: Budget, pod: Pod): boolean {
  const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status;
  if (pod.status?.phase === 'Pending' || disruptionsAllowed > 0) return false;
  return (
    isPodReady(pod) ||
    !(spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (desiredHealthy > 0 && currentHealthy >= desiredHealthy))
  );
}

function looseningOf(budget: Budget, opening = 'Or, if'): Step {
  const owner = controllerOf(budget) ?? budget.metadata.ownerReferences?.[0];
  const edit = kubectl(budget.metadata.namespace, 'edit', 'pdb', nameOf(budget));
  if (owner)
    return step(
      'repair',
      `${opening} the outage is acceptable, relax the PDB through its owner, ${owner.kind} ${owner.name}, which would undo an edit.`,
    );
  return step(
    'repair',
    `${opening} the outage is acceptable and its data is safe elsewhere, relax or delete the PDB; through its operator, if one made it`,
    edit,
  );
}

async function bySpentBudget(pod: Pod, budget: Budget, tracer: Tracer): Promise<Hold> {
  const { view } = tracer;
  const { currentHealthy = 0, desiredHealthy = 0, expectedPods = 0 } = budget.status ?? {};
  const members = itemsIn(
    await view.list('Pod', { namespace: pod.metadata.namespace, labels: budget.spec?.selector?.matchLabels }),
  ).filter((each) => covers(budget, each));
  const unwell = members.filter((each) => !isFinished(each) && (!isPodReady(each) || isTerminating(each)));
  const said = (await complaintsOf(budget, view)).filter(
    ({ message, reason }) => message && !reason.endsWith('InsufficientPods'),
  );
  const numbers = `Budget ${nameOf(budget)}${budget.demands ? ` (${budget.demands.join(', ')})` : ''} allows no disruption: it needs ${desiredHealthy} healthy, and has ${currentHealthy} of ${expectedPods}.`;
  const hold = {
    ...BLOCKED,
    signature: identityOf(budget),
    evidence: [about(budget, numbers), ...said.slice(0, 1).map((each) => quoted(each))],
  };
  const name = `PodDisruptionBudget ${fullName(budget)}`;
  if (expectedPods === 0 && said.length > 0)
    return {
      ...hold,
      summary: `${name} cannot be worked out, so it refuses every eviction.`,
      steps: [
        step(
          'repair',
          'Mend what it reports. For pods with no scalable owner, it needs a whole number in minAvailable',
          kubectl(budget.metadata.namespace, 'edit', 'pdb', nameOf(budget)),
        ),
      ],
    };
  const needsAll = desiredHealthy >= expectedPods;
  if (needsAll && unwell.length === 0) {
    const owner = (await workloadOf(pod, view)) ?? {
      kind: controllerOf(pod)?.kind,
      metadata: { name: controllerOf(pod)?.name ?? '' },
    };
    const more = step(
      'repair',
      `Add a replica${owner.kind ? ` to ${owner.kind} ${owner.metadata.name}` : ''}, or have its operator move the work elsewhere, so that the budget has one to spare.`,
    );
    return {
      ...hold,
      summary: `${name} can never allow an eviction, since it needs every one of its pods.`,
      // A DaemonSet has no replica count to raise.
      steps: owner.kind === 'DaemonSet' ? [looseningOf(budget, 'If')] : [more, looseningOf(budget)],
    };
  }
  const others = unwell.filter((each) => nameOf(each) !== nameOf(pod)).slice(0, 3);
  const reasons = await Promise.all(
    unwell
      .slice(0, 2)
      .map(async (each) =>
        (await startupComplaints(each, view))
          .slice(0, 1)
          .map(({ source, text }) => ({ source, text: `${nameOf(each)}: ${text}` })),
      ),
  );
  const heldBy = (await tracer.follow(others)).filter(isPending);
  const which = unwell.length > 0 ? some(unwell.map(nameOf)) : 'its missing pods';
  const always = JSON.stringify({ spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });
  const allow = step(
    'repair',
    'Or let pods that are not Ready be evicted anyway',
    kubectl(budget.metadata.namespace, 'patch', 'pdb', nameOf(budget), '-p', always),
  );
  return {
    ...hold,
    summary: `${name} is spent, because of ${which}.`,
    evidence: [...hold.evidence, ...reasons.flat()],
    steps: [
      step(
        'repair',
        `Get ${which} Ready${needsAll ? '. The budget needs every one of its pods, so unless its operator moves the work, also add a replica' : ', and the drain goes on by itself'}.`,
      ),
      isPodReady(pod) ? looseningOf(budget) : allow,
    ],
    heldBy,
  };
}

/** An operator that moves its own pods does so by refusing their evictions. This is a guess, for when there is no dry run. */
async function byOperatorWebhook(pod: Pod, view: ClusterView): Promise<Hold | undefined> {
  const { labels = {}, ownerReferences = [] } = pod.metadata;
  const projects = [...Object.keys(labels), ...ownerReferences.map(({ apiVersion }) => apiVersion)].map(familyOf);
  const webhook = (await webhooksOn(pod, 'CREATE', view, 'eviction')).find(({ name }) =>
    projects.includes(familyOf(`${name}/`)),
  );
  return (
    webhook && {
      ...BLOCKED,
      state: 'is probably refused its eviction',
      summary: `Its operator's webhook ${webhook.name}, in ${labelOfObject(webhook.configuration)}, decides on its eviction. No dry run has shown the answer.`,
      steps: [
        step(
          'inspect',
          'Keep the node cordoned, and read the log of that operator, which is meant to move the pod itself.',
        ),
      ],
    }
  );
}

async function byAdmission(pod: Pod, { view, probe }: Tracer): Promise<Hold | undefined> {
  const refusal = (await probe?.(pod, 'eviction')) ?? omitted('not asked');
  const write = 'its eviction';
  if (refusal.state === 'absent') return undefined;
  if (refusal.state === 'unknown') {
    const dead = await holdByDeadWebhook(pod, { operation: 'CREATE', subresource: 'eviction', write }, view);
    return dead ? { ...dead, ...BLOCKED } : byOperatorWebhook(pod, view);
  }
  const refused = refusal.value;
  const list = step('inspect', 'See its budgets', kubectl(pod.metadata.namespace, 'get', 'pdb'));
  const hold =
    refused.by === 'budget'
      ? { summary: 'A PodDisruptionBudget refuses its eviction.', steps: [list] }
      : await holdByAdmission(refused, write, view);
  return withEvidence({ ...hold, ...BLOCKED }, [], { evidence: [aboutDryRun(write, refused)] });
}

async function byBudgets(pod: Pod, tracer: Tracer): Promise<Hold | undefined> {
  const { namespace } = pod.metadata;
  const budgets = itemsIn(await tracer.view.list('PodDisruptionBudget', { namespace })).filter((budget) =>
    covers(budget, pod),
  );
  if (budgets.length > 1 && pod.status?.phase !== 'Pending') {
    const names = budgets.map(nameOf);
    const steps = [
      step(
        'repair',
        'Delete one of the budgets, or narrow its selector',
        kubectl(namespace, 'get', 'pdb', ...names, '-o', 'yaml'),
      ),
    ];
    return {
      ...BLOCKED,
      signature: `${namespace} ${names}`,
      summary: `More than one PodDisruptionBudget selects it (${some(names)}), and the Eviction API refuses such a pod.`,
      steps,
    };
  }
  return budgets[0] && refuses(budgets[0], pod) ? bySpentBudget(pod, budgets[0], tracer) : undefined;
}

function byMark(pod: Pod, mark: DrainMark, { tool }: Drainer): Hold {
  if (mark.on === 'rule') {
    const edit = kubectl(mark.rule.metadata.namespace, 'edit', labelOfObject(mark.rule));
    return {
      ...BLOCKED,
      summary: `${describeMark(mark)} selects it, so ${tool} waits for it to complete, and does not evict it.`,
      steps: [step('repair', 'Let it finish. Or, if it may be interrupted, change the rule', edit)],
    };
  }
  const until = mark.until === undefined ? '' : ` until ${formatTime(mark.until)}`;
  const remove = kubectl(
    pod.metadata.namespace,
    mark.on === 'label' ? 'label' : 'annotate',
    'pod',
    nameOf(pod),
    `${mark.key}-`,
  );
  return {
    ...BLOCKED,
    summary: `It has ${describeMark(mark)}, so ${tool} does not evict it${until}.`,
    steps: [step('repair', `Let it finish. Or, if it may be interrupted, remove the ${mark.on}`, remove)],
  };
}

/** A NodeClaim copies the setting when it is created, and its spec cannot be changed. */
function forFutureNodes({ metadata }: Node): Step {
  const name = metadata.labels?.['karpenter.sh/nodepool'];
  return step(
    'repair',
    `For future nodes only, terminationGracePeriod on ${name ? `NodePool ${name}` : 'the NodePool'} limits this wait. Setting it does not free this node, and Karpenter then replaces the pool's nodes as drifted.`,
  );
}

async function byMarkOrRefusal(pod: Pod, drainer: Drainer, tracer: Tracer): Promise<Hold | undefined> {
  const action = drainActionOf(pod, drainer, tracer.view.now());
  if (action.does !== 'wait') return (await byBudgets(pod, tracer)) ?? byAdmission(pod, tracer);
  const marked = byMark(pod, action.mark, drainer);
  // Cluster API lets such a pod end by itself. An autoscaler evicts it once the mark is gone, and then meets its PDB.
  const budget = drainer.tool === 'Cluster API' ? undefined : await byBudgets(pod, tracer);
  if (!budget) return marked;
  const steps = [...(marked.steps ?? []), ...(budget.steps ?? [])];
  return { ...budget, signature: identityOf(pod), summary: `${marked.summary} ${budget.summary}`, steps };
}

/** For a pod that `drainer` does not skip. Undefined where nothing keeps it from being evicted. */
export async function holdOnEviction(
  pod: Pod,
  node: Node,
  drainer: Drainer,
  tracer: Tracer,
): Promise<Hold | undefined> {
  const hold = await byMarkOrRefusal(pod, drainer, tracer);
  return hold && drainer.tool === 'Karpenter'
    ? { ...hold, steps: [...(hold.steps ?? []), forFutureNodes(node)] }
    : hold;
}
