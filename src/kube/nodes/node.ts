import { earliest, MINUTE, parseTime, SECOND } from '../../util/time.ts';
import { type Condition, conditionOf, type Lease, type Node, type Taint } from '../kinds.ts';
import { kubectl } from '../kubectl.ts';

export const NODE_LEASES = 'kube-node-lease';
export const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';
export const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
export const CLOUD_SHUTDOWN = 'node.cloudprovider.kubernetes.io/shutdown';

const DEFAULT_LEASE_SECONDS = 40;
/** A kubelet posts its status every five minutes even when nothing has changed. */
const STATUS_STALE_AFTER = 11 * MINUTE;

export function readyCondition(node: Node): Condition | undefined {
  return conditionOf(node, 'Ready');
}

export function isReady(node: Node): boolean {
  return readyCondition(node)?.status === 'True';
}

/** The 31 of v1.31.2. Undefined if the Node does not say. */
export function kubeletMinorOf(node: Node | undefined): number | undefined {
  const minor = /^v?1\.(\d{1,3})/.exec(node?.status?.nodeInfo?.kubeletVersion ?? '')?.[1];
  return minor === undefined ? undefined : Number(minor);
}

export function taintOf(node: Node, key: string): Taint | undefined {
  return node.spec?.taints?.find((taint) => taint.key === key);
}

export function noExecuteTaints(node: Node | undefined): Taint[] {
  return node?.spec?.taints?.filter(({ effect }) => effect === 'NoExecute') ?? [];
}

export function fenceCommand(nodeName: string): string {
  return kubectl(undefined, 'taint', 'node', nodeName, `${OUT_OF_SERVICE}=nodeshutdown:NoExecute`);
}

export function liftCommand(nodeName: string): string {
  return kubectl(undefined, 'taint', 'node', nodeName, `${OUT_OF_SERVICE}-`);
}

export function uncordonCommand(...nodeNames: string[]): string {
  return kubectl(undefined, 'uncordon', ...nodeNames);
}

export function drainCommand(nodeName: string): string {
  return kubectl(undefined, 'drain', nodeName, '--ignore-daemonsets');
}

export interface NodeHealth {
  readonly ready: 'True' | 'False' | 'Unknown';
  /** `ahead` is a renewal dated in the future: the node's clock is wrong, so its Lease says nothing. */
  readonly lease: 'fresh' | 'lapsed' | 'ahead' | 'none';
  readonly renewedAt: number | undefined;
  /** Ready is not Unknown and the Lease has not lapsed. Without a Lease this goes by Ready alone. */
  readonly heartbeating: boolean;
  /** The heartbeat is backed by a recent, believable time. */
  readonly current: boolean;
  /** When the node stopped being both Ready and heartbeating. */
  readonly downSince: number | undefined;
}

export function leaseState(lease: Lease | undefined, now: number): NodeHealth['lease'] {
  const renewedAt = parseTime(lease?.spec?.renewTime);
  if (renewedAt === undefined) return 'none';
  const duration = (lease?.spec?.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * SECOND;
  if (renewedAt - now > duration) return 'ahead';
  return now - renewedAt > duration ? 'lapsed' : 'fresh';
}

export function healthOf(node: Node, nodeLease: Lease | undefined, now: number): NodeHealth {
  const condition = readyCondition(node);
  const ready = condition?.status === 'True' || condition?.status === 'False' ? condition.status : 'Unknown';
  const renewedAt = parseTime(nodeLease?.spec?.renewTime);
  const lease = leaseState(nodeLease, now);
  const heartbeating = ready !== 'Unknown' && lease !== 'lapsed';
  const statusIsRecent = now - (parseTime(condition?.lastHeartbeatTime) ?? now) <= STATUS_STALE_AFTER;
  const downSince = earliest([
    ready === 'True' ? undefined : (parseTime(condition?.lastTransitionTime) ?? 0),
    lease === 'lapsed' ? renewedAt : undefined,
  ]);
  const current = heartbeating && (lease === 'fresh' || (lease === 'none' && statusIsRecent));
  return { ready, lease, renewedAt, heartbeating, current, downSince };
}

/** The node is NotReady only because its network plugin is not. */
export function lacksNetwork(node: Node | undefined): boolean {
  const message = (node && readyCondition(node)?.message) ?? '';
  return /NetworkPluginNotReady/.test(message) && !/PLEG|runtime is down|shutting down/.test(message);
}

/** What the kubelet and node-problem-detector report as wrong, apart from Ready. */
export function problemsOfNode(node: Node | undefined): string[] {
  const isProblem = /Pressure$|Deadlock|Readonly|ReadOnly|Corrupt|Unhealthy|Problem|^Frequent|Hung/;
  return (node?.status?.conditions ?? []).flatMap(({ type = '', status }) =>
    status === 'True' && isProblem.test(type) ? type : [],
  );
}
