import type { ClaimLookup } from '../../evidence/storage/storage.ts';
import type { Pod } from '../../kube/kinds.ts';
import type { ReportedPod, ReportedTask, ReportStatus } from '../../kube/nodes/node-report.ts';
import type { Platform } from '../../kube/nodes/platform.ts';
import { type PlainStepCode, type Step, step } from '../explanation.ts';

export interface Scene {
  readonly node: string;
  readonly platform: Platform;
  readonly status: ReportStatus;
  readonly seen: ReportedPod;
  /** These give names to containers and volumes. A pod that is gone from the API has neither. */
  readonly pod?: Pod;
  readonly claims?: readonly ClaimLookup[];
}

export interface DescribedFinding {
  readonly text: string;
  readonly steps: readonly Step[];
}

export function processName({ pid, name }: ReportedTask): string {
  return `${pid} (${name})`;
}

export function stepOn({ node }: Scene, code: PlainStepCode, text: string, command: string | undefined): Step {
  return step(code, `On ${node}, ${text}${command ? '' : '.'}`, command);
}

/** To `kill`, 0 and negative numbers mean whole groups, and 1 is the host's init. */
export function killCommand(signal: string, { pid = 0 }: ReportedTask): string | undefined {
  return Number.isSafeInteger(pid) && pid > 1 ? `kill -${signal} ${pid}` : undefined;
}
