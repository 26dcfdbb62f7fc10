/** Why something was not done, or must not be done. */
export interface Refusal<Code extends string = string> {
  /** For programs, such as `node-alive`. */
  readonly code: Code;
  readonly text: string;
  /** What to run instead, or next. */
  readonly command?: string;
  /** Whom to ask, where the policy refuses. It is shown last. */
  readonly contact?: string;
}
