// Checks what a controller says against the objects around its finalizer.

import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { MissingObject } from '../../evidence/finalizers/referents.ts';
import { protectsWhileUsed } from '../../evidence/finalizers/related.ts';
import type { Server, UnreadyObject } from '../../evidence/finalizers/upstream.ts';
import type { Work } from '../../evidence/finalizers/work.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { type CustomObject, isKind, type KubeObject, nameOf } from '../../kube/kinds.ts';
import { readyCondition } from '../../kube/nodes/node.ts';
import { PROVISIONER_ANNOTATIONS } from '../../kube/storage/volumes.ts';
import { parseTime } from '../../util/time.ts';
import { cleanupOf } from '../../vendors/cleanups.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { LONGEST_BACKOFF, type RootError } from '../errors.ts';
import type { Situation } from '../pods/situation.ts';
import { forceOf, type Lead, leadOf, noLoadBalancer, otherClass } from './leads.ts';
import { type Prospect, prospectOf } from './prospect.ts';
import type { Grounds, Objection } from './removal.ts';

export interface CheckedProspect extends Prospect {
  /** The missing objects that may be why the controller does not finish. */
  readonly needed: readonly MissingObject[];
  /** It is a PV that was written by hand, and the driver does not know its disk or will not delete it. */
  readonly unprovisioned?: boolean;
  /** What is needed was missing long before the deletion, so it may never have existed. */
  readonly wasLongMissing?: boolean;
  readonly lead?: Lead | undefined;
  /** The Service that the controller cannot reach. */
  readonly server?: Server | undefined;
  /** What the controller needs to be ready. */
  readonly awaited?: UnreadyObject | undefined;
  /** What the controller waits for, or works in, and that no longer exists. */
  readonly vanished?: string | undefined;
}

/** An object that is missing may well be behind these. Any other error has a cause of its own. */
const MAY_BE_BY_ABSENCE: readonly Sign[] = [
  'unknown',
  'unset',
  'ignored',
  'waiting',
  'credentials',
  'network',
  'no-pod',
  'panic',
];

/** Many drivers delete only what they created, and answer "not found" for a disk that is there and full of data. */
function isUnprovisioned({ error }: Prospect, { object, finalizer }: Cleanup): boolean {
  return (
    finalizer.startsWith('external-provisioner.') &&
    isKind(object, 'PersistentVolume') &&
    object.spec?.persistentVolumeReclaimPolicy === 'Delete' &&
    !PROVISIONER_ANNOTATIONS.some((key) => object.metadata.annotations?.[key]) &&
    (error?.sign === 'already-gone' || error?.sign === 'rejected')
  );
}

/** An object is often deleted just after what it needs, and then it did have that. */
function wasLongMissing(needed: readonly MissingObject[], { object, errors }: Cleanup): boolean {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  return errors.some(
    ({ message, reason, lastAt, changedAt }) =>
      !isKind(object, 'Node') &&
      !/delet|finaliz/i.test(reason) &&
      needed.some(({ name }) => message.includes(name)) &&
      (lastAt ?? changedAt ?? deletedAt) < deletedAt - LONGEST_BACKOFF,
  );
}

function withMissing(cleanup: Cleanup): CheckedProspect {
  const { missing, restored } = cleanup.referents;
  const prospect = prospectOf(cleanup);
  const { error } = prospect;
  // Most kinds name a ServiceAccount only for their pods. A controller that acts as one fails aloud without it.
  if (!error) return { ...prospect, needed: missing.filter(({ kind }) => kind !== 'ServiceAccount') };
  if (isUnprovisioned(prospect, cleanup)) return { error, hopeless: 'permanent', needed: [], unprovisioned: true };
  const isAbsence = error.class === 'missing-dependency' || error.class === 'already-gone';
  const isAccount = ({ kind }: MissingObject): boolean => error.sign === 'rbac' && kind === 'ServiceAccount';
  const lower = error.text.toLowerCase();
  const isUnnamed = error.sign === 'object-missing' && !error.object;
  // An error may give only the kind, where an earlier one gave the name too.
  const isMeant = ({ name, kind }: MissingObject): boolean =>
    error.text.includes(name) || (isUnnamed && lower.includes(kind.toLowerCase()));
  const reported = missing.filter((each) => (isAbsence || isAccount(each)) && each.reported && isMeant(each));
  const [first] = reported;
  if (first) {
    const object = { kind: first.kind, name: first.label.slice(first.kind.length + 1) };
    const checked = { ...error, class: 'missing-dependency', sign: 'object-missing', object } as const;
    return {
      ...prospect,
      error: checked,
      hopeless: undefined,
      needed: reported,
      wasLongMissing: wasLongMissing(reported, cleanup),
    };
  }
  if (restored.some(({ name }) => name === error.object?.name)) {
    // It may exist, and still lack what the controller reads from it.
    const mended = error.text.includes(`${error.object?.name}" not found`);
    return mended
      ? { error, mended, needed: [] }
      : { error: { ...error, class: 'other', sign: 'unknown' }, needed: [] };
  }
  // Whatever else is wrong, a Terminating namespace has lost its Secrets by now.
  const isAboutAccess = error.sign !== 'unknown' || /secret|credential|password|token/.test(lower);
  // An error that gives the state of such an object shows that it exists, under some other name.
  const isDescribed = ({ kind }: MissingObject): boolean =>
    new RegExp(`\\b${kind.replace(/^.*(?=[A-Z])|\W/g, '')} is (?!not|missing)`, 'i').test(error.text);
  const telling = missing.filter(
    (each) =>
      !isDescribed(each) &&
      !(each.guessed && !each.isSetting) &&
      (!each.inTerminatingNamespace || isAboutAccess || isMeant(each)),
  );
  return { ...prospect, needed: isUnnamed || MAY_BE_BY_ABSENCE.includes(error.sign) ? telling : [] };
}

