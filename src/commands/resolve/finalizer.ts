// The plan of `resolve --finalizer`: one finalizer comes off every stuck object that holds the target, after a backup.
import pMap from 'p-map';
import type { Api } from '../../cluster/client/api.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { groupedRemovals } from '../../diagnosis/finalizer-patch.ts';
import type { Diagnosis } from '../../diagnosis/types.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { findController } from '../../evidence/controllers/search.ts';
import { lookUpImpact } from '../../evidence/impact/impact.ts';
import { dataRefusals } from '../../explain/data-loss.ts';
import { controllerNotes, controllerRefusal, notStuckRefusal, notStuckText } from '../../explain/resolve.ts';
import { refusalByHold, refusalOfFinalizer, refusalOfRemoval, removeFinalizer } from '../../gate/finalizer.ts';
import { DESTROY_FLAG } from '../../gate/pod-impact.ts';
import type { Impact } from '../../impact/types.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { isKind, isTerminating, type KubeObject, labelOfObject, nameOf, resourceTypeOf } from '../../kube/kinds.ts';
import { kubectl, whyCommand } from '../../kube/kubectl.ts';
import type { Reason } from '../../kube/operation.ts';
import { type ClusterView, hasFailed, observed } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { uniqueBy } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { plural, some } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { Backup } from '../backup/backup.ts';
import { whyNotRestored } from '../backup/made-again.ts';
import { survivorsOf, type TypeOf, typesIn } from '../operation/current.ts';
import type { OperationStep, Plan } from '../operation/plan.ts';
import { rightsTo } from '../operation/rights.ts';
import { type Holders, holdersOf } from './holders.ts';

export interface FinalizerRequest {
  readonly api: Api;
  readonly policy: Policy;
  readonly finalizer: string;
  /** Only a dry run has none. */
  readonly backupFile: string | undefined;
  /** The person's word that the controller's cleanup is to be skipped. It lifts only the refusals by the controller. */
  readonly skipCleanup: boolean;
  /** How long the person will wait for the objects to count as stuck. */
  readonly patience: number;
  /** That of the command line. */
  readonly namespace: string | undefined;
  /** What `--destroy` named. */
  readonly destroy: readonly KubeObject[];
}

interface Removal extends FinalizerRequest {
  readonly target: KubeObject;
  readonly objects: readonly KubeObject[];
  readonly typeOf: TypeOf;
  readonly backup: Backup | undefined;
}

function controllersOf(objects: readonly KubeObject[], finalizer: string, view: ClusterView): Promise<Controller[]> {
  return pMap(objects, (object) => findController(object, finalizer, view), { concurrency: 16 });
}

function distinct(reasons: readonly (Reason | undefined)[]): Reason[] {
  return uniqueBy(
    reasons.filter((each) => each !== undefined),
    ({ text }) => text,
  );
}

/** An object that is guarded gets no advice about `--skip-cleanup`, which would not help. */
async function refusalsOf(removal: Removal, objects: readonly KubeObject[], view: ClusterView): Promise<Reason[]> {
  const { finalizer, policy, skipCleanup } = removal;
  const judge = async (object: KubeObject): Promise<Reason | undefined> => {
    const guard = await refusalOfRemoval(object, finalizer, view, policy.base.watchdog);
    if (guard || skipCleanup) return guard;
    return controllerRefusal(finalizer, await findController(object, finalizer, view));
  };
  return distinct(await pMap(objects, judge, { concurrency: 16 }));
}

function byAdmission(diagnoses: readonly Diagnosis[]): Reason[] {
  const blocked = diagnoses.find(({ cause }) => cause === 'admission-blocked');
  const [first] = blocked?.nextSteps ?? [];
  return blocked
    ? [{ code: blocked.cause, text: `${blocked.summary} ${first?.text ?? ''}`, command: first?.command }]
    : [];
}

function impactOfRemoving(objects: readonly KubeObject[], finalizer: string, view: ClusterView): Promise<Impact> {
  const actions = objects.map((object) => ({ type: 'remove-finalizer', object, finalizer }) as const);
  return lookUpImpact(actions, view, 'everything');
}

/** A namespace that is not being deleted only says where to look, so it does not name its disks. */
function byImpact({ target, destroy, namespace }: Removal, impact: Impact): Reason[] {
  const named = isTerminating(target) ? [target, ...destroy] : destroy;
  const held = impact.objects.map(({ object }) => refusalByHold(object));
  return distinct([...held, ...dataRefusals(impact, { named, namespace, flag: DESTROY_FLAG })]);
}

