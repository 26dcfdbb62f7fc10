import type { Rule, Trigger } from '../../rules/rule.ts';
import { type CelScope, NAME, NAMESPACE, type Setting } from './scope.ts';

/** CEL, each part. */
export interface Verdict {
  /** Cheap, with no variable, and true whenever it could fire. */
  readonly when: string;
  readonly fires: string;
  /** The rule holds this case to be mild, or would need a lookup to deny it. */
  readonly mild: string;
  readonly message: string;
}

/** As much of a rule as the request alone decides. test/integration/admission-policy.test.js holds it to the rule. */
export interface CelCheck {
  readonly rule: Rule;
  /** What of the rule it lacks. Each completes "RULE: ...". */
  readonly leavesOut?: string;
  /** The requests that it judges, if not all of the rule's. */
  readonly triggers?: readonly Trigger[];
  verdict(scope: CelScope): Verdict;
}

/** `shop/db`. */
export const FULL_NAME = `${NAMESPACE} + "/" + ${NAME}`;

/** A setting that is worked out from one of a rule's options. */
export function option<Options>(
  rule: Rule<Options>,
  key: keyof Options & string,
  lax: Setting['lax'],
  valueFrom: (options: Options) => number | string,
): Setting {
  return {
    isSetBy: ({ rules }) => rules?.[rule.id]?.[key],
    valueIn: (settings) => valueFrom(settings.rule(rule).options),
    lax,
  };
}

/** For the names of a rule's variables, where two rules share a policy. */
export function prefixOf({ id }: Pick<Rule, 'id'>): string {
  return id.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}