function vanishedIn(
  { error, hopeless }: Prospect,
  { upstream, owner, object, finalizer }: Cleanup,
): string | undefined {
  const { goneNamespace, absentKinds } = upstream;
  if (goneNamespace && error?.rule?.namespace === goneNamespace && !cleanupOf(object, finalizer)?.remote)
    return `namespace ${goneNamespace}`;
  if (error?.sign === 'waiting' && absentKinds.length > 0) return `its ${absentKinds.join(' or ')}`;
  // Many finalizers are removed only while the owner is reconciled.
  return !error && hopeless === 'silent' && owner?.absent
    ? `its owner, ${owner.reference.kind} ${owner.reference.name},`
    : undefined;
}

/** A lead ends in the finalizer's removal, which a Node's never may. A missing object says more than most leads do. */
function usableLead(prospect: CheckedProspect, cleanup: Cleanup): Lead | undefined {
  const { object, controller, finalizer, job, pausedBy, related } = cleanup;
  const { never, byDesign, runsAs } = finalizerRowOf(finalizer) ?? {};
  if (isKind(object, 'Node') || never || byDesign || runsAs === 'control-plane') return undefined;
  const isWanted = isStillNeeded(prospect, cleanup) || pausedBy !== undefined;
  const lead = leadOf(prospect, cleanup, isWanted);
  if (lead?.code === 'twin') return lead;
  const unserved = prospect.error ? undefined : noLoadBalancer(cleanup);
  if (unserved) return unserved;
  if ((controller.likely ?? controller.state) !== 'running')
    return controller.hosted && !prospect.error ? otherClass(cleanup) : undefined;
  const saysMore = prospect.needed.length > 0 || job !== undefined || related.users.length > 0;
  return saysMore && lead?.code !== 'never-created' && lead?.code !== 'retained' ? undefined : lead;
}

export function checkedProspectOf(cleanup: Cleanup): CheckedProspect {
  const prospect = withMissing(cleanup);
  const { error } = prospect;
  const { servers, unready } = cleanup.upstream;
  const isCutOff = error?.sign === 'network';
  const isVague = error?.sign === 'waiting' || error?.sign === 'unknown';
  return {
    ...prospect,
    server: isCutOff ? servers.find(({ endpoint }) => endpoint === error.endpoint) : undefined,
    vanished: vanishedIn(prospect, cleanup),
    lead: usableLead(prospect, cleanup),
    awaited: unready.find(({ isAwaited }) => isCutOff || (isVague && isAwaited)),
  };
}

/** Whether something shows that the controller waits on purpose. */
function isStillNeeded({ error }: Prospect, { object, unapproved }: Cleanup): boolean {
  const isHeld = Boolean((object as CustomObject).holds?.length) || unapproved.length > 0;
  return isHeld || error?.class === 'in-use' || error?.sign === 'protected' || error?.sign === 'approval';
}

function isRepairable({ error, needed, awaited }: CheckedProspect, cleanup: Cleanup): boolean {
  const { finalizer, related, unread, pausedBy, downNearby = [] } = cleanup;
  if (needed.some(({ isSetting }) => isSetting)) return true;
  if (error) return error.sign === 'waiting' && (awaited !== undefined || downNearby.length > 0);
  return pausedBy !== undefined || related.users.length > 0 || (protectsWhileUsed(finalizer) && unread.length > 0);
}

