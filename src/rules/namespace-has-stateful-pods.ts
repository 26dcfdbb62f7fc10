import { builtInKind, exclusiveAmong } from '../evidence/pods/exclusivity.ts';
import { controllerOf, isTerminating, nameOf, type Pod } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { type ClusterView, itemsIn } from '../kube/view.ts';
import { unique } from '../util/collections.ts';
import { listNames, plural } from '../util/text.ts';
import type { Rule } from './rule.ts';
import { deletesOf } from './shared/deletes.ts';
import { orTeardown, podsAndClaims } from './shared/wording.ts';

/** An operator would undo the scaling of its own StatefulSet. */
async function howToStop(pods: readonly Pod[], namespace: string, view: ClusterView): Promise<string> {
  const controllers = pods.map(controllerOf);
  const names = new Set(controllers.map((owner) => owner?.name));
  const sets = itemsIn(await view.list('StatefulSet', { namespace }));
  const owners = [
    ...controllers.filter((owner) => owner && !builtInKind(owner)),
    ...sets.filter((set) => names.has(nameOf(set))).map(controllerOf),
  ].flatMap((owner) => (owner ? `${owner.kind?.toLowerCase()}/${owner.name}` : []));
  if (owners.length > 0)
    return `Once it starts, nothing stops it. Beforehand, delete ${listNames(unique(owners), 2)} and wait for the pods.`;
  const allInSets = controllers.every((owner) => owner && builtInKind(owner) === 'StatefulSet');
  return allInSets && !sets.some(controllerOf)
    ? `Before such a delete, stop them in order: ${kubectl(namespace, 'scale', 'statefulset', '--all', '--replicas=0')}`
    : 'Once it starts, nothing stops it. Beforehand, scale their workloads to 0.';
}

export const namespaceHasStatefulPods: Rule = {
  id: 'namespace-has-stateful-pods',
  summary: 'Deleting a namespace stops its stateful pods all at once and deletes their PVCs. A stuck pod blocks it.',
  action: 'warn',
  triggers: [deletesOf('', 'namespaces')],

  async check({ name, oldObject }, { view, workloads }) {
    if (oldObject && isTerminating(oldObject)) return [];
    const { pods: exclusive, incomplete } = await exclusiveAmong(
      await view.list('Pod', { namespace: name }),
      view,
      workloads,
    );
    // Terminating pods have been scaled down already. If one cannot finish, delete-will-hang says so.
    const pods = exclusive.filter((pod) => !isTerminating(pod));
    if (pods.length === 0) return [];
    const amount = `${incomplete ? 'at least ' : ''}${plural(pods.length, 'stateful pod')}`;
    return {
      message: (aside) =>
        `Deleting Namespace ${name} deletes its PVCs and stops ${amount}${podsAndClaims(pods, aside)} at once.`,
      fix: await howToStop(pods, name, view),
      operation: orTeardown(undefined, `namespace/${name}`),
    };
  },
};
