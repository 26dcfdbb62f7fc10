import { type Controller, needsSkipCleanup } from '../../evidence/controllers/controller.ts';
import { type KubeObject, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl, pluginCommand, typeAndNames } from '../../kube/kubectl.ts';
import { groupBy, unique } from '../../util/collections.ts';
import type { Diagnosis, Step } from '../explanation.ts';

/** More names do not fit on a line. */
const MAX_NAMED = 25;

type FinalizerRemoval = NonNullable<Step['removal']>;

type Patched = Pick<Diagnosis, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

/** One command for objects of one namespace. It removes the finalizer only if its index has not changed. */
export function removalCommand(objects: readonly Patched[], { finalizer, index }: FinalizerRemoval): string {
  const path = `/metadata/finalizers/${index}`;
  const operations = [
    { op: 'test', path, value: finalizer },
    { op: 'remove', path },
  ];
  const [namespace, types] = [objects[0]?.namespace, unique(objects.map(typeNameOf))];
  if (objects.length > MAX_NAMED) {
    // Only an object that is being deleted has this field, so the patch leaves any other alone.
    const deleted = { op: 'test', path: '/metadata/deletionGracePeriodSeconds', value: 0 };
    const patch = kubectl(namespace, 'patch', '--type=json', '-p', JSON.stringify([deleted, ...operations]));
    return `${kubectl(namespace, 'get', types.join(), '-o', 'name')} | xargs ${patch}`;
  }
  const names =
    types.length > 1
      ? objects.map((each) => `${typeNameOf(each)}/${each.name}`)
      : typeAndNames(
          types.join(),
          objects.map(({ name }) => name),
        );
  return kubectl(namespace, 'patch', ...names, '--type=json', '-p', JSON.stringify(operations));
}

/** Objects that share a name get a file each. */
export function backupFileFor(target: Patched): string {
  return `${[target.namespace, typeNameOf(target), target.name].filter(Boolean).join('_')}-backup.json`;
}

/** Removes the finalizer from every object that blocks `target`, after a backup. */
export function resolveCommand(target: Patched, finalizer: string, controllers: readonly Controller[] = []): string {
  const { namespace, name } = target;
  return pluginCommand(
    namespace,
    'resolve',
    `${typeNameOf(target)}/${name}`,
    '--finalizer',
    finalizer,
    '--backup',
    backupFileFor(target),
    ...(controllers.some(needsSkipCleanup) ? ['--skip-cleanup'] : []),
  );
}

export function patched(object: KubeObject): Patched {
  const { apiVersion = '', kind = '', metadata } = object;
  return { apiVersion, kind, namespace: metadata.namespace, name: nameOf(object) };
}

function removalFrom({ metadata }: KubeObject, finalizer: string): FinalizerRemoval {
  return { finalizer, index: metadata.finalizers?.indexOf(finalizer) ?? 0 };
}

/** As few commands as cover them all. */
export function groupedRemovals(objects: readonly KubeObject[], finalizer: string): string[] {
  const groups = groupBy(objects, (object) => `${object.metadata.namespace} ${removalFrom(object, finalizer).index}`);
  return [...groups.values()].map((alike) =>
    removalCommand(alike.map(patched), removalFrom(alike[0] as KubeObject, finalizer)),
  );
}

export function removeFinalizer(object: KubeObject, finalizer: string, text: string): Step {
  const removal = removalFrom(object, finalizer);
  const command = removalCommand([patched(object)], removal);
  const actions = [{ type: 'remove-finalizer', object, finalizer }] as const;
  return { code: 'remove-finalizer', text, command, removal, actions };
}