function labelsOf(some: readonly MissingObject[]): string[] {
  return some.map(({ label }) => label);
}

/** These hold whatever else the controller says. */
function firmGroundsOf({ error, needed, server }: CheckedProspect, cleanup: Cleanup): Grounds | undefined {
  const { object, finalizer, namesake, unread } = cleanup;
  const lost = labelsOf(needed.filter(({ inTerminatingNamespace }) => inTerminatingNamespace));
  if (server?.isLost) lost.push(`Service ${server.service?.namespace}/${server.service?.name}`);
  if (lost.length > 0) return { reason: 'needs-lost-object', about: lost };
  if (namesake && !namesake.object && unread.length === 0)
    return { reason: 'marker', about: [namesake.name], finalizer: namesake.finalizer };
  const isQuiet =
    !error && cleanup.now - (parseTime(object.metadata.deletionTimestamp) ?? cleanup.now) > LONGEST_BACKOFF;
  if (finalizer === 'foregroundDeletion' && isQuiet && cleanup.hasNoDependents) return { reason: 'collected' };
  const copies = object.metadata.finalizers?.filter((each) => each === finalizer) ?? [];
  return copies.length > 1 && !error ? { reason: 'duplicate' } : undefined;
}

function likelyGroundsOf(prospect: CheckedProspect, { finalizer, namesake, owner }: Cleanup): Grounds | undefined {
  const { error, needed, hopeless, server, vanished } = prospect;
  if (namesake?.deselectedBy && !error) return { reason: 'deselected', finalizer: namesake.finalizer };
  if (needed.length > 0 && (error?.sign === 'object-missing' || hopeless))
    return { reason: 'parent-gone', about: labelsOf(needed) };
  if (vanished) return { reason: 'parent-gone', about: [vanished] };
  if (server?.state === 'gone') return { reason: 'unreachable' };
  // A snapshot's finalizer guards its stored data, which its controller has yet to delete.
  const guardsUse = protectsWhileUsed(finalizer) && !finalizer.endsWith('bound-protection');
  if (hopeless === 'silent' && !error && guardsUse && !owner?.object) return { reason: 'unused' };
  return hopeless && { reason: hopeless };
}

export function groundsOf(prospect: CheckedProspect, cleanup: Cleanup): Grounds | Objection | undefined {
  const { needed, lead } = prospect;
  const { object } = cleanup;
  const firm = firmGroundsOf(prospect, cleanup);
  if (firm) return firm;
  if (lead?.code === 'twin' || lead?.code === 'retained' || lead?.code === 'no-load-balancer')
    return { reason: lead.code };
  if (isStillNeeded(prospect, cleanup)) return 'still-needed';
  if (lead && forceOf(lead) === 'check') return { reason: 'checked' };
  if (prospect.wasLongMissing) return { reason: 'parent-gone', about: labelsOf(needed) };
  if (isRepairable(prospect, cleanup)) return 'repairable';
  // Without its finalizer, a Node is gone while its machine may still run pods. One whose kubelet reports surely does.
  if (isKind(object, 'Node') && readyCondition(object)?.status !== 'Unknown') return undefined;
  return likelyGroundsOf(prospect, cleanup);
}

/** Whether admission stops the controller's update of the pod, and so would stop anyone's. */
export function isRemovalRejected(error: RootError | undefined, pod: KubeObject, isMutated: boolean): boolean {
  if (error?.sign === 'admission') return /(remov|updat|patch)\w* (\w+ ){0,2}finalizer/i.test(error.text);
  // With no webhook to blame, the controller itself writes the invalid field, and a patch does not.
  return isMutated && error?.sign === 'invalid' && error.text.replaceAll('\\', '').includes(`Pod "${nameOf(pod)}"`);
}

/** A pod's Events are about running it, so only the controller's log tells of its finalizer. */
export function prospectOfPod(
  work: Work,
  { node, nodeName }: Situation,
  lostItsAgent = false,
): { prospect: Prospect; grounds?: Grounds } {
  // A DaemonSet's pod handles only the pods on its own node.
  if (lostItsAgent || (work.controller.name?.startsWith('daemonset/') && node?.lookup.state === 'absent'))
    return { prospect: { lostNode: nodeName }, grounds: { reason: 'parent-gone', about: [`node ${nodeName}`] } };
  const prospect = prospectOf({ ...work, errors: work.errors.filter(({ source }) => source.startsWith('Log/')) });
  return { prospect, grounds: prospect.hopeless && { reason: prospect.hopeless } };
}
