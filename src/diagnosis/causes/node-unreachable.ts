import { describeSilence } from '../../evidence/nodes/node-facts.ts';
import { isTerminating } from '../../kube/kinds.ts';
import { drainerOf } from '../../kube/nodes/eviction.ts';
import { CLOUD_SHUTDOWN, taintOf } from '../../kube/nodes/node.ts';
import { rebootMarkOf } from '../../kube/nodes/reboot-signals.ts';
import { fromNode, stepsForSilentNode } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';

export const nodeUnreachable: CauseRule = {
  id: 'node-unreachable',
  explain(situation) {
    const { node, nodeName, now } = situation;
    if (!node?.object || situation.nodeState !== 'unreachable') return undefined;
    const mark = rebootMarkOf(node.object);
    const notes = [
      `Node ${nodeName} ${describeSilence(node, now)}.`,
      node.health?.ready === 'True' &&
        'It still shows Ready, which the node controller takes about 50 seconds to change.',
      node.health?.lease === 'fresh' && 'Its lease is being renewed, so it may be coming back.',
      mark?.strength === 'now' &&
        `It is marked for ${isTerminating(node.object) || drainerOf(node.object) ? 'removal' : 'a reboot'} (${mark.source}).`,
      taintOf(node.object, CLOUD_SHUTDOWN) &&
        'The cloud reports it shut down, but says the same of a suspended machine.',
    ];
    return {
      summary: `Node ${nodeName} is silent. It may be off, or cut off and still running the pod.`,
      evidence: notes.flatMap((text) => (text ? [fromNode(situation, text)] : [])),
      steps: stepsForSilentNode(node.object),
      leaves: 'its containers running, and its volumes attached, if the machine is only cut off',
    };
  },
};
