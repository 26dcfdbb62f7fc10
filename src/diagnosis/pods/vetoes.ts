// Evidence that overrules a proof that a pod's containers have stopped. docs/safety.md gives the reasons.

import { heartbeatAfterFence, isLeaseRenewed, mayBeOldFence } from '../../evidence/nodes/node-facts.ts';
import type { ContainerStatus } from '../../kube/kinds.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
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
  readonly container?: ContainerStatus;
  /** Milliseconds from the fence to the last heartbeat. */
  readonly late?: number;
}

/** The machine may be on although it is fenced or its Node is deleted. */
export function isAboutNode({ code }: Veto): boolean {
  return code === 'alive-after-fence' || code === 'undated-fence' || code === 'lease-outlives-node';
}

/** CRI-O and containerd report 255 when they cannot ask the runtime. virtual-kubelet reports -137 and NotFound. */
function hasMadeUpExit({ state }: ContainerStatus): boolean {
  const { exitCode = 0, reason } = state?.terminated ?? {};
  return exitCode === 255 || exitCode < 0 || reason === 'NotFound';
}

function vetoOfExits({ pod }: Situation): Veto | undefined {
  const container = statusesOf(pod).find(hasMadeUpExit);
  if (container) return { code: 'made-up-exit', container };
  // The kernel kills a whole PID namespace when its first process exits. In a shared one, processes can survive.
  if (pod.spec?.hostPID) return { code: 'host-pid' };
  const livesInSandbox = pod.spec?.shareProcessNamespace || pod.spec?.runtimeClassName;
  return livesInSandbox && sandboxOf(pod) !== 'gone' ? { code: 'sandbox-not-gone' } : undefined;
}

export function vetoOfFence({ node, fence, pod }: Situation): Veto | undefined {
  if (!node || !fence) return undefined;
  const late = heartbeatAfterFence(node, fence);
  if (late !== undefined) return { code: 'alive-after-fence', late };
  return mayBeOldFence(node, fence, pod) ? { code: 'undated-fence' } : undefined;
}

/** What overrules a proof of this kind, if anything does. */
export function vetoOf(proof: ProofKind, situation: Situation): Veto | undefined {
  const { node, now, exclusivity } = situation;
  if (proof === 'node-deleted') return node && isLeaseRenewed(node, now) ? { code: 'lease-outlives-node' } : undefined;
  if (proof === 'node-fenced') return vetoOfFence(situation);
  return proof === 'exits' && exclusivity.answer !== 'no' ? vetoOfExits(situation) : undefined;
}
