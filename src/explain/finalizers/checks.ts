// What a person can check and try, where a controller gives no error.
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import { isHint } from '../../diagnosis/finalizers/leads.ts';
import type { Prospect } from '../../diagnosis/finalizers/prospect.ts';
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { Work } from '../../evidence/finalizers/work.ts';
import { familyOf } from '../../evidence/objects/references.ts';
import { type CustomObject, nameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { parseTime } from '../../util/time.ts';
import { finalizerRowOf, runsInControllerManager } from '../../vendors/finalizers.ts';
import { type Step, step } from '../explanation.ts';
import { controllerSteps, restartStep } from './controller.ts';

/** A pod's has no lead. */
export type Outlook = Prospect & Pick<FinalizerBlocker, 'lead' | 'removal'>;

/** How to check that nothing is left for which a finalizer keeps its object. */
export function searchStep({ object, finalizer, namesake }: Cleanup): Step {
  if (namesake?.kind)
    return step(
      'inspect',
      `Check that no ${namesake.kind} is named ${namesake.name}`,
      kubectl(undefined, 'get', namesake.kind, '-A'),
    );
  if (object.kind === 'PersistentVolumeClaim' && finalizer.startsWith('snapshot.')) {
    const text = `Check that every VolumeSnapshot of PVC ${nameOf(object)} is ready to use`;
    return step('inspect', text, kubectl(object.metadata.namespace, 'get', 'volumesnapshots'));
  }
  const sought = namesake ? `has ${namesake.name} as its name or UID` : `refers to ${nameOf(object)}`;
  const text =
    `Check that no custom resource ${sought}. ` +
    'Look in all namespaces, in the kinds of the operator that added this finalizer, and for pods or PVCs that it made for this object. ' +
    'If there is none, the operator may want a confirmation, such as an annotation, or has a bug: upgrade it or remove the finalizer. To list the kinds';
  return step('inspect', text, kubectl(undefined, 'get', 'crds'));
}

export function reviveSteps({ removal }: Outlook, { finalizer, controller, closedNamespace, object }: Work): Step[] {
  const mayRemove = removal?.offered && object.kind !== 'Node';
  return controllerSteps(finalizer, controller, { isInClosedNamespace: closedNamespace !== undefined, mayRemove });
}

function unreadLogSteps({ controller, log }: Work, who: string): Step[] {
  const read = `Look for an error about this object in the log of ${who}${controller.logs ? '' : '.'}`;
  return log?.read.length ? [] : [step('inspect', read, controller.logs)];
}

/** A controller works on an object once at a time, so it sees a deletion only after the run that is under way. */
export function isBusy({ object }: Work): boolean {
  return Boolean(
    (object as CustomObject).status?.conditions?.some(
      ({ type, status }) => type === 'Reconciling' && status === 'True',
    ),
  );
}

/** Only its RBAC or its name points to the controller, so a sibling that is gone may be the real one. */
export function isUnconfirmed({ log, errors, activity, finalizer, object }: Work): boolean {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  const hasWritten = errors.some(({ source, changedAt = 0 }) => source.startsWith('Event/') || changedAt >= deletedAt);
  return log?.lastMentionAt === undefined && !hasWritten && !activity && !runsInControllerManager(finalizer);
}

/** What a person must find out when the controller does not say why it stays, and what follows from either answer. */
function leftToCleanStep({ lead, removal }: Outlook, work: Work, who: string): Step {
  const { object, finalizer } = work;
  const upgrade = `upgrade ${who}, and check that its settings, such as a class or a label selector, cover this object`;
  if (removal?.offered && object.kind === 'Node')
    return step(
      'inspect',
      `Check at the provider that the machine is powered off or gone. If so, ${who} may be waiting for a kubelet or ` +
        'a machine object that will never answer, so remove the finalizer. A newer version may do that by itself.',
    );
  if (!removal?.offered || (lead && !isHint(lead))) return step('repair', `This may be a bug, so ${upgrade}.`);
  const domain = finalizer.split('/')[0];
  const isForeign = familyOf(`${domain}/`) !== familyOf(object.apiVersion) && isUnconfirmed(work);
  // The kind's own controller has finished, and is not the one that added this.
  if (lead?.code === 'left-over' && lead.removed.length > 0 && isForeign) {
    const other = `Find the program of ${domain}, which may run outside the cluster, and have it finish or upgrade it.`;
    return step('inspect', `${other} If it is gone, or has nothing left to clean up, remove the finalizer.`);
  }
  const sentences = [
    `Check whether anything that was created for this ${object.kind} is left. If nothing is, remove the finalizer.`,
    lead?.code === 'owns' && 'If only what it owns is left, delete that yourself, or remove the finalizer.',
    `If ${lead?.code === 'owns' ? 'more' : 'something'} is left, restart ${who}. If that does not help, upgrade it, and check that its settings cover this object.`,
    isUnconfirmed(work) && 'If the finalizer is from a component that is gone, put that back.',
    'Or delete what you do not need by hand, and then remove the finalizer.',
  ];
  const text = sentences.filter(Boolean).join(' ');
  return step('inspect', text);
}

function stepsInSilence(outlook: Outlook, work: Work, who: string): Step[] {
  const { controller, log, finalizer } = work;
  const unread = unreadLogSteps(work, who);
  const { byDesign } = finalizerRowOf(finalizer) ?? {};
  if (byDesign) return [step('repair', byDesign), ...unread];
  if (runsInControllerManager(finalizer)) return [...unread, step('repair', `If it logs no error, restart ${who}.`)];
  if (controller.guessed && log?.lastMention === undefined) {
    const stranger =
      `Only a similar name points to ${who}. Look up which program added this finalizer. ` +
      'It may have ended, been turned off, or run outside any pod.';
    return [step('repair', stranger), ...unread];
  }
  const restart = restartStep('In case it hangs, or has missed the deletion, restart it once', controller);
  return [leftToCleanStep(outlook, work, who), ...unread, ...(controller.name ? [restart] : [])];
}

export function stepsWithoutError(outlook: Outlook, work: Work, who: string): Step[] {
  const { silentFor, hopeless } = outlook;
  const { controller, log, watchesOnly, object } = work;
  if (watchesOnly) return [step('repair', `Add ${object.metadata.namespace} to the namespaces that ${who} watches.`)];
  if (controller.leaderless && log?.lastMention === undefined)
    return [restartStep(`Only the leader works on objects, and ${who} has none. Restart it`, controller)];
  if (hopeless === 'gave-up')
    return [step('inspect', `Check at the provider whether the resource is gone. If it is not, restart ${who}.`)];
  if (silentFor !== undefined) return stepsInSilence(outlook, work, who);
  if (isBusy(work) && !hopeless)
    return [
      step('wait', 'Wait for that run to end or time out, or fix what it waits for.'),
      ...unreadLogSteps(work, who),
    ];
  if ((!log?.read.length && !hopeless) || controller.state !== 'running') return reviveSteps(outlook, work);
  const orRemove = outlook.removal?.offered ? ', or remove the finalizer' : '';
  const text =
    hopeless === 'looping'
      ? `Look at what ${who} is deleting, at its provider or server. If that makes progress, give it more time. ` +
        `If it is stuck there, or the server cannot work, repair that or finish it there. If nothing is left, that is a bug, so restart or upgrade the controller${orRemove}.`
      : `If the log shows that the cleanup is under way, give it more time. Otherwise restart ${who}. If that changes nothing, it is a bug, so upgrade it.`;
  return [step('repair', text), ...unreadLogSteps(work, who)];
}
