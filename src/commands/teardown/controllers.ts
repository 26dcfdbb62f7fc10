// The finalizers on which a teardown would hang, because no controller will remove them.

import pMap from 'p-map';
import { backupFileFor, patched } from '../../diagnosis/finalizer-patch.ts';
import { type Controller, foundNoController, needsSkipCleanup } from '../../evidence/controllers/controller.ts';
import { findController } from '../../evidence/controllers/search.ts';
import { lookUpImpact } from '../../evidence/impact/impact.ts';
import { dataArguments } from '../../explain/data-loss.ts';
import { refusalOfRemoval } from '../../gate/finalizer.ts';
import { destroysData, unnamedData } from '../../impact/consent.ts';
import { isKind, isTerminating, type KubeObject, labelOfObject } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { groupBy } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { commandsFor } from '../operation/current.ts';
import { deletesOf } from './actions.ts';
import { type Finalized, workloadBehind } from './order.ts';
import { describe, isWorkload, type Scope } from './scope.ts';

/** Past this many objects, one `resolve` of their namespace replaces one for each. */
const MAX_RESOLVED_APART = 3;

interface Context {
  readonly scope: Scope;
  /** It must be a memo. */
  readonly view: ClusterView;
  readonly policy: Policy;
  /** The teardown is refused for what it would delete, so no kubectl delete is suggested either. */
  readonly deletesTooMuch: boolean;
}

export function controllersIn({ objects }: Scope, view: ClusterView): Promise<Finalized[]> {
  const pairs = objects.flatMap((object) => foreignFinalizersOf(object).map((finalizer) => ({ object, finalizer })));
  const find = async ({ object, finalizer }: (typeof pairs)[number]): Promise<Finalized> => ({
    object,
    finalizer,
    controller: await findController(object, finalizer, view),
  });
  return pMap(pairs, find, { concurrency: 16 });
}

function isAbsent(controller: Controller): boolean {
  return controller.state === 'gone' || controller.start !== undefined || foundNoController(controller);
}

/** The same finalizer, with the same controller, on objects of one namespace. */
type Alike = readonly [Finalized, ...Finalized[]];

/** The commands that delete these objects and remove the finalizer, or why there are none. */
async function wayOutOf(alike: Alike, context: Context): Promise<Omit<Refusal, 'code'>> {
  const { scope, view, policy, deletesTooMuch } = context;
  const [{ finalizer }] = alike;
  const objects = alike.map(({ object }) => object);
  const { namespace } = alike[0].object.metadata;
  const refusals = await pMap(objects, (object) => refusalOfRemoval(object, finalizer, view, policy.base.watchdog), {
    concurrency: 16,
  });
  const refusal = refusals.find(Boolean);
  if (refusal) return { text: refusal.text, command: refusal.command };
  if (deletesTooMuch) return { text: 'If it is gone for good, fix the other refusals, and this prints a way out.' };

  const data = unnamedData(await lookUpImpact(deletesOf(objects), view, 'everything'), []);
  const flags = [
    ...(alike.some(({ controller }) => needsSkipCleanup(controller)) ? ['--skip-cleanup'] : []),
    ...dataArguments(data, undefined).flatMap((name) => ['--destroy', name]),
    // With a timeout given, resolve waits until a fresh delete counts as stuck.
    '--timeout',
    '0',
  ];
  const resolve = (home: string | undefined, target: string, file: string): string =>
    pluginCommand(home, 'resolve', target, '--finalizer', finalizer, '--backup', `./${file}`, ...flags);
  const resolves =
    namespace && (objects.length > MAX_RESOLVED_APART || scope.namespaces.includes(namespace))
      ? [resolve(undefined, `namespace/${namespace}`, `namespace_${namespace}-backup.json`)]
      : objects.map((object) => resolve(namespace, labelOfObject(object), backupFileFor(patched(object))));
  const live = objects.filter((object) => !isTerminating(object));
  const cost = destroysData(data) ? `, which can destroy the data of ${some(dataArguments(data, namespace))}` : '';
  return {
    text: `If it is gone for good, delete the objects and remove the finalizer${cost}:`,
    command: [...commandsFor('delete', live, '--wait=false'), ...resolves].join(' && '),
  };
}

function isContainer(object: KubeObject): boolean {
  return isKind(object, 'Namespace') || isKind(object, 'CustomResourceDefinition');
}

async function refusalOf(alike: Alike, context: Context): Promise<Refusal> {
  const [{ finalizer, controller }] = alike;
  const { state, name, clue, start, logs, missingRule } = controller;
  const hang = `${some(alike.map(({ object }) => describe(object)))} would hang on the finalizer ${finalizer}.`;
  if (start)
    return { code: 'controller-gone', text: `${hang} Its controller is stopped: ${clue}. Start it:`, command: start };
  if (state === 'failing')
    return {
      code: 'controller-failing',
      text: `${hang} Its controller is failing: ${clue}. Fix that first.`,
      command: missingRule?.command ?? logs,
    };
  if (!isAbsent(controller))
    return {
      code: 'controller-goes-first',
      text: `${hang} Its controller, ${name}, would be gone by then. Have it remove the finalizer first.`,
    };
  const verdict =
    state === 'gone'
      ? `Its controller is gone: ${clue}. Install it again.`
      : `Its controller is not known: ${clue}. If it runs outside the cluster, delete the objects with kubectl first.`;
  const { text, command } = await wayOutOf(alike, context);
  return { code: 'controller-gone', text: `${hang} ${verdict} ${text}`, command };
}

export function controllerRefusals(finalized: readonly Finalized[], context: Context): Promise<Refusal[]> {
  const workloads = context.scope.objects.filter(isWorkload);
  // A namespace or a CRD is deleted after every workload.
  const hanging = finalized.filter(
    ({ object, controller }) =>
      controller.state === 'failing' ||
      isAbsent(controller) ||
      (isContainer(object) && workloadBehind(controller, workloads)),
  );
  const groups = groupBy(hanging, ({ object, finalizer, controller }) => {
    const isFreedByHand = isAbsent(controller) && !controller.start;
    return [finalizer, controller.state, controller.name, isFreedByHand && object.metadata.namespace].join(' ');
  });
  return pMap(groups.values(), (alike) => refusalOf(alike as unknown as Alike, context), { concurrency: 4 });
}
