// A PVC that gets no PV, and a released PV whose disk is not deleted.

import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable } from '../../diagnosis/plugins.ts';
import type { BindingBlocker } from '../../diagnosis/storage.ts';
import type { BindingFacts, ProvisionerFacts } from '../../evidence/storage/provisioner.ts';
import { nameOf, type Volume } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { objectIn } from '../../kube/view.ts';
import { truncate } from '../../util/text.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { errorEvidence, evidenceAbout } from '../phrases.ts';
import { sidecarEvidence, sidecarSteps } from './attach.ts';
import { FOR_NEW_CLAIM } from './rebind.ts';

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
          'Use another PV. Or, only if that PVC is gone and its data is meant for this one, set the PV to Retain and clear its claimRef.',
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

/** For a released PV with the reclaim policy Delete, about which no error was found. */
export function explainUnreclaimed(volume: Volume, provisioner: ProvisionerFacts): Explanation {
  const { name = '', controller } = provisioner;
  const message = volume.status?.message;
  const byHand =
    'If you do not need the data, delete the disk at its provider, and then the PV. Otherwise set the PV to Retain.';
  return {
    state: 'is not reclaimed',
    summary: controller
      ? `The PVC is gone, but provisioner ${name} has not deleted the disk. Deleting the PV by hand could leak the disk.`
      : 'The PVC is gone, but no provisioner created the PV, so none deletes its disk.',
    evidence: [
      ...(message ? [evidenceAbout(volume, truncate(message, 500))] : []),
      ...provisionerEvidence(provisioner),
    ],
    steps: controller ? sidecarSteps(name, controller) : [step('repair', byHand)],
  };
}
