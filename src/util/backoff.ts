/** Milliseconds to wait after this many failures. It doubles, with jitter so that replicas do not retry together. */
export function backoff(failures: number, first: number, longest: number): number {
  return Math.min(longest, first * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}
