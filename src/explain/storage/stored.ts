// The cause and the repair for a finalizer on a PVC, a PV, a snapshot, or a driver's own record of a volume.

import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { ObjectReading, PlainReading, StorageReading } from '../../diagnosis/stored.ts';
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { AgentFacts } from '../../evidence/storage/records.ts';
import { isSnapshot } from '../../evidence/storage/stored.ts';
import { type CleanupObject, fullName, isKind, type KubeObject, nameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { BEING_CREATED, BEING_DELETED } from '../../kube/storage/snapshots.ts';
import { provisionerOf } from '../../kube/storage/volumes.ts';
import { listNames } from '../../util/text.ts';
import { deleteFewStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { nameOfController, restartStep } from '../finalizers/controller.ts';
import { finalizersOf, labelsOf } from '../finalizers/dependents.ts';
import { keepSteps } from '../finalizers/keep.ts';
import { removeFinalizer } from '../finalizers/patch.ts';
import { doNotRemoveStep } from '../finalizers/removal.ts';
import { errorEvidence } from '../phrases.ts';
import { collectionStep, describeCollection } from './collected.ts';
import { explainReclaimFault } from './reclaim-faults.ts';

const WOULD_DESTROY =
  'If you need the data, save it first. A controller that runs again destroys the disk, and without this object the driver may not find it.';

const CONTROLLER_OFF =
  'Check that kube-controller-manager runs that controller: --controllers must not leave it out, and before ' +
  'Kubernetes 1.25 the feature gate StorageObjectInUseProtection must be on, or else upgrade. ' +
  'If it does run, fix the error in its log, or restart it.';

// biome-ignore format: a table reads best with each cause above its fixes
const PLAIN: Readonly<Record<PlainReading, (who: string, driver: string) => readonly [cause: string, ...fixes: string[]]>> = {
  'unused-claim': () => ['No pod uses the PVC, so the PVC protection controller is off, stalled or refused.', CONTROLLER_OFF],
  'unbound-volume': () => ['No PVC has the PV, so the PV protection controller is off, stalled or refused.', CONTROLLER_OFF],
  'no-attachment': (who) => [
    'No VolumeAttachment was found for the PV, so the attacher has missed the last detach, or ignores this PV.',
    'Check at the provider that no machine has the disk attached. If none has, remove the finalizer. ' +
      `To prevent this, upgrade the csi-attacher in ${who}.`],
  'not-reclaimed': (who) => [
    'The provisioner gives no error. Some versions skip a PV that was deleted before its PVC, or miss their last write.',
    'Look for the disk at the provider. If it is gone, or once you have deleted it there, remove the finalizer. ' +
      `To have the driver do that, upgrade the provisioner in ${who}, ` +
      "and check that its name is the one in the PV's provisioned-by annotation."],
  retained: (who) => [
    'Its policy is Retain, so the controller has nothing to delete, and may never look at it.',
    `Check that the policy is still Retain. If so, removing the finalizer loses no data. An upgrade of ${who} may prevent this.`],
  'copy-over': (who) => [
    'The provisioner holds it while a PVC is copied from it, and has missed the end of that copy.',
    'Check in all namespaces that no Pending PVC has it as its dataSource. If none has, remove the finalizer. ' +
      `To prevent this, upgrade the csi-provisioner in ${who}, and check that its role may update this kind.`],
  'being-created': (who) => [
    'The driver has not finished taking the snapshot, and the snapshotter deletes nothing until it has.',
    'Let the snapshot finish at the provider, and fix any error above. If it is slow, raise --timeout of csi-snapshotter. ' +
      `If it can never finish, upgrade the snapshotter in ${who} and the snapshot controller, or remove the annotation ` +
      `${BEING_CREATED}, which may leak a partial snapshot.`],
  'not-told': (who) => [
    'The snapshot controller has not marked the content for deletion, and the snapshotter waits for that.',
    `Check that its VolumeSnapshot is gone. Then, to have the snapshot deleted, set the annotation ${BEING_DELETED}=yes on the content. ` +
      `To prevent this, upgrade the snapshot controller, and the snapshotter in ${who}. ` +
      'If the stored snapshot is already gone, remove the finalizer.'],
  'not-deleted': (who) => [
    'The snapshotter gives no error, so it has missed the deletion, or does not handle this content.',
    `Restart ${who}, and check that it has a csi-snapshotter for this driver. If the content stays, upgrade that ` +
      'sidecar along with the snapshot controller and its CRDs. Or delete the snapshot at the provider, and remove the finalizer.'],
  'content-retained': (who) => [
    'Its content has the policy Retain and stays, so the snapshot controller has nothing to wait for.',
    `Upgrade ${who}, or remove the finalizer. The content and its stored snapshot stay either way.`],
  'content-untouched': (who) => [
    'The snapshot controller has not deleted its VolumeSnapshotContent, and gives no error.',
    `Check that no Pending PVC is restored from this snapshot. Then restart ${who}, which may have missed the deletion. ` +
      'If the snapshot stays, upgrade that controller and its CRDs.'],
  'no-content': (who) => [
    'No VolumeSnapshotContent was found for it, so the snapshot controller has nothing to wait for.',
    `Check that it has no content. If so, restart ${who} or remove the finalizer. An upgrade of it may prevent this.`],
  'wants-claim': (who) => [
    'Its controller waits until no pod uses a PVC, and may then delete that PVC.',
    `If the application is meant to keep running, do not stop its pods: upgrade ${who}, or set it to keep the PVC. ` +
      'Only if the data is meant to go too, stop the pods that use the PVC.'],
  'claim-missed': (who) => [
    'Its controller gives no error. It may have missed the deletion, or never remove this finalizer.',
    `Change any annotation of the PVC, so that ${who} looks at it again. If the PVC stays, upgrade that controller. ` +
      'Or check that it has no backup, copy or detach of this PVC left to do, and remove the finalizer.'],
  'driver-fails': (_, driver) => [
    'The storage driver keeps failing, and its sidecar passes that on.',
    `Look in the storage system for what is to be deleted. If it is already gone, upgrade ${driver} or remove the finalizer. ` +
      'If it is there, fix any setting or fault that the error names. Otherwise upgrade the driver and its sidecars, ' +
      'since every retry hits the same error.'],
  'never-reclaimed': (who) => [
    'Its controller gives no error, and the PV of this name was not found. ' +
      'If that had the policy Retain, or was deleted by hand, the driver was never asked to delete the volume.',
    `If the disk is already gone, remove the finalizer, or upgrade ${who}. If it is there, and you do not need its data, ` +
      'set the state by which the driver marks a volume for deletion. ' +
      "If it has none, remove only the CSI controller's finalizer, and leave the node agent's, which frees the disk."],
};

type Words = Explanation & Required<Pick<Explanation, 'steps'>>;

function helperSteps(helpers: readonly KubeObject[], who: string): Step[] {
  const text =
    `Upgrade ${who} to a version that cleans up after a deleted PVC. ` +
    'Or delete what it made to fill this one, and then remove the finalizer. The finalizer alone would leak those';
  return [deleteFewStep(text, helpers)];
}

function unreadySteps(snapshots: readonly KubeObject[], who: string): Step[] {
  const finish =
    'If you need the snapshot, let it finish, and fix its error. If the error is that the PVC is being deleted, ' +
    `each waits for the other: upgrade ${who}.`;
  const drop = 'Only if you need neither the snapshot nor the data of the PVC, delete the snapshot. The PVC then goes';
  return [step('repair', finish), deleteFewStep(drop, snapshots)];
}

function copySteps(claims: readonly KubeObject[]): Step[] {
  const finish =
    'If you need the copy, let it finish: start a pod that uses the PVC, and fix the error in its Events. ' +
    'If that says that the source is being deleted, each waits for the other. ' +
    "Then upgrade the driver's csi-provisioner, or keep the source's data with Retain and copy it from there.";
  return [step('repair', finish), deleteFewStep('If you do not need the copy, delete the Pending PVC', claims)];
}

function aboutObjects(code: ObjectReading, objects: readonly KubeObject[], who: string): Words {
  const [labels, [first]] = [labelsOf(objects), objects as [KubeObject]];
  switch (code) {
    case 'snapshot-exists':
      return {
        summary: `The content stays for as long as VolumeSnapshot ${fullName(first)} does, and nobody has deleted that.`,
        steps: [
          deleteFewStep('Only if you no longer need the snapshot, delete it. Until then it stays as it is', objects),
        ],
      };
    case 'snapshot-shared':
      return {
        summary: `${labels} has the same stored snapshot, which this deletion would destroy.`,
        steps: [
          step(
            'repair',
            'Repair nothing. Set the deletion policy of this content to Retain, and it goes without the snapshot.',
          ),
        ],
      };
    case 'in-group':
      return {
        summary: `It is a member of ${labels}, and goes only with that group.`,
        steps: [deleteFewStep('Only if you need none of the snapshots of the group, delete the group', objects)],
      };
    case 'snapshot-unready':
      return { summary: `It waits until ${labels} is ready to use.`, steps: unreadySteps(objects, who) };
    case 'copy-pending':
      return { summary: `It is the source of ${labels}, which is still Pending.`, steps: copySteps(objects) };
    case 'being-filled': {
      const names = listNames(objects.map((each) => `${isKind(each, 'Pod') ? 'pod' : 'PVC'} ${fullName(each)}`));
      return {
        summary: `It was deleted while it was being filled, through ${names}.`,
        steps: helperSteps(objects, who),
      };
    }
    case 'covered': {
      const text =
        `Take the PVC out of ${labels}, by its labels or by that object's spec. If ${who} cannot let go of a single PVC, ` +
        'upgrade it, or turn this protection off for the application. That ends it for the other PVCs too.';
      return { summary: `${labels} still covers the PVC, and holds it while it does.`, steps: [step('repair', text)] };
    }
    case 'volume-exists': {
      const copy =
        'If you need the data, copy it out now. Once its controller finishes, the disk is gone. To find the PVC';
      const drop = 'If you do not, stop the pods that use the PVC, and delete the PVC. Then check this object again.';
      return {
        summary: `It stands for the disk of PV ${nameOf(first)}, which a PVC still uses.`,
        steps: [step('inspect', copy, kubectl(undefined, 'get', 'pv', nameOf(first))), step('repair', drop)],
      };
    }
  }
}

function aboutAgent(
  code: 'node-gone' | 'agent-down' | 'agent-fails',
  { node, pod, error }: AgentFacts,
  who: string,
): Words {
  const only = `Only the driver's agent on node ${node.name} removes it`;
  if (code === 'node-gone') {
    const check =
      `Check that ${node.name} is gone for good. If so, its disk went with it: remove the finalizer, ` +
      `or upgrade ${who}, which may then do that for every such node. Otherwise bring the node back.`;
    return { summary: `${only}, and that node was not found.`, steps: [step('inspect', check)] };
  }
  const evidence = error && [errorEvidence(error)];
  if (code === 'agent-down' || !pod) {
    const start = `Get ${node.name} and ${pod ? `pod ${fullName(pod)}` : "the driver's pod there"} running. It then deletes the disk.`;
    return { summary: `${only}, and that is down.`, evidence, steps: [step('repair', start)] };
  }
  const fix =
    `Look for the volume on ${node.name}. If it is already gone, upgrade the driver or remove the finalizer. ` +
    'If it is there, fix the first error above, such as a mount that still holds it. Otherwise upgrade the driver.';
  return { summary: `${only}, and pod ${fullName(pod)} fails to.`, evidence, steps: [step('repair', fix)] };
}

function driverOf(object: CleanupObject): string | undefined {
  return isKind(object, 'PersistentVolume') ? provisionerOf(object) : object.spec?.driver;
}

function wordsFor(reading: StorageReading, { object, finalizer, controller, log }: Cleanup): Words | undefined {
  const who = nameOfController(finalizer, controller);
  if ('objects' in reading) return aboutObjects(reading.code, reading.objects, who);
  if ('agent' in reading) return aboutAgent(reading.code, reading.agent, who);
  if (reading.code === 'follows-content') return undefined;
  if (reading.code === 'fault')
    return explainReclaimFault(reading.fault, who, isSnapshot(object) ? 'snapshot' : 'volume');
  if (reading.code === 'collected')
    return { summary: describeCollection(reading.owner), steps: [collectionStep(reading.owner)] };
  const [summary, ...fixes] = PLAIN[reading.code](who, driverOf(object) ?? 'the CSI driver');
  const wakes = reading.code === 'no-attachment' || reading.code === 'not-reclaimed';
  const restart = wakes ? [restartStep('In case it has missed the deletion, restart it once', controller)] : [];
  const read =
    controller.logs && !log?.read.length && reading.code !== 'retained'
      ? [step('inspect', `Look for an error in the log of ${who}`, controller.logs)]
      : [];
  return { summary, steps: [...fixes.map((fix) => step('repair', fix)), ...read, ...restart] };
}

/** These hold data that is in use, or that nobody meant to delete. */
const STILL_NEEDED: readonly StorageReading['code'][] = [
  'snapshot-exists',
  'volume-exists',
  'snapshot-shared',
  'covered',
  'in-group',
  'wants-claim',
];

/** A reading may withdraw the offer to remove the finalizer, but never makes one. */
function lastSteps(
  { code }: StorageReading,
  { removal }: FinalizerBlocker,
  cleanup: Cleanup,
  usual: Explanation,
): Step[] {
  const { object, finalizer } = cleanup;
  if (STILL_NEEDED.includes(code)) return [doNotRemoveStep(finalizer, ' while you need the data')];
  if (code === 'being-filled' && removal?.offered)
    return [removeFinalizer(object, finalizer, 'Only once those are gone, remove the finalizer')];
  // The node agent's finalizer must remain, since that frees the disk.
  const isOfController = finalizer.includes('csi') && object.metadata.finalizers?.some((name) => name !== finalizer);
  const isJudged =
    removal?.offered && !('finalizer' in removal && removal.finalizer && removal.finalizer !== finalizer);
  if (code !== 'never-reclaimed' || !isJudged || !isOfController) return removal ? (usual.steps?.slice(-1) ?? []) : [];
  return [
    removeFinalizer(object, finalizer, `Only if you do not need the data, remove ${finalizer} and no other finalizer`),
  ];
}

/** `usual` is the general answer for a finalizer. Its evidence stays. */
export function explainStored(
  reading: StorageReading | undefined,
  blocker: FinalizerBlocker,
  cleanup: Cleanup,
  usual: Explanation,
): Explanation {
  if (!reading) return usual;
  const words = wordsFor(reading, cleanup);
  if (!words) return { summary: usual.summary };
  // That no controller is at work remains the cause. The disk's fate comes first all the same.
  if (
    reading.code === 'volume-exists' &&
    (blocker.controllerRole === 'down' || blocker.removal?.reason === 'no-controller')
  )
    return {
      ...usual,
      summary: `${usual.summary} ${words.summary}`,
      steps: [step('repair', WOULD_DESTROY), ...(usual.steps ?? [])],
      signature: usual.signature && `${usual.signature} in use`,
    };
  const advice = words.steps.map(({ text, command }) => [text, command]);
  return {
    evidence: [...(words.evidence ?? []), ...(usual.evidence ?? [])],
    summary: `The deletion is blocked by ${finalizersOf(cleanup.object)}. ${words.summary}`,
    steps: [
      ...(STILL_NEEDED.includes(reading.code) ? [] : keepSteps(blocker, cleanup)),
      ...words.steps,
      ...lastSteps(reading, blocker, cleanup, usual),
    ],
    signature: usual.signature && JSON.stringify([usual.signature, advice]),
  };
}
