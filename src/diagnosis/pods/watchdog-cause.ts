// A user with RBAC in one namespace cannot read Nodes. The watchdog can, and it writes the cause in an Event on the pod.
import type { Facts } from '../../evidence/pods/gather.ts';
import { eventsOf } from '../../evidence/pods/pod-events.ts';
import type { Occurrence } from '../../kube/event.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { deletionOf } from '../../kube/pods/pod.ts';
import { sanitize } from '../../util/text.ts';
import { formatDuration, MINUTE } from '../../util/time.ts';
import { ago } from '../phrases.ts';
import { type PodCause, step } from '../types.ts';
import { cleaned, type PodDiagnosis } from './diagnose.ts';

/** The watchdog repeats its Event every 30 minutes while the pod is stuck. */
const EVENT_LIFETIME = 35 * MINUTE;

/** The causes that only the Node shows. Each completes "Node X ...". */
const NODE_STATES: ReadonlyMap<PodCause, string> = new Map([
  ['node-unreachable', 'is unreachable. It may be off, or cut off and still running the pod'],
  ['node-not-ready', 'is NotReady'],
  ['node-fenced', 'is unreachable, and has the out-of-service taint'],
  ['node-gone', 'has been deleted'],
  ['node-rebooted', 'has rebooted'],
]);

/** These come before the node's causes, so the Node could not change them. */
const DECIDED_WITHOUT_NODE: readonly PodCause[] = ['not-terminating', 'mirror-pod', 'admission-blocked', 'finalizer'];

function currentReport({ pod, podEvents, now }: Facts, began: number): Occurrence | undefined {
  const events = eventsOf(pod, podEvents);
  const report = events.find(({ reason, component }) => reason === 'StuckTerminating' && component === 'graceguard');
  if (!report || report.lastAt < began || now - report.lastAt > EVENT_LIFETIME) return undefined;
  // A later Event from the kubelet shows that an unreachable node is back.
  const isOvertaken = events.some(({ component, lastAt }) => component === 'kubelet' && lastAt > report.lastAt);
  return isOvertaken && !/^node-(not-ready|rebooted):/.test(report.message) ? undefined : report;
}

/** Any editor can write such an Event. It names the cause, and never makes a force delete safe. */
export function withWatchdogCause(own: PodDiagnosis, facts: Facts): PodDiagnosis {
  const { node, pod, now } = facts;
  const deletion = deletionOf(pod, now);
  if (node?.lookup.state !== 'unknown' || !deletion || DECIDED_WITHOUT_NODE.includes(own.cause)) return own;
  const report = currentReport(facts, deletion.began);
  const [cause, state] = [...NODE_STATES].find(([id]) => report?.message.startsWith(`${id}:`)) ?? [];
  if (!report || !cause) return own;
  const source = {
    source: `Event/${report.reason}`,
    text: `The watchdog reported ${cause} ${ago(report.lastAt, now)}, in an Event on the pod.`,
  };
  const { evidence, nextSteps } = cleaned(
    [source, ...own.evidence.filter((each) => each.source === 'lookup')],
    [
      step(
        'repair',
        `Ask someone who can read Nodes to repair ${node.name}. This shows them how`,
        whyCommand(own.namespace, `pod/${own.name}`),
      ),
      step('do-not', 'Do not force it: an Event does not prove that its containers have stopped.'),
    ],
  );
  return {
    ...own,
    cause,
    stuck: true,
    stuckAt: Math.min(own.stuckAt ?? report.firstAt, report.firstAt),
    headline: own.stuck
      ? own.headline
      : sanitize(`pod/${own.name} is stuck, ${formatDuration(now - deletion.began)} after its deletion`),
    summary: sanitize(`Node ${node.name} ${state}.`),
    evidence,
    nextSteps,
  };
}
