import { obstacleOf } from '../../diagnosis/workloads/placement.ts';
import type { Placement } from '../../evidence/pods/placement.ts';
import { fullName, labelOfObject, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { uncordonCommand } from '../../kube/nodes/node.ts';
import { hostOf, hostPortsOf, type SchedulingReason, targetNodeOf } from '../../kube/pods/scheduling.ts';
import { listNames, truncate } from '../../util/text.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { evidenceAbout, patchStep } from '../phrases.ts';

/** For each reason: what completes "... cannot be scheduled:", and the fix. */
const REASONS: Readonly<Record<Exclude<SchedulingReason, 'cordon'> | 'unknown', readonly [string, string]>> = {
  'anti-affinity': [
    'pod anti-affinity rules out every node that is left',
    'Add a node where the anti-affinity allows the pod, or make that anti-affinity preferred instead of required.',
  ],
  spread: [
    'its topology spread constraints rule out every node that is left',
    'Add a node in the zone that lacks pods. Or set whenUnsatisfiable to ScheduleAnyway, or nodeTaintsPolicy to Honor.',
  ],
  'pod-affinity': [
    'no node has the pods that its pod affinity requires',
    'Start the pods that it must run beside, or relax its pod affinity.',
  ],
  ports: ['its host ports are in use', 'Free those host ports, use other ports, or add a node.'],
  'volume-limit': [
    'the nodes have no free slot for another volume',
    'Add a node, or detach the volumes that no pod uses.',
  ],
  resources: [
    'no suitable node has room for it',
    'Add a node that the pod can use, remove other pods from one, or lower its requests.',
  ],
  unbound: [
    'one of its PVCs has no PV',
    "Fix the error in the Events of the pod's Pending PVC, or add storage that the PVC can bind to.",
  ],
  'volume-affinity': [
    'no available node can reach its PV',
    "Add a node in the zone that the PV's nodeAffinity names. The PV cannot move.",
  ],
  selector: [
    'no node fits its selector and its tolerations',
    'Bring back or add a node that fits, or correct its node selector, affinity or tolerations.',
  ],
  unknown: ['the scheduler finds no node', "Fix what the scheduler's message names."],
};

const NO_SURGE = { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };

export function uncordonStep(nodeNames: readonly string[], lead: string, outcome: string): Step {
  const text = `${lead} ${listNames(nodeNames) || 'the cordoned node'}${outcome}`;
  // With several, only the person knows which has finished its maintenance.
  if (nodeNames.length === 1) return step('repair', text, uncordonCommand(...nodeNames));
  return step('repair', `${text}. To see which are cordoned`, kubectl(undefined, 'get', 'nodes'));
}

function explainSurge({ reasons, pod }: Placement, old: Pod, workload: Workload): Explanation {
  const ports = listNames(hostPortsOf(pod).map(String));
  const conflict = reasons[0] === 'ports' ? `has its host ports (${ports})` : 'takes the place that it needs';
  const spec = { [workload.kind === 'DaemonSet' ? 'updateStrategy' : 'strategy']: NO_SURGE };
  const text = `Turn off the surge of ${labelOfObject(workload)}, so that one old pod stops before each new one starts`;
  return {
    summary:
      `The rollout surges: old pod ${nameOf(old)} stays until this pod is Ready, ` + `but ${nameOf(old)} ${conflict}.`,
    steps: [patchStep(text, workload, { spec })],
  };
}

/** `subject` starts the summary. */
export function explainPlacement(placement: Placement, subject = 'The pod'): Explanation {
  const { pod, message, reasons, cordoned, rivals } = placement;
  const obstacle = obstacleOf(placement);
  const evidence = [evidenceAbout(pod, `The scheduler reports: ${truncate(message, 400)}`)];
  const lead = `${subject} cannot be scheduled:`;
  if (obstacle.code === 'surge') return { ...explainSurge(placement, obstacle.old, obstacle.workload), evidence };
  if (obstacle.code === 'terminating')
    return { summary: `${lead} Terminating pod ${listNames(obstacle.pods.map(nameOf))} is in its way.`, evidence };
  if (obstacle.code === 'cordon') {
    const zone = reasons.includes('volume-affinity') ? ", in the zone of the pod's PV" : '';
    return {
      summary: `${lead} the only nodes that could run it are cordoned.`,
      evidence,
      steps: [
        uncordonStep(cordoned, 'Once it needs no more maintenance, uncordon', ''),
        step('repair', `To finish a drain instead, add a node that fits the pod's selector and tolerations${zone}.`),
      ],
    };
  }
  const host = obstacle.code === 'selector' && hostOf(pod);
  if (host)
    return {
      summary: `${lead} it can run only on node ${host}, which is gone or tainted.`,
      evidence,
      steps: [
        step(
          'repair',
          `If ${host} is gone for good and another member has replaced this one, ` +
            `remove this pod's own workload. Otherwise bring ${host} back, ` +
            'or move the pod through its operator.',
        ),
      ],
    };
  const [cause, fix] = REASONS[obstacle.code];
  const [nodeName, holder] = [targetNodeOf(pod), obstacle.code === 'ports' && rivals[0]];
  const makeRoom = nodeName && obstacle.code === 'resources';
  return {
    summary: `${lead} ${cause}${holder ? ` by ${fullName(holder)}` : ''}.`,
    evidence,
    steps: [
      step(
        'repair',
        makeRoom ? `Make room on ${nodeName}: move another pod off it, or lower this pod's requests.` : fix,
      ),
      ...(reasons.includes('cordon') ? [uncordonStep(cordoned, 'Or, once its maintenance is done, uncordon', '')] : []),
    ],
  };
}
