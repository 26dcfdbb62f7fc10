import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable } from '../../diagnosis/plugins.ts';
import type { AttachmentBlocker } from '../../diagnosis/storage.ts';
import { failingConditions } from '../../evidence/objects/reported-errors.ts';
import { attachFaultIn, isTimeout } from '../../evidence/plugins/faults.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import {
  type AttacherFacts,
  type AttachmentFacts,
  attacherFinalizerOf,
  statusErrorsOf,
} from '../../evidence/storage/facts.ts';
import { soundsLikeFailure } from '../../kube/errors/classify.ts';
import {
  type Attachment,
  type CustomObject,
  fullName,
  isTerminating,
  labelOfObject,
  type Node,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { CALL_RUNS, DRIVER_DOWN, SIGN_IN } from '../../kube/storage/reclaim-faults.ts';
import { listNames } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { controllerEvidence, controllerSteps } from '../finalizers/controller.ts';
import { removeFinalizer } from '../finalizers/patch.ts';
import { describeTrouble } from '../nodes/health.ts';
import { evidenceAbout, explainUnread, quoteErrors, unreachableNodeSteps } from '../phrases.ts';
import { unmountSteps } from '../plugins/mounts.ts';
import { describePlugin, explainPluginDown } from '../plugins/plugin.ts';
import { attachSteps, isSidecarDown, nodeUnknownSteps, sidecarEvidence, sidecarSteps } from './attach.ts';
import { driverDownFix, signInFix } from './reclaim-faults.ts';

/** The attacher takes the disk's ID from the PV, so without the PV only a person can finish. */
const PV_GONE = /persistentvolume \S+ not found/i;
const DELETED_IN_USE =
  'The VolumeAttachment was deleted while a pod uses the disk, and no new one can be made until it is gone. ' +
  'Stop that pod, or move it to another node. Then fix any error above, and check this object again.';
const ALREADY_DETACHED =
  /\bnot (attached|mapped|published)|no attachments|already detached|is in the .available. state|\bis not in the \S+ list/i;

/** What keeps a driver or its provider from changing the disks of a machine. */
const DETACH_FIXES = [
  [
    CALL_RUNS,
    "An earlier call for this disk never returned, and holds the driver's lock. " +
      "Check that the storage system answers, then restart the driver's controller pod. If this recurs, upgrade the driver.",
  ],
  [
    /\b(vm|virtual machine|server|instance)\b.{0,80}\b(has|with|contains) (a |an? \w+ )?(snapshot|checkpoint)/i,
    "A snapshot of the node's VM holds the disk. Let its backup end, then remove or consolidate that snapshot. " +
      "Leave the cluster's VMs out of such backups.",
  ],
  [
    /\b(vm|virtual machine|server|instance)\b.{0,120}\b(is locked|failed (provisioning )?state|(vm|task)_state|deallocating|(stopped|suspended) state)/i,
    "The provider changes no disk of the node's machine in its current state. " +
      'Let its operation end, or unlock or repair the machine there. The attacher then tries again.',
  ],
  [
    /\bstatus (is|was|of) .?(detaching|attaching|reserved)|\bin .?(detaching|attaching).? state/i,
    'The disk is stuck halfway through an attach or a detach. Once the machine does not have it mounted, ' +
      "finish the detach at the provider, or have its administrator reset the disk's state.",
  ],
] as const;

const DRIVER_FIXES = [
  [SIGN_IN, signInFix],
  [DRIVER_DOWN, driverDownFix],
] as const;

function releaseSteps(records: readonly CustomObject[]): Step[] {
  return records.flatMap((record) => {
    if (!record.holds?.length) return [];
    const text = `Once nothing needs it, release ${listNames(record.holds)} in the storage system, or remove it here`;
    return step('repair', text, kubectl(record.metadata.namespace, 'edit', labelOfObject(record)));
  });
}

/** A container runtime that leaves mounts or files behind fails the unmounts of every driver. */
function nodeSteps(plugin: PluginFacts, error: RootError | undefined, node: Node | undefined): readonly Step[] {
  const down = explainPluginDown(plugin, error)?.steps;
  if (down || !error) return down ?? [];
  const [first, ...rest] = unmountSteps(plugin, error);
  const runtime = node?.status?.nodeInfo?.containerRuntimeVersion;
  const more = ` If this began with an upgrade of the driver or of the node's runtime (${runtime}), roll that back.`;
  return first ? [runtime && !first.command ? { ...first, text: first.text + more } : first, ...rest] : [];
}

/** What the driver needs before anything at the provider can help. */
function driverSteps(
  blocker: AttachmentBlocker,
  { attachment, nodeState, node }: AttachmentFacts,
  { plugin }: Partial<AttacherFacts>,
): readonly Step[] {
  const { error, failsToUnmount } = blocker;
  const { text = '' } = error ?? {};
  if (plugin && failsToUnmount) return nodeSteps(plugin, error, node.object);
  const isUnknown = attachFaultIn(text) === 'node-unknown';
  if (isUnknown && plugin) return nodeUnknownSteps(plugin);
  if ((isUnknown && nodeState === 'gone') || PV_GONE.test(text)) return [];
  const [, fix] = DETACH_FIXES.find(([pattern]) => pattern.test(text)) ?? [];
  if (fix) return [step('repair', fix)];
  const own = DRIVER_FIXES.find(([pattern]) => pattern.test(text))?.[1];
  if (own) return [step('repair', own(attachment.spec?.attacher ?? ''))];
  return error && isFixable(error) ? errorSteps(error, 'the CSI driver') : attacherSteps(blocker, attachment);
}

function attacherSteps({ controller, detach, error }: AttachmentBlocker, attachment: Attachment): Step[] {
  // Nothing has asked the attacher for a detach yet, so its log cannot say why there is none.
  if (detach === 'delete' && controller && !isSidecarDown(controller)) return [];
  // The error is what its log would say, and shows that it runs.
  if (!controller || (error && controller.state !== 'failing' && controller.state !== 'gone')) return [];
  const { state, name, logs } = controller;
  if (state !== 'running' || !name || isSidecarDown(controller))
    return controllerSteps(attacherFinalizerOf(attachment), controller, { mayRemove: true }).slice(0, 1);
  const text =
    `Fix any error in the log of ${name}. If it has none, restart it, and if that does not help, upgrade its csi-attacher. ` +
    'A driver that no longer attaches disks leaves this finalizer behind: then finish by hand, as below. To read the log';
  return [step('repair', text, logs)];
}

/** What to do about the driver's error, where no step before has said so. */
function describeWayOut(
  { error, detach }: AttachmentBlocker,
  { attachment, node, nodeState }: AttachmentFacts,
): string {
  const driver = attachment.spec?.attacher;
  if (!error || detach === 'delete') return '';
  const { text } = error;
  if (PV_GONE.test(text))
    return (
      `The attacher cannot detach without the PV. Only once nothing on ${node.name} has the disk mounted, ` +
      'create the PV again as it was, with the policy Retain. '
    );
  const isMoot =
    error.class === 'already-gone' || attachFaultIn(text) === 'node-unknown' || ALREADY_DETACHED.test(text);
  if (isMoot || nodeState === 'gone')
    return `Retrying cannot help. Upgrade ${driver}: a newer release may count what it cannot find as detached. `;
  if (nodeState === 'unreachable')
    return `A machine that does not answer may not give up its disk. Bring it back or power it off, and upgrade ${driver} if that does not help. `;
  return isTimeout(text)
    ? `Check that ${driver} reaches the provider, and raise --timeout of csi-attacher. If the driver hangs, restart or upgrade it. `
    : `If the error names a setting or a fault of the storage, fix that. Otherwise upgrade ${driver}. `;
}

function describeCheck({ error }: AttachmentBlocker, { node, nodeState }: AttachmentFacts): string {
  const how = /\bexport/i.test(error?.text ?? '')
    ? "remove the node from each of the export's host lists"
    : 'detach it there';
  const question =
    nodeState === 'gone'
      ? `that the machine ${node.name} is gone, or no longer has the disk`
      : `whether the disk is still attached to ${node.name}`;
  return `At your provider, check ${question}. If nothing on that machine uses the disk, ${how}.`;
}

/** Kubernetes asks for a detach once the kubelet no longer lists the volume as in use. */
function undetachedStep(nodeName: string): Step {
  const text =
    `If ${nodeName} lists the volume as in use, its kubelet has not unmounted it: fix the error in the kubelet's log, ` +
    'or restart the kubelet. If not, kube-controller-manager has lost track of it: restart or upgrade that, ' +
    'or delete the VolumeAttachment, as below. To see the list';
  return step('inspect', text, kubectl(undefined, 'get', 'node', nodeName, '-o', 'jsonpath={.status.volumesInUse}'));
}

function detachSteps(blocker: AttachmentBlocker, facts: AttachmentFacts, wayOut: string): Step[] {
  const [{ detach }, { attachment, node, nodeState }] = [blocker, facts];
  const check = `${wayOut && `${wayOut}Or finish by hand. `}${describeCheck(blocker, facts)}`;
  if (detach === 'delete' && blocker.isInherited && !blocker.failsToUnmount) {
    const text = `Check that ${node.name} does not have the disk mounted. Then delete the stale VolumeAttachment`;
    return [deleteStep(text, [attachment])];
  }
  if (detach === 'delete') {
    const text = `Once nothing on ${node.name} has the disk mounted, delete the VolumeAttachment to detach it`;
    return [
      ...(nodeState === 'up' && !blocker.failsToUnmount ? [undetachedStep(node.name)] : []),
      step('inspect', check),
      deleteStep(text, [attachment]),
    ];
  }
  const text =
    'Only once the provider shows the disk as detached, remove the finalizer. ' +
    'Removing it earlier lets two machines write to the disk';
  const removal =
    detach === 'remove-finalizer' ? [removeFinalizer(attachment, attacherFinalizerOf(attachment), text)] : [];
  return [step('inspect', check), ...removal];
}

function strandedSteps(blocker: AttachmentBlocker, facts: AttachmentFacts, repairs: readonly Step[]): Step[] {
  return [...repairs, ...detachSteps(blocker, facts, repairs.length > 0 ? '' : describeWayOut(blocker, facts))];
}

function stepsFor(blocker: AttachmentBlocker, facts: AttachmentFacts, attacher: Partial<AttacherFacts>): Step[] {
  const [{ detach, failsToAttach, controller, error }, { attachment, node }] = [blocker, facts];
  if (detach === 'recover-node' && node.object)
    return unreachableNodeSteps(node.object, 'Kubernetes then detaches the PV.');
  const release = releaseSteps(attacher.records ?? []);
  if (detach)
    return strandedSteps(blocker, facts, release.length > 0 ? release : driverSteps(blocker, facts, attacher));
  // The attacher detaches the disk of a deleted VolumeAttachment, whatever uses it.
  if (isTerminating(attachment) && facts.users.some((pod) => !isTerminating(pod)) && !failsToAttach)
    return [step('repair', DELETED_IN_USE)];
  if (!failsToAttach || release.length > 0) return release;
  const isExplained = error && (isFixable(error) || attacher.plugin || !controller || !isSidecarDown(controller));
  if (isExplained) return attachSteps(error, node.name, attacher.plugin);
  return controller ? sidecarSteps(attachment.spec?.attacher ?? '', controller) : [];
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

function attacherEvidence(
  { controller, error, failsToAttach, failsToUnmount }: AttachmentBlocker,
  attachment: Attachment,
): Evidence[] {
  if (!controller || failsToUnmount) return [];
  if (!failsToAttach) return [controllerEvidence(attacherFinalizerOf(attachment), controller)];
  return error && !isSidecarDown(controller) ? [] : [sidecarEvidence("The driver's attacher", controller)];
}

export function explainAttachment(
  blocker: AttachmentBlocker,
  facts: AttachmentFacts,
  attacher?: AttacherFacts,
): Explanation {
  const { cause, detach, failsToAttach, failsToUnmount } = blocker;
  const { attachment, node, nodeState, users, unread = '', now } = facts;
  const { errors = statusErrorsOf(attachment), records = [], plugin, logged = [] } = attacher ?? {};
  const trouble = nodeState === 'gone' ? 'no longer exists' : describeTrouble(node, now);
  const down = plugin && !plugin.noneFound && explainPluginDown(plugin);
  const evidence = [
    ...quoteErrors([...logged, ...errors], 2),
    ...records.flatMap(recordEvidence),
    ...(trouble ? [evidenceAbout(attachment, `Node ${node.name} ${trouble}.`)] : []),
    ...(down ? [evidenceAbout(attachment, `On ${node.name}, ${describePlugin(plugin)} is down. ${down.summary}`)] : []),
    ...attacherEvidence(blocker, attachment),
  ];
  if (cause === 'cannot-tell') return { ...explainUnread([unread]), evidence };
  const name = attachment.spec?.source?.persistentVolumeName;
  const volume = `${name ? `PV ${name}` : "A disk in a pod's spec"} (${attachment.spec?.attacher})`;
  const steps = stepsFor(blocker, facts, attacher ?? {});
  if (failsToAttach)
    return {
      state: 'cannot be attached',
      summary: `The driver fails to attach ${volume} to ${node.name}.`,
      evidence,
      steps,
    };
  const use = detach ? 'but no pod there uses it' : `where pod ${listNames(users.map(fullName))} uses it`;
  const why = failsToUnmount ? ' The node cannot unmount it, so Kubernetes does not detach it.' : '';
  const age = blocker.isInherited
    ? ' The VolumeAttachment is older than the Node, so an earlier node of the same name probably left it behind.'
    : '';
  const summary = `${volume} is attached to ${node.name}, ${use}.${why || age}`;
  return cause === 'not-terminating' ? { summary, evidence } : { state: 'is still attached', summary, evidence, steps };
}
