// Why a node's plugin does not serve a pod.

import type { PluginFacts } from '../evidence/plugins/node-plugin.ts';
import type { Placement } from '../evidence/pods/placement.ts';
import { isTerminating, type Pod, type Workload } from '../kube/kinds.ts';
import { isPodReady, secondsTolerated, statusesOf } from '../kube/pods/pod.ts';
import { unmetPlacement } from '../kube/selector.ts';
import { earliest, latest, MINUTE, parseTime } from '../util/time.ts';
import type { RootError } from './errors.ts';
import { reportedEnd } from './pods/containers.ts';

export type PluginState =
  | { readonly code: 'unknown' | 'not-installed' }
  | { readonly code: 'running' | 'failing'; readonly pod: Pod }
  | { readonly code: 'unscheduled'; readonly pod: Pod; readonly placement: Placement }
  /** The DaemonSet has no pod for the node. `rule` is what in its template keeps it away, if that is known. */
  | { readonly code: 'no-pod'; readonly daemonSet: Workload; readonly rule?: string; readonly taint?: string };

/** The DaemonSet controller adds tolerations for these to every pod. */
const ALWAYS_TOLERATED =
  /^node\.kubernetes\.io\/(not-ready|unreachable|\w+-pressure|unschedulable|network-unavailable)$/;

export function pluginStateOf({ pod, placement, daemonSet, node, noneFound }: PluginFacts): PluginState {
  if (pod && placement) return { code: 'unscheduled', pod, placement };
  if (pod) return { code: isPodReady(pod) && !isTerminating(pod) ? 'running' : 'failing', pod };
  if (!daemonSet || !node) return { code: noneFound ? 'not-installed' : 'unknown' };
  const spec = daemonSet.spec?.template?.spec ?? {};
  const taint = node.spec?.taints?.find(
    (each) =>
      each.effect !== 'PreferNoSchedule' &&
      !ALWAYS_TOLERATED.test(each.key ?? '') &&
      secondsTolerated({ spec }, each) < Number.POSITIVE_INFINITY,
  );
  return {
    code: 'no-pod',
    daemonSet,
    rule: unmetPlacement(spec, node),
    taint: taint && `${taint.key}:${taint.effect}`,
  };
}

/** Retries can succeed once an error of these classes is fixed. */
export function isFixable(error: RootError): boolean {
  return ['forbidden', 'denied', 'unreachable', 'missing-dependency'].includes(error.class);
}

/** The pod ran on after the plugin's restart, so that was not a reboot of the node. */
export function restartedUnder(plugin: Pod, user: Pod): boolean {
  const restartedAt = restartSince(plugin, user);
  return restartedAt !== undefined && (reportedEnd(user) ?? 0) > restartedAt + MINUTE;
}

/** When the plugin last started, if that was after the pod that uses it did. */
export function restartSince(plugin: Pod, user: Pod): number | undefined {
  const startedAt = latest(statusesOf(plugin).map(({ state }) => parseTime(state?.running?.startedAt)));
  // On a new node, a pod waits for the plugin to start, and only then are its containers started.
  const usedSince = earliest(statusesOf(user).map(({ state }) => parseTime(state?.terminated?.startedAt)));
  return startedAt !== undefined && usedSince !== undefined && startedAt > usedSince ? startedAt : undefined;
}
