import { rootErrorOf } from '../../diagnosis/errors.ts';
import type { DrainMark } from '../../diagnosis/nodes/drain.ts';
import type { EvictionBlocker } from '../../diagnosis/nodes/eviction.ts';
import type { RegisteredWebhook } from '../../evidence/admission/webhooks.ts';
import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import {
  type CustomObject,
  conditionOf,
  controllerOf,
  fullName,
  identityOf,
  labelOfObject,
  type Node,
  nameOf,
  type Pod,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { CORDON, drainCommand } from '../../kube/nodes/node.ts';
import { sanitize } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';
import { errorCause, errorSteps } from '../errors.ts';
import { type Answer, cleaned, type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { dryRunEvidence, explainAdmission } from '../finalizers/admission.ts';
import { evidenceAbout, quoteErrors } from '../phrases.ts';
import { explainBudgets, workloadNameOf } from './budget.ts';
import { withOperator } from './operator.ts';

const EVICTION = 'the eviction of the pod';

function explainGuess({ name, configuration }: RegisteredWebhook, { spec }: Pod): Explanation {
  const ask = kubectl(undefined, 'drain', spec?.nodeName ?? '', '--ignore-daemonsets', '--dry-run=server');
  return {
    state: 'probably cannot be evicted',
    summary:
      `The pod is still here long after the cordon. Webhook ${name}, ` +
      `in ${labelOfObject(configuration)}, can refuse its eviction. No dry run has confirmed this.`,
    steps: [
      step(
        'inspect',
        `Run a dry run to see whether ${name} refuses the eviction, and why. ` +
          'If it does, fix what its message says, or upgrade the webhook',
        ask,
      ),
    ],
    signature: name,
  };
}

function explainLogged({ name }: RegisteredWebhook, logged: ReportedError, pod: Pod): Explanation {
  const error = rootErrorOf(logged);
  const isOwnFault = /^(forbidden|unreachable|missing-dependency)$/.test(error.class) || error.sign === 'panic';
  const fix =
    evictionRowOf(pod)?.move ??
    `Fix what the message names, or wait for it: ${name} then lets the pod go. If it is mistaken, or fails on every request, upgrade the webhook.`;
  return {
    state: 'probably cannot be evicted',
    summary:
      `Webhook ${name} receives the pod's eviction, and its log shows a refusal or an error. ${isOwnFault ? errorCause(error, 'It') : ''}`.trim(),
    evidence: quoteErrors([logged], 1),
    steps: isOwnFault ? errorSteps(error, `webhook ${name}`) : [step('repair', fix)],
    signature: `${name} ${error.sign}`,
  };
}

function explainRefusal({
  pod,
  refused,
  operatorWebhook,
  otherWebhook,
  webhookError,
}: EvictionFacts): Explanation | undefined {
  const suspect = operatorWebhook ?? otherWebhook;
  if (suspect && webhookError) return explainLogged(suspect, webhookError, pod);
  if (operatorWebhook)
    return {
      state: 'probably cannot be evicted',
      summary:
        `Webhook ${operatorWebhook.name} of the pod's operator, in ${labelOfObject(operatorWebhook.configuration)}, ` +
        'can refuse the eviction. No dry run has confirmed this.',
      steps: [
        step(
          'inspect',
          evictionRowOf(pod)?.move ??
            "Keep the node cordoned, and read the operator's log. The operator should move the pod.",
        ),
      ],
    };
  if (!refused) return otherWebhook && explainGuess(otherWebhook, pod);
  const row = refused.by === 'webhook' && refused.backend?.state === 'up' && evictionRowOf(pod);
  if (refused.by !== 'budget')
    return { ...explainAdmission(refused, EVICTION), ...(row && { steps: [step('repair', row.move)] }) };
  return {
    summary: `A PodDisruptionBudget refuses ${EVICTION}.`,
    evidence: [dryRunEvidence(EVICTION, refused)],
    steps: [
      /still being processed/.test(refused.message ?? '')
        ? step(
            'repair',
            "The PDB's status is older than its spec. Check that kube-controller-manager runs, and restart it.",
          )
        : step('inspect', 'List the PDBs', kubectl(pod.metadata.namespace, 'get', 'pdb')),
    ],
  };
}

function migrationEvidence({ budgets: [budget], unhealthy = [] }: EvictionFacts): Evidence[] {
  const targets = unhealthy.map((target) =>
    evidenceAbout(
      target,
      `Its target pod, ${nameOf(target)}, cannot be scheduled: ${conditionOf(target, 'PodScheduled')?.message}`,
    ),
  );
  return [
    ...(budget ? [evidenceAbout(budget, `PDB ${nameOf(budget)} holds the pod until the VM has moved.`)] : []),
    ...targets,
  ];
}

function explainVm(vm: CustomObject, facts: EvictionFacts, hasNoTarget: boolean): Explanation {
  const name = nameOf(vm);
  const stop = controllerOf(vm)
    ? `When it can be down, stop VM ${name} with "virtctl stop", and start it again on a node that fits.`
    : `When it can be down, save the manifest of ${name}, shut it down and create it again. No VirtualMachine owns it.`;
  const fit =
    'Or add a node with the labels that the VM selects. For the next drain, widen its node selector, ' +
    'and give it a CPU model that every node has, instead of that of its host.';
  const lasting =
    'For the next drain, fix the reason above: a disk must be ReadWriteMany to migrate. ' +
    'Or set evictionStrategy to LiveMigrateIfPossible, so that a drain shuts the VM down.';
  return {
    summary: `VM ${fullName(vm)} must live-migrate to be evicted, but ${hasNoTarget ? 'no other node fits its CPU model or its node selector' : 'it cannot migrate'}.`,
    evidence: hasNoTarget ? migrationEvidence(facts) : [],
    steps: [
      step('repair', stop),
      step('repair', hasNoTarget ? fit : lasting),
      step('do-not', 'Do not delete the pod or its PDB. That cuts the VM off while it runs.'),
    ],
  };
}

function explainReturn(pod: Pod, how: NonNullable<EvictionBlocker['returns']>, node: Node): Explanation {
  const owner = workloadNameOf(pod);
  const [reason, fix] =
    how === 'tolerates'
      ? [
          'tolerates the cordon',
          `Narrow the tolerations of ${owner}, so that none matches ${CORDON.key}:NoSchedule. Or, if it has a preferred node affinity, give a healthy node that label.`,
        ]
      : ['is bound to the node by nodeName', `Remove nodeName from the pods of ${owner}, or stop it during the drain.`];
  return {
    state: 'comes back after each eviction',
    summary: `The pod ${reason}. It was created on ${nameOf(node)} after the cordon, and its replacement can be too.`,
    steps: [
      step(
        'repair',
        `${fix} Make the change in its chart or operator, if it has one. If it belongs on every node, have the drain skip it instead, as --pod-selector does.`,
      ),
    ],
    signature: `${pod.metadata.namespace} ${owner}`,
  };
}

/** A delete stops the storage system at once, so its volumes must be detached first. */
function explainOnlyNode({ isOnlyNode, nodeVolumes }: EvictionFacts, node: Node): Explanation | undefined {
  if (!isOnlyNode || nodeVolumes?.attached.length) return undefined;
  const name = nameOf(node);
  const text =
    `Only if ${name} comes back with its disks, and you can accept the outage: stop any VMs, and the pods that use ` +
    'a storage system inside the cluster. Then drain the node without asking the PDBs';
  return {
    summary: `A PodDisruptionBudget refuses the eviction. ${name} is the only node, so no replacement can start.`,
    steps: [
      step('repair', text, `${drainCommand(name)} --disable-eviction`),
      step('repair', `Or, if ${name} is to be removed, first add a node, and move the pods and their data there.`),
    ],
    signature: name,
  };
}

export function describeMark(mark: DrainMark): string {
  return mark.on === 'rule' ? `MachineDrainRule ${nameOf(mark.rule)}` : `${mark.key}=${mark.value}`;
}

function explainMark(pod: Pod, mark: DrainMark, { tool }: Drainer): Explanation {
  const lead = 'Let the pod finish. Or, if it may be interrupted,';
  if (mark.on === 'rule') {
    const edit = kubectl(mark.rule.metadata.namespace, 'edit', labelOfObject(mark.rule));
    return {
      summary: `${describeMark(mark)} selects the pod, so ${tool} waits for it to complete instead of evicting it.`,
      steps: [step('repair', `${lead} change the rule`, edit)],
    };
  }
  const until = mark.until === undefined ? '' : ` until ${formatTime(mark.until)}`;
  const verb = mark.on === 'label' ? 'label' : 'annotate';
  const remove = kubectl(pod.metadata.namespace, verb, 'pod', nameOf(pod), `${mark.key}-`);
  return {
    summary: `The pod has the ${mark.on} ${describeMark(mark)}, so ${tool} does not evict it${until}.`,
    steps: [step('repair', `${lead} remove the ${mark.on}`, remove)],
  };
}

/** A NodeClaim copies the setting when it is created, and its spec cannot be changed. */
function nodePoolStep({ metadata }: Node): Step {
  const name = metadata.labels?.['karpenter.sh/nodepool'];
  const pool = name ? `NodePool ${name}` : 'the NodePool';
  return step(
    'repair',
    `To limit this wait on future nodes, set terminationGracePeriod on ${pool}. ` +
      "This does not free this node. Karpenter then replaces the pool's nodes as drifted.",
  );
}

/** Only the first way past the refusal, and never a delete: the pod's own steps say when that is safe. */
export function withRefusal(holder: Answer, { summary, evidence = [], steps = [] }: Explanation): Answer {
  const { diagnosis } = holder;
  // A drain that gets past the pod goes on to delete its Node.
  const care = diagnosis.exclusive ? `First make sure that ${diagnosis.node} is off, or a second copy may start. ` : '';
  const first = steps
    .slice(0, 1)
    .filter(({ code, command }) => code === 'repair' && !command?.includes(' drain '))
    .map((each) => ({ ...each, text: care + each.text }));
  const words = cleaned([...evidence, ...diagnosis.evidence], [...first, ...diagnosis.nextSteps]);
  const both = `${diagnosis.summary} A drain cannot remove it either. ${sanitize(summary)}`;
  return { ...holder, diagnosis: { ...diagnosis, ...words, summary: both } };
}

export function explainEviction(
  blocker: EvictionBlocker,
  facts: EvictionFacts,
  node: Node,
  drainer: Drainer,
): Explanation {
  const { mark, returns, cannotMigrate } = blocker;
  const {
    pod,
    budgets: [budget],
    operated,
    operatorErrors = [],
  } = facts;
  if (returns) return explainReturn(pod, returns, node);
  const vm = cannotMigrate && operated ? explainVm(operated, facts, cannotMigrate === 'no-target') : undefined;
  const alone = drainer.tool === 'kubectl drain' ? explainOnlyNode(facts, node) : undefined;
  const refusal =
    vm ?? alone ?? (budget ? withOperator(explainBudgets(blocker, budget, facts), facts) : explainRefusal(facts));
  const errors =
    cannotMigrate === 'not-migratable'
      ? operatorErrors.filter(({ reason }) => reason.startsWith('LiveMigratable '))
      : operatorErrors;
  const reported = quoteErrors(errors, 2, operated ? `${operated.kind} ${nameOf(operated)}: ` : '');
  const parts = [mark && explainMark(pod, mark, drainer), refusal].filter((part) => part !== undefined);
  return {
    state: 'cannot be evicted',
    ...refusal,
    ...(mark && refusal && { signature: identityOf(pod) }),
    evidence: [...(refusal?.evidence ?? []), ...reported],
    summary: parts.map(({ summary }) => summary).join(' '),
    steps: [...parts.flatMap(({ steps = [] }) => steps), ...(drainer.tool === 'Karpenter' ? [nodePoolStep(node)] : [])],
  };
}
