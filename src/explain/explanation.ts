import type { Decision, WaitGraph } from '../diagnosis/blocker.ts';
import type { Data } from '../impact/consent.ts';
import type { Action } from '../impact/types.ts';
import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';

export interface Evidence {
  /** The object that says so, such as `Lease/worker-3`, or `lookup` for what could not be read. */
  readonly source: string;
  readonly text: string;
}

declare const MASKED: unique symbol;

/** The only evidence that a diagnosis can have. Only `evidence` makes it. */
type MaskedEvidence = Evidence & { readonly [MASKED]: true };

/** Masks credentials, and strips anything that a terminal would act on. */
export function evidence(source: string, text: string): MaskedEvidence {
  return { source: sanitize(source), text: sanitize(mask(text)) } as MaskedEvidence;
}

export interface Step {
  /** What the step does. `inspect` and `wait` change nothing. A `do-not` step reads "Do not ...". */
  readonly code:
    | 'keep-data'
    | 'inspect'
    | 'wait'
    | 'repair'
    | 'fence'
    | 'delete'
    | 'force'
    | 'remove-finalizer'
    | 'do-not';
  readonly text: string;
  readonly command?: string | undefined;
  /** The graceguard command that does the same, and waits for the result. */
  readonly operation?: string | undefined;
  /** What the command deletes, for the impact model. `delete-steps.ts` sets it. */
  readonly actions?: readonly Action[] | undefined;
  /** Lets one command cover several objects. */
  readonly removal?: { readonly finalizer: string; readonly index: number };
}

/** A step that deletes must say what, so `step` cannot make one: use `delete-steps.ts` or `removeFinalizer`. */
export type PlainStepCode = Exclude<Step['code'], 'delete' | 'force' | 'remove-finalizer'>;

export function step(code: PlainStepCode, text: string, command?: string): Step {
  return { code, text, command };
}

/** The result of an `explain` function. */
export interface Explanation {
  /** One or two sentences that name the cause. */
  readonly summary: string;
  readonly evidence?: readonly Evidence[];
  /** Without any, the object gets the steps of what it waits for. */
  readonly steps?: readonly Step[];
  /** Completes "TYPE/NAME ...", for a wait that is not a deletion. */
  readonly state?: string;
  /** Replaces the usual headline. */
  readonly headline?: string;
  /** For a pod: why a force delete is safe, unsafe or useless. */
  readonly verdict?: string;
  /** The workloads that lack ready pods because of it, each as a phrase. */
  readonly down?: readonly string[];
  /** Objects with the same cause and signature are shown as one. */
  readonly signature?: string;
}

export interface Diagnosis extends Decision {
  /** Such as `pod/db-0 has been Terminating for 14m`. */
  readonly headline: string;
  readonly summary: string;
  readonly verdict: string;
  readonly evidence: readonly MaskedEvidence[];
  readonly nextSteps: readonly Step[];
  /** The data that is destroyed when it goes, or by one of its steps. */
  readonly dataLoss?: Data | undefined;
  readonly down?: readonly string[];
}

/** A wait graph with its words. */
export type Answer = WaitGraph<Diagnosis>;

/** Makes text that quotes the cluster safe to print. */
export function cleaned(found: readonly Evidence[], steps: readonly Step[]): Pick<Diagnosis, 'evidence' | 'nextSteps'> {
  return {
    evidence: found.map(({ source, text }) => evidence(source, text)),
    nextSteps: steps.map((each) => ({ ...each, text: sanitize(each.text) })),
  };
}
