// The steps for a PVC that was deleted by mistake. A deletion cannot be undone, so a new PVC takes over its PV.

import type { ClaimFacts, PodGroup } from '../../evidence/storage/facts.ts';
import { type Claim, controllerOf, labelOfObject, nameOf, type Workload } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { firstOrdinalOf, ordinalOf } from '../../kube/pods/ordered-scale-down.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { listNames, quote } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Step, step } from '../explanation.ts';

/** With `bind-completed`, a new PVC counts as Lost. With an owner that is gone, it is deleted again. */
const AS_NEW = {
  metadata: {
    annotations: { 'pv.kubernetes.io/bind-completed': null, 'pv.kubernetes.io/bound-by-controller': null },
    ownerReferences: null,
  },
};
/** The PV stays reserved for the PVC's name, so no other PVC can take it. */
export const FOR_NEW_CLAIM = { spec: { claimRef: { uid: null, resourceVersion: null } } };
const KEEP_WHEN_SCALED = { spec: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Retain' } } };

function scaleCommand(workload: Workload, replicas = workload.spec?.replicas ?? 1): string {
  return kubectl(workload.metadata.namespace, 'scale', labelOfObject(workload), `--replicas=${replicas}`);
}

function stopSteps({ pods, workload }: PodGroup): Step[] {
  if (!workload) {
    const bare = pods.filter((pod) => !controllerOf(pod) && !isFinished(pod)).map(nameOf);
    const text = `Pause any operator that would create the PVC again, and delete pod ${listNames(pods.map(nameOf))}`;
    const save = bare.length > 0 ? `. No controller recreates ${listNames(bare)}, so save its manifest first` : '';
    return [deleteStep(text + save, pods)];
  }
  const { kind, metadata, spec } = workload;
  const label = labelOfObject(workload);
  const below = kind === 'StatefulSet' ? Math.min(...pods.map(ordinalOf)) - firstOrdinalOf(workload) : 0;
  const stop: Step = {
    code: 'repair',
    text: `Pause any operator or GitOps tool that manages ${label}, and scale it down`,
    command: scaleCommand(workload, Math.min(spec?.replicas ?? 1, Math.max(0, below))),
    actions: pods.map((object) => ({ type: 'remove-pod', object })),
  };
  if (spec?.persistentVolumeClaimRetentionPolicy?.whenScaled !== 'Delete') return [stop];
  const retain = kubectl(metadata.namespace, 'patch', label, '-p', JSON.stringify(KEEP_WHEN_SCALED));
  return [step('keep-data', `Keep the other PVCs of ${label}, which whenScaled: Delete would delete`, retain), stop];
}

/** These steps need the PVs to be set to Retain first. */
export function rebindSteps(claims: readonly Claim[], { claim, toStop }: ClaimFacts, followsDelete: boolean): Step[] {
  if (claims.length === 0) return [];
  const { namespace } = claim.metadata;
  const names = claims.map(nameOf);
  const volumes = claims.map(({ spec }) => spec?.volumeName ?? '');
  const lead = followsDelete
    ? 'If the PVC was deleted by mistake, start here instead, and'
    : 'If you meant to delete the PVC, only delete its pods, as at the end of this list. If it was deleted by mistake,';
  const file = `pvc-${nameOf(claim)}.json`;
  // kubectl puts no separator between the YAML documents of several patched objects.
  const localPatch = ['--dry-run=client', '--type=merge', '-p', JSON.stringify(AS_NEW), '-o', 'json'];
  return [
    step(
      'repair',
      `${lead} bind a new PVC to the retained PV. ` + `Save a copy of PVC ${listNames(names)}`,
      `${kubectl(namespace, 'patch', 'pvc', ...names, ...localPatch)} > ${quote(file)}`,
    ),
    ...toStop.flatMap(stopSteps),
    step(
      'wait',
      'Wait until the old PVC is gone',
      kubectl(namespace, 'wait', '--for=delete', 'pvc', ...names, '--timeout=10m'),
    ),
    step(
      'repair',
      `Free PV ${listNames(volumes)} for a new PVC of the same name`,
      kubectl(undefined, 'patch', 'pv', ...volumes, '--type=merge', '-p', JSON.stringify(FOR_NEW_CLAIM)),
    ),
    step('repair', 'Create the new PVC', kubectl(namespace, 'create', '-f', file)),
    ...toStop.flatMap(({ workload }) =>
      workload ? step('repair', `Scale ${labelOfObject(workload)} up again`, scaleCommand(workload)) : [],
    ),
  ];
}
