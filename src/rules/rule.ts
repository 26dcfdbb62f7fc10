import type { DiagnosisSettings } from '../diagnosis/types.ts';
import type { Operation, Request } from '../kube/admission/request.ts';
import type { WorkloadKind, WorkloadTable } from '../kube/pods/workload-table.ts';
import type { ClusterView } from '../kube/view.ts';

/** Requests that a rule must see. The webhook registration is derived from these. */
export interface Trigger {
  readonly group: string;
  /** Such as `pods` or `pods/eviction`. */
  readonly resources: readonly string[];
  readonly operations: readonly Operation[];
  /** CEL that is true whenever the rule could fire, so that the API server keeps other requests to itself. */
  readonly when?: string;
  /** A kind of the workload table, which is served at versions that we cannot know. */
  readonly custom?: boolean;
}

/** Puts names in brackets, with any note after them. A warning that is too long gives these up first. */
export type Aside = (names: readonly string[], note?: string) => string;

/** What a rule reports. How hard to object is the policy's business. */
export interface Problem {
  /** What will go wrong, and to what. */
  readonly message: string | ((aside: Aside) => string);
  /** What was not checked. No shortening drops it. */
  readonly caveat?: string | undefined;
  /** What to do instead. A command comes last, so that it can be pasted. */
  readonly fix: string;
  /** A sentence that ends in one of our own commands, where that does more than the fix. */
  readonly operation?: string | undefined;
  readonly path?: string;
  /** Never more than a warning: the `rule` holds this case to be mild, or a `lookup` that a denial needs failed. */
  readonly onlyWarn?: 'rule' | 'lookup' | undefined;
}

/** Most rules report one at most. An empty list is none. */
export type Problems = Problem | readonly Problem[];

export interface RuleContext<Options> {
  readonly options: Options;
  readonly view: ClusterView;
  readonly diagnosis: DiagnosisSettings;
  readonly workloads: WorkloadTable;
  /** Another rule's, so that the two do not give opposite advice. */
  readonly optionsOf: <Others>(rule: Rule<Others>) => Others;
}

/** The JSON Schema of one option. */
export interface OptionSchema<T> {
  readonly description: string;
  readonly default: T;
  readonly [keyword: string]: unknown;
}

export interface Rule<Options = object> {
  readonly id: string;
  readonly summary: string;
  readonly action: 'warn' | 'deny';
  readonly denyAutomation?: boolean;
  /** A rule that says nothing more where this other one fires. */
  readonly yieldsTo?: string;
  readonly triggers: readonly Trigger[];
  /** Its further triggers for one kind of the workload table. */
  readonly triggersFor?: (row: WorkloadKind) => readonly Trigger[];
  readonly options?: { readonly [Name in keyof Options]: OptionSchema<Options[Name]> };
  /** What is wrong with options that are each valid alone. */
  conflictIn?(options: Options): string | undefined;
  check(request: Request, context: RuleContext<Options>): Problems | Promise<Problems>;
}

export function withWorkloads(rule: Rule, { all }: WorkloadTable): Rule {
  return rule.triggersFor ? { ...rule, triggers: [...rule.triggers, ...all.flatMap(rule.triggersFor)] } : rule;
}

export type WatchedRequest = Pick<Trigger, 'group' | 'when' | 'custom'> & {
  rule: Rule;
  resource: string;
  operation: Operation;
};

export function watchedRequests(rules: readonly Rule[]): WatchedRequest[] {
  return rules.flatMap((rule) =>
    rule.triggers.flatMap(({ resources, operations, ...rest }) =>
      resources.flatMap((resource) => operations.map((operation) => ({ ...rest, rule, resource, operation }))),
    ),
  );
}
