import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Request, User } from '../kube/admission/request.ts';
import { gracePathOf, WorkloadTable } from '../kube/pods/workload-table.ts';
import { absentVariablesIn } from '../rules/custom/absent-variables.ts';
import { isSystemCaller, likenessKey, matcherFor } from '../rules/custom/match.ts';
import type { Mode } from '../rules/finding.ts';
import { RULES } from '../rules/index.ts';
import { type Protection, type Rule, requestKey, watchedRequests } from '../rules/rule.ts';
import { indexBy, unique } from '../util/collections.ts';
import { listNames } from '../util/text.ts';
import { BUILT_IN_AUTOMATION } from './callers.ts';
import { type Callers, type Layer, merge, type Override, type PolicyFile } from './format.ts';
import { callerMatcher, needsNamespaceLabels, type Subject } from './match.ts';
import { type CompiledOverride, Overrides } from './overrides.ts';
import { protectionOf } from './protect.ts';
import { type Settings, settingsOf } from './settings.ts';
import type { SharedKey } from './shared-keys.ts';

export interface Resolution {
  readonly settings: Settings;
  /** Overrides that may apply, left out because their selectors need labels that are not known. */
  readonly undecided: readonly Layer[];
}

interface Candidate {
  readonly rule: Rule;
  readonly matches: true | ((request: Request) => boolean);
}

export class Policy {
  readonly file: PolicyFile;
  /** The custom kinds that own pods: the built-in table, and the file's. */
  readonly workloads: WorkloadTable;
  /** Every rule, with its triggers for those kinds. The schema, the registration and the reports follow from this. */
  readonly rules: readonly Rule[];
  readonly customRules: readonly Rule[];
  readonly protections: readonly Protection[];
  /** What applies where no override does. */
  readonly base: Settings;
  readonly digest: string;
  readonly sharedKeys: readonly SharedKey[];
  readonly needsNamespaceLabels: boolean;
  readonly automation: Callers;
  readonly isAutomation: (user: User) => boolean;
  readonly #overrides: Overrides;
  readonly #forced: Layer;
  readonly #settings = new LRUCache<string, Settings>({ max: 1024 });
  readonly #rulesForAnyKind: readonly Rule[];
  readonly #rulesByRequest: Map<string, Rule[]>;
  readonly #customByRequest = new LRUCache<string, Candidate[]>({ max: 1024 });

  /**
   * `mode` replaces the file's. `audit` promises to change nothing, so it also beats every override.
   * `customRules` are the file's, which the loader compiles.
   */
  constructor(
    file: PolicyFile = {},
    mode?: Mode,
    sharedKeys: readonly SharedKey[] = [],
    customRules: readonly Rule[] = [],
  ) {
    this.sharedKeys = sharedKeys;
    const { overrides = [], automation = {} } = file;
    this.file = mode ? { ...file, mode } : file;
    this.#forced = mode === 'audit' ? { mode, events: false, watchdog: { dryRun: true } } : {};
    this.workloads = new WorkloadTable(file.workloads);
    this.protections = file.protect?.map(protectionOf) ?? [];
    this.customRules = customRules;
    const builtIn = RULES.map((rule) =>
      rule.triggersFor
        ? { ...rule, triggers: [...rule.triggers, ...this.workloads.all.flatMap(rule.triggersFor)] }
        : rule,
    );
    this.rules = [...builtIn, ...customRules];
    this.#rulesForAnyKind = builtIn.filter(({ alsoJudges }) => alsoJudges);
    this.#rulesByRequest = indexBy(builtIn, (rule) => unique(watchedRequests([rule]).map(requestKey)));
    this.base = this.under([]);
    this.digest = createHash('sha256').update(JSON.stringify(this.file)).digest('hex').slice(0, 12);
    this.needsNamespaceLabels = [
      ...overrides.map(({ match }) => match),
      ...(file.customRules ?? []).map((rule) => rule.matchConstraints),
    ].some(needsNamespaceLabels);
    this.automation = { ...automation, users: [...BUILT_IN_AUTOMATION, ...(automation.users ?? [])] };
    this.isAutomation = callerMatcher(this.automation);
    this.#overrides = new Overrides(overrides);
  }

  resolve(subject: Subject, now: number): Resolution {
    const applied: CompiledOverride[] = [];
    const undecided: Layer[] = [];
    for (const override of this.#overrides.candidatesFor(subject)) {
      const answer = now < override.expiresAt && override.matches(subject);
      if (answer) applied.push(override);
      else if (answer === undefined) undecided.push(override.layer);
    }
    if (applied.length === 0) return { settings: this.base, undecided };
    const key = applied.map(({ index }) => index).join();
    const settings = this.#settings.get(key) ?? this.under(applied.map(({ layer }) => layer));
    this.#settings.set(key, settings);
    return { settings, undecided };
  }

  rulesFor(request: Request): readonly Rule[] {
    const triggered = this.#rulesByRequest.get(requestKey(request)) ?? [];
    const others = this.#rulesForAnyKind.filter((rule) => rule.alsoJudges?.(request) && !triggered.includes(rule));
    const builtIn = others.length === 0 ? triggered : [...others, ...triggered];
    if (this.customRules.length === 0 || isSystemCaller(request)) return builtIn;
    const key = likenessKey(request);
    let candidates = this.#customByRequest.get(key);
    if (!candidates) {
      candidates = this.customRules.flatMap((rule) => {
        const matches = rule.custom && matcherFor(rule.custom.matchConstraints, request);
        return matches ? { rule, matches } : [];
      });
      this.#customByRequest.set(key, candidates);
    }
    const rules = [...builtIn];
    for (const { rule, matches } of candidates) if (matches === true || matches(request)) rules.push(rule);
    return rules;
  }

  /** What is valid in the policy, but does not do what it seems to. */
  get warnings(): string[] {
    const closed = this.customRules.filter(({ custom }) => custom?.failurePolicy === 'Fail').map(({ id }) => id);
    return [
      ...(closed.length > 0
        ? [`failurePolicy: Fail does nothing in ${listNames(closed)}. An error in a rule always warns.`]
        : []),
      ...this.customRules.flatMap(({ custom }) => (custom ? absentVariablesIn(custom) : [])),
    ];
  }

  /** The listed kinds that a rule reads, each as `workers.example.com`. The webhook must be registered for them. */
  get judgedResources(): string[] {
    return this.workloads.all
      .filter((row) => row.listed && gracePathOf(row))
      .map(({ resource, group }) => `${resource}.${group}`);
  }

  expiredOverrides(now: number): Override[] {
    return this.#overrides.all.filter(({ expiresAt }) => now >= expiresAt).map(({ layer }) => layer);
  }

  /** Whether the watchdog is in a dry run whatever overrides apply. */
  isAllDryRun(): boolean {
    return this.base.watchdog.dryRun && this.#overrides.all.every(({ layer }) => this.under([layer]).watchdog.dryRun);
  }

  /** The settings where exactly these overrides apply. */
  under(layers: readonly Layer[]): Settings {
    const merged = [this.file, ...layers, this.#forced].reduce<Layer>((base, layer) => merge(base, layer), {});
    return settingsOf(merged, this.workloads);
  }
}
