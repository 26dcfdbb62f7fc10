import {
  fenceOf,
  heartbeatAfterFence,
  mayBeOldFence,
  type NodeFacts,
  nodeFactsOf,
} from '../evidence/nodes/node-facts.ts';
import { exclusiveAmong } from '../evidence/pods/exclusivity.ts';
import { podsOnNode } from '../evidence/pods/pods-of.ts';
import { describeLastHeartbeat } from '../explain/nodes/health.ts';
import type { Request } from '../kube/admission/request.ts';
import { fullName, isTerminating, type KubeObject, type Node, type Pod, readObject } from '../kube/kinds.ts';
import { drainCommand, NODE_LEASES, OUT_OF_SERVICE, taintOf } from '../kube/nodes/node.ts';
import { found, hasFailed } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import type { Aside, Rule } from './rule.ts';
import { deletesOf } from './shared/deletes.ts';
import { nameList } from './shared/options.ts';

interface Removal {
  /** Starts "... could start a second copy". */
  readonly act: string;
  readonly path?: string;
}

/** How the request makes PodGC force-delete the node's pods, if it does. */
function removalIn({ operation, object }: Request, node: Node, draining: readonly string[]): Removal | undefined {
  const drains = ({ metadata }: KubeObject): boolean =>
    Boolean(metadata.finalizers?.some((each) => draining.includes(each)));
  if (operation === 'DELETE' || !object)
    return isTerminating(node) || drains(node) ? undefined : { act: 'Deleting it' };
  // PodGC looks at the taint's key alone, whatever its effect.
  if (!taintOf(node, OUT_OF_SERVICE) && taintOf(object as Node, OUT_OF_SERVICE))
    return { act: 'The out-of-service taint', path: 'spec.taints' };
  const losesLast = Boolean(node.metadata.finalizers?.length) && !object.metadata.finalizers?.length;
  const released = isTerminating(node) && (losesLast || (drains(node) && !drains(object)));
  return released ? { act: 'Removing its finalizer', path: 'metadata.finalizers' } : undefined;
}

function isOff(node: NodeFacts, pods: readonly Pod[], trustCloudShutdown: boolean): boolean {
  const fence = fenceOf(node, trustCloudShutdown);
  if (fence === undefined || heartbeatAfterFence(node, fence) !== undefined) return false;
  return !pods.some((pod) => mayBeOldFence(node, fence, pod));
}

export const liveNodeRemoval: Rule<{ drainingFinalizers: readonly string[] }> = {
  id: 'live-node-removal',
  summary: 'Deleting a running node, or adding the out-of-service taint to it, can start second copies of its pods.',
  action: 'deny',
  triggers: [
    deletesOf('', 'nodes'),
    {
      group: '',
      resources: ['nodes'],
      operations: ['UPDATE'],
      when: `has(object.spec.taints) && object.spec.taints.exists(t, t.key == '${OUT_OF_SERVICE}')`,
    },
    {
      group: '',
      // The status subresource can drop a finalizer too.
      resources: ['nodes', 'nodes/status'],
      operations: ['UPDATE'],
      when:
        'has(oldObject.metadata.deletionTimestamp) && has(oldObject.metadata.finalizers) && ' +
        '(!has(object.metadata.finalizers) || object.metadata.finalizers != oldObject.metadata.finalizers)',
    },
  ],
  options: {
    drainingFinalizers: nameList('Finalizers whose controller drains a deleted Node before it goes.', [
      'karpenter.sh/termination',
    ]),
  },

  async check(request, { view, options, diagnosis, workloads }) {
    const { name, oldObject } = request;
    const node = readObject('Node', oldObject ?? {});
    const removal = removalIn(request, node, options.drainingFinalizers);
    if (!removal) return [];
    const [lease, { pods, incomplete }] = await Promise.all([
      view.get('Lease', name, NODE_LEASES),
      podsOnNode(name, view).then((all) => exclusiveAmong(all, view, workloads)),
    ]);
    const facts = nodeFactsOf(name, found(node), lease, view.now());
    if (pods.length === 0 && !incomplete) return [];
    if (isOff(facts, pods, diagnosis.trustCloudShutdown)) return [];

    const { act, path } = removal;
    const isLive = facts.health?.heartbeating;
    const state = isLive ? 'is still running' : `${describeLastHeartbeat(facts, view.now())}, but may still be running`;
    const which = pods.length > 0 ? plural(pods.length, 'stateful pod') : 'any stateful pod on it';
    const message = (aside: Aside): string =>
      `Node ${name} ${state}. ${act} could start a second copy of ${which}${aside(pods.map(fullName))}.`;
    if (!isLive) return { message, path, fix: 'Power off the node first.', onlyWarn: 'rule' };
    const onlyWarn = pods.length === 0 || hasFailed(lease) ? 'lookup' : undefined;
    return { message, path, fix: `Power off the node first, or run: ${drainCommand(name)}`, onlyWarn };
  },
};
