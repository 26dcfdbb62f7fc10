import type { Detail, Match } from '../../diagnosis/causes/index.ts';
import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import type { PodCause } from '../../diagnosis/types.ts';
import type { Step } from '../explanation.ts';
import type { Note } from '../pods/phrases.ts';
import { admissionBlocked } from './admission-blocked.ts';
import { finalizer } from './finalizer.ts';
import { killFailed } from './kill-failed.ts';
import { kubeletRejected } from './kubelet-rejected.ts';
import { kubeletSilent } from './kubelet-silent.ts';
import { mirrorPod } from './mirror-pod.ts';
import { networkTeardown } from './network-teardown.ts';
import { nodeFenced } from './node-fenced.ts';
import { nodeGone } from './node-gone.ts';
import { nodeNotReady } from './node-not-ready.ts';
import { nodeRebooted } from './node-rebooted.ts';
import { nodeUnreachable } from './node-unreachable.ts';
import { notReaped } from './not-reaped.ts';
import { notTerminating } from './not-terminating.ts';
import { pluginMissing } from './plugin-missing.ts';
import { runtimeStale } from './runtime-stale.ts';
import { startupBlocked } from './startup-blocked.ts';
import { volumeCleanup } from './volume-cleanup.ts';
import { withinGrace } from './within-grace.ts';

export interface CauseExplanation {
  readonly summary: string;
  readonly evidence: readonly Note[];
  /** The fix, without the force delete. Undefined is a step that does not fit this pod or its node. */
  readonly steps: readonly (Step | undefined)[];
  /** Completes "A force delete leaves ...". */
  readonly leaves?: string;
  /** Nothing can be repaired, so a force delete comes first, where that is safe. */
  readonly isForceTheFix?: boolean;
}

export type Explainer<C extends PodCause> = (
  situation: Situation,
  detail: Detail<C>,
  decision: PodDecision,
) => CauseExplanation;

const EXPLAINERS: { readonly [C in PodCause]: Explainer<C> } = {
  'not-terminating': notTerminating,
  'mirror-pod': mirrorPod,
  'admission-blocked': admissionBlocked,
  finalizer,
  'node-gone': nodeGone,
  'node-fenced': nodeFenced,
  'node-unreachable': nodeUnreachable,
  'node-rebooted': nodeRebooted,
  'runtime-stale': runtimeStale,
  'kill-failed': killFailed,
  'network-teardown': networkTeardown,
  'node-not-ready': nodeNotReady,
  'within-grace': withinGrace,
  'kubelet-rejected': kubeletRejected,
  'plugin-missing': pluginMissing,
  'volume-cleanup': volumeCleanup,
  'not-reaped': notReaped,
  'startup-blocked': startupBlocked,
  'kubelet-silent': kubeletSilent,
};

export function explainCause<C extends PodCause>(decision: PodDecision & Match<C>): CauseExplanation {
  const { cause, detail }: Match<C> = decision;
  return EXPLAINERS[cause](decision.situation, detail, decision);
}
