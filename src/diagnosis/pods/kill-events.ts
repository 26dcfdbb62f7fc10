import { claimsToBeFromKubelet } from '../../evidence/pods/pod-events.ts';
import type { Occurrence } from '../../kube/event.ts';
import { MINUTE } from '../../util/time.ts';

/** What a failed kill blames, the gravest first. */
const BLAMES = ['container', 'status', 'sandbox', 'network'] as const;

export type Blame = (typeof BLAMES)[number];

export interface KillEvent extends Occurrence {
  readonly blames: Blame;
}

/** The kubelet retries every few seconds, but its spam filter may let one Event through in five minutes. */
const KILL_EVENT_LIFETIME = 15 * MINUTE;

const CONTAINER = new RegExp(
  [
    'KillContainer',
    // containerd and CRI-O stop a sandbox's containers with it, and report that under the sandbox's clause.
    '(?:failed to|cannot|could not|unable to) (?:stop|kill) container',
    'stop containers in parallel',
    'waiting for container \\S+ to be killed',
    'tried to kill container',
    'failed to get container stopped status',
    'detected running containers',
  ].join('|'),
  'i',
);

const NETWORK = new RegExp(
  [
    // containerd, then CRI-O with "pod".
    'failed to destroy network for (?:pod )?sandbox',
    'network teardown failed for pod sandbox',
    'failed to remove network namespace',
    'failed to check network namespace closed',
    // dockershim and cri-dockerd, then kubelets from before the CRI.
    'failed to teardown pod \\S+ network',
    '(?:networkPlugin \\S+|cni) failed to teardown pod',
    'failed to teardown network for pod',
    'error (?:removing|deleting) pod \\S+ from CNI network',
  ].join('|'),
  'i',
);

const NOT_ONLY_NETWORK = new RegExp(
  [
    'failed to (?:stop|kill) (?:pod )?(?:sandbox|infra)',
    'Error response from daemon|Cannot connect to the Docker daemon',
    // cri-dockerd stops the sandbox even after a failed teardown, and lists both errors in brackets.
    'desc = \\[',
  ].join('|'),
  'i',
);

/** Inner quotes are escaped to varying depths, and a message can hold newlines, so no pattern depends on either. */
export function blameIn(message: string): Blame {
  if (CONTAINER.test(message)) return 'container';
  if (/error determining status/i.test(message)) return 'status';
  // A pod can have several sandboxes, each with its own clause.
  const clauses = message.split(/failed to [\\"']*(?:KillPodSandbox|TeardownNetwork)[\\"']* for /).slice(1);
  const onlyNetwork = (clause: string): boolean => NETWORK.test(clause) && !NOT_ONLY_NETWORK.test(clause);
  return (clauses.length > 0 ? clauses : [message]).every(onlyNetwork) ? 'network' : 'sandbox';
}

/** The newest FailedKillPod, or FailedSync since the deletion began. Of two in the same second, the graver. */
export function newestKill(events: readonly Occurrence[], began: number): KillEvent | undefined {
  return events
    .filter(({ reason, lastAt }) => reason === 'FailedKillPod' || (reason === 'FailedSync' && lastAt >= began))
    .map((event): KillEvent => {
      const blames = blameIn(event.message);
      // A FailedSync that is not about a kill means that the kubelet never got as far as trying.
      const attempted =
        event.reason === 'FailedKillPod' || /KillPodSandbox|KillContainer|Teardown|killing pod/i.test(event.message);
      return { ...event, blames: attempted || blames === 'container' ? blames : 'status' };
    })
    .sort((a, b) => b.lastAt - a.lastAt || BLAMES.indexOf(a.blames) - BLAMES.indexOf(b.blames))[0];
}

export function isFailingTeardown(kill: KillEvent | undefined, nodeName: string, now: number): kill is KillEvent {
  const current = kill?.blames === 'network' && Boolean(kill.about.uid) && now - kill.lastAt <= KILL_EVENT_LIFETIME;
  return current && claimsToBeFromKubelet(kill, nodeName);
}

/** A failed teardown of this deletion, however old. It picks the repair, and is never proof that the pod has stopped. */
export function earlierTeardown(scene: {
  readonly kill: KillEvent | undefined;
  readonly deletion: { readonly began: number } | undefined;
  readonly nodeName: string;
}): KillEvent | undefined {
  const { kill, deletion, nodeName } = scene;
  if (kill?.blames !== 'network' || !deletion || kill.lastAt < deletion.began) return undefined;
  return claimsToBeFromKubelet(kill, nodeName) ? kill : undefined;
}
