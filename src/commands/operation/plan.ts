// What an operation hands to the runner. Each run makes its plan from the cluster and remembers nothing else, so a
// second run continues where the first stopped.
import type { Access } from '../../cluster/client/inspection.ts';
import type { Impact } from '../../impact/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { type ClusterView, type ListLookup, type Lookup, objectIn } from '../../kube/view.ts';
import type { Pending, PlanOutline, StepOutline } from '../../output/operation.ts';
import { UserError } from '../../util/errors.ts';

export function pending(objects: readonly KubeObject[], text: string): Pending[] {
  return objects.map((object) => ({ object, text }));
}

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
  /** Try again at the next poll. */
  | { readonly state: 'later'; readonly text: string }
  /** Another object has its name. The outcome lists it, and the step no longer waits for it. */
  | { readonly state: 'left-alone'; readonly reason: Refusal };

export interface OperationStep extends StepOutline {
  /** The permissions for its reads and writes. The runner adds those for Events. */
  readonly rbac?: readonly Access[];
  /** Read again at every poll. The step is done when this is empty. Throws if a read fails. */
  remaining(): Promise<readonly Pending[]>;
  /** Whether a remaining object is to be written now, as of the last poll. By default, each one is. */
  isDue?(object: KubeObject): boolean;
  /** Called before each round of writes. A refusal stops the operation. */
  precondition?(): Promise<Refusal | undefined>;
  /** Runs once, before the step's first write. If it throws, nothing more is done. */
  prepare?(): Promise<void>;
  /** Called once for each remaining object, several at a time. A 404, a 409 or a 429 counts as `later`. */
  write?(object: KubeObject): Promise<WriteResult>;
}

export interface Plan extends PlanOutline {
  readonly steps: readonly OperationStep[];
  /** The reason of its Events, such as `NodeRecovery`. */
  readonly eventReason: string;
  /** Events in these namespaces would be deleted too, so they are written on the Namespace instead. */
  readonly deletesNamespaces?: readonly string[];
  /** The impact of what is left to do, from a fresh view. The run stops before a write if that exceeds `impact`. */
  impactNow?(view: ClusterView): Promise<Impact>;
  /** Called with the answer of `impactNow`. A refusal stops the operation. */
  refusalNow?(impact: Impact): Promise<Refusal | undefined>;
  /** Called at every poll, in every step. A refusal stops the operation. */
  invariant?(): Promise<Refusal | undefined>;
}

export class RefusalError extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.text);
    this.refusal = refusal;
  }
}

export function refuseOn(refusal: Refusal | undefined): void {
  if (refusal) throw new RefusalError(refusal);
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
