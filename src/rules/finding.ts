import type { Problem } from './rule.ts';

/** From the mildest to the strongest. */
export const ACTIONS = ['off', 'audit', 'warn', 'deny'] as const;
export const MODES = ['audit', 'warn', 'enforce'] as const;

export type Action = (typeof ACTIONS)[number];
export type Mode = (typeof MODES)[number];

export function milder(a: Action, b: Action): Action {
  return ACTIONS.indexOf(a) <= ACTIONS.indexOf(b) ? a : b;
}

export interface Finding extends Omit<Problem, 'caveat' | 'onlyWarn'> {
  readonly rule: string;
  /** What happens to the request. */
  readonly action: Action;
  /** What would happen to it under `mode: enforce`. */
  readonly enforced: Action;
  /** Why it is milder than the rule's action, such as `lookup`, `automation`, `break-glass` or `mode`. */
  readonly loweredBy: readonly string[];
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly message: string;
  /** The message with fewer names, and with none. */
  readonly shorter?: readonly string[] | undefined;
  /** Whom to ask about a denial. */
  readonly contact?: string | undefined;
  /** The reason that was given for breaking glass. */
  readonly allowReason?: string | undefined;
}

/** For a finding of `audit` that no policy lowers. */
export function fixedAction(rule: string, action: Action): Pick<Finding, 'rule' | 'action' | 'enforced' | 'loweredBy'> {
  return { rule, action, enforced: action, loweredBy: [] };
}

/** A finding of `check`, which knows its file and line, or of `audit`, which knows its object's UID. */
export interface PlacedFinding extends Finding {
  /** Set where `kind` may be a custom kind. */
  readonly apiVersion?: string;
  readonly file?: string;
  readonly line?: number;
  readonly uid?: string | undefined;
}
