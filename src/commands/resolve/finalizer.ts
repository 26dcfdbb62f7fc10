// The plan of `resolve --finalizer`: one finalizer comes off everything that holds the target, after a backup.
import pMap from 'p-map';
import type { Api } from '../../cluster/client/api.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { dataLostWithClaim } from '../../diagnosis/data-loss.ts';
import { groupedRemovals } from '../../diagnosis/finalizer-patch.ts';
import type { Diagnosis } from '../../diagnosis/types.ts';
import { findController } from '../../evidence/controller.ts';
import { costOfRemoving } from '../../evidence/vendors.ts';
import { refusalByController, refusalByObject, refusalOfFinalizer, removeFinalizer } from '../../gate/finalizer.ts';
import { isKind, isTerminating, type KubeObject, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { kubectl, whyCommand } from '../../kube/kubectl.ts';
import type { Reason } from '../../kube/operation.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { plural, some } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { Backup } from '../backup/backup.ts';
import { survivorsOf, type TypeOf, typesIn } from '../operation/current.ts';
import { certainList, type OperationStep, type Plan } from '../operation/plan.ts';
import { rightsTo } from '../operation/rights.ts';
import { type Holders, holdersOf } from './holders.ts';

/** Where a controller is looked for. One that could not be looked for is not gone. */
const SEARCHED = ['Deployment', 'StatefulSet', 'DaemonSet', 'Lease'] as const;

export interface FinalizerRequest {
  readonly api: Api;
  readonly policy: Policy;
  readonly finalizer: string;
  /** Only a dry run has none. */
  readonly backupFile: string | undefined;
}

interface Job extends FinalizerRequest {
  readonly target: KubeObject;
  readonly objects: readonly KubeObject[];
  readonly typeOf: TypeOf;
  readonly backup: Backup | undefined;
}

async function refusalsOf(
  { finalizer, policy }: Job,
  objects: readonly KubeObject[],
  view: ClusterView,
): Promise<Reason[]> {
  const judge = async (object: KubeObject): Promise<Reason | undefined> =>
    (await refusalByObject(object, view, policy.base.watchdog)) ?? refusalByController(object, finalizer, view);
  const refusals = (await pMap(objects, judge, { concurrency: 16 })).filter((each) => each !== undefined);
  return uniqueBy(refusals, ({ text }) => text);
}

function byAdmission(diagnoses: readonly Diagnosis[]): Reason[] {
  const blocked = diagnoses.find(({ cause }) => cause === 'admission-blocked');
  const [first] = blocked?.nextSteps ?? [];
  return blocked
    ? [{ code: blocked.cause, text: `${blocked.summary} ${first?.text ?? ''}`, command: first?.command }]
    : [];
}

async function notesOn({ objects, finalizer, backup }: Job, view: ClusterView): Promise<string[]> {
  const controllers = await pMap(objects, (object) => findController(object, finalizer, [], view), { concurrency: 16 });
  const claims = objects.filter((object) => isKind(object, 'PersistentVolumeClaim'));
  const losses = await pMap(claims, (claim) => dataLostWithClaim(claim, view), { concurrency: 8 });
  const absent = controllers.filter(({ state }) => state === 'gone' || state === 'unknown');
  return unique([
    `Removing it ${costOfRemoving(finalizer)}.`,
    ...absent.map(({ state, clue }) => `Its controller ${state === 'gone' ? 'is gone' : 'was not found'}: ${clue}.`),
    ...absent.flatMap(({ start }) => (start ? `To let it finish instead, run: ${start}` : [])),
    ...losses.flatMap(({ evidence, steps }) =>
      evidence.map(({ text }, at) => `${text} To keep it, first run: ${steps[at]?.command}`),
    ),
    ...(backup?.saved().length ? [`${backup.file} already has them, from an earlier run.`] : []),
  ]);
}

/** A controller that cannot be seen may be at work, so it gets the time that anything has before it counts as stuck. */
function patienceStep({ api, objects, typeOf }: Job, diagnoses: readonly Diagnosis[]): OperationStep[] {
  const unseen = diagnoses.filter(({ controller }) => controller?.state === 'unknown');
  const until = unseen.reduce((last, { stuckAt = 0 }) => Math.max(last, stuckAt), 0);
  if (until <= api.clock.now()) return [];
  const step: OperationStep = {
    code: 'await-stuck',
    description: `Give its controller ${formatDuration(until - api.clock.now())} more, until they count as stuck`,
    commands: [],
    objects: [],
    rights: [],
    remaining: async () =>
      until > api.clock.now()
        ? (await survivorsOf(api, objects, typeOf)).map((object) => ({ object, text: 'is not stuck yet' }))
        : [],
  };
  return [step];
}

function removalStep(job: Job): OperationStep {
  const { api, policy, finalizer, target, objects, typeOf, backup } = job;
  const remaining = async (): Promise<KubeObject[]> =>
    (await survivorsOf(api, objects, typeOf)).filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
  const isHome =
    (isKind(target, 'Namespace') || isKind(target, 'CustomResourceDefinition')) &&
    objects[0]?.metadata.uid !== target.metadata.uid;
  return {
    code: 'remove-finalizer',
    description: `Save ${plural(objects.length, 'object')}${backup ? ` in ${backup.file}` : ''}, and remove the finalizer from each`,
    commands: groupedRemovals(objects, finalizer),
    objects,
    rights: [
      ...objects.flatMap((object) => [
        ...rightsTo(['get', 'patch'], typeOf(object), object.metadata),
        ...rightsTo(['list'], typeOf(object), { namespace: object.metadata.namespace }),
      ]),
      ...SEARCHED.flatMap((kind) => rightsTo(['list'], kind)),
    ],
    remaining: async () => (await remaining()).map((object) => ({ object, text: 'still has the finalizer' })),
    async precondition() {
      const view = batched(liveView(api));
      for (const kind of SEARCHED)
        certainList(await view.list(kind), `the cluster's ${kind}s, to look for the controller`);
      return (await refusalsOf(job, await remaining(), view))[0];
    },
    prepare: async () => backup?.write(objects, isHome ? [target] : []),
    async write(object) {
      if (!isTerminating(object)) return { state: 'later', text: 'has yet to be deleted by its namespace' };
      const removal = { type: typeOf(object), finalizer, view: liveView(api), settings: policy.base.watchdog };
      const reason = await removeFinalizer(api, object, removal);
      const text = `removed the finalizer ${finalizer} from ${labelOfObject(object)}, after saving it in ${backup?.file}.`;
      return reason ? { state: 'refused', reason } : { state: 'written', text };
    },
  };
}

function goneStep({ api, target, typeOf }: Job): OperationStep {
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

/** With no holder left, the work is done or the name is wrong. An earlier run's backup tells which. */
function byAbsence({ target, finalizer, backup }: Job, { others }: Holders): Reason[] {
  const wasRemoved = backup?.saved().some(({ metadata }) => metadata.finalizers?.includes(finalizer));
  if (wasRemoved || (isTerminating(target) && others.length === 0)) return [];
  const instead = others.length > 0 ? ` It is held by ${some(others)}.` : '';
  const text = `Nothing that is being deleted, and holds ${labelOfObject(target)}, has the finalizer ${finalizer}.${instead}`;
  return [{ code: 'no-holder', text, command: whyCommand(target.metadata.namespace, labelOfObject(target)) }];
}

const OUTLINE = { operation: 'resolve', eventReason: 'FinalizerRemoved', notes: [], refusals: [], steps: [] };

export function nothingToFree(label: string, finalizer: string): Plan {
  return {
    ...OUTLINE,
    title: `Free ${label} from the finalizer ${finalizer}`,
    closing: `${label} does not exist, so nothing holds it.`,
  };
}

/** `view` is the memo in which the target was found. */
export async function planFinalizerRemoval(
  target: KubeObject,
  request: FinalizerRequest,
  view: ClusterView,
): Promise<Plan> {
  const { api, policy, finalizer, backupFile } = request;
  const label = labelOfObject(target);
  const outline = nothingToFree(label, finalizer);
  const why = whyCommand(target.metadata.namespace, label);
  const never = refusalOfFinalizer(finalizer);
  if (never) return { ...outline, refusals: [{ ...never, command: why }] };

  const typeOf = await typesIn(view);
  const holders = await holdersOf(target, finalizer, { view, policy, typeOf });
  const { objects, diagnoses, others } = holders;
  const backup = backupFile === undefined ? undefined : new Backup(backupFile, api, typeOf);
  const job = { ...request, target, objects, typeOf, backup };
  const any = objects.length > 0;
  const refusals = any
    ? [...(await refusalsOf(job, objects, view)), ...byAdmission(diagnoses)]
    : byAbsence(job, holders);
  if (any && refusals.length === 0) await backup?.check(objects);
  const willGo = isTerminating(target) && others.length === 0;
  const rest = others.length > 0 ? ` It is still held by ${some(others)}: ${why}` : '';
  return {
    ...outline,
    notes: any ? await notesOn(job, view) : [],
    refusals,
    steps: [...(any ? [...patienceStep(job, diagnoses), removalStep(job)] : []), ...(willGo ? [goneStep(job)] : [])],
    deletesNamespaces: isKind(target, 'Namespace') && isTerminating(target) ? [nameOf(target)] : [],
    closing: willGo ? `${label} is gone.` : `${finalizer} no longer holds ${label}.${rest}`,
  };
}
