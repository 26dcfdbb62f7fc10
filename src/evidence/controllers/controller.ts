// What the search says about the controller of a finalizer.

export interface WorkloadName {
  readonly namespace: string | undefined;
  /** Such as `deployment/widget-operator`. */
  readonly name: string;
}

/** The RBAC rule that a controller needs to remove its finalizer, and does not have. */
export interface MissingRule {
  readonly serviceAccount: { readonly namespace: string; readonly name: string };
  readonly apiGroup: string;
  readonly resource: string;
  readonly verbs: readonly string[];
  /** Grants the rule. */
  readonly command: string;
}

export interface Controller {
  /** `gone` needs positive evidence and a complete search. A search that found nothing is `unknown`. */
  readonly state: 'gone' | 'failing' | 'running' | 'unknown';
  /** Every lookup of the search succeeded. False too where nothing is searched, as for a cloud's own controller. */
  readonly complete: boolean;
  /** The workload, such as `deployment/widget-operator`. With `unknown`, it is the most likely one. */
  readonly name?: string | undefined;
  readonly namespace?: string | undefined;
  /** The health of that workload, where the state is `unknown` only because RBAC could not be read. */
  readonly likely?: 'failing' | 'running' | 'unknown' | undefined;
  /** The kind is built in, and only a name in common with the finalizer's project points to the workload. */
  readonly guessed?: boolean;
  /** Why its pod does not run, where its log cannot say. */
  readonly trouble?: 'memory' | 'image' | 'settings' | 'unscheduled' | 'refused';
  /** Its pod is ready, but nothing renews its leader Lease, so it may be doing no work. */
  readonly leaderless?: boolean;
  /** A cloud provider runs it, so it has no workload and no log to read. */
  readonly hosted?: boolean | undefined;
  /** The Terminating namespace that it ran in, and was deleted with. It cannot be started there again. */
  readonly ranIn?: string;
  /** Its project has moved the kind to another API group. */
  readonly moved?: boolean;
  /** For one that is `gone` with no workload: the ServiceAccount that it left behind. */
  readonly leftAccount?: MissingRule['serviceAccount'];
  /** How the state is known. It has no capital and no full stop. */
  readonly clue: string;
  /** The workloads that could be it, best first: when several fit, or when none fits well enough to be named. */
  readonly candidates?: readonly WorkloadName[] | undefined;
  /** Other running workloads with a controller's RBAC on the object. Their logs may tell what its own does not. */
  readonly partners?: readonly WorkloadName[] | undefined;
  /** The command that reads its log. */
  readonly logs?: string | undefined;
  /** The command that scales it up from 0 replicas. The state may be `gone` or `unknown`. */
  readonly start?: string | undefined;
  readonly missingRule?: MissingRule | undefined;
  /** The latest error in its log, or else in the object's Events and conditions. */
  readonly lastError?: string | undefined;
}

/** `resolve --finalizer` needs `--skip-cleanup` unless the controller is gone and cannot be scaled up. */
export function needsSkipCleanup({ state, start }: Controller): boolean {
  return state !== 'gone' || start !== undefined;
}

/** A complete search found nothing that could be the controller. That is no proof that it is gone. */
export function foundNoController({ state, complete, name, candidates }: Controller): boolean {
  return state === 'unknown' && complete && name === undefined && !candidates?.length;
}

/** It may neither watch nor update the object. Either its whole role is gone, or it is not the controller. */
export function hasNoAccess({ missingRule }: Controller): boolean {
  return ['watch', 'update'].every((verb) => missingRule?.verbs.includes(verb));
}

/** Nothing helps until it is started or fixed. */
export function isDown({ state, likely, start }: Controller): boolean {
  return state === 'gone' || (likely ?? state) === 'failing' || start !== undefined;
}
