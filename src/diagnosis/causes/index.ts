import { isFinished, isMirror } from '../../kube/pods/pod.ts';
import { networkTypeOf, usesSubPath } from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { neverScheduled } from '../pods/containers.ts';
import { isFailingTeardown } from '../pods/kill-events.ts';
import type { Situation } from '../pods/situation.ts';
import type { PodCause } from '../types.ts';
import { killFailure } from './kill-failed.ts';
import { wasRejected } from './kubelet-rejected.ts';
import { silenceOf } from './kubelet-silent.ts';
import { missingPlugins } from './plugin-missing.ts';
import { isRuntimeStale } from './runtime-stale.ts';
import { startupStage } from './startup-blocked.ts';

/** The test for each cause. The first truthy result wins, and explain/causes/ is given that result. */
export const CAUSES = {
  'not-terminating': ({ deletion }) => !deletion,
  'mirror-pod': ({ pod }) => isMirror(pod),
  'admission-blocked': ({ refusal }) => objectIn(refusal),
  finalizer: ({ pod: { metadata } }) => (metadata.deletionGracePeriodSeconds ?? 0) === 0 && metadata.finalizers?.length,
  'node-gone': ({ node }) => node?.lookup.state === 'absent' && node.lookup,
  'node-fenced': ({ node, fence }) => node && fence !== undefined && { node, fence },
  'node-unreachable': ({ node, nodeState }) =>
    nodeState === 'unreachable' && node?.object && { node, object: node.object },
  'node-rebooted': ({ reboot }) => reboot,
  'runtime-stale': isRuntimeStale,
  'kill-failed': killFailure,
  'network-teardown': ({ kill, nodeName, now }) => isFailingTeardown(kill, nodeName, now) && kill,
  'node-not-ready': ({ node, nodeState }) => nodeState === 'not-ready' && node?.object,
  'within-grace': ({ stuck, deletion }) => !stuck && deletion,
  'kubelet-rejected': wasRejected,
  'plugin-missing': missingPlugins,
  'volume-cleanup': ({ pod, claims }) =>
    isFinished(pod) && (claims.length > 0 || pod.spec?.volumes?.some(networkTypeOf) || usesSubPath(pod.spec)),
  'not-reaped': ({ pod }) => neverScheduled(pod) || isFinished(pod),
  'startup-blocked': startupStage,
  'kubelet-silent': silenceOf,
} satisfies Record<string, (situation: Situation) => unknown>;

export type Detail<C extends PodCause> = Exclude<ReturnType<(typeof CAUSES)[C]>, false | undefined>;

export interface Match<C extends PodCause = PodCause> {
  readonly cause: C;
  readonly detail: Detail<C>;
}

export function firstMatch(situation: Situation): Match {
  for (const [cause, test] of Object.entries(CAUSES)) {
    const detail = test(situation);
    if (detail) return { cause: cause as PodCause, detail };
  }
  throw new Error('the last cause must match every pod');
}
