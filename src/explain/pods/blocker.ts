import type { PodBlocker, WatchdogEvent } from '../../diagnosis/pods/blocker.ts';
import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import type { RefusedWrite } from '../../evidence/admission/refusals.ts';
import { leadingFinalizer } from '../../evidence/finalizers/facts.ts';
import type { PodContext } from '../../evidence/pods/context.ts';
import type { Helpers } from '../../evidence/pods/helpers.ts';
import type { Engine } from '../../evidence/pods/policies.ts';
import { isTerminating } from '../../kube/kinds.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { noExecuteTaints } from '../../kube/nodes/node.ts';
import { listNames } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Evidence, type Explanation, step } from '../explanation.ts';
import { explainAdmission, FINALIZER_REMOVAL, webhookEvidence } from '../finalizers/admission.ts';
import { addEvidence } from '../finalizers/finalizers.ts';
import { bringBackStep, evidenceAbout, fenceStep, quoteErrors, timeAgo } from '../phrases.ts';
import { explainFinalizer } from './finalizers.ts';
import { explainWithHelpers } from './helpers.ts';
import { explainPod } from './pod.ts';
import { policyStep, withDeleteWebhooks, withStatusWebhooks } from './policies.ts';

const NODE_STATES = {
  'node-unreachable': 'is unreachable. It may be off, or it may have lost its network and still run the pod',
  'node-not-ready': 'is NotReady',
  'node-fenced': 'is unreachable, and has the out-of-service taint',
  'node-gone': 'has been deleted',
  'node-rebooted': 'has rebooted',
};

function explainByWatchdog(decision: PodDecision, { cause, event }: WatchdogEvent): Explanation {
  const { pod, name, nodeName, now } = decision.situation;
  const own = explainPod(decision);
  const text = `The graceguard watchdog reported ${cause} ${timeAgo(event.lastAt, now)}, in an Event on the pod.`;
  const command = whyCommand(pod.metadata.namespace, `pod/${name}`);
  return {
    ...own,
    summary: `Node ${nodeName} ${NODE_STATES[cause]}.`,
    evidence: [{ source: `Event/${event.reason}`, text }, ...own.evidence.filter(({ source }) => source === 'lookup')],
    steps: [
      step('repair', `Ask someone who can read Nodes to fix ${nodeName}. This command shows them how`, command),
      step('do-not', 'Do not force-delete the pod. An Event does not prove that its containers have stopped.'),
    ],
  };
}

function contextEvidence({ situation: { nodeName } }: PodDecision, context: PodContext): Evidence[] {
  const { attachments = [], nodeErrors = [], refused } = context;
  return [
    ...attachments.map(({ attachment, volume, isBlock }) =>
      evidenceAbout(
        attachment,
        `PV ${volume}${isBlock ? ', a block device,' : ''} is still attached to ${nodeName} ` +
          `(VolumeAttachment ${attachment.metadata.name}). The kubelet may be failing to release the PV.`,
      ),
    ),
    ...quoteErrors(nodeErrors, 2, `Node ${nodeName} has `),
    ...(refused ? webhookEvidence(refused) : []),
  ];
}

function explainRefusal(decision: PodDecision, refused: RefusedWrite, isDelete: boolean, engine?: Engine): Explanation {
  const own = explainPod(isDelete ? { ...decision, uselessBecause: 'admission-blocked' } : decision);
  const write = isDelete ? 'the final delete of the pod' : FINALIZER_REMOVAL;
  const { summary, evidence, steps = [] } = explainAdmission(refused, write);
  const verb = refused.by === 'invalid' ? 'changes' : 'denies';
  const policy =
    engine &&
    policyStep(engine, `Make the ${engine.name} policy that ${verb} the update`, refused.message ?? refused.said);
  return addEvidence(
    // The last step edits the webhook. Any before it puts back what the denial names.
    { ...own, summary, evidence, steps: policy ? [...steps.slice(0, -1), policy] : steps },
    own.evidence.filter(({ source }) => !source.startsWith('Admission/')),
  );
}

/** Once its pods are gone, nothing can start such a webhook, so the usual steps cannot work. */
function withDeadlock(given: Explanation, { refused, blocksItself }: PodContext): Explanation {
  if (!blocksItself || !refused?.configuration) return given;
  const [repairs, save, unless] =
    blocksItself === 'no-pod-left'
      ? [[], 'Save', '']
      : [given.steps ?? [], 'Only if the webhook has no pod left, save', ' once its pods are gone'];
  const remove =
    `${save} a copy of the configuration of ${refused.name}, and delete it. ` +
    'This turns off every check in it, until you or its operator put it back';
  const prevent = "Once its pods run again, exclude their namespace in the webhook's namespaceSelector.";
  return {
    ...given,
    summary: `${given.summary} The webhook is down, and cannot come back${unless}: it also refuses the creation of its own pods.`,
    steps: [...repairs, deleteStep(remove, [refused.configuration]), step('repair', prevent)],
  };
}

export function explainTerminatingPod(blocker: PodBlocker, context: PodContext, helpers: Helpers): Explanation {
  const { watchdog, refusedWrite, pod } = blocker;
  const { finalizer, refused, nodeErrors, engine, onStatus = [] } = context;
  const decision = { ...blocker.own, pod };
  if (refused && refusedWrite)
    return withDeadlock(explainRefusal(decision, refused, refusedWrite === 'delete', engine), context);
  if (finalizer) return explainFinalizer(blocker, context, finalizer);
  const node = nodeErrors && decision.situation.node?.object;
  const name = node && isTerminating(node) && leadingFinalizer(node);
  const moreFixes = name
    ? [
        step(
          'repair',
          `Finalizer ${name} blocks the deletion of the Node. ` +
            `If the machine is gone, restart ${ownerOfFinalizer(name)}.`,
        ),
      ]
    : [];
  const own = watchdog
    ? explainByWatchdog(decision, watchdog)
    : explainPod(
        decision,
        withDeleteWebhooks(
          withStatusWebhooks(explainWithHelpers(blocker, helpers), helpers.plugin ? [] : onStatus),
          decision.situation,
          context,
        ),
        moreFixes,
      );
  return addEvidence(withDeadlock(own, context), contextEvidence(decision, context));
}

export function explainNeverEvicted(decision: PodDecision): Explanation {
  const { pod, node, nodeName } = decision.situation;
  const taints = noExecuteTaints(node?.object).map(({ key = '' }) => key);
  const isFenced = decision.pod.containersStopped;
  const when = isFenced ? 'The node is marked as powered off, so' : 'After you add that taint,';
  const check =
    `Node ${nodeName} is being deleted. Check that its machine is off or gone. ` +
    'Only then add the out-of-service taint';
  const recover =
    node?.object && isTerminating(node.object)
      ? [fenceStep(nodeName, check)]
      : [bringBackStep(nodeName), fenceStep(nodeName)];
  const remove = deleteStep(`${when} delete the pod. Kubernetes then removes it`, [pod]);
  return {
    state: 'is never evicted from its dead node',
    summary: `The pod tolerates ${listNames(taints)} forever, so it stays on ${nodeName} and is not replaced.`,
    evidence: explainPod(decision).evidence,
    steps: isFenced ? [remove] : [...recover, remove],
  };
}
