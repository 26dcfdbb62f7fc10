// An operation's plan and outcome as plain data, which is all that the formats see.
import type { KubeObject } from './kinds.ts';

/** Why something was not done. */
export interface Reason {
  /** For programs, such as `node-alive`. */
  readonly code: string;
  readonly text: string;
  /** What to run instead, or next. */
  readonly command?: string | undefined;
}

export interface StepOutline {
  /** For programs, such as `fence`. */
  readonly code: string;
  /** An order with no full stop, such as `Fence the node`. */
  readonly description: string;
  /** The same in plain kubectl. */
  readonly commands: readonly string[];
  /** What it covers, as seen when the plan was made. */
  readonly objects: readonly KubeObject[];
}

export interface PlanOutline {
  /** The command, such as `recover`. */
  readonly operation: string;
  /** One line with no full stop, such as `Recover node worker-3`. */
  readonly title: string;
  /** What the person should know before saying yes. */
  readonly notes: readonly string[];
  /** Why it must not start. With any, nothing is written. */
  readonly refusals: readonly Reason[];
  readonly steps: readonly StepOutline[];
  /** Said when every step is done. */
  readonly closing: string;
}

export interface StepOutcome {
  readonly state: 'not-started' | 'unfinished' | 'done';
  readonly written: readonly KubeObject[];
  readonly leftAlone: readonly { readonly object: KubeObject; readonly reason: Reason }[];
}

export interface Outcome {
  readonly result: 'done' | 'dry-run' | 'refused' | 'declined' | 'timed-out' | 'interrupted' | 'failed';
  /** Why it was refused, or failed. */
  readonly reasons: readonly Reason[];
  /** One for each step of the plan. */
  readonly steps: readonly StepOutcome[];
  /** What the unfinished step still waited for. `text` completes the object's name, as in `is still attached`. */
  readonly remaining: readonly { readonly object: KubeObject; readonly text?: string | undefined }[];
  /** Who the API server takes the caller for. */
  readonly user: string | undefined;
  /** What went wrong without stopping it, such as an Event that could not be written. */
  readonly warnings: readonly string[];
  /** For a run that stopped midway: the command that goes on. */
  readonly resumeCommand?: string;
}
