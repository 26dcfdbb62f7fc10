// What a pod within its grace period is waiting for.

import { type Container, isTerminating, type Pod, type Workload } from '../../kube/kinds.ts';
import { kubeletMinorOf } from '../../kube/nodes/node.ts';
import { isPodReady, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { MINUTE, SECOND } from '../../util/time.ts';
import { neverStarted, reportedEnd } from './containers.ts';
import type { Situation } from './situation.ts';

/** A shutdown that has taken this long is worth reading a log for. */
const SLOW = 2 * MINUTE;
/** A healthy quorum gives up a member well within this. */
const QUORUM_PATIENCE = 10 * MINUTE;

export type Shutdown =
  | { readonly waitsFor: 'cleanup' | 'kubelet' }
  | {
      readonly waitsFor: 'hook';
      readonly container: string;
      readonly word?: string;
      readonly script?: string;
      readonly needsQuorum: boolean;
    }
  /** `sidecar` has outlived the containers that it serves. `next` is a sidecar that is stopped afterwards. */
  | { readonly waitsFor: 'container' | 'sidecar'; readonly container: string; readonly next?: string };

/** A container that is only named `proxy` or `envoy` may be the application itself, as in an ingress controller. */
const SIDECAR_NAME = /sidecar|(istio|linkerd|sql)-proxy|consul-dataplane|vault-agent/;

export function shutdownOf(pod: Pod): Shutdown {
  if (reportedEnd(pod) !== undefined) return { waitsFor: 'cleanup' };
  const running = runningContainers(pod);
  const isRunning = ({ name = '' }: Container): boolean => running.includes(name);
  const { containers = [], initContainers = [] } = pod.spec ?? {};
  const main = containers.filter(isRunning);
  const sidecar = initContainers.find((each) => each.restartPolicy === 'Always' && isRunning(each));
  const [first = sidecar] = main;
  if (!first) return { waitsFor: 'kubelet' };
  const hooked = (main.length > 0 ? main : [first]).find(({ lifecycle }) => lifecycle?.preStop);
  const { word, script } = pod.hookWaits?.find(({ container }) => container === hooked?.name) ?? {};
  const isLeft = main.length < containers.length && main.every(({ name = '' }) => SIDECAR_NAME.test(name));
  // A mesh's proxy may do its waiting in a hook.
  if (hooked && !(isLeft && SIDECAR_NAME.test(hooked.name ?? '')))
    return {
      waitsFor: 'hook',
      container: hooked.name ?? '',
      word,
      script,
      needsQuorum: `${word} ${script}`.includes('quorum'),
    };
  return { waitsFor: isLeft ? 'sidecar' : 'container', container: first.name ?? '', next: main[0] && sidecar?.name };
}

/** A sidecar that never started, and that a kubelet before 1.31 may wait for before it signals the one that runs. */
export function unstartedSidecarOf({ pod, node }: Situation): string | undefined {
  const minor = kubeletMinorOf(node?.object) ?? 0;
  const shutdown = shutdownOf(pod);
  if (minor >= 31 || shutdown.waitsFor !== 'sidecar') return undefined;
  const sidecars = pod.spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
  const at = sidecars.findIndex(({ name }) => name === shutdown.container);
  const unstarted = statusesOf(pod).filter(neverStarted);
  return sidecars.find(({ name }, index) => at >= 0 && index > at && unstarted.some((each) => each.name === name))
    ?.name;
}

export function isSlowShutdown({ pod, deletion, now }: Situation): boolean {
  return (
    deletion !== undefined &&
    now - deletion.began > SLOW &&
    now < deletion.deadline &&
    runningContainers(pod).length > 0
  );
}

/** A container that handles SIGTERM, and has no work to finish, exits within this. */
const STRAGGLING = 20 * SECOND;

/** It has had time to exit, and may run until it is killed. */
export function isLingering({ pod, deletion, now }: Situation): boolean {
  if (!deletion || now >= deletion.deadline || runningContainers(pod).length === 0) return false;
  return now - deletion.began >= Math.min(STRAGGLING, (deletion.deadline - deletion.began) / 2);
}

export type QuorumProblem =
  /** Without this member, the others are no majority, now or later. */
  | { readonly code: 'impossible'; readonly others: number; readonly stuckAt: number }
  | { readonly code: 'peers-down'; readonly down: readonly Pod[] };

/** `peers` are the other pods of its workload. */
export function quorumProblemOf(
  { deletion }: Situation,
  workload: Workload,
  peers: readonly Pod[],
): QuorumProblem | undefined {
  const staying = peers.filter((peer) => !isTerminating(peer));
  const replicas = isTerminating(workload) ? 0 : (workload.spec?.replicas ?? 1);
  if (replicas <= 2 && staying.length < 2)
    return { code: 'impossible', others: staying.length, stuckAt: (deletion?.began ?? 0) + QUORUM_PATIENCE };
  const down = peers.filter((peer) => isTerminating(peer) || !isPodReady(peer));
  return down.length > 0 ? { code: 'peers-down', down } : undefined;
}
