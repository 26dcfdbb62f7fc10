// The finalizers on which a teardown would hang, because no controller will remove them.

import pMap from 'p-map';
import { type Controller, foundNoController, needsSkipCleanup } from '../../evidence/controllers/controller.ts';
import { findController } from '../../evidence/controllers/search.ts';
import { impactOfDeleting } from '../../evidence/impact/impact.ts';
import { dataArguments, destroyFlags } from '../../explain/data-loss.ts';
import { backupFileFor, patched } from '../../explain/finalizers/patch.ts';
import { describeObjects } from '../../explain/objects.ts';
import { refusalOfRemoval } from '../../gate/finalizer.ts';
import { destroysData, unnamedData } from '../../impact/consent.ts';
import { isTerminating, labelOfObject } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { commandsFor } from '../operation/current.ts';
import { type Finalized, workloadBehind } from './order.ts';
import { isContainer, isWorkload, type Scope } from './scope.ts';
import type { Teardown } from './teardown.ts';

/** Past this many objects, one `resolve` of their namespace replaces one for each. */
const MAX_RESOLVED_APART = 3;

export function controllersIn({ objects }: Scope, view: ClusterView): Promise<Finalized[]> {
  return pMap(
    objects.flatMap((object) => foreignFinalizersOf(object).map((finalizer) => ({ object, finalizer }))),
    async (each) => ({ ...each, controller: await findController(each.object, each.finalizer, view) }),
    { concurrency: 16 },
  );
}

function isAbsent(controller: Controller): boolean {
  return controller.state === 'gone' || controller.start !== undefined || foundNoController(controller);
}

/** The same finalizer, with the same controller, on objects of one namespace. */
type Alike = [Finalized, ...Finalized[]];

/** The commands that delete these objects and remove the finalizer, or why there are none. */
async function workaroundFor(
  alike: Alike,
  teardown: Teardown,
  deletesTooMuch: boolean,
): Promise<Omit<Refusal, 'code'>> {
  const { scope, view, policy } = teardown;
  const [{ finalizer }] = alike;
  const objects = alike.map(({ object }) => object);
  const { namespace } = alike[0].object.metadata;
  const refusals = await pMap(objects, (object) => refusalOfRemoval(object, finalizer, view, policy.base.watchdog), {
    concurrency: 16,
  });
  const refusal = refusals.find(Boolean);
  if (refusal) return refusal;
  if (deletesTooMuch)
    return {
      text: 'If the controller is permanently gone, fix the other problems and run this again to see what to do.',
    };

  const data = unnamedData(await impactOfDeleting(objects, view), []);
  const flags = [
    ...(alike.some(({ controller }) => needsSkipCleanup(controller)) ? ['--skip-cleanup'] : []),
    ...destroyFlags(data, undefined),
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
  const cost = destroysData(data) ? `. This can destroy the data of ${listNames(dataArguments(data, namespace))}` : '';
  return {
    text: `If the controller is permanently gone, delete the objects and remove the finalizer${cost}:`,
    command: [...commandsFor('delete', live, '--wait=false'), ...resolves].join(' && '),
  };
}

async function refusalOf(alike: Alike, teardown: Teardown, deletesTooMuch: boolean): Promise<Refusal> {
  const [{ finalizer, controller }] = alike;
  const { state, name, clue, start, logs, missingRule } = controller;
  const hang = `${describeObjects(alike.map(({ object }) => object))} would hang on the finalizer ${finalizer}.`;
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
      text: `${hang} Its controller, ${name}, would be deleted first. Make it remove the finalizer before that.`,
    };
  const verdict =
    state === 'gone'
      ? `Its controller is gone: ${clue}. Install it again.`
      : `Its controller is not known: ${clue}. If it runs outside the cluster, delete the objects with kubectl first.`;
  const { text, command } = await workaroundFor(alike, teardown, deletesTooMuch);
  return { code: 'controller-gone', text: `${hang} ${verdict} ${text}`, command };
}

/** With `deletesTooMuch`, the teardown is refused for what it would delete, so no kubectl delete is suggested. */
export function controllerRefusals(teardown: Teardown, deletesTooMuch: boolean): Promise<Refusal[]> {
  const workloads = teardown.scope.objects.filter(isWorkload);
  // A namespace or a CRD is deleted after every workload.
  const hanging = teardown.finalized.filter(
    ({ object, controller }) =>
      controller.state === 'failing' ||
      isAbsent(controller) ||
      (isContainer(object) && workloadBehind(controller, workloads)),
  );
  const groups = groupBy(hanging, ({ object, finalizer, controller }) => {
    const isFreedByHand = isAbsent(controller) && !controller.start;
    return [finalizer, controller.state, controller.name, isFreedByHand && object.metadata.namespace].join(' ');
  });
  return pMap(groups.values(), (alike) => refusalOf(alike as Alike, teardown, deletesTooMuch), {
    concurrency: 4,
  });
}
