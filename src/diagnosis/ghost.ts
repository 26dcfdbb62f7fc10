import type { Ghost } from '../evidence/pods/ghosts.ts';
import { sanitize } from '../util/text.ts';
import { parseTime } from '../util/time.ts';
import type { Decision } from './blocker.ts';

/** A report that is too old shows neither that the pod still runs, nor that it has stopped. */
export function diagnoseGhost({ node, status, pod, twin, stale }: Ghost, now: number): Decision {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    namespace: pod.namespace ? sanitize(pod.namespace) : undefined,
    name: sanitize(pod.name || pod.uid || ''),
    uid: pod.uid,
    node,
    stuck: !stale,
    stuckAt: stale ? undefined : (parseTime(status.collectedAt) ?? now),
    cause: stale ? 'cannot-tell' : 'ghost',
    forceDelete: 'useless',
    containersStopped: false,
    exclusive: twin !== undefined,
  };
}