/** What goes with the objects, and the namespace or CRD that they need in order to be restored. */
function alsoSaved({ target }: Removal, impact: Impact): KubeObject[] {
  const isHome = isKind(target, 'Namespace') || isKind(target, 'CustomResourceDefinition');
  const taken = impact.objects.filter(({ object, link }) => link !== 'reclaim' && !whyNotRestored(object));
  return [...(isHome ? [target] : []), ...taken.map(({ object }) => object)];
}

async function stillHolding({ api, objects, typeOf, finalizer }: Removal): Promise<KubeObject[]> {
  return (await survivorsOf(api, objects, typeOf)).filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
}

/** Until the objects count as stuck, their controller may simply be at work. */
function patienceSteps(removal: Removal, stuckAt: number): OperationStep[] {
  const { clock } = removal.api;
  if (stuckAt <= clock.now()) return [];
  const step: OperationStep = {
    code: 'await-stuck',
    description: `Wait ${formatDuration(stuckAt - clock.now())}, until the objects count as stuck`,
    commands: [],
    objects: [],
    rights: [],
    remaining: async () =>
      stuckAt > clock.now()
        ? (await stillHolding(removal)).map((object) => ({ object, text: 'is not stuck yet' }))
        : [],
  };
  return [step];
}

function removalStep(removal: Removal, impact: Impact, isRefused: boolean): OperationStep {
  const { api, policy, finalizer, objects, typeOf, backup } = removal;
  const more = alsoSaved(removal, impact);
  const where = backup ? ` in ${backup.file}` : '';
  return {
    code: 'remove-finalizer',
    description: `Save ${plural(objects.length, 'object')}${where}, and remove the finalizer from each`,
    // Pasted, the patch would do what was refused.
    commands: isRefused ? [] : groupedRemovals(objects, finalizer),
    objects,
    rights: [
      ...objects.flatMap((object) => [
        ...rightsTo(['get', 'patch'], typeOf(object), object.metadata),
        ...rightsTo(['list'], typeOf(object), { namespace: object.metadata.namespace }),
      ]),
      ...more.flatMap((object) => rightsTo(['get'], typeOf(object), object.metadata)),
    ],
    remaining: async () => (await stillHolding(removal)).map((object) => ({ object, text: 'still has the finalizer' })),
    precondition: async () => (await refusalsOf(removal, await stillHolding(removal), batched(liveView(api))))[0],
    prepare: async () => backup?.write(objects, more),
    async write(object) {
      const settings = policy.base.watchdog;
      const reason = await removeFinalizer(api, object, {
        type: typeOf(object),
        finalizer,
        view: liveView(api),
        settings,
      });
      const text = `removed the finalizer ${finalizer} from ${labelOfObject(object)}, after saving it${where}.`;
      return reason ? { state: 'refused', reason } : { state: 'written', text };
    },
  };
}

function goneStep({ api, target, typeOf }: Removal): OperationStep {
  const { namespace } = target.metadata;
  return {
    code: 'await-gone',
    description: `Wait for ${labelOfObject(target)} to go`,
    commands: [kubectl(namespace, 'wait', '--for=delete', labelOfObject(target))],
    objects: [],
    rights: rightsTo(['list'], typeOf(target), { namespace }),
    remaining: async () =>
      (await survivorsOf(api, [target], typeOf)).map((object) => ({ object, text: 'is still there' })),
  };
}

/** With no stuck holder, it is too early, the work is done, or the name is wrong. An earlier run's backup tells which. */
function byAbsence({ target, finalizer, backup }: Removal, { early, wait, others }: Holders): Reason[] {
  if (early.length > 0) return [notStuckRefusal(target, early, wait)];
  const wasRemoved = backup?.saved().some(({ metadata }) => metadata.finalizers?.includes(finalizer));
  if (wasRemoved || (isTerminating(target) && others.length === 0)) return [];
  const label = labelOfObject(target);
  const instead = others.length > 0 ? ` It is held by ${some(others)}.` : '';
  const text = `Nothing that is being deleted, and holds ${label}, has the finalizer ${finalizer}.${instead}`;
  return [{ code: 'no-holder', text, command: whyCommand(target.metadata.namespace, label) }];
}

const OUTLINE = { operation: 'resolve', eventReason: 'FinalizerRemoved', notes: [], refusals: [], steps: [] };

