// A policy file as it is written, once it has passed the schema.

import type { PodCause } from '../diagnosis/types.ts';
import type { WorkloadEntry } from '../kube/pods/workload-table.ts';
import type { CustomRuleSpec } from '../rules/custom/spec.ts';
import type { Action, Mode } from '../rules/finding.ts';
import type { Protection } from '../rules/rule.ts';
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
  readonly contact?: string;
  readonly breakGlass?: boolean | { readonly maxDuration?: string; readonly requireReason?: boolean };
  readonly events?: boolean;
  readonly rules?: Readonly<Record<string, RuleSection>>;
  readonly watchdog?: { readonly [Key in keyof Watchdog<string>]?: Partial<Watchdog<string>[Key]> };
}

export type ProtectEntry = Protection['entry'];
export type Match = ProtectEntry['match'];
export type Callers = Pick<Match, 'users' | 'groups'>;

export interface Override extends Layer {
  readonly match: Match;
  readonly reason?: string;
  readonly expires?: string;
}

export interface PolicyFile extends Layer {
  readonly automation?: Callers;
  readonly workloads?: readonly WorkloadEntry[];
  readonly protect?: readonly ProtectEntry[];
  readonly customRules?: readonly CustomRuleSpec[];
  readonly overrides?: readonly Override[];
}

/** The lists that add up across files, so that no team's file drops another's entries. */
export const ADDED_LISTS = ['workloads', 'protect', 'customRules', 'overrides'] as const;

/** Key by key. A list replaces a list. */
export function merge<T>(base: T, over: T): T {
  if (!isRecord(base) || !isRecord(over)) return over ?? base;
  const keys = Object.keys({ ...base, ...over });
  return Object.fromEntries(keys.map((key) => [key, merge(base[key], over[key])])) as T;
}
