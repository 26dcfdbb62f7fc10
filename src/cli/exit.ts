export const EXIT = {
  /** Nothing to act on. */
  ok: 0,
  /** A denial, something stuck, or a refusal by the gate. */
  found: 1,
  /** The command could not do its job. */
  failed: 2,
} as const;
