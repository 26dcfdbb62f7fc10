// A user with RBAC in one namespace cannot read Nodes. The watchdog can, and writes the cause in an Event on the pod.
import type { Occurrence } from '../../kube/event.ts';
import { MINUTE } from '../../util/time.ts';
import type { PodCause } from '../types.ts';
import type { PodDecision } from './diagnose.ts';

/** The watchdog repeats its Event every 30 minutes while the pod is stuck. */
const EVENT_LIFETIME = 35 * MINUTE;

const NODE_CAUSES = ['node-unreachable', 'node-not-ready', 'node-fenced', 'node-gone', 'node-rebooted'] as const;

/** These come before the node's causes, so the Node could not change them. */
const DECIDED_WITHOUT_NODE: readonly PodCause[] = ['mirror-pod', 'admission-blocked', 'finalizer'];

export interface WatchdogEvent {
  readonly cause: (typeof NODE_CAUSES)[number];
  readonly event: Occurrence;
}

/** Users can write such an Event too. So it names the cause, but never makes a force delete safe. */
export function watchdogEventOf({ situation, cause: own }: PodDecision): WatchdogEvent | undefined {
  const { node, deletion, events, now } = situation;
  if (node?.lookup.state !== 'unknown' || !deletion || DECIDED_WITHOUT_NODE.includes(own)) return undefined;
  const event = events.find(({ reason, component }) => reason === 'StuckTerminating' && component === 'graceguard');
  const cause = NODE_CAUSES.find((each) => event?.message.startsWith(`${each}:`));
  if (!event || !cause || event.lastAt < deletion.began || now - event.lastAt > EVENT_LIFETIME) return undefined;
  // A later Event from the kubelet shows that an unreachable node is back.
  const isBack = events.some(({ component, lastAt }) => component === 'kubelet' && lastAt > event.lastAt);
  return isBack && cause !== 'node-not-ready' && cause !== 'node-rebooted' ? undefined : { cause, event };
}
