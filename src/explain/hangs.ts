import type { Hang } from '../diagnosis/hangs.ts';
import { fullName } from '../kube/kinds.ts';
import { fenceCommand } from '../kube/nodes/node.ts';
import { describeTrouble } from './nodes/health.ts';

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
