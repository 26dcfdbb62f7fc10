// What `recover`, `teardown` and `resolve --finalizer` hand to the runner. A plan is made afresh from the cluster on
// every run and nothing else is remembered, so a second run goes on where the first stopped.
import type { Access } from '../../cluster/client/inspection.ts';
import type { Impact } from '../../impact/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { Outcome, Reason, StepOutline } from '../../kube/operation.ts';
import { type ClusterView, type ListLookup, type Lookup, objectIn } from '../../kube/view.ts';
import type { ShownPlan } from '../../output/operation-text.ts';
import { UserError } from '../../util/errors.ts';

/** An object that keeps a step from being complete. */
export type Pending = Outcome['remaining'][number];

export type WriteResult =
  | {
      readonly state: 'written';
      /** For the Event. It completes "graceguard teardown, run by NAME, ...". */
      readonly text: string;
      readonly warning?: string | undefined;
      /** The object that the write created, with its new UID. */
      readonly object?: KubeObject | undefined;
    }
  /** It needs no write, or is gone. The step still waits while `remaining` lists it. */
  | { readonly state: 'unchanged' }
  /** Try again at the next look. */
  | { readonly state: 'later'; readonly text: string }
  /** It is named in the outcome, and no longer waited for: another object has its name, or something put it back. */
  | { readonly state: 'left-alone'; readonly reason: Reason }
  /** The whole operation stops. */
  | { readonly state: 'refused'; readonly reason: Reason };

export interface OperationStep extends StepOutline {
  /** All that it reads and writes, less the Events, which the runner adds. */
  readonly rights: readonly Access[];
  /** The test of completion, read afresh: the step is done when this is empty. It throws if it cannot tell. */
  remaining(): Promise<readonly Pending[]>;
  /** Whether a remaining object is to be written now, as of the last look. By default, each one is. */
  isDue?(object: KubeObject): boolean;
  /** Asked before each round of writes. A reason stops the operation. */
  precondition?(): Promise<Reason | undefined>;
  /** Runs once, before the step's first write. If it throws, nothing more is done. */
  prepare?(): Promise<void>;
  /** Called once for each remaining object, several at a time. A 404, a 409 or a 429 is taken as `later`. */
  write?(object: KubeObject): Promise<WriteResult>;
}

export interface Plan extends ShownPlan {
  readonly steps: readonly OperationStep[];
  /** The reason of its Events, such as `NodeRecovery`. */
  readonly eventReason: string;
  /** Namespaces that the plan deletes. Events about their content would go with them, so they are put on the Namespace. */
  readonly deletesNamespaces?: readonly string[];
  /** The impact of what is left to do, from a fresh view. The run stops before a write if that exceeds `impact`. */
  impactNow?(view: ClusterView): Promise<Impact>;
  /** Asked after `impactNow`, with its answer. A reason stops the operation. */
  refusalNow?(impact: Impact): Promise<Reason | undefined>;
  /** Asked at every look, in every step. A reason stops the operation. */
  invariant?(): Promise<Reason | undefined>;
}

/** The object, or undefined if there is none. An operation never acts on a lookup that failed. */
export function certain<T>(lookup: Lookup<T>, what: string): T | undefined {
  if (lookup.state === 'unknown') throw new UserError(`cannot read ${what}: ${lookup.reason}.`);
  return objectIn(lookup);
}

export function certainList<T>(lookup: ListLookup<T>, what: string): readonly T[] {
  if (lookup.state === 'unknown') throw new UserError(`cannot list ${what}: ${lookup.reason}.`);
  return lookup.value;
}
