import type { PodRefusal } from './decisions/pod.ts';

export { decide, REFUSAL_REASONS, refusalOf } from './decisions/pod.ts';
export type Refusal = Omit<PodRefusal, 'code'>;
