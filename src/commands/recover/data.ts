// The data that goes with the pods of a fenced node.

import { lookUpImpact } from '../../evidence/impact/impact.ts';
import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import type { Action, Impact } from '../../impact/types.ts';
import { isTerminating, type KubeObject, type Node, nameOf, type Pod } from '../../kube/kinds.ts';
import { OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import type { ClusterView } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { uidsOf } from '../operation/current.ts';
import { certain, certainList } from '../operation/plan.ts';
import { mustLeave, secondsUntilFenceEvicts } from './departures.ts';

/**
 * More pods go than `recover` waits for. The taint also evicts finished pods and those of DaemonSets, unless they
 * tolerate it for good. With no Node, the pod garbage collector removes every pod.
 */
export async function podsThatGo(nodeName: string, node: Node | undefined, view: ClusterView): Promise<Pod[]> {
  return certainList(await podsOnNode(nodeName, view), `the pods on ${nodeName}`).filter(
    (pod) => !node || mustLeave(pod) || isTerminating(pod) || Number.isFinite(secondsUntilFenceEvicts(pod)),
  );
}

/** A node's pods can be in every namespace, so this reads only what leads to a disk. */
export function impactOfRemoving(pods: readonly Pod[], view: ClusterView): Promise<Impact> {
  return lookUpImpact(
    pods.map((object): Action => ({ type: 'remove-pod', object })),
    view,
    'disks',
  );
}

/** Once the node is fenced, a pod that arrives tolerates the taint, and this run does not remove it. */
export async function impactLeft(nodeName: string, planned: readonly Pod[], view: ClusterView): Promise<Impact> {
  const node = certain(await view.get('Node', nodeName), `node ${nodeName}`);
  const isFenced = !node || taintOf(node, OUT_OF_SERVICE)?.effect === 'NoExecute';
  const uids = uidsOf(planned);
  const pods = await podsThatGo(nodeName, node, view);
  return impactOfRemoving(isFenced ? pods.filter(({ metadata }) => uids.has(metadata.uid)) : pods, view);
}

/** A node is in no namespace, so a name that was given without one means the only match in the plan. */
export function withNamespace(given: KubeObject, { objects }: Impact): KubeObject {
  if (given.metadata.namespace !== '') return given;
  const matches = objects.filter(({ object }) => object.kind === given.kind && nameOf(object) === nameOf(given));
  const namespaces = unique(matches.map(({ object }) => object.metadata.namespace));
  if (namespaces.length > 1) {
    const problem = `--destroy is ambiguous: ${nameOf(given)} is in the namespaces ${namespaces.join(', ')}.`;
    throw new UserError(`${problem} Put the namespace first, as in NAMESPACE/pvc/NAME.`);
  }
  return { ...given, metadata: { name: nameOf(given), namespace: namespaces[0] } };
}
