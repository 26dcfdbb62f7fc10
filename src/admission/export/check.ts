import type { Rule, Trigger } from '../../rules/rule.ts';
import type { CelScope, Setting } from './scope.ts';

export interface Verdict {
  /** Cheap, with no variable, and true whenever it could fire. */
  readonly when: string;
  readonly fires: string;
  /** The rule treats this case as mild, or would need a lookup to deny it. */
  readonly mild: string;
  readonly message: string;
}

/** The part of a rule that needs no lookup. An integration test compares it with the rule. */
export interface CelCheck {
  readonly rule: Rule;
  readonly leavesOut?: string;
  /** The requests that it judges, if not all of the rule's. */
  readonly triggers?: readonly Trigger[];
  verdict(scope: CelScope): Verdict;
}

export function option<Options>(
  rule: Rule<Options>,
  key: keyof Options & string,
  lax: Setting['lax'],
  valueFrom = (options: Options): number | string => Number(options[key]),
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
