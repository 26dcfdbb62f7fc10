// Temporary.
export type { CauseExplanation as Explanation } from '../../explain/causes/index.ts';
