// An operation's plan and outcome as plain data, which is all that the formats see.
import type { Impact } from '../impact/types.ts';
import type { KubeObject } from '../kube/kinds.ts';
import type { Refusal } from '../kube/refusal.ts';

export interface StepOutline {
  /** For programs, such as `fence`. */
  readonly code: string;
  /** An instruction with no full stop. */
  readonly description: string;
  /** The same step in plain kubectl. */
  readonly commands?: readonly string[];
  /** What it covers, as seen when the plan was made. */
  readonly objects?: readonly KubeObject[];
}

export interface PlanOutline {
  /** The command, such as `recover`. */
  readonly operation: string;
  /** One line with no full stop. */
  readonly title: string;
  /** What the user should know before confirming. */
  readonly notes: readonly string[];
  /** Why it must not start. With any, nothing is written. */
  readonly refusals: readonly Refusal[];
  readonly steps: readonly StepOutline[];
  /** What the steps delete. Undefined for an operation that deletes nothing. */
  readonly impact?: Impact | undefined;
  /** Printed when every step is done. */
  readonly closing: string;
}

export interface StepOutcome {
  readonly state: 'not-started' | 'unfinished' | 'done';
  readonly written: readonly KubeObject[];
  readonly leftAlone: readonly { readonly object: KubeObject; readonly reason: Refusal }[];
}

/** An object that a step still waits for. */
export interface Pending {
  readonly object: KubeObject;
  /** Follows the object's name, as in `is still attached`. */
  readonly text: string;
}

export interface Outcome {
  readonly result: 'done' | 'dry-run' | 'refused' | 'declined' | 'timed-out' | 'interrupted' | 'failed';
  /** Why it was refused, or failed. */
  readonly reasons: readonly Refusal[];
  /** One for each step of the plan. */
  readonly steps: readonly StepOutcome[];
  readonly remaining: readonly Pending[];
  /** The caller, as the API server names them. */
  readonly user: string | undefined;
  /** What went wrong without stopping it, such as an Event that could not be written. */
  readonly warnings: readonly string[];
  /** For a run that stopped midway: the command that continues it. */
  readonly resumeCommand?: string;
}
