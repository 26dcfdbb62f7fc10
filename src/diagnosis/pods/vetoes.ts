// Evidence that overrules a proof that a pod's containers have stopped. docs/safety.md gives the reasons.

import { heartbeatAfterFence, isLeaseRenewed, mayBeOldFence } from '../../evidence/nodes/node-facts.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isAlive, liveProcesses } from '../../kube/nodes/node-report.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { formatDuration } from '../../util/time.ts';
import { fenceStep } from '../phrases.ts';
import { processName } from '../report/finding.ts';
import { type Step, step } from '../types.ts';
import { sandboxOf } from './containers.ts';
import type { ProofKind } from './proof.ts';
import type { Situation } from './situation.ts';

export interface Veto {
  readonly code:
    | 'made-up-exit'
    | 'host-pid'
    | 'sandbox-not-gone'
    | 'alive-after-fence'
    | 'undated-fence'
    | 'lease-outlives-node'
    | 'live-process';
  readonly text: string;
  readonly wayOut: readonly Step[];
}

/** The machine may be on although it is fenced or its Node is deleted. The veto's way out is then the only repair. */
export function isAboutNode({ code }: Veto): boolean {
  return code === 'alive-after-fence' || code === 'undated-fence' || code === 'lease-outlives-node';
}

function rebootOrFence({ nodeName }: Situation): Step[] {
  return [step('repair', `To be sure that nothing of it runs, reboot ${nodeName}.`), fenceStep(nodeName)];
}

/** CRI-O and containerd report 255 when they cannot ask the runtime. virtual-kubelet reports -137 and NotFound. */
function madeUpExit(situation: Situation): Veto | undefined {
  const suspect = statusesOf(situation.pod).find(({ state }) => {
    const { exitCode = 0, reason } = state?.terminated ?? {};
    return exitCode === 255 || exitCode < 0 || reason === 'NotFound';
  });
  if (!suspect) return undefined;
  const { exitCode, reason = 'no reason' } = suspect.state?.terminated ?? {};
  const text = `the exit of container ${suspect.name} (code ${exitCode}, ${reason}) is one that runtimes make up when they lose a container`;
  return { code: 'made-up-exit', text, wayOut: rebootOrFence(situation) };
}

/** The kernel ends every process of a PID namespace with its first. Without one of its own, a container can leave some. */
function survivors(situation: Situation): Veto | undefined {
  const { spec } = situation.pod;
  const wayOut = rebootOrFence(situation);
  if (spec?.hostPID)
    return { code: 'host-pid', text: "it has hostPID, so a container's children can outlive its exit", wayOut };
  const runtime = spec?.runtimeClassName && `runs under RuntimeClass ${spec.runtimeClassName}`;
  const because = spec?.shareProcessNamespace ? 'shares one PID namespace' : runtime;
  if (!because || sandboxOf(situation.pod) === 'gone') return undefined;
  const text = `it ${because}, so its processes can live on in its sandbox, which is not reported gone`;
  return { code: 'sandbox-not-gone', text, wayOut };
}

function fenceAgain({ nodeName, fence }: Situation): Step[] {
  return [
    step('repair', 'Lift the old fence', kubectl(undefined, 'taint', 'node', nodeName, `${fence}-`)),
    fenceStep(nodeName, `Power ${nodeName} off, make sure that it is off, and then fence it again`),
  ];
}

function aliveAfterFence(situation: Situation): Veto | undefined {
  const { node, nodeName, fence } = situation;
  const late = node && fence ? heartbeatAfterFence(node, fence) : undefined;
  if (late === undefined) return undefined;
  return {
    code: 'alive-after-fence',
    text: `node ${nodeName} sent a heartbeat ${formatDuration(late)} after it was fenced, so the fence does not show that it is off`,
    wayOut: fenceAgain(situation),
  };
}

function undatedFence(situation: Situation): Veto | undefined {
  const { node, nodeName, fence, pod } = situation;
  if (!node || !fence || !mayBeOldFence(node, fence, pod)) return undefined;
  return {
    code: 'undated-fence',
    text:
      `the out-of-service taint on node ${nodeName} has no date and does not evict this pod, ` +
      'so it may be left from an earlier outage',
    wayOut: fenceAgain(situation),
  };
}

function leaseOutlivesNode({ node, nodeName, now }: Situation): Veto | undefined {
  if (!node || !isLeaseRenewed(node, now)) return undefined;
  return {
    code: 'lease-outlives-node',
    text: `node ${nodeName} has been deleted, but its kubelet still renews its Lease`,
    wayOut: [
      step('repair', `Power off the machine behind ${nodeName} now: PodGC will start a second copy without asking.`),
    ],
  };
}

/** Overrules every proof. The way out depends on the process, so it is given with what the report explains. */
export function liveProcess({ sighting, nodeName }: Situation): Veto | undefined {
  if (!sighting?.pod || !isAlive(sighting.pod)) return undefined;
  const [process] = liveProcesses(sighting.pod);
  const which = process ? `process ${processName(process)}` : 'a process';
  return {
    code: 'live-process',
    text: `the report of node ${nodeName} shows that ${which} of it is alive`,
    wayOut: [],
  };
}

/** What overrules a proof of this kind, if anything does. */
export function vetoOf(proof: ProofKind, situation: Situation): Veto | undefined {
  if (proof === 'node-deleted') return leaseOutlivesNode(situation);
  if (proof === 'node-fenced') return aliveAfterFence(situation) ?? undatedFence(situation);
  if (proof !== 'exits' || situation.exclusivity.answer === 'no') return undefined;
  return madeUpExit(situation) ?? survivors(situation);
}
