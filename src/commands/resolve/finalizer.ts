// The plan of `resolve --finalizer`: back up every stuck object that blocks the target, and remove one finalizer.

import pMap from 'p-map';
import type { Api } from '../../cluster/client/api.ts';
import { findController } from '../../evidence/controllers/search.ts';
import { gatherWork } from '../../evidence/finalizers/work.ts';
import { lookUpImpact } from '../../evidence/impact/impact.ts';
import { unreadLogs } from '../../evidence/read-recorder.ts';
import { retainedVolumesOf } from '../../evidence/storage/retained.ts';
import { dataRefusals } from '../../explain/data-loss.ts';
import type { Diagnosis } from '../../explain/explanation.ts';
import { describeFailedReads } from '../../explain/failed-reads.ts';
import { groupedRemovals } from '../../explain/finalizers/patch.ts';
import { whyCommandFor } from '../../explain/objects.ts';
import { controllerNotes, controllerRefusal, notStuckText } from '../../explain/resolve.ts';
import { refusalByHold, refusalOfFinalizer } from '../../gate/decisions/finalizer.ts';
import { refusalOfRemoval, removeFinalizer } from '../../gate/finalizer.ts';
import { deletedObjects } from '../../impact/consent.ts';
import type { Impact } from '../../impact/types.ts';
import { isKind, isTerminating, type KubeObject, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import type { LogSearch } from '../../kube/logs.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { uniqueBy } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { listNames, plural } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { Backup } from '../backup/backup.ts';
import { whyNotRestored } from '../backup/made-again.ts';
import { fetchByUid, freshView } from '../operation/current.ts';
import { type OperationStep, type Plan, pending, refuseOn } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';
import { type Holders, holdersOf } from './holders.ts';

export interface FinalizerRequest {
  readonly api: Api;
  readonly policy: Policy;
  readonly finalizer: string;
  /** Only a dry run has none. */
  readonly backupFile: string | undefined;
  /** Overrides only the refusals that are about the controller. */
  readonly skipCleanup: boolean;
  /** How long the user will wait for the objects to count as stuck. */
  readonly patience: number;
  /** From the command line. */
  readonly namespace: string | undefined;
  /** Undefined with `--no-logs`. */
  readonly logs?: LogSearch;
  /** What `--destroy` named. */
  readonly destroy: readonly KubeObject[];
}

interface Removal extends FinalizerRequest, Holders {
  readonly target: KubeObject;
  readonly backup: Backup | undefined;
}

function distinct(reasons: readonly (Refusal | undefined)[]): Refusal[] {
  return uniqueBy(
    reasons.filter((each) => each !== undefined),
    ({ text }) => text,
  );
}

/** A protected object gets no advice about `--skip-cleanup`, which would not help. */
async function refusalsOf(removal: Removal, objects: readonly KubeObject[], view: ClusterView): Promise<Refusal[]> {
  const { finalizer, policy, skipCleanup } = removal;
  const judge = async (object: KubeObject): Promise<Refusal | undefined> => {
    const guard = await refusalOfRemoval(object, finalizer, view, policy.base.watchdog);
    if (guard || skipCleanup) return guard;
    return controllerRefusal(finalizer, await findController(object, finalizer, view));
  };
  return distinct(await pMap(objects, judge, { concurrency: 16 }));
}

function byAdmission(diagnoses: readonly Diagnosis[]): Refusal | undefined {
  const blocked = diagnoses.find(({ cause }) => cause === 'admission-blocked');
  const first = blocked?.nextSteps.find(({ code }) => code === 'repair') ?? blocked?.nextSteps[0];
  return blocked && { code: blocked.cause, text: `${blocked.summary} ${first?.text ?? ''}`, command: first?.command };
}

function impactOfRemoval(objects: readonly KubeObject[], finalizer: string, view: ClusterView): Promise<Impact> {
  const actions = objects.map((object) => ({ type: 'remove-finalizer', object, finalizer }) as const);
  return lookUpImpact(actions, view, 'everything');
}

/** What goes with the objects, and what a restore of them needs: their namespace or CRD, and their retained PVs. */
export async function alsoSaved(
  { target, objects }: Pick<Removal, 'target' | 'objects'>,
  impact: Impact,
  view: ClusterView,
): Promise<KubeObject[]> {
  const isHome = isKind(target, 'Namespace') || isKind(target, 'CustomResourceDefinition');
  const taken = impact.objects.filter(({ object, link }) => link !== 'reclaim' && !whyNotRestored(object));
  const going = taken.map(({ object }) => object);
  return [...(isHome ? [target] : []), ...going, ...(await retainedVolumesOf([...objects, ...going], view))];
}

async function stillFinalized({ api, objects, typeOf, finalizer }: Removal): Promise<KubeObject[]> {
  return (await fetchByUid(api, objects, typeOf)).filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
}

/** Until the objects count as stuck, their controller may simply be at work. */
function awaitStuckStep(removal: Removal): OperationStep {
  const { api, stuckAt } = removal;
  return {
    code: 'await-stuck',
    description: `Wait ${formatDuration(stuckAt - api.clock.now())}, until the objects count as stuck`,
    remaining: async () =>
      stuckAt > api.clock.now() ? pending(await stillFinalized(removal), 'is not stuck yet') : [],
  };
}

function removalStep(removal: Removal, more: readonly KubeObject[], isRefused: boolean): OperationStep {
  const { api, policy, finalizer, objects, typeOf, backup } = removal;
  const where = backup ? ` in ${backup.file}` : '';
  return {
    code: 'remove-finalizer',
    description: `Save ${plural(objects.length, 'object')}${where}, and remove the finalizer from each`,
    // Someone could paste the patch, and do what was refused.
    commands: isRefused ? [] : groupedRemovals(objects, finalizer),
    objects,
    rbac: [
      ...objects.flatMap((object) => [
        ...rbacFor(['get', 'patch'], typeOf(object), object.metadata),
        ...rbacFor(['list'], typeOf(object), { namespace: object.metadata.namespace }),
      ]),
      ...more.flatMap((object) => rbacFor(['get'], typeOf(object), object.metadata)),
    ],
    remaining: async () => pending(await stillFinalized(removal), 'still has the finalizer'),
    precondition: async () => (await refusalsOf(removal, await stillFinalized(removal), freshView(api)))[0],
    prepare: async () => backup?.write(objects, more),
    async write(object) {
      refuseOn(await removeFinalizer(api, object, { type: typeOf(object), finalizer, settings: policy.base.watchdog }));
      const text = `removed the finalizer ${finalizer} from ${labelOfObject(object)}, after saving it${where}.`;
      return { state: 'written', text };
    },
  };
}

function goneStep({ api, target, typeOf }: Removal): OperationStep {
  const { namespace } = target.metadata;
  return {
    code: 'await-gone',
    description: `Wait for ${labelOfObject(target)} to be deleted`,
    commands: [kubectl(namespace, 'wait', '--for=delete', labelOfObject(target))],
    rbac: rbacFor(['list'], typeOf(target), { namespace }),
    remaining: async () => pending(await fetchByUid(api, [target], typeOf), 'is still there'),
  };
}

/** With nothing stuck, it is too early, the work is done, or the name is wrong. An earlier backup tells which. */
function byAbsence({ target, finalizer, backup, early, wait, others }: Removal): Refusal[] {
  if (early.length > 0) return [{ code: 'not-stuck', text: notStuckText(early, wait), command: whyCommandFor(target) }];
  const wasRemoved = backup?.saved().some(({ metadata }) => metadata.finalizers?.includes(finalizer));
  if (wasRemoved || (isTerminating(target) && others.length === 0)) return [];
  const label = labelOfObject(target);
  const instead = others.length > 0 ? ` It is blocked by ${listNames(others)}.` : '';
  const text = `No Terminating object with the finalizer ${finalizer} blocks ${label}.${instead}`;
  return [{ code: 'no-holder', text, command: whyCommandFor(target) }];
}

export function emptyPlan(label: string, finalizer: string): Plan {
  return {
    operation: 'resolve',
    eventReason: 'FinalizerRemoved',
    notes: [],
    refusals: [],
    steps: [],
    title: `Remove the finalizer ${finalizer} to unblock ${label}`,
    closing: `${label} does not exist, so there is nothing to do.`,
  };
}

/** The part of the plan that removes the finalizer. `view` must cache its reads. */
async function planRemoval(removal: Removal, view: ClusterView): Promise<Partial<Plan>> {
  const { api, target, objects, finalizer, destroy, namespace, backup, diagnoses, stuckAt, logs } = removal;
  const impact = await impactOfRemoval(objects, finalizer, view);
  // A namespace that is not being deleted only says where to look, so it does not name its disks.
  const named = isTerminating(target) ? [target, ...destroy] : destroy;
  const refusals = distinct([
    ...(await refusalsOf(removal, objects, view)),
    byAdmission(diagnoses),
    ...deletedObjects(impact).map(refusalByHold),
    ...dataRefusals(impact, { named, namespace, flag: '--destroy' }),
  ]);
  if (refusals.length === 0) await backup?.check(objects);
  const works = await pMap(objects, (object) => gatherWork(object, finalizer, { view, logs }), { concurrency: 16 });
  return {
    impact,
    impactNow: async (fresh) => impactOfRemoval(await stillFinalized(removal), finalizer, fresh),
    refusals,
    notes: [
      ...controllerNotes(finalizer, works),
      ...describeFailedReads(unreadLogs(works.flatMap(({ log }) => log ?? []))),
      ...(backup?.saved().length ? [`${backup.file} already has these objects, from an earlier run.`] : []),
      ...(backup ? [backup.note] : []),
    ],
    steps: [
      ...(stuckAt > api.clock.now() ? [awaitStuckStep(removal)] : []),
      removalStep(removal, await alsoSaved(removal, impact, view), refusals.length > 0),
    ],
  };
}

function willGo({ target, early, others }: Removal): boolean {
  return isTerminating(target) && others.length + early.length === 0;
}

function closingOf(removal: Removal): string {
  const { target, finalizer, early, wait, others } = removal;
  const label = labelOfObject(target);
  if (willGo(removal)) return `${label} is gone.`;
  const freed =
    early.length > 0
      ? `The stuck objects no longer have the finalizer. ${notStuckText(early, wait)}`
      : `${finalizer} no longer blocks ${label}.`;
  return others.length > 0
    ? `${freed} It is still blocked by ${listNames(others)}. Run: ${whyCommandFor(target)}`
    : freed;
}

/** `view` is the cached view in which the target was found. */
export async function planFinalizerRemoval(
  target: KubeObject,
  request: FinalizerRequest,
  view: ClusterView,
): Promise<Plan> {
  const { api, finalizer, backupFile } = request;
  const label = labelOfObject(target);
  const outline = emptyPlan(label, finalizer);
  const never = refusalOfFinalizer(finalizer);
  if (never) return { ...outline, refusals: [{ ...never, command: whyCommandFor(target) }] };

  const holders = await holdersOf(target, request, view);
  const { objects, early, typeOf, unread } = holders;
  const backup = backupFile === undefined ? undefined : new Backup(backupFile, api, typeOf);
  const removal = { ...request, ...holders, target, backup };
  const gap = unread.length > 0 ? `Could not read ${listNames(unread, 5)}.` : undefined;
  if (gap && objects.length + early.length === 0 && !backup?.saved().length)
    throw new UserError(`cannot tell whether the finalizer ${finalizer} blocks ${label}. ${gap}`);
  const part: Partial<Plan> = objects.length > 0 ? await planRemoval(removal, view) : { refusals: byAbsence(removal) };
  const waiting = objects.length > 0 && early.length > 0 ? [notStuckText(early, holders.wait)] : [];
  return {
    ...outline,
    ...part,
    notes: [...(part.notes ?? []), ...waiting, ...(gap ? [`${gap} More objects may block ${label}.`] : [])],
    steps: [...(part.steps ?? []), ...(willGo(removal) ? [goneStep(removal)] : [])],
    deletesNamespaces: isKind(target, 'Namespace') && isTerminating(target) ? [nameOf(target)] : [],
    closing: closingOf(removal),
  };
}
