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
