import type { Controller } from '../evidence/controllers/controller.ts';
import type { Data } from '../impact/consent.ts';
import type { Action } from '../impact/types.ts';
import type { WorkloadTable } from '../kube/pods/workload-table.ts';
import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';

export const POD_CAUSES = [
  'not-terminating',
  'mirror-pod',
  'admission-blocked',
  'finalizer',
  'node-gone',
  'node-fenced',
  'node-unreachable',
  'node-rebooted',
  'runtime-stale',
  'kill-failed',
  'network-teardown',
  'node-not-ready',
  'within-grace',
  'kubelet-rejected',
  'plugin-missing',
  'volume-cleanup',
  'not-reaped',
  'startup-blocked',
  'kubelet-silent',
] as const;

/** Causes that the gate never sees: those of other objects, and of pods that nobody has deleted. */
export const OBJECT_CAUSES = [
  'held-by-pod',
  'content-finalizer',
  'api-unavailable',
  'held-by-dependent',
  'drain-blocked',
  'eviction-blocked',
  'never-evicted',
  'volume-attached',
  'replacement-waits',
  'fence-left-on',
  'ghost',
  'cannot-tell',
] as const;

export type PodCause = (typeof POD_CAUSES)[number];
export type Cause = PodCause | (typeof OBJECT_CAUSES)[number];
export type ForceDelete = 'safe' | 'unsafe' | 'useless';

export interface Evidence {
  /** The object that says so, such as `Lease/worker-3`, or `lookup` for what could not be read. */
  readonly source: string;
  readonly text: string;
}

declare const MASKED: unique symbol;

/** The only evidence that a diagnosis can hold. Nothing but `evidence` makes it. */
export type MaskedEvidence = Evidence & { readonly [MASKED]: true };

/** Masks credentials, and strips anything that a terminal would act on. */
export function evidence(source: string, text: string): MaskedEvidence {
  return { source: sanitize(source), text: sanitize(mask(text)) } as MaskedEvidence;
}

export interface Step {
  /** What the step does, for code and for programs. `inspect` and `wait` change nothing. */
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
  /** Our own command that does the same, and sees it through. */
  readonly operation?: string | undefined;
  /** What the command deletes, for the impact model. `diagnosis/delete-steps.ts` sets it. */
  readonly actions?: readonly Action[] | undefined;
  /** Lets the steps of alike objects become one. */
  readonly removal?: { readonly finalizer: string; readonly index: number };
}

/** A step that deletes must say what, so `step` cannot make one: use `delete-steps.ts` or `removeFinalizer`. */
export type PlainStepCode = Exclude<Step['code'], 'delete' | 'force' | 'remove-finalizer'>;

export function step(code: PlainStepCode, text: string, command?: string): Step {
  return { code, text, command };
}

export interface Diagnosis {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string | undefined;
  /** The node that a pod is bound to. */
  readonly node: string | undefined;
  readonly stuck: boolean;
  /** When it became stuck, or will if nothing changes. */
  readonly stuckAt: number | undefined;
  readonly cause: Cause;
  readonly forceDelete: ForceDelete;
  /** Why a force delete is safe, unsafe or useless. */
  readonly verdict: string;
  readonly containersStopped: boolean;
  readonly exclusive: boolean;
  /** Such as `pod/db-0 is stuck, 14m past its deadline`. */
  readonly headline: string;
  readonly summary: string;
  readonly evidence: readonly MaskedEvidence[];
  readonly nextSteps: readonly Step[];
  /** Of the finalizer that holds it. */
  readonly controller?: Controller | undefined;
  /** The data that is destroyed when it goes, or by one of its steps. */
  readonly dataLoss?: Data | undefined;
  /** The workloads that are short of ready pods because of it, each as a phrase. */
  readonly down?: readonly string[];
}

/** A diagnosis, and those of the objects that hold it. */
export interface Chain {
  readonly diagnosis: Diagnosis;
  readonly heldBy: readonly Chain[];
  /** False where the next steps are only those of what holds it. */
  readonly ownSteps?: boolean;
  /** Something has yet to happen, whether or not it is late. `--wait` waits for this to end. */
  readonly pending?: boolean;
  /** Objects with one cause and one signature are shown as one. Without it, only pods and their claims are. */
  readonly signature?: string | undefined;
}

export interface DiagnosisSettings {
  /** Milliseconds. */
  readonly stuckAfter: number;
  readonly trustCloudShutdown: boolean;
  readonly workloads: WorkloadTable;
}