export function nothingToFree(label: string, finalizer: string): Plan {
  return {
    ...OUTLINE,
    title: `Free ${label} from the finalizer ${finalizer}`,
    closing: `${label} does not exist, so nothing holds it.`,
  };
}

/** The part of the plan that removes the finalizer. `view` is a memo. */
async function planRemoval(removal: Removal, holders: Holders, view: ClusterView): Promise<Partial<Plan>> {
  const { objects, finalizer, backup } = removal;
  const impact = await impactOfRemoving(objects, finalizer, view);
  const refusals = distinct([
    ...(await refusalsOf(removal, objects, view)),
    ...byAdmission(holders.diagnoses),
    ...byImpact(removal, impact),
  ]);
  if (refusals.length === 0) await backup?.check(objects);
  return {
    impact,
    impactNow: async (fresh) => impactOfRemoving(await stillHolding(removal), finalizer, fresh),
    refusals,
    notes: [
      ...controllerNotes(finalizer, await controllersOf(objects, finalizer, view)),
      ...(backup?.saved().length ? [`${backup.file} already has them, from an earlier run.`] : []),
      ...(backup ? [backup.note] : []),
    ],
    steps: [...patienceSteps(removal, holders.stuckAt), removalStep(removal, impact, refusals.length > 0)],
  };
}

/** The holders, and each read that failed in the search for them. */
async function searchHolders(
  target: KubeObject,
  { policy, finalizer, patience }: FinalizerRequest,
  source: ClusterView,
): Promise<{ holders: Holders; typeOf: TypeOf; unread: string[] }> {
  const unread = new Set<string>();
  const view = observed(source, (answer, { type }) => {
    if (answer.state !== 'unknown' || !hasFailed(answer)) return;
    unread.add(
      `${type === 'APIResource' ? 'API discovery' : qualifiedResource(resourceTypeOf(type))} (${answer.reason})`,
    );
  });
  const typeOf = await typesIn(view);
  const holders = await holdersOf(target, finalizer, { view, policy, typeOf, patience });
  return { holders, typeOf, unread: [...unread] };
}

function willGo(target: KubeObject, { early, others }: Holders): boolean {
  return isTerminating(target) && others.length + early.length === 0;
}

function closingOf({ target, finalizer }: Removal, holders: Holders): string {
  const { early, wait, others } = holders;
  const label = labelOfObject(target);
  if (willGo(target, holders)) return `${label} is gone.`;
  const freed =
    early.length > 0
      ? `The stuck objects are free. ${notStuckText(early, wait)}`
      : `${finalizer} no longer holds ${label}.`;
  const why = whyCommand(target.metadata.namespace, label);
  return others.length > 0 ? `${freed} It is still held by ${some(others)}: ${why}` : freed;
}

/** `view` is the memo in which the target was found. */
export async function planFinalizerRemoval(
  target: KubeObject,
  request: FinalizerRequest,
  view: ClusterView,
): Promise<Plan> {
  const { api, finalizer, backupFile } = request;
  const label = labelOfObject(target);
  const outline = nothingToFree(label, finalizer);
  const why = whyCommand(target.metadata.namespace, label);
  const never = refusalOfFinalizer(finalizer);
  if (never) return { ...outline, refusals: [{ ...never, command: why }] };

  const { holders, typeOf, unread } = await searchHolders(target, request, view);
  const { objects, early } = holders;
  const backup = backupFile === undefined ? undefined : new Backup(backupFile, api, typeOf);
  const removal = { ...request, target, objects, typeOf, backup };
  const gap = unread.length > 0 ? `Could not read ${some(unread, 5)}.` : undefined;
  if (gap && objects.length + early.length === 0 && !backup?.saved().length)
    throw new UserError(`cannot tell what holds ${label} with the finalizer ${finalizer}. ${gap}`);
  const part: Partial<Plan> =
    objects.length > 0 ? await planRemoval(removal, holders, view) : { refusals: byAbsence(removal, holders) };
  const isFreed = willGo(target, holders);
  const waiting = objects.length > 0 && early.length > 0 ? [notStuckText(early, holders.wait)] : [];
  return {
    ...outline,
    ...part,
    notes: [...(part.notes ?? []), ...waiting, ...(gap ? [`${gap} More objects may hold ${label}.`] : [])],
    steps: [...(part.steps ?? []), ...(isFreed ? [goneStep(removal)] : [])],
    deletesNamespaces: isKind(target, 'Namespace') && isTerminating(target) ? [nameOf(target)] : [],
    closing: closingOf(removal, holders),
  };
}
