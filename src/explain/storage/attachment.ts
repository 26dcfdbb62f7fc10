import type { AttachmentBlocker } from '../../diagnosis/storage.ts';
import { failingConditions } from '../../evidence/objects/reported-errors.ts';
import {
  type AttacherFacts,
  type AttachmentFacts,
  attacherFinalizerOf,
  statusErrorsOf,
} from '../../evidence/storage/facts.ts';
import { soundsLikeFailure } from '../../kube/errors/classify.ts';
import { type CustomObject, fullName, labelOfObject } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { controllerEvidence, controllerSteps } from '../finalizers/controller.ts';
import { removeFinalizer } from '../finalizers/patch.ts';
import { describeTrouble } from '../nodes/health.ts';
import { evidenceAbout, explainUnread, quoteErrors, unreachableNodeSteps } from '../phrases.ts';

/** Retries can succeed once an error of these classes is fixed. Any other is settled at the storage provider. */
const FIXED_AT_DRIVER: readonly unknown[] = ['forbidden', 'denied', 'unreachable', 'missing-dependency'];

/** What the driver needs before anything at the provider can help. */
function driverSteps(
  { controller, error }: AttachmentBlocker,
  { attachment }: AttachmentFacts,
  records: readonly CustomObject[],
): Step[] {
  const holds = records.flatMap((record) => {
    if (!record.holds?.length) return [];
    const text = `Once nothing needs it, release ${listNames(record.holds)} in the storage system, or remove it here`;
    return step('repair', text, kubectl(record.metadata.namespace, 'edit', labelOfObject(record)));
  });
  if (holds.length > 0) return holds;
  if (error && FIXED_AT_DRIVER.includes(error.class)) return errorSteps(error, 'the CSI driver');
  // The error is what its log would say, and shows that it runs.
  if (!controller || (error && controller.state !== 'failing' && controller.state !== 'gone')) return [];
  return controllerSteps(attacherFinalizerOf(attachment), controller).slice(0, 1);
}

function describeCheck({ error }: AttachmentBlocker, { node, nodeState }: AttachmentFacts): string {
  const detach = 'If nothing on that machine uses the disk, detach it there.';
  if (nodeState === 'gone')
    return `At your provider, check that the machine ${node.name} is gone, or no longer has the disk. ${detach}`;
  if (error?.class !== 'already-gone')
    return `At your storage provider, check whether the disk is still attached to ${node.name}. ${detach}`;
  return (
    'The driver cannot find what it must detach, so retrying cannot help. ' +
    `At your provider, check that the disk is gone, or is not attached to ${node.name}.`
  );
}

function detachSteps(blocker: AttachmentBlocker, facts: AttachmentFacts): Step[] {
  const [{ detach }, { attachment, node, nodeState }] = [blocker, facts];
  const check = describeCheck(blocker, facts);
  if (detach === 'delete') {
    const log = step('inspect', `Read the kubelet's log on ${node.name}. A PV is detached only after it is unmounted.`);
    const text = `Once nothing on ${node.name} has the disk mounted, delete the VolumeAttachment to detach it`;
    return [...(nodeState === 'up' ? [log] : []), step('inspect', check), deleteStep(text, [attachment])];
  }
  const text =
    'Only once the provider shows the disk as detached, remove the finalizer. ' +
    'Removing it earlier lets two machines write to the disk';
  const removal =
    detach === 'remove-finalizer' ? [removeFinalizer(attachment, attacherFinalizerOf(attachment), text)] : [];
  return [step('inspect', check), ...removal];
}

function attachStep({ error }: AttachmentBlocker, { node }: AttachmentFacts): Step {
  const text = error?.text ?? '';
  if (/limit|maximum number|too many|exceed/i.test(text) && !/rate|request|deadline/i.test(text))
    return step(
      'repair',
      `Node ${node.name} has no free slot for a disk. Move the pod to another node, or detach unused disks.`,
    );
  if (error?.class === 'in-use' || /already attached|attached to (another|a different)/i.test(text))
    return step(
      'repair',
      'At your storage provider, find what has the disk attached. Detach it there once nothing uses it.',
    );
  return step('repair', 'Fix the error above at your storage provider. The driver then retries the attach.');
}

function stepsFor(blocker: AttachmentBlocker, facts: AttachmentFacts, records: readonly CustomObject[]): Step[] {
  const { detach, failsToAttach } = blocker;
  if (detach === 'recover-node' && facts.node.object)
    return unreachableNodeSteps(facts.node.object, 'Kubernetes then detaches the PV.');
  const first = driverSteps(blocker, facts, records);
  if (failsToAttach) return first.length > 0 ? first : [attachStep(blocker, facts)];
  return detach ? [...first, ...detachSteps(blocker, facts)] : [];
}

function recordEvidence(record: CustomObject): Evidence[] {
  const lead = `The driver's ${record.kind} ${fullName(record)} has `;
  const holds = record.holds?.length ? [evidenceAbout(record, `${lead}${listNames(record.holds)}.`)] : [];
  return [
    ...holds,
    ...quoteErrors(
      failingConditions(record).filter(({ message }) => soundsLikeFailure(message)),
      1,
      lead,
    ),
  ];
}

export function explainAttachment(
  blocker: AttachmentBlocker,
  facts: AttachmentFacts,
  attacher?: AttacherFacts,
): Explanation {
  const { cause, detach, controller, failsToAttach } = blocker;
  const { attachment, node, nodeState, users, unread = '', now } = facts;
  const { errors = statusErrorsOf(attachment), records = [] } = attacher ?? {};
  const trouble = nodeState === 'gone' ? 'no longer exists' : describeTrouble(node, now);
  const evidence = [
    ...quoteErrors(errors, 2),
    ...records.flatMap(recordEvidence),
    ...(trouble ? [evidenceAbout(attachment, `Node ${node.name} ${trouble}.`)] : []),
    ...(controller && !failsToAttach ? [controllerEvidence(attacherFinalizerOf(attachment), controller)] : []),
  ];
  if (cause === 'cannot-tell') return { ...explainUnread([unread]), evidence };
  const volume = `PV ${attachment.spec?.source?.persistentVolumeName} (${attachment.spec?.attacher})`;
  const steps = stepsFor(blocker, facts, records);
  if (failsToAttach)
    return {
      state: 'cannot be attached',
      summary: `The driver fails to attach ${volume} to ${node.name}.`,
      evidence,
      steps,
    };
  const use = detach ? 'but no pod there uses it' : `where pod ${listNames(users.map(fullName))} uses it`;
  const summary = `${volume} is attached to ${node.name}, ${use}.`;
  return cause === 'not-terminating' ? { summary, evidence } : { state: 'is still attached', summary, evidence, steps };
}
