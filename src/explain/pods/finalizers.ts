// A pod that only a finalizer keeps. What is particular to pods comes before the steps for any controller.

import type { Removal } from '../../diagnosis/finalizers/removal.ts';
import type { PodBlocker } from '../../diagnosis/pods/blocker.ts';
import { type Abandoned, type FinalizerLead, isAbandoned } from '../../diagnosis/pods/finalizers.ts';
import type { PodContext } from '../../evidence/pods/context.ts';
import { controllerOf, isTerminating, nameOf, type Pod } from '../../kube/kinds.ts';
import { listNames } from '../../util/text.ts';
import { costOfRemoving, runsInControllerManager } from '../../vendors/finalizers.ts';
import { inheritedSteps } from '../answer.ts';
import { explainPodFinalizers } from '../causes/finalizer.ts';
import { type Answer, type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { FINALIZER_REMOVAL } from '../finalizers/admission.ts';
import { describeProspect } from '../finalizers/cause.ts';
import { controllerEvidence, controllerSteps, nameOfController } from '../finalizers/controller.ts';
import { labelsOf } from '../finalizers/dependents.ts';
import { removalStep } from '../finalizers/removal.ts';
import { workEvidence, workSteps } from '../finalizers/work.ts';
import { describeFate } from './owner.ts';
import { explainPod } from './pod.ts';
import { explainDenial, explainMutating, explainValidating, type Words } from './policies.ts';

type Finalizer = NonNullable<PodContext['finalizer']>;

interface LeadWords {
  readonly cause: string;
  readonly evidence?: readonly Evidence[];
  /** They take the place of the controller's steps, before and after the removal. */
  readonly before?: readonly Step[];
  readonly after?: readonly Step[];
  /** How to remove the finalizer, as a sentence that starts in lower case. */
  readonly action?: string;
}

const MAY_BE_REFUSED = "A webhook may be stopping the Job controller's update of the pod.";
const UPGRADE_CLUSTER = 'If this recurs, upgrade Kubernetes. Older Job controllers leave such pods behind.';

const STALLED_CONTROL_PLANE = {
  'job-active': {
    cause: "The Job controller removes that once it has counted the pod in the Job's status, and has not done so.",
    before: [
      step(
        'repair',
        "Look for the Job in kube-controller-manager's log. If an update of the Job or the pod is refused, lift what " +
          'refuses it. If the log has nothing, the controller has lost track of the pod: restart it, and upgrade Kubernetes.',
      ),
    ],
  },
  collected: {
    cause: 'No dependent of the pod was found, so the garbage collector is probably stalled.',
    before: [
      step(
        'repair',
        "Look in kube-controller-manager's log for a kind that the garbage collector cannot list. Start the conversion " +
          'webhook or the APIService behind that kind. If the log has none, restart kube-controller-manager.',
      ),
    ],
  },
} satisfies Record<string, LeadWords>;

function explainAbandoned(code: Abandoned, pod: Pod, { name, controller }: Finalizer): LeadWords {
  const [who, job] = [nameOfController(name, controller), controllerOf(pod)?.name];
  const ofJob = {
    action: 'remove the finalizer. No Job counts this pod any more',
    after: [step('repair', UPGRADE_CLUSTER)],
  };
  const ofQueue = {
    before: [step('repair', `Upgrade ${who} to a release that removes its finalizer from such a pod.`)],
    action: `remove the finalizer to free this pod now. That ${costOfRemoving(name)}`,
  };
  const gates = listNames(pod.spec?.schedulingGates?.flatMap((each) => each.name ?? []) ?? []);
  switch (code) {
    case 'job-finished':
      return { ...ofJob, cause: `Job ${job} has finished, and the Job controller no longer looks at its pods.` };
    case 'job-gone':
      return { ...ofJob, cause: 'Its Job is gone, and the Job controller has left the finalizer behind.' };
    case 'job-unread':
      return {
        cause: 'The Job controller can leave that behind when the Job finishes or is deleted.',
        action: `check that Job ${job} has finished or is gone. If so, remove the finalizer`,
        after: [step('repair', UPGRADE_CLUSTER), ...controllerSteps(name, controller).slice(0, 1)],
      };
    case 'never-ran':
      return {
        cause:
          `The pod was deleted before it was scheduled${gates && `, with the scheduling gates ${gates}`}. ` +
          'Its controller is running, and probably skips such pods.',
        action: 'remove the finalizer. That skips its cleanup, but the pod never ran on a node',
        after: [step('repair', `If this recurs, upgrade ${who}.`)],
      };
    case 'not-grouped':
      return { ...ofQueue, cause: 'The pod has stopped and is in no pod group, so Kueue has no reason to keep it.' };
    case 'group-over':
      return {
        ...ofQueue,
        cause: "The Workload of the pod's group has finished, so Kueue has no reason to keep the pod.",
      };
    case 'unreplaced':
      return {
        cause: 'Kueue keeps a stopped pod of a group until the group finishes, or another pod replaces it.',
        action:
          "check whether its replacement needs this pod's name, or is not coming. If so, remove only this finalizer. " +
          'The other pods keep running',
        after: [
          step('repair', `If this recurs, give each replacement a new name, or upgrade ${who}.`),
          step('do-not', "Do not delete the group's Workload, unless you want to stop every pod of the group."),
        ],
      };
    case 'name-held':
      return {
        ...ofQueue,
        cause: 'Kueue keeps a pod of a group until it is replaced, but its StatefulSet needs the name to replace it.',
        after: [step('do-not', "Do not delete the group's Workload. That stops every pod of the group.")],
      };
  }
}

function explainOwnerless(
  { fate, fails }: Extract<FinalizerLead, { code: 'ownerless' }>,
  pod: Pod,
  { name, controller }: Finalizer,
): LeadWords {
  const [who, owner] = [nameOfController(name, controller), controllerOf(pod)];
  const reason = fails
    ? 'fails because it cannot find that owner, so no retry can succeed'
    : 'is running, but probably handles a pod only through a live owner, and so will not look at this one again';
  const check = fate === 'unlisted' ? `check that ${owner?.kind} ${owner?.name} is gone. If so, ` : '';
  return {
    cause: `${describeFate(pod, fate)} The finalizer's controller ${reason}.`,
    action:
      `${check}remove the finalizer. That skips its cleanup, so first note what ${who} created or registered ` +
      'for this pod, in the cluster or outside it. Remove that by hand',
    after: [step('repair', `If this recurs, upgrade ${who}, or let the pods go before you delete their owner.`)],
  };
}

/** Kubernetes' own controllers patch only the finalizers. An operator often sends the whole pod, as its client knows it. */
function explainSpecChange({ name, controller }: Finalizer, risksTwoCopies: boolean): LeadWords {
  const cause = "The API server rejects the update that removes the finalizer, because it also changes the pod's spec.";
  if (!runsInControllerManager(name))
    return {
      cause: `${cause} The controller probably drops fields that its Kubernetes client is too old to know.`,
      before: [
        step(
          'repair',
          `Upgrade ${nameOfController(name, controller)} to a release that supports this version of Kubernetes.`,
        ),
      ],
      action: `remove the finalizer with a patch, which changes nothing else. That ${costOfRemoving(name)}`,
    };
  // A background deletion frees the pod's name at once, as a force delete does.
  const background =
    name === 'foregroundDeletion' && !risksTwoCopies
      ? ' Or, once no process of the pod runs, delete it again with --cascade=background, which needs no update.'
      : '';
  const fix =
    'Look for a LimitRange or a MutatingAdmissionPolicy that adds what this pod lacks, such as requests for a sidecar. ' +
    `Lift it until the pod is gone, or upgrade the API server.${background}`;
  return {
    cause: `${cause} The API server's own admission probably makes that change.`,
    before: [step('repair', fix)],
  };
}

function explainLostNode({ spec }: Pod, { name, controller }: Finalizer): LeadWords {
  const fix =
    `Check that the machine ${spec?.nodeName} is off or gone. Only then remove the finalizer, and clean up by hand ` +
    `what it guards. To prevent this, upgrade ${nameOfController(name, controller)}.`;
  return {
    cause:
      `Its node ${spec?.nodeName} seems to be gone. The finalizer is probably removed by an agent on that node, ` +
      'or by a controller that waits for the node.',
    before: [step('repair', fix)],
    action: `remove the finalizer once you know that the machine ${spec?.nodeName} is off or gone. This skips its cleanup`,
  };
}

function explainLead(lead: FinalizerLead, blocker: PodBlocker, context: PodContext, finalizer: Finalizer): LeadWords {
  const { pod } = blocker.own.situation;
  if (isAbandoned(lead)) return explainAbandoned(lead.code, pod, finalizer);
  if (lead.code === 'ownerless') return explainOwnerless(lead, pod, finalizer);
  if (lead.code === 'spec-changed') return explainSpecChange(finalizer, blocker.own.risksTwoCopies);
  if (lead.code === 'node-lost') return explainLostNode(pod, finalizer);
  if (lead.code === 'job-active' || lead.code === 'collected') return STALLED_CONTROL_PLANE[lead.code];
  if (lead.code === 'denied') {
    const { evidence, steps } = explainDenial(lead.denial, context.engine);
    return { cause: `Webhook ${lead.denial.webhook.name} denies updates of the pod.`, evidence, before: steps };
  }
  if (lead.code === 'all-stopped') {
    const { kind, name } = controllerOf(pod) ?? {};
    const recover =
      `Turn on the setting of ${kind} ${name} that recovers from a full outage, or follow its operator's procedure ` +
      'for that. The operator must replace the pods without asking the application. Keep their PVCs.';
    return {
      cause:
        `All ${lead.pods} pods of ${kind} ${name} with this finalizer have stopped. Its controller probably asks the ` +
        'application before it lets a pod go, and the application is down until those pods are replaced.',
      before: [step('repair', recover)],
    };
  }
  const names = labelsOf(lead.objects);
  if (lead.code === 'recreated')
    return {
      cause: `It waits for ${names}, which a controller has created since the deletion began, and probably keeps recreating.`,
      before: [
        step(
          'repair',
          `Upgrade the controller that creates ${names} to a release that skips pods that are being deleted, or stop it for a moment.`,
        ),
      ],
      action: 'switch to a background deletion. That ends the loop, and the dependents are still deleted',
    };
  const inherited = inheritedSteps((blocker.heldBy ?? []) as readonly Answer[]);
  const isLate = !lead.objects.some(isTerminating);
  return {
    cause: `It waits for ${names}, which ${nameOf(pod)} owns${isLate ? ', and which the garbage collector has not deleted' : ''}.`,
    before: inherited.length > 0 ? inherited : undefined,
  };
}

function removalOf(pod: Pod, removal: Removal, { name, controller }: Finalizer, action?: string): Step {
  const last = removalStep(pod, name, removal, controller);
  return action && removal.offered ? { ...last, text: action.charAt(0).toUpperCase() + action.slice(1) } : last;
}

/** A Job finishes only after its updates of its pods have passed admission, and other leads are surer still. */
function suspectsOf({ lead, own }: PodBlocker, context: PodContext): Words[] {
  const isOpen =
    !lead || ['job-gone', 'job-unread', 'job-active', 'collected', 'dependents', 'ownerless'].includes(lead.code);
  return isOpen ? [explainMutating(context), explainValidating(own.situation.pod, context)] : [];
}

function explainController(
  { removal, offer, prospect = {} }: PodBlocker,
  { name, controller, work }: Finalizer,
): LeadWords {
  // The controller is not at fault for what a webhook makes of its update.
  if (removal?.reason === 'rejected' && prospect.error?.sign === 'invalid')
    return { cause: `The API server rejects ${FINALIZER_REMOVAL} as invalid.`, before: [] };
  return work
    ? { cause: describeProspect(prospect, work), before: workSteps({ ...prospect, removal: offer }, work) }
    : { cause: '', before: controllerSteps(name, controller) };
}

/** A controller that runs, and is not going to finish, is never "permanently gone". */
function idleActionOf({ offer }: PodBlocker): string | undefined {
  const isIdle = offer?.reason === 'silent' || offer?.reason === 'looping';
  return isIdle ? 'and nothing is left to clean up, remove the finalizer. This skips its cleanup' : undefined;
}

export function explainFinalizer(blocker: PodBlocker, context: PodContext, finalizer: Finalizer): Explanation {
  const { removal, prospect = {}, lead } = blocker;
  const { name, controller, work } = finalizer;
  const decision = { ...blocker.own, pod: blocker.pod };
  const usual = explainController(blocker, finalizer);
  const words = lead ? explainLead(lead, blocker, context, finalizer) : usual;
  const own = explainPod(decision, explainPodFinalizers(decision, name, words.action ?? idleActionOf(blocker)));
  const secondCopy = decision.risksTwoCopies ? own.steps.filter(({ code }) => code === 'do-not') : [];
  const last = removal
    ? [removalOf(decision.situation.pod, removal, finalizer, words.action), ...secondCopy]
    : own.steps;
  const suspects = suspectsOf(blocker, context);
  const checks = suspects.flatMap(({ steps }) => steps);
  const fixes = words.before ?? (words.action ? undefined : usual.before) ?? [];
  // Kubernetes' own controllers rarely fail alone, so a webhook on their update is the likelier cause.
  const isSuspect = runsInControllerManager(name) && controller.state !== 'failing' && !prospect.error;
  const cause = isSuspect && checks.length > 0 && isAbandoned(lead) ? MAY_BE_REFUSED : words.cause;
  return {
    ...own,
    summary: `${own.summary} ${cause}`.trim(),
    evidence: [
      ...(words.evidence ?? []),
      ...(work ? workEvidence(prospect, { ...work, errors: work.log?.error ? work.errors.slice(0, 1) : [] }) : []),
      ...own.evidence,
      controllerEvidence(name, controller),
      ...suspects.flatMap(({ evidence }) => evidence),
    ],
    steps: [...(isSuspect ? [...checks, ...fixes] : [...fixes, ...checks]), ...last, ...(words.after ?? [])],
  };
}
