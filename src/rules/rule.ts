import type { DiagnosisSettings } from '../evidence/reader.ts';
import type { Operation, Request, User } from '../kube/admission/request.ts';
import type { LabelSelector, Metadata, ResourceType } from '../kube/kinds.ts';
import type { WorkloadKind, WorkloadTable } from '../kube/pods/workload-table.ts';
import type { ClusterView } from '../kube/view.ts';
import type { Labels } from '../util/prune.ts';
import type { CustomRuleSpec, Validation, VariableUse } from './custom/spec.ts';
import type { Action } from './finding.ts';
import type { RecentDeletes } from './shared/recent-deletes.ts';

/** Requests that a rule must see. The webhook registration is derived from these. */
export interface Trigger {
  readonly group: string;
  /** Such as `pods` or `pods/eviction`. */
  readonly resources: readonly string[];
  readonly operations: readonly Operation[];
  /** CEL that is true whenever the rule could fire. The API server sends no other request. */
  readonly when?: string;
  /** A kind of the workload table, which is served at versions that we cannot know. */
  readonly custom?: boolean;
}

/** Puts names, and any note, in brackets. A warning that is too long drops these first. */
export type Aside = (names: readonly string[], note?: string) => string;

/** What a rule reports. The policy decides whether to warn or deny. */
export interface Problem {
  /** What will go wrong, and to what. */
  readonly message: string | ((aside: Aside) => string);
  /** What was not checked. It is kept even when a warning is shortened. */
  readonly caveat?: string | undefined;
  /** What to do instead. A command comes last, so that it can be pasted. */
  readonly fix: string;
  /** Takes the place of `fix` where the request is really carried out. It must not be longer. */
  readonly lateFix?: string | undefined;
  /** A sentence that ends in one of our own commands, where that does more than the fix. */
  readonly operation?: string | undefined;
  /** The field concerned, such as `spec.replicas`. */
  readonly path?: string | undefined;
  /** The seconds of a grace period that is over the limit. It is logged, so that `report` can suggest a limit. */
  readonly excessiveGrace?: number | undefined;
  /** Why it is never denied: the `rule` treats this case as mild, a `lookup` failed, or a custom rule had an `error`. */
  readonly onlyWarn?: 'rule' | 'lookup' | 'error' | undefined;
  /** A custom rule could not be evaluated, so this is no verdict on the request. */
  readonly errored?: boolean;
  /** Another object whose break glass lets the request pass. It stands in for the request's own. */
  readonly excusedBy?: Metadata;
  /** The status of a denial, if not `Forbidden`. */
  readonly reason?: Validation['reason'] | undefined;
}

export type Problems = Problem | readonly Problem[];

/** What an entry of `protect`, or an override, applies to. */
interface Match {
  readonly namespaces?: readonly string[];
  readonly kinds?: readonly string[];
  readonly names?: readonly string[];
  readonly namespaceSelector?: LabelSelector;
  readonly objectSelector?: LabelSelector;
  readonly users?: readonly string[];
  readonly groups?: readonly string[];
}

/** One entry of the policy's `protect`. */
export interface Protection {
  readonly entry: {
    readonly match: Match;
    readonly reason?: string;
    readonly starts?: string;
    readonly expires?: string;
  };
  isActive(now: number): boolean;
  /** Whether it may cover any object of this type, in this namespace or, with none given, anywhere. */
  mayCover(type: ResourceType, namespace: string | undefined): boolean;
  /** Undefined where the answer needs labels that are not known. A Namespace is in itself. */
  covers(subject: {
    readonly kind: string;
    readonly group?: string | undefined;
    readonly namespace: string | undefined;
    readonly name: string;
    readonly labels: Labels | undefined;
    readonly namespaceLabels?: Labels | undefined;
    readonly user?: User | undefined;
  }): boolean | undefined;
}

/** How one request's custom rules share the webhook's one thread with the other requests. */
export interface Turns {
  /** How many steps the next rule may take at once. */
  quickSteps(): number;
  used(steps: number): void;
  /** Runs the work when its turn comes. If that is too late, it gives `otherwise`. */
  wait<T>(ruleId: string, work: () => T | Promise<T>, otherwise: T): Promise<T>;
}

/** All that a custom rule needs. */
export interface CustomContext {
  readonly view: ClusterView;
  /** The time by which rules, overrides and exceptions go, where the view shows an earlier moment. */
  readonly now?: number;
  /** Of the request's namespace. If they are not given, they are looked up when an override or a rule needs them. */
  readonly namespaceLabels?: Labels | undefined;
  /** Only the webhook has other requests to answer meanwhile. */
  readonly turns?: Turns;
}

export interface CustomRule extends CustomRuleSpec {
  readonly uses: readonly VariableUse[];
  readonly check: (request: Request, context: CustomContext) => Problem[] | Promise<Problem[]>;
}

export interface RuleContext<Options> {
  readonly now: number;
  readonly protections: readonly Protection[];
  /** Whether an object has break glass for this rule, in a form that the policy honours. */
  readonly isExcused: (metadata: Metadata) => boolean;
  /** Undefined where a request is judged alone. */
  readonly deletes?: RecentDeletes | undefined;
  readonly options: Options;
  readonly view: ClusterView;
  readonly diagnosis: DiagnosisSettings;
  readonly workloads: WorkloadTable;
  /** Another rule's options, so that the two do not give opposite advice. */
  readonly optionsOf: <Others>(rule: Rule<Others>) => Others;
}

export interface OptionSchema<T> {
  readonly description: string;
  readonly default: T;
  readonly [keyword: string]: unknown;
}

export interface Rule<Options = object> {
  readonly id: string;
  readonly summary: string;
  readonly action: Action;
  /** What the policy says, for a rule that is not built in. */
  readonly custom?: CustomRule;
  readonly denyAutomation?: boolean;
  /** The id of another rule. Where that one fires, this one reports nothing. */
  readonly yieldsTo?: string;
  readonly triggers: readonly Trigger[];
  /** Its further triggers for one kind of the workload table. */
  readonly triggersFor?: (row: WorkloadKind) => readonly Trigger[];
  /** Requests of any kind that it judges if they come. They are not registered for its sake. */
  readonly alsoJudges?: (request: Request) => boolean;
  readonly options?: { readonly [Name in keyof Options]: OptionSchema<Options[Name]> };
  /** What is wrong with options that are each valid alone. */
  conflictIn?(options: Options): string | undefined;
  check(request: Request, context: RuleContext<Options>): Problems | Promise<Problems>;
  /** For a rule that counts requests. Its `check` must be synchronous. */
  onAllowed?(request: Request, context: Pick<RuleContext<Options>, 'options' | 'deletes' | 'now'>): void;
}

export type WatchedRequest = Pick<Trigger, 'group' | 'when' | 'custom'> & {
  rule: Rule;
  resource: string;
  operation: Operation;
};

export function requestKey({ operation, group, resource }: Pick<Request, 'operation' | 'group' | 'resource'>): string {
  return `${operation} ${group}/${resource}`;
}

export function watchedRequests(rules: readonly Rule[]): WatchedRequest[] {
  return rules.flatMap((rule) =>
    rule.triggers.flatMap(({ resources, operations, ...rest }) =>
      resources.flatMap((resource) => operations.map((operation) => ({ ...rest, rule, resource, operation }))),
    ),
  );
}
