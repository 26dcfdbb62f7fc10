import { isNodeDown, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { formatDuration } from '../../util/time.ts';

/** Completes "Node X ...", for a node that is not heartbeating. */
export function describeLastHeartbeat({ health }: NodeFacts, now: number): string {
  if (health?.lease === 'lapsed')
    return `last renewed its lease ${formatDuration(now - (health.renewedAt ?? now))} ago`;
  return health?.downSince
    ? `stopped reporting ${formatDuration(now - health.downSince)} ago`
    : 'does not report its status';
}

/** Completes "Node X ...". Undefined if the node is up, or if that is not known. */
export function describeTrouble(node: NodeFacts, now: number): string | undefined {
  if (!isNodeDown(node)) return undefined;
  return node.health?.heartbeating ? 'is NotReady' : describeLastHeartbeat(node, now);
}
