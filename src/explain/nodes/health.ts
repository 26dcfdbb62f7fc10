import type { Hang } from '../../diagnosis/hangs.ts';
import { isNodeDown, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { fullName } from '../../kube/kinds.ts';
import { fenceCommand } from '../../kube/nodes/node.ts';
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

export function describeHang(hang: Hang): { because: string; fix: string } {
  const { name } = hang.node;
  if (hang.cause === 'plugin-missing')
    return {
      because: `${hang.driver.type} driver ${hang.driver.name} is gone from node ${name}`,
      fix: "First get the driver's node plugin running there again.",
    };
  if (hang.cause === 'network-teardown')
    return {
      because: `network teardown is failing on node ${name}, as ${fullName(hang.example)} shows`,
      fix: 'First repair the network plugin (CNI) there.',
    };
  return {
    because: `node ${name} ${describeTrouble(hang.node, hang.now)}`,
    fix:
      hang.cause === 'node-not-ready'
        ? 'First repair its kubelet or container runtime.'
        : `Recover the node, or power it off and run: ${fenceCommand(name)}`,
  };
}
