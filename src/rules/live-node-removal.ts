import { type ExclusivePods, exclusiveAmong } from '../diagnosis/exclusivity.ts';
import { describeSilence, fenceOf, nodeFactsOf } from '../diagnosis/node-facts.ts';
import { podsOnNode } from '../diagnosis/pods-of.ts';
import { fullName, isTerminating, type Node, readObject } from '../model/kinds.ts';
import { NODE_LEASES, OUT_OF_SERVICE, taintOf } from '../model/node.ts';
import type { Request } from '../model/request.ts';
import { count, some } from '../model/text.ts';
import { found, hasFailed } from '../model/view.ts';
import type { Rule } from './rule.ts';
import { drainCommand } from './wording.ts';

/** The pod collector looks at the taint's key alone, whatever its effect. */
function removesPods({ operation, object }: Request, node: Node, drainingFinalizers: readonly string[]): boolean {
  if (operation === 'UPDATE')
    return !taintOf(node, OUT_OF_SERVICE) && Boolean(object && taintOf(object as Node, OUT_OF_SERVICE));
  return !isTerminating(node) && !node.metadata.finalizers?.some((finalizer) => drainingFinalizers.includes(finalizer));
}

function describe({ pods }: ExclusivePods): string {
  return pods.length > 0
    ? `${count(pods.length, 'exclusive pod')} (${some(pods.map(fullName))})`
    : 'any exclusive pod on it';
}

export const liveNodeRemoval: Rule<{ drainingFinalizers: readonly string[] }> = {
  id: 'live-node-removal',
  summary: 'Fencing or deleting a node that is still running force-deletes its pods, and lets second copies start.',
  action: 'deny',
  triggers: [
    { group: '', resources: ['nodes'], operations: ['DELETE'] },
    {
      group: '',
      resources: ['nodes'],
      operations: ['UPDATE'],
      when: `has(object.spec.taints) && object.spec.taints.exists(t, t.key == '${OUT_OF_SERVICE}')`,
    },
  ],
  options: {
    drainingFinalizers: {
      description: 'Finalizers whose controller drains a deleted Node before it goes.',
      type: 'array',
      items: { type: 'string', minLength: 1 },
      default: ['karpenter.sh/termination'],
    },
  },

  async check(request, { view, options, diagnosis }) {
    const { name, operation, oldObject } = request;
    const node = readObject('Node', oldObject ?? {});
    if (!removesPods(request, node, options.drainingFinalizers)) return [];
    const [lease, exclusive] = await Promise.all([
      view.get('Lease', name, NODE_LEASES),
      podsOnNode(name, view).then((pods) => exclusiveAmong(pods, view)),
    ]);
    const facts = nodeFactsOf(name, found(node), lease, view.now());
    if ((exclusive.pods.length === 0 && !exclusive.incomplete) || fenceOf(facts, diagnosis.trustCloudShutdown))
      return [];

    const act = operation === 'DELETE' ? 'deleting it' : 'the out-of-service taint';
    const path = operation === 'DELETE' ? {} : { path: 'spec.taints' };
    if (!facts.health?.heartbeating) {
      const message = `${name} ${describeSilence(facts, view.now())}, but may only be cut off, so ${act} could start a second copy of ${describe(exclusive)}.`;
      return [{ ...path, message, fix: 'Power it off first.', onlyWarn: 'rule' }];
    }
    return [
      {
        ...path,
        message: `${name} is still heartbeating, so ${act} could start a second copy of ${describe(exclusive)}.`,
        fix: `Power it off first, or run: ${drainCommand(name)}`,
        onlyWarn: exclusive.pods.length === 0 || hasFailed(lease) ? 'lookup' : undefined,
      },
    ];
  },
};
