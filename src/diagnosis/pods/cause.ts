import type { Evidence, PodCause, Step } from '../types.ts';
import type { Situation } from './situation.ts';

export interface Explanation {
  /** One sentence on what is going on. */
  readonly summary: string;
  readonly evidence: readonly Evidence[];
  /** The repair. The force delete is added after it, where that is safe. Undefined is a step that does not fit the node. */
  readonly steps: readonly (Step | undefined)[];
  /** What a force delete leaves on the node, completing "It leaves ...". */
  readonly leaves?: string;
}

export interface CauseRule {
  readonly id: PodCause;
  /** Why a force delete would not clear such a pod. */
  readonly useless?: string;
  /** For a pod that is not exclusive, the kubelet's word makes a force delete safe. */
  readonly kubeletsWord?: boolean;
  /** Undefined when this is not the cause. */
  explain(situation: Situation): Explanation | undefined;
}
