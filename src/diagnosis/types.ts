import { CAUSES } from './causes/index.ts';

export const POD_CAUSES = Object.keys(CAUSES) as readonly PodCause[];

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

export type PodCause = keyof typeof CAUSES;
export type Cause = PodCause | (typeof OBJECT_CAUSES)[number];
export type ForceDelete = 'safe' | 'unsafe' | 'useless';
