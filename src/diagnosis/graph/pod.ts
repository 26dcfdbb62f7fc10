// Temporary, for callers that are not yet converted.
export { answerForBlockedPod as podUnder } from '../../walker/pod.ts';

import { walkPod } from '../../walker/pod.ts';
import type { Tracer } from './hold.ts';
export const explainPod = (pod: Parameters<typeof walkPod>[0], tracer: Tracer): ReturnType<typeof walkPod> =>
  walkPod(pod, tracer.walker);
