// A PVC that gets no PV, and a released PV whose disk is not deleted.

import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable } from '../../diagnosis/plugins.ts';
import type { BindingBlocker, VolumeBlocker } from '../../diagnosis/storage.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { problemOf } from '../../evidence/controllers/runners.ts';
import { leadingFinalizer } from '../../evidence/finalizers/facts.ts';
import type { NodeFacts } from '../../evidence/nodes/node-facts.ts';
import type { BindingFacts, ProvisionerFacts, ReclaimFacts } from '../../evidence/storage/provisioner.ts';
import { type Attachment, fullName, isTerminating, nameOf, type Volume } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { droppedOptions, reclaimFaultIn } from '../../kube/storage/reclaim-faults.ts';
import { retainCommand } from '../../kube/storage/volumes.ts';
import { hasFailed, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { listNames } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { restartStep } from '../finalizers/controller.ts';
import { removeFinalizer } from '../finalizers/patch.ts';
import { errorEvidence, quoteErrors } from '../phrases.ts';
import { isSidecarDown, sidecarEvidence, sidecarSteps } from './attach.ts';
import { FOR_NEW_CLAIM } from './rebind.ts';
import { explainReclaimFault } from './reclaim-faults.ts';

function provisionerEvidence({ controller, error }: ProvisionerFacts): Evidence[] {
  if (error) return [errorEvidence(error)];
  return controller ? [sidecarEvidence('The provisioner', controller)] : [];
}

function provisioningSteps(error: RootError): Step[] {
  if (/no topology key|no available topology|topology .{0,200}not in requisite|CSINode/i.test(error.text))
    return [
      step(
        'repair',
        "Start or restart the driver's node plugin on the pod's node, so that it registers that node again.",
      ),
    ];
  const byClass = isFixable(error) ? errorSteps(error, 'the provisioner') : [];
  return byClass.length > 0 ? byClass : [step('repair', 'Fix the error above. The provisioner then tries again.')];
}

function explainReserved(volume: Volume, { claim }: BindingFacts): Explanation {
  const { namespace, name } = volume.spec?.claimRef ?? {};
  if (
    name !== nameOf(claim) ||
    namespace !== claim.metadata.namespace ||
    volume.spec?.persistentVolumeReclaimPolicy !== 'Retain'
  )
    return {
      summary: `PV ${nameOf(volume)} belongs to another PVC, ${namespace}/${name}.`,
      steps: [
        step(
          'repair',
          'Use another PV. Or, only if that PVC is gone and its data is meant for this one, ' +
            'set the PV to Retain and clear its claimRef.',
        ),
      ],
    };
  const free = kubectl(undefined, 'patch', 'pv', nameOf(volume), '--type=merge', '-p', JSON.stringify(FOR_NEW_CLAIM));
  return {
    summary: `PV ${nameOf(volume)} is still reserved for an earlier PVC of the same name.`,
    steps: [step('repair', 'Free the PV for this PVC. Its data stays', free)],
  };
}

export function explainBinding({ problem, error }: BindingBlocker, facts: BindingFacts): Explanation {
  const [{ claim, name = '', controller }, volume, state] = [facts, objectIn(facts.volume), 'has no PV'];
  if (problem === 'reserved' && volume) return { state, ...explainReserved(volume, facts) };
  if (problem === 'lost')
    return {
      state,
      summary: `PV ${claim.spec?.volumeName} was deleted while the PVC was bound to it. Its disk may still exist.`,
      steps: [step('repair', 'Create the PV again, with the same name, the same disk and the reclaim policy Retain.')],
    };
  return {
    state,
    summary: `The provisioner${name && ` ${name}`} has not created a PV for the PVC.`,
    evidence: provisionerEvidence(facts),
    steps: error ? provisioningSteps(error) : controller && sidecarSteps(name, controller),
  };
}

function explainLostNode(volume: Volume, node: NodeFacts): Explanation {
  const back = step('repair', `Bring ${node.name} back. The provisioner then deletes the data.`);
  const finalizer = isTerminating(volume) && leadingFinalizer(volume);
  const lost = `If ${node.name} is gone for good, its data went with it. Remove the finalizer`;
  const remove = finalizer
    ? removeFinalizer(volume, finalizer, lost)
    : deleteStep(
        `If ${node.name} is gone for good, its data went with it. ` +
          "Delete the PV, and remove the provisioner's finalizer if it stays",
        [volume],
      );
  return {
    summary:
      `The PVC is gone, but the data is on node ${node.name}, ` +
      `which ${node.object ? 'is down' : 'no longer exists'}. Only that node can delete it.`,
    steps: node.lookup.state === 'absent' ? [remove, back] : [back, remove],
  };
}

const HELPER_FIXES = [
  [
    /permission denied|not permitted/i,
    'Let the helper pod delete the files: give its template the user, ' +
      'the privileges or the SELinux level that they need, or upgrade the provisioner',
  ],
  [
    /not a (valid )?block device|\/dev\/\S+ (no such|does not exist)/i,
    "The helper pod cannot see the device. Upgrade the provisioner, or mount the host's /dev in its template for that pod. " +
      'If the pod has that mount, check that the link on the node still leads to the disk',
  ],
  [
    /pull(ing)? image|ImagePull/i,
    "Set the helper's image, in the provisioner's settings, to one that the node can pull",
  ],
] as const;

function explainHelper({ pod, errors }: NonNullable<ReclaimFacts['helper']>): Explanation {
  const fix =
    HELPER_FIXES.find(([pattern]) => errors.some(({ message }) => pattern.test(message)))?.[1] ??
    `Fix what keeps ${nameOf(pod)} from finishing, in the provisioner's template for it, or upgrade the provisioner`;
  return {
    summary:
      `The PVC is gone, but pod ${fullName(pod)}, which must delete the data, ` +
      `${problemOf(pod) ?? 'does not finish'}.`,
    evidence: quoteErrors(errors, 1),
    steps: [
      step('repair', fix, kubectl(pod.metadata.namespace, 'describe', 'pod', nameOf(pod))),
      step('repair', "Or, if you do not need the data, erase the PV's folder or device on its node yourself."),
    ],
  };
}

/** kube-controller-manager says this of a PV that no provisioner owns. */
const NO_DELETER = /deleter volume plugin|no (deletable )?volume plugin matched|deleter only supports/;

const BY_HAND =
  'if you need neither the data nor any snapshot or clone of it, delete the disk at its provider, and then the PV';

/** A provisioner gives up after some failures, and Events expire, so one that runs may say nothing at all. */
function silentSteps(name: string, controller: Controller): Step[] {
  if (isSidecarDown(controller)) return sidecarSteps(name, controller);
  const check =
    `Check that a provisioner runs under the exact name ${name}. ` +
    "If it was uninstalled, install it again. If it was renamed, correct the PV's provisioned-by annotation.";
  const again = `${check} If it runs, restart it, and fix the error that it then logs. If it logs none, upgrade it`;
  return [restartStep(again, controller), step('repair', `Or, ${BY_HAND}.`)];
}

function reclaimSteps({ cause, error }: VolumeBlocker, { name = '', controller, lostClass }: ReclaimFacts): Step[] {
  const repair = (text: string): Step[] => [step('repair', text)];
  const who = name || 'the provisioner';
  if (lostClass)
    return repair(
      `Create StorageClass ${lostClass} again, with the same parameters. The provisioner then deletes the disk.`,
    );
  if (controller && !error) return silentSteps(name, controller);
  if (controller && error?.general) return [...errorSteps(error, 'the provisioner'), ...sidecarSteps(name, controller)];
  if (!error || NO_DELETER.test(error.text)) return repair(`Set the PV to Retain. Or, ${BY_HAND}.`);
  if (cause === 'volume-attached')
    return repair(
      'At your provider, find the machine that has the disk attached, and detach it once nothing uses it. ' +
        'If none has, look there for a snapshot or a backup that holds the disk, and remove that if nobody needs it. ' +
        `Otherwise restart the provisioner. If this recurs, upgrade ${who}.`,
    );
  if (error.class === 'already-gone')
    return repair(
      'Look for the disk itself at the provider, since the error may be about something else. If it is gone, ' +
        `delete the PV, and remove its finalizer if it stays. Either way, a newer ${who} may handle this.`,
    );
  const byClass = errorSteps(error, name ? `provisioner ${name}` : who);
  const unknown = `If the error names a setting or a fault of the storage, fix that. Otherwise upgrade ${who}: its retries hit the same error.`;
  return [...(byClass.length > 0 ? byClass : repair(unknown)), ...repair(`If it can never succeed, and ${BY_HAND}.`)];
}

/** The attacher needs the PV to detach the disk, and a detach may take the disk from the other PV's pod. */
function twinRemovalStep(volume: Volume, attachments: ListLookup<Attachment>): Step {
  const names = itemsIn(attachments).map(nameOf);
  if (names.length === 0 && !hasFailed(attachments))
    return step('repair', 'Then delete this PV, and remove its finalizer if it stays. The disk stays.');
  const until =
    names.length > 0
      ? `while it has VolumeAttachment ${listNames(names)}`
      : 'until you have checked that it has no VolumeAttachment. Those could not be listed';
  return step('do-not', `Do not delete PV ${nameOf(volume)} or remove its finalizer ${until}.`);
}

function explainTwin(volume: Volume, twin: Volume, attachments: ListLookup<Attachment>): Explanation {
  const keep = `Repair nothing yet, since that lets the provisioner destroy the disk of ${nameOf(twin)}. Set this PV to Retain`;
  return {
    summary: `The PVC is gone, and the provisioner is to delete the disk. But PV ${nameOf(twin)} has the same disk.`,
    steps: [step('repair', keep, retainCommand(nameOf(volume))), twinRemovalStep(volume, attachments)],
  };
}

function describeReclaim({ name, controller, error, lostClass }: ReclaimFacts): string {
  if (lostClass) return `StorageClass ${lostClass} is gone too, and the provisioner needs it to delete the disk`;
  if (error)
    return 'the provisioner fails to delete the disk. Deleting the PV by hand leaks the disk, if that still exists';
  return controller
    ? `provisioner ${name} has not deleted the disk. Deleting the PV by hand could leak the disk`
    : 'no provisioner created the PV, so none deletes its disk';
}

/** For a released PV with the reclaim policy Delete. */
export function explainReclaim(
  blocker: VolumeBlocker,
  volume: Volume,
  facts: ReclaimFacts,
  attachments: ListLookup<Attachment>,
): Explanation {
  const { lostNode, helper, twin } = facts;
  if (twin)
    return {
      state: 'cannot be reclaimed',
      ...explainTwin(volume, twin, attachments),
      evidence: provisionerEvidence(facts),
    };
  const own = (lostNode && explainLostNode(volume, lostNode)) ?? (helper && explainHelper(helper));
  const { error, heldBy = [] } = blocker;
  const isOwnError = error && !error.general && !facts.lostClass && heldBy.length === 0;
  const text = isOwnError ? (facts.error?.message ?? error.text) : '';
  const code = reclaimFaultIn(text, volume);
  const fault =
    code && explainReclaimFault(code, facts.name ?? 'the provisioner', 'disk', droppedOptions(text, volume));
  return {
    state: 'cannot be reclaimed',
    summary: own?.summary ?? `The PVC is gone, but ${describeReclaim(facts)}.${fault ? ` ${fault.summary}` : ''}`,
    evidence: [...(own?.evidence ?? []), ...provisionerEvidence(facts)],
    steps: heldBy.length > 0 ? [] : (own?.steps ?? fault?.steps ?? reclaimSteps(blocker, facts)),
  };
}
