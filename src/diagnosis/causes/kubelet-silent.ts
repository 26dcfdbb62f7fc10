// The likeliest reason why a live kubelet has not finished a deletion, where it reports no error.

import { sourcesOf } from '../../evidence/storage/storage.ts';
import type { Occurrence } from '../../kube/event.ts';
import type { Pod } from '../../kube/kinds.ts';
import type { Platform } from '../../kube/nodes/platform.ts';
import { containersOf, graceOf, isPodReady, statusesOf } from '../../kube/pods/pod.ts';
import { networkTypeOf, usesSubPath } from '../../kube/storage/volumes.ts';
import { HOUR, MINUTE } from '../../util/time.ts';
import { reportedEnd } from '../pods/containers.ts';
import type { Situation } from '../pods/situation.ts';
import { ALREADY_STOPPED, RUNTIME_TIMEOUT } from './kill-failed.ts';

/** By then, a kill that hangs has timed out and has an Event. */
const KILL_TIMEOUT = 6 * MINUTE;

/** What the kubelet cannot clean up, once the containers have ended. */
export type Leftover =
  | { readonly code: 'volume' | 'open-file' | 'sandbox' }
  | { readonly code: 'propagated-subpath' | 'nested-mount'; readonly volume: string }
  | { readonly code: 'lost-source'; readonly event: Occurrence };

export type Silence =
  | Leftover
  | { readonly code: 'relay'; readonly relay: NonNullable<Platform['relay']> }
  | { readonly code: 'pod-unseen' | 'deletion-unseen' | 'status-unwritten' | 'runtime' | 'unknown' };

/** The kubelet unmounts only what it mounted itself, and cannot remove a folder with another mount in it. */
function propagatedMountOf({ spec }: Pod): Leftover | undefined {
  const mounts = containersOf(spec).flatMap(({ volumeMounts = [] }) => volumeMounts);
  const shared = mounts.filter(({ mountPropagation = 'None' }) => mountPropagation !== 'None');
  const subPath = shared.find(
    (each) => each.mountPropagation === 'Bidirectional' && (each.subPath || each.subPathExpr),
  );
  if (subPath) return { code: 'propagated-subpath', volume: subPath.name ?? '' };
  const folder = spec?.volumes?.find(({ name, emptyDir }) => emptyDir && shared.some((each) => each.name === name));
  return folder && { code: 'nested-mount', volume: folder.name ?? '' };
}

export function leftoverOf({ pod, claims, platform, events }: Situation): Leftover {
  const propagated = propagatedMountOf(pod);
  if (propagated) return propagated;
  const hasStorage = claims.length > 0 || sourcesOf(pod, claims).some((each) => each.csi || networkTypeOf(each));
  if (hasStorage) return { code: 'volume' };
  if (platform.isWindows) return { code: 'open-file' };
  const event = events.find(
    ({ reason, message }) => reason === 'FailedMount' && /\b(secret|configmap)s? \S+ not found/i.test(message),
  );
  if (event) return { code: 'lost-source', event };
  return { code: usesSubPath(pod.spec) ? 'volume' : 'sandbox' };
}

export function killingEventOf({ pod, events, deletion }: Situation): Occurrence | undefined {
  // A second delete, with less grace, moves the apparent start of the deletion past the Event.
  const shortened = (pod.metadata.deletionGracePeriodSeconds ?? 0) < graceOf(pod.spec);
  return events.find(
    ({ reason, lastAt, message }) =>
      reason === 'Killing' && (lastAt >= (deletion?.began ?? 0) || (shortened && message.startsWith('Stopping'))),
  );
}

/** For a pod whose status shows no end. Without its Events, nothing tells one reason from another. */
function stageOf(situation: Situation): 'pod-unseen' | 'deletion-unseen' | 'status-unwritten' | 'unknown' {
  const { pod, podEvents, events, deletion, kill, now } = situation;
  if (podEvents.state !== 'found' || !deletion || kill) return 'unknown';
  // Events expire after an hour.
  if (now - deletion.began >= HOUR) return 'unknown';
  if (killingEventOf(situation))
    return isPodReady(pod) && now - deletion.deadline > KILL_TIMEOUT ? 'status-unwritten' : 'unknown';
  const fromKubelet = events.filter(({ component }) => component === 'kubelet');
  if (statusesOf(pod).length === 0 && !pod.status?.startTime && fromKubelet.length === 0) return 'pod-unseen';
  const [observed, generation = 0] = [pod.status?.observedGeneration, pod.metadata.generation];
  return observed && observed < generation ? 'deletion-unseen' : 'unknown';
}

export function silenceOf(situation: Situation): Silence {
  const { pod, platform, node, events, deletion } = situation;
  const hasEnded = reportedEnd(pod) !== undefined;
  // Behind a relay that has a machine, a reported end shows that the deletion did arrive.
  if (platform.relay && !(platform.shell && hasEnded)) return { code: 'relay', relay: platform.relay };
  if (hasEnded) return leftoverOf(situation);
  // Probes go on while a container is believed to run, and show what the runtime answers.
  const isRuntime = ({ message, lastAt }: Occurrence): boolean =>
    lastAt > (deletion?.deadline ?? lastAt) && (ALREADY_STOPPED.test(message) || RUNTIME_TIMEOUT.test(message));
  if (platform.restartRuntime && events.some(isRuntime)) return { code: 'runtime' };
  return { code: node?.object && platform.kubeletLog ? stageOf(situation) : 'unknown' };
}
