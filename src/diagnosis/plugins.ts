// Why a node's plugin does not serve a pod, and the errors of a node that have a known repair.

import type { PluginFacts } from '../evidence/plugins/node-plugin.ts';
import type { Placement } from '../evidence/pods/placement.ts';
import { isTerminating, type Pod, type Workload } from '../kube/kinds.ts';
import { isPodReady, secondsTolerated, statusesOf } from '../kube/pods/pod.ts';
import { unmetPlacement } from '../kube/selector.ts';
import { earliest, latest, parseTime } from '../util/time.ts';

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

const NETWORK_FAULTS = {
  /** The runtime fails before it calls the plugin, or after the plugin has answered. */
  checkpoint: /could not retrieve port mappings|checkpoint is (not found|corrupted)/,
  namespace: /failed to (remove network namespace|check network namespace closed)/,
  credentials:
    /Unauthorized|token (has |is )?expired|certificate has expired|asked for the client to provide credentials/i,
  binary: /failed to find plugin/,
  config: /cni (plugin not initialized|config uninitialized)|no CNI configuration file/i,
};

const MOUNT_FAULTS = {
  'dead-daemon': /transport endpoint is not connected|software caused connection abort/i,
  'dead-server': /stale (NFS )?file handle|host is down|input\/output error/i,
  'call-hangs': /operation (with the given .* )?already (exists|in progress)|operation pending/i,
  busy: /(target|device) is busy|device or resource busy/i,
  'not-empty': /directory not empty/i,
  'other-node': /is still being used|already (mounted|published|staged) (on|to|by) (another|a different) node/i,
};

export type NetworkFault = keyof typeof NETWORK_FAULTS;
export type MountFault = keyof typeof MOUNT_FAULTS;

function faultIn<F extends string>(faults: Readonly<Record<F, RegExp>>, message: string): F | undefined {
  return (Object.keys(faults) as F[]).find((fault) => faults[fault].test(message));
}

export function networkFaultIn(message: string): NetworkFault | undefined {
  return faultIn(NETWORK_FAULTS, message);
}

export function mountFaultIn(message: string): MountFault | undefined {
  return faultIn(MOUNT_FAULTS, message);
}

export function isRuntimeFault(fault: NetworkFault | undefined): boolean {
  return fault === 'checkpoint' || fault === 'namespace';
}

/** The innermost plugin that an error names. Multus quotes the error of the plugin that it delegates to. */
export function networkPluginIn(message: string): string | undefined {
  return [...message.matchAll(/plugin type=[\\"]*([\w.-]+)/g)].at(-1)?.[1];
}

/** When the plugin last started, if that was after the pod that uses it did. */
export function restartSince(plugin: Pod, user: Pod): number | undefined {
  const startedAt = latest(statusesOf(plugin).map(({ state }) => parseTime(state?.running?.startedAt)));
  // On a new node, a pod waits for the plugin to start, and only then are its containers started.
  const usedSince = earliest(statusesOf(user).map(({ state }) => parseTime(state?.terminated?.startedAt)));
  return startedAt !== undefined && usedSince !== undefined && startedAt > usedSince ? startedAt : undefined;
}
