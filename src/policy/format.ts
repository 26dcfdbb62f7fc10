// A policy file as it is written, once it has passed the schema.

import type { PodCause } from '../diagnosis/types.ts';
import type { LabelSelector } from '../kube/kinds.ts';
import type { WorkloadEntry } from '../kube/pods/workload-table.ts';
import type { Action, Mode } from '../rules/finding.ts';
import { isRecord } from '../util/prune.ts';

export const API_VERSION = 'graceguard.dev/v1';
export const NOTIFY_FORMATS = ['json', 'slack', 'alertmanager'] as const;

export type NotifyFormat = (typeof NOTIFY_FORMATS)[number];

interface RuleSection {
  readonly action?: Action;
  readonly denyAutomation?: boolean;
  readonly [option: string]: unknown;
}

/** `Time` is a duration: text in a file, and milliseconds once it is parsed. */
export interface Watchdog<Time> {
  readonly stuckAfter: Time;
  readonly dryRun: boolean;
  readonly trustCloudShutdown: boolean;
  readonly clusterName?: string;
  readonly notify: Readonly<{ after: Time; urlFromEnv: string | undefined; format: NotifyFormat; rebootHold: Time }>;
  readonly resolve: Readonly<{
    enabled: boolean;
    after: Time;
    maxPerMinute: number;
    causes: readonly PodCause[];
    replaceablePods: boolean;
  }>;
}

export interface Layer {
  readonly mode?: Mode;
  readonly breakGlass?: boolean;
  readonly events?: boolean;
  readonly rules?: Readonly<Record<string, RuleSection>>;
  readonly watchdog?: { readonly [Key in keyof Watchdog<string>]?: Partial<Watchdog<string>[Key]> };
}

export interface Callers {
  readonly users?: readonly string[];
  readonly groups?: readonly string[];
}

export interface Match extends Callers {
  readonly namespaces?: readonly string[];
  readonly kinds?: readonly string[];
  readonly names?: readonly string[];
  readonly namespaceSelector?: LabelSelector;
  readonly objectSelector?: LabelSelector;
}

export interface Override extends Layer {
  readonly match: Match;
  readonly reason?: string;
  readonly expires?: string;
}

export interface PolicyFile extends Layer {
  readonly automation?: Callers;
  readonly workloads?: readonly WorkloadEntry[];
  readonly overrides?: readonly Override[];
}

/** Key by key. A list replaces a list. */
export function merge<T>(base: T, over: T): T {
  if (!isRecord(base) || !isRecord(over)) return over ?? base;
  const keys = Object.keys({ ...base, ...over });
  return Object.fromEntries(keys.map((key) => [key, merge(base[key], over[key])])) as T;
}
