import type { DiagnosisSettings } from '../evidence/reader.ts';
import type { WorkloadTable } from '../kube/pods/workload-table.ts';
import type { Action, Mode } from '../rules/finding.ts';
import type { OptionSchema, Rule } from '../rules/rule.ts';
import { parseDuration } from '../util/time.ts';
import { type Layer, merge, type Watchdog } from './format.ts';

export const DEFAULT_MODE: Mode = 'warn';

export const WATCHDOG_DEFAULTS: Omit<Watchdog<string>, 'dryRun'> = {
  stuckAfter: '60s',
  trustCloudShutdown: false,
  notify: { urlFromEnv: undefined, after: '5m', format: 'json', rebootHold: '15m' },
  resolve: {
    enabled: false,
    after: '5m',
    maxPerMinute: 10,
    causes: ['node-fenced', 'node-rebooted', 'network-teardown', 'kubelet-rejected', 'not-reaped'],
    replaceablePods: false,
  },
};

export interface RuleSettings<Options = object> {
  readonly action: Action;
  readonly denyAutomation: boolean;
  readonly options: Options;
}

export interface WatchdogSettings extends DiagnosisSettings, Watchdog<number> {
  /** `stuckAfter` as the policy spells it, for the pod annotation. */
  readonly stuckAfterText: string;
}

/** The policy as it applies to one object and caller, with every default filled in. */
export interface Settings {
  readonly mode: Mode;
  /** Ends every denial. */
  readonly contact: string | undefined;
  /** Its limits, if it is on. */
  readonly breakGlass: false | { readonly maxDuration: number | undefined; readonly requireReason: boolean };
  /** Whether findings become Events. */
  readonly events: boolean;
  readonly watchdog: WatchdogSettings;
  rule<Options>(rule: Rule<Options>): RuleSettings<Options>;
}

function ruleSettings(rule: Rule, layer: Layer): RuleSettings {
  const { action = rule.action, denyAutomation = rule.denyAutomation, ...chosen } = layer.rules?.[rule.id] ?? {};
  const defaults = Object.entries((rule.options ?? {}) as Record<string, OptionSchema<unknown>>).map(
    ([name, schema]) => [name, schema.default],
  );
  return { action, denyAutomation: denyAutomation ?? false, options: { ...Object.fromEntries(defaults), ...chosen } };
}

function watchdogSettings({ watchdog, mode }: Layer, workloads: WorkloadTable): WatchdogSettings {
  const filled = merge<unknown>({ ...WATCHDOG_DEFAULTS, dryRun: mode === 'audit' }, watchdog) as Watchdog<string>;
  const { stuckAfter, notify, resolve } = filled;
  const milliseconds = (text: string): number => parseDuration(text) ?? 0;
  return {
    ...filled,
    workloads,
    stuckAfter: milliseconds(stuckAfter),
    stuckAfterText: stuckAfter,
    notify: { ...notify, after: milliseconds(notify.after), rebootHold: milliseconds(notify.rebootHold) },
    resolve: { ...resolve, after: milliseconds(resolve.after) },
  };
}

export function settingsOf(layer: Layer, workloads: WorkloadTable): Settings {
  const mode = layer.mode ?? DEFAULT_MODE;
  const { maxDuration, requireReason = false } = typeof layer.breakGlass === 'object' ? layer.breakGlass : {};
  const rules = new Map<string, RuleSettings>();
  return {
    mode,
    contact: layer.contact,
    breakGlass: layer.breakGlass !== false && { maxDuration: parseDuration(maxDuration), requireReason },
    events: layer.events ?? mode !== 'audit',
    watchdog: watchdogSettings(layer, workloads),
    rule<Options>(rule: Rule<Options>) {
      let known = rules.get(rule.id);
      if (!known) {
        known = ruleSettings(rule as Rule, layer);
        rules.set(rule.id, known);
      }
      return known as RuleSettings<Options>;
    },
  };
}
