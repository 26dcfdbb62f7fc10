// Changes to an object, or to the objects around it, that let its controller finish.
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import type { MissingObject } from '../../evidence/finalizers/referents.ts';
import { type CustomObject, describeObject, isKind, type KubeObject, labelOfObject } from '../../kube/kinds.ts';
import { kubectl, patchCommand, patchOf } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { type Step, step } from '../explanation.ts';

/** `hold` is `annotation KEY` or the path of a field. */
function resumeCommand(object: KubeObject, hold: string): string {
  return hold.startsWith('annotation ')
    ? kubectl(object.metadata.namespace, 'annotate', labelOfObject(object), `${hold.split(' ')[1]}-`)
    : patchCommand(object, patchOf([hold], false));
}

const BYPASS =
  "Clear it yourself only once you know that what it guards, such as etcd's quorum, is safe without this object.";

export function holdSteps(object: CustomObject, place = ''): Step[] {
  const { holds = [] } = object;
  const [only = ''] = holds;
  if (holds.length === 0) return [];
  const text = `The controller does not finish while ${listNames(holds)} is set${place}.`;
  // A pause may guard a migration, and its end lets the deletion destroy what the object manages.
  if (holds.length === 1 && /paus|suspend/i.test(only))
    return [
      step('repair', `${text} Ask why it was set. To let the deletion go on, clear it`, resumeCommand(object, only)),
    ];
  if (holds.length === 1 && only.endsWith('Policy'))
    return [
      step(
        'repair',
        `${only} forbids the deletion${place}. Only if you want the deletion to go on, choose another policy. To read which data each one destroys`,
        kubectl(undefined, 'explain', `${object.kind?.toLowerCase()}.${only}`, `--api-version=${object.apiVersion}`),
      ),
    ];
  const ask = holds.some((hold) => /hook/i.test(hold))
    ? ' The program that set it clears it once that is safe, such as when a replacement has joined. Check that it runs, and read what it waits for, or upgrade it.'
    : '';
  return [
    step('repair', `${text}${ask} ${ask ? BYPASS : 'Only if you want the deletion to go on, clear it yourself.'}`),
  ];
}

export function unprotectStep(object: KubeObject): Step {
  const [resource, place] =
    isKind(object, 'Service') || object.kind === 'Ingress'
      ? ['its load balancer', 'annotations']
      : ['the resource that it manages', 'spec or annotations'];
  const text =
    `This object has deletion protection. To keep ${resource}, have the controller leave it behind, with a setting such as a ` +
    'deletion policy or in a newer version. Only if you want to destroy it, turn the protection off. ' +
    `Look for the setting at your cloud provider, where it may be an organization's policy or a retention lock, and in the object's ${place}`;
  return step('repair', text, kubectl(object.metadata.namespace, 'edit', labelOfObject(object)));
}

const NOT_NEEDED =
  'If the controller made it, or should not need it to delete, upgrade the controller. ' +
  'If it never existed, or the system that it gave access to is gone too, nothing is left to clean up, so skip the cleanup.';

function restoreSteps(needed: readonly MissingObject[], mayRemove: boolean): Step[] {
  const missing = needed.filter(({ inTerminatingNamespace, kind }) => !inTerminatingNamespace && kind !== 'Node');
  if (missing.length === 0) return [];
  const labels = listNames(missing.map(({ label }) => label));
  const first = missing
    .flatMap(({ goneNamespace }) => goneNamespace ?? [])
    .map((name) => ` Create namespace ${name} first.`);
  const isSure = missing.every(({ proven, reported }) => proven || reported);
  const keep = `and keep it until the deletion is done.${first[0] ?? ''}`;
  if (missing.some(({ isSetting }) => isSetting)) {
    const restore = isSure ? `Restore ${labels}, ${keep}` : `Check that ${labels} exists. If not, restore it, ${keep}`;
    return [step('repair', `${restore} ${NOT_NEEDED}`)];
  }
  const finish = mayRemove ? 'remove the finalizer or upgrade' : 'restart or upgrade';
  const text =
    `${isSure ? '' : `Check whether ${labels} exists. `}If what this object manages went with ${isSure ? labels : 'it'}, or never existed, ` +
    `nothing is left to clean up: ${finish} the controller. If what it manages still exists, upgrade to a version that does not need ${labels}, or restore ${labels}, ${keep}`;
  return [step('repair', text)];
}

/** A Node cannot be put back, and its absence says nothing of its machine. */
function lostNodeSteps(needed: readonly MissingObject[]): Step[] {
  const node = needed.find(({ kind, reported }) => kind === 'Node' && reported);
  const text =
    `Upgrade the controller: a newer version may go on without ${node?.label}. Or look for that machine at its provider. ` +
    'If it still exists, detach the disks that you want to keep, and delete it there before you remove the finalizer.';
  return node ? [step('repair', text)] : [];
}

export function approvalSteps({ object, finalizer }: FinalizerFacts, { unapproved, now }: Cleanup): Step[] {
  const annotation = finalizerRowOf(finalizer)?.approval?.annotation;
  const what = listNames(unapproved.map(describeObject)) || 'what the message names';
  const command = kubectl(
    object.metadata.namespace,
    'annotate',
    labelOfObject(object),
    `${annotation}=${formatTime(now)}`,
  );
  return annotation ? [step('repair', `Only if you want to delete ${what}, give the confirmation`, command)] : [];
}

/** The steps that follow from the objects themselves, and from an error that they bear out. */
export function objectRepairs(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Step[] {
  const { error, needed = [], deletionProtected } = blocker;
  const { pausedBy, unapproved } = cleanup;
  return [
    ...(deletionProtected ? [] : holdSteps(facts.object)),
    ...(pausedBy && !error ? holdSteps(pausedBy, ` on ${labelOfObject(pausedBy)}`) : []),
    ...(deletionProtected ? [unprotectStep(facts.object)] : []),
    ...(unapproved.length > 0 || error?.sign === 'approval' ? approvalSteps(facts, cleanup) : []),
    ...lostNodeSteps(needed),
    ...restoreSteps(needed, blocker.removal?.offered ?? false),
  ];
}

export function wayOutSteps({ object, finalizer }: FinalizerFacts): Step[] {
  const { wayOut, clusterScopedWayOut } = finalizerRowOf(finalizer) ?? {};
  const text = [wayOut, !object.metadata.namespace && clusterScopedWayOut].filter(Boolean).join(' ');
  return text ? [step('repair', text)] : [];
}
