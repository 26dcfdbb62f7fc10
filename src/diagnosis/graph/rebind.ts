// The way back for a PVC that was deleted by mistake. A deletion cannot be undone, so a new PVC takes over its PV.

import { podsOfWorkload, workloadOf } from '../../evidence/pods/pods-of.ts';
import { lookUpClaims } from '../../evidence/storage/storage.ts';
import {
  type Claim,
  controllerOf,
  identityOf,
  isTerminating,
  labelOfObject,
  nameOf,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ordinalOf } from '../../kube/pods/ordered-scale-down.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { quote, some } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Step, step } from '../types.ts';

/** With `bind-completed`, a new PVC counts as Lost. With an owner that is gone, it is deleted again. */
const AS_NEW = {
  metadata: {
    annotations: { 'pv.kubernetes.io/bind-completed': null, 'pv.kubernetes.io/bound-by-controller': null },
    ownerReferences: null,
  },
};
/** The PV stays reserved for the PVC's name, so no other PVC can take it. */
const FOR_NEW_CLAIM = { spec: { claimRef: { uid: null, resourceVersion: null } } };
const KEEP_WHEN_SCALED = { spec: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Retain' } } };

/** How to take pods off a PVC for a while. */
interface Pause {
  readonly pods: readonly Pod[];
  readonly stop: readonly Step[];
  readonly resume: readonly Step[];
}

/** A StatefulSet would replace a deleted pod at once, with a new and empty PVC, so it must be scaled down. */
async function pauseWorkload(workload: Workload, holders: readonly Pod[], view: ClusterView): Promise<Pause> {
  const { kind = '', metadata, spec } = workload;
  const label = labelOfObject(workload);
  const lowest = kind === 'StatefulSet' ? Math.min(...holders.map(ordinalOf)) : undefined;
  const replicas = spec?.replicas ?? 1;
  const kept = lowest === undefined ? 0 : Math.min(replicas, Math.max(0, lowest - (spec?.ordinals?.start ?? 0)));
  const all = itemsIn(await podsOfWorkload(kind, workload, view));
  const pods = [...holders, ...all.filter((pod) => lowest === undefined || ordinalOf(pod) >= lowest)];
  const scale = (count: number): string => kubectl(metadata.namespace, 'scale', label, `--replicas=${count}`);
  const retain = step(
    'keep-data',
    `Keep the other PVCs of ${label}, which whenScaled: Delete would delete`,
    kubectl(metadata.namespace, 'patch', label, '-p', JSON.stringify(KEEP_WHEN_SCALED)),
  );
  const stop: Step = {
    code: 'repair',
    text: `Pause any operator or GitOps tool that manages ${label}, and scale it down`,
    command: scale(kept),
    actions: pods.map((object) => ({ type: 'remove-pod', object })),
  };
  return {
    pods,
    stop: spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete' ? [retain, stop] : [stop],
    resume: [step('repair', `Scale ${label} up again`, scale(replicas))],
  };
}

function pausePods(pods: readonly Pod[]): Pause {
  const names = pods.map(nameOf);
  const bare = pods.filter((pod) => !controllerOf(pod) && !isFinished(pod)).map(nameOf);
  const text = `Pause any operator that would create the PVC again, and delete ${some(names)}`;
  const unowned = bare.length > 0 ? `. No controller recreates ${some(bare)}, so keep its manifest` : '';
  return { pods, stop: [deleteStep(text + unowned, pods)], resume: [] };
}

async function pausesOf(holders: readonly Pod[], view: ClusterView): Promise<Pause[]> {
  const owned = await Promise.all(
    holders.map(async (pod) => {
      const workload = await workloadOf(pod, view);
      return { pod, workload: workload?.kind === 'DaemonSet' ? undefined : workload };
    }),
  );
  const groups = groupBy(owned, ({ workload }) => (workload ? identityOf(workload) : ''));
  return Promise.all(
    [...groups.values()].map((group) => {
      const [pods, workload] = [group.map(({ pod }) => pod), group[0]?.workload];
      return workload ? pauseWorkload(workload, pods, view) : pausePods(pods);
    }),
  );
}

/** Every deleted PVC that goes when these pods do. A PV that is itself deleted cannot be bound again. */
async function claimsReleasedBy(pods: readonly Pod[], view: ClusterView): Promise<Claim[]> {
  const held = await Promise.all(uniqueBy(pods, identityOf).map((pod) => lookUpClaims(pod, view)));
  const claims = held.flat().flatMap(({ claim, volume }) => {
    const canBind =
      volume.state === 'found' ? !isTerminating(volume.value) : !(volume.state === 'absent' && volume.proven);
    return canBind ? (objectIn(claim) ?? []) : [];
  });
  return uniqueBy(claims, identityOf).filter((claim) => isTerminating(claim) && claim.spec?.volumeName);
}

/** For a Terminating PVC and the pods that hold it. These steps need its PV to be set to Retain first. */
export async function rebindSteps(claim: Claim, holders: readonly Pod[], view: ClusterView): Promise<Step[]> {
  const { namespace = '' } = claim.metadata;
  if (holders.every(isTerminating) || controllerOf(claim)?.kind === 'Pod') return [];
  const home = objectIn(await view.get('Namespace', namespace));
  if (home && isTerminating(home)) return [];
  const pauses = await pausesOf(holders, view);
  const claims = await claimsReleasedBy(
    pauses.flatMap(({ pods }) => pods),
    view,
  );
  const names = claims.map(nameOf);
  if (!names.includes(nameOf(claim))) return [];
  const volumes = claims.map(({ spec }) => spec?.volumeName ?? '');
  const file = `pvc-${nameOf(claim)}.json`;
  // kubectl puts no separator between the YAML documents of several patched objects.
  const localPatch = ['--dry-run=client', '--type=merge', '-p', JSON.stringify(AS_NEW), '-o', 'json'];
  return [
    step(
      'repair',
      `If it was deleted by mistake, bind a new PVC to the retained PV. Save a copy of ${some(names)}`,
      `${kubectl(namespace, 'patch', 'pvc', ...names, ...localPatch)} > ${quote(file)}`,
    ),
    ...pauses.flatMap(({ stop }) => stop),
    step(
      'wait',
      'Wait until the old PVC is gone',
      kubectl(namespace, 'wait', '--for=delete', 'pvc', ...names, '--timeout=10m'),
    ),
    step(
      'repair',
      `Free PV ${some(volumes)} for a new PVC of the same name`,
      kubectl(undefined, 'patch', 'pv', ...volumes, '--type=merge', '-p', JSON.stringify(FOR_NEW_CLAIM)),
    ),
    step('repair', 'Create the new PVC', kubectl(namespace, 'create', '-f', file)),
    ...pauses.flatMap(({ resume }) => resume),
  ];
}
