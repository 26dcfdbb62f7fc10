// What each tool that drains a node does with one pod. The Eviction API knows none of these rules.

import { controllerOf, type DrainRule, isTerminating, type Pod, type Taint } from '../../kube/kinds.ts';
import {
  DO_NOT_DISRUPT,
  DO_NOT_EVICT,
  type Drainer,
  isSkippedByDrain,
  KARPENTER_BETA_TAINT,
  SAFE_TO_EVICT,
} from '../../kube/nodes/drain.ts';
import { needsKubelet, secondsTolerated } from '../../kube/pods/pod.ts';
import { selects } from '../../kube/selector.ts';
import { HOUR, MINUTE, parseTime, SECOND } from '../../util/time.ts';

const DRAIN_LABEL = 'cluster.x-k8s.io/drain';

/** What makes a tool wait for a pod instead of evicting it. */
export type DrainMark =
  | {
      readonly on: 'annotation' | 'label';
      readonly key: string;
      readonly value: string;
      /** When a mark that is a duration ends. */
      readonly until?: number;
    }
  | { readonly on: 'rule'; readonly rule: DrainRule };

/** `evict` also waits until the pod is gone. `skip` neither evicts nor waits. */
type DrainAction = { readonly does: 'evict' | 'skip' } | { readonly does: 'wait'; readonly mark: DrainMark };

const EVICT: DrainAction = { does: 'evict' };
const SKIP: DrainAction = { does: 'skip' };

const GO_DURATION = /^\+?((\d+(\.\d*)?|\.\d+)(ns|[uµμ]s|ms|s|m|h))+$/;
const GO_UNITS: Readonly<Record<string, number>> = { ns: 1e-6, ms: 1, s: SECOND, m: MINUTE, h: HOUR };
const LONGEST_GO_DURATION = 2 ** 63 / 1e6;

/** Milliseconds, or 0 for what Go's ParseDuration refuses, such as `1d`. */
function goDurationOf(text: string): number {
  if (!GO_DURATION.test(text)) return 0;
  const total = [...text.matchAll(/([\d.]+)([^\d.]+)/g)].reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (GO_UNITS[unit] ?? 1e-3),
    0,
  );
  return total < LONGEST_GO_DURATION ? total : 0;
}

function doNotDisruptOf({ metadata, status }: Pod, now: number): DrainMark | undefined {
  const value = metadata.annotations?.[DO_NOT_DISRUPT] ?? '';
  const duration = goDurationOf(value);
  if (value !== 'true' && duration === 0) return undefined;
  const started = parseTime(status?.startTime);
  const until = value === 'true' || started === undefined ? undefined : started + duration;
  return until === undefined || now < until ? { on: 'annotation', key: DO_NOT_DISRUPT, value, until } : undefined;
}

function annotationOf({ metadata }: Pod, key: string, value: string): DrainMark | undefined {
  return metadata.annotations?.[key] === value ? { on: 'annotation', key, value } : undefined;
}

/** The mark that would keep Karpenter or cluster-autoscaler from evicting the pod. */
export function autoscalerMarkOf(pod: Pod, now: number): DrainMark | undefined {
  return doNotDisruptOf(pod, now) ?? annotationOf(pod, SAFE_TO_EVICT, 'false');
}

function evictUnless(mark: DrainMark | undefined, pod: Pod): DrainAction {
  return mark && !isTerminating(pod) ? { does: 'wait', mark } : EVICT;
}

function isPastDeadline({ metadata }: Pod, by: number, now: number): boolean {
  return now - (parseTime(metadata.deletionTimestamp) ?? now) > by;
}

/** Karpenter evicts the pods of DaemonSets too, unless they tolerate its taint. */
function karpenterAction(pod: Pod, taint: Taint, now: number): DrainAction {
  if (!needsKubelet(pod) || secondsTolerated(pod, taint) > 0 || isPastDeadline(pod, MINUTE, now)) return SKIP;
  const legacy = taint.key === KARPENTER_BETA_TAINT ? annotationOf(pod, DO_NOT_EVICT, 'true') : undefined;
  return evictUnless(doNotDisruptOf(pod, now) ?? legacy, pod);
}

/** The label comes first, and then the first rule that selects the pod. */
function clusterApiAction(pod: Pod, drainer: Extract<Drainer, { tool: 'Cluster API' }>, now: number): DrainAction {
  if (drainer.nodeIsUnreachable && isPastDeadline(pod, SECOND, now)) return SKIP;
  const { labels, namespace } = pod.metadata;
  const value = labels?.[DRAIN_LABEL] ?? '';
  if (/^skip$/i.test(value)) return SKIP;
  if (/^wait-?completed$/i.test(value)) return evictUnless({ on: 'label', key: DRAIN_LABEL, value }, pod);
  const rule = drainer.rules.find(
    ({ spec }) =>
      !spec?.pods?.length ||
      spec.pods.some(
        ({ selector = {}, namespaceSelector = {} }) =>
          selects(selector, labels) && selects(namespaceSelector, drainer.namespaceLabels.get(namespace)),
      ),
  );
  if (rule?.spec?.drain?.behavior === 'Skip') return SKIP;
  return evictUnless(rule?.spec?.drain?.behavior === 'WaitCompleted' ? { on: 'rule', rule } : undefined, pod);
}

export function drainActionOf(pod: Pod, drainer: Drainer, now: number): DrainAction {
  if (drainer.tool === 'Karpenter') return karpenterAction(pod, drainer.taint, now);
  // A finished pod goes at once, unless something holds it.
  if (!needsKubelet(pod) && !isTerminating(pod)) return SKIP;
  if (isSkippedByDrain(controllerOf(pod))) return SKIP;
  if (drainer.tool === 'Cluster API') return clusterApiAction(pod, drainer, now);
  return drainer.tool === 'cluster-autoscaler' ? evictUnless(annotationOf(pod, SAFE_TO_EVICT, 'false'), pod) : EVICT;
}

export function waitsForStuckPods(drainer: Drainer): boolean {
  return drainer.tool === 'Cluster API' ? !drainer.nodeIsUnreachable : drainer.tool !== 'Karpenter';
}
