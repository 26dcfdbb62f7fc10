import type { ReportedPod, ReportedTask, ReportStatus } from '../../kube/nodes/node-report.ts';
import { type Platform, platformOf } from '../../kube/nodes/platform.ts';
import type { Step } from '../types.ts';

/** Something in a report that bears on why a pod does not end. */
export interface Finding {
  readonly text: string;
  readonly steps: readonly Step[];
  /** It is wrong at any time. Anything else is normal until the pod's deadline has passed. */
  readonly isFault: boolean;
}

/** What findings are made from. A ghost has no spec, and so no names for its containers and volumes. */
export interface Scene {
  readonly node: string;
  readonly platform: Platform;
  readonly status: ReportStatus;
  readonly pod: ReportedPod;
  containerName(id: string | undefined): string | undefined;
  /** Such as `volume data`, from a mount's path on the host or in a container. */
  volumeAt(path: string): string | undefined;
}

/** A scene from the report alone. */
export function bareScene(node: string, status: ReportStatus, pod: ReportedPod = {}): Scene {
  return {
    node,
    platform: platformOf(undefined),
    status,
    pod,
    containerName: () => undefined,
    volumeAt: () => undefined,
  };
}

export function processName({ pid, name }: ReportedTask): string {
  return `${pid} (${name})`;
}

export function stepOn({ node }: Scene, code: Step['code'], text: string, command: string | undefined): Step {
  return { code, text: `On ${node}, ${text}${command ? '' : '.'}`, command };
}

/** To `kill`, 0 and negative numbers mean whole groups, and 1 is the host's init. */
export function killCommand(signal: string, { pid = 0 }: ReportedTask): string | undefined {
  return Number.isSafeInteger(pid) && pid > 1 ? `kill -${signal} ${pid}` : undefined;
}
