// Expressions that compile, but read a variable that none of the rule's operations has.
import type { CustomRule } from '../rule.ts';

/** An expression that tests one of these may have been written for more operations than this rule has. */
const GUARD = /\bnull\b|\boperation\b/;

/** One warning for each such variable. */
export function absentVariablesIn({ id, matchConstraints, uses }: CustomRule): string[] {
  const operations = new Set(matchConstraints.resourceRules.flatMap((rule) => rule.operations));
  const isOnly = (operation: string): boolean => [...operations].every((each) => each === operation);
  const reads = (variable: string): boolean =>
    uses.some(({ name, source }) => name === variable && !GUARD.test(source));
  return [
    isOnly('DELETE') && reads('object') && `${id} reads object, which is null on DELETE. Use oldObject.`,
    isOnly('CREATE') && reads('oldObject') && `${id} reads oldObject, which is null on CREATE. Use object.`,
    !operations.has('DELETE') &&
      !operations.has('*') &&
      reads('impact') &&
      `${id} reads impact, which is empty except on DELETE. Add DELETE to its operations.`,
  ].filter((warning) => warning !== false);
}
