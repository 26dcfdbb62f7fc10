// Runs a compiled custom rule on one request. Whatever goes wrong in it gives a warning.
import { budgetLeft, startBudget } from '../../cel/cost.ts';
import type { Program } from '../../cel/types.ts';
import { hidingGaps, storedIn } from '../../impact/consent.ts';
import { metadataOf, targetOf } from '../../kube/admission/request.ts';
import type { LabelSelector, Namespace } from '../../kube/kinds.ts';
import { NAME_LABEL, needsLabels, selects } from '../../kube/selector.ts';
import { messageOf } from '../../util/errors.ts';
import type { Labels } from '../../util/prune.ts';
import { truncate, withFullStop } from '../../util/text.ts';
import type { CustomRule, Problem } from '../rule.ts';
import { sparesKubeSystem } from './match.ts';
import type { CustomRuleSpec, Validation } from './spec.ts';
import { Evaluation, FailedRead, namespaceObject, PendingRead } from './variables.ts';

/** For one rule on one request. It is about what the API server allows one expression. */
export const MAX_STEPS = 3_000_000;
const MAX_MESSAGE_BYTES = 5 * 1024;

export type Test = (evaluation: Evaluation) => boolean;

interface CompiledValidation {
  readonly validation: Validation;
  readonly holds: Test;
  readonly message: Program<Evaluation> | undefined;
}

export interface Compiled {
  readonly conditions: readonly Test[];
  readonly validations: readonly CompiledValidation[];
}

/** Gives the error in place of the value. Only a read that is still to be made is thrown. */
function attempt<T>(run: (evaluation: Evaluation) => T, evaluation: Evaluation): T | Error {
  try {
    return run(evaluation);
  } catch (error) {
    if (error instanceof PendingRead) throw error;
    return error as Error;
  }
}

function namespaceLabels(evaluation: Evaluation): Labels {
  const { request, context } = evaluation;
  // Deletes are few and cannot be undone, so they go by a fresh read where one can be made.
  if (context.namespaceLabels && request.operation !== 'DELETE') return context.namespaceLabels;
  const namespace = attempt(namespaceObject, evaluation);
  if (!(namespace instanceof Error)) return (namespace as Namespace).metadata.labels ?? {};
  if (context.namespaceLabels) return context.namespaceLabels;
  throw namespace;
}

/** A Namespace goes by its own labels, and any other cluster-scoped object is always selected. */
function namespaceTest(selector: LabelSelector): Test {
  const byName = !needsLabels(selector);
  return (evaluation) => {
    const { kind, name, namespace } = evaluation.request;
    if (kind === 'Namespace')
      return selects(selector, { ...metadataOf(evaluation.request).labels, [NAME_LABEL]: name });
    return !namespace || selects(selector, { ...(!byName && namespaceLabels(evaluation)), [NAME_LABEL]: namespace });
  };
}

/** As in the API server, a computed message must be one line that is neither blank nor huge. */
function messageFor({ validation, message }: CompiledValidation, evaluation: Evaluation): string {
  const computed = message && attempt(message.run, evaluation);
  const isUsable =
    typeof computed === 'string' && !computed.trim().includes('\n') && Buffer.byteLength(computed) <= MAX_MESSAGE_BYTES;
  return (
    (isUsable && computed.trim()) || validation.message?.trim() || `failed expression: ${validation.expression.trim()}`
  );
}

function subjectOf({ request }: Evaluation): string {
  return `${request.kind} ${targetOf(request)}`;
}

function unchecked(evaluation: Evaluation, where: string, error: Error): Problem {
  const lead = `${subjectOf(evaluation)} was not checked`;
  if (error instanceof FailedRead)
    return { message: `${lead}: ${error.message}.`, fix: '', onlyWarn: 'lookup', errored: true };
  const message = `${lead}: ${where} failed: ${truncate(messageOf(error), 120)}.`;
  return { message, fix: "Ask the policy's owner to fix this rule.", onlyWarn: 'error', errored: true };
}

/** With a gap, more may go than `impact` lists. A denial then stands only if some data is certain to go. */
function allowingForGaps(problems: Problem[], evaluation: Evaluation): Problem[] {
  const { impact } = evaluation;
  if (!impact) return problems;
  const stored = storedIn(impact);
  const [gap] = stored.every(({ certain }) => certain) ? hidingGaps(impact) : impact.gaps;
  if (!gap) return problems;
  const reason = `could not read ${gap.resource} (${gap.reason})`;
  if (problems.length === 0) return [unchecked(evaluation, 'impact', new FailedRead(reason))];
  const onlyWarn = stored.some(({ certain }) => certain) ? undefined : 'lookup';
  return problems.map((problem) => ({
    ...problem,
    caveat: `Only partly checked: ${reason}.`,
    onlyWarn: problem.onlyWarn ?? onlyWarn,
  }));
}

export function checkerOf(
  { id, fix = '', matchConstraints }: CustomRuleSpec,
  { conditions, validations }: Compiled,
): CustomRule['check'] {
  const { namespaceSelector } = matchConstraints;
  const inNamespace = namespaceSelector && namespaceTest(namespaceSelector);
  const isSpared = sparesKubeSystem(matchConstraints);
  const beforeFix = (message: string): string => (fix ? withFullStop(message) : message);

  /** A condition that is false decides, even if another fails. */
  function unmetCondition(evaluation: Evaluation): Problem | false | undefined {
    let failure: Problem | undefined;
    for (const condition of conditions) {
      const answer = attempt(condition, evaluation);
      if (answer === false) return false;
      if (answer !== true)
        failure ??= unchecked(evaluation, `matchConditions[${conditions.indexOf(condition)}]`, answer);
    }
    return failure;
  }

  function violations(evaluation: Evaluation): Problem[] {
    const problems: Problem[] = [];
    for (const compiled of validations) {
      const answer = attempt(compiled.holds, evaluation);
      if (answer === false) {
        const message = `${subjectOf(evaluation)}: ${messageFor(compiled, evaluation)}`;
        const onlyWarn = isSpared && evaluation.request.namespace === 'kube-system' ? 'rule' : undefined;
        problems.push({ message: beforeFix(message), fix, reason: compiled.validation.reason, onlyWarn });
      } else if (answer !== true && !problems.some(({ errored }) => errored))
        problems.push(unchecked(evaluation, `validations[${validations.indexOf(compiled)}]`, answer));
    }
    return allowingForGaps(problems, evaluation);
  }

  function verdict(evaluation: Evaluation): Problem[] {
    const unmet = unmetCondition(evaluation);
    const selected = unmet !== false && (!inNamespace || attempt(inNamespace, evaluation));
    if (selected === false) return [];
    const problems = unmet ? [unmet] : violations(evaluation);
    if (selected === true) return problems;
    const caveat = `The rule may not apply: ${selected.message}.`;
    return problems.map((problem) => ({ ...problem, caveat, onlyWarn: problem.onlyWarn ?? 'lookup' }));
  }

  /** The webhook gives a rule only a few steps at once. One that needs more starts again when it gets a turn. */
  function run(evaluation: Evaluation, isItsTurn = false): Problem[] | Promise<Problem[]> {
    const { turns } = evaluation.context;
    const steps = turns && !isItsTurn ? turns.quickSteps() : MAX_STEPS;
    startBudget(steps);
    try {
      const problems = verdict(evaluation);
      if (!turns || isItsTurn || budgetLeft() >= 0) return problems;
      const busy = new Error('it is costly, and the webhook is busy');
      const decided = problems.filter(({ errored }) => !errored);
      return turns.wait(id, () => run(evaluation, true), [...decided, unchecked(evaluation, 'the rule', busy)]);
    } catch (error) {
      if (!(error instanceof PendingRead)) throw error;
      return error.done.then(() => run(evaluation));
    } finally {
      if (!isItsTurn) turns?.used(steps - Math.max(0, budgetLeft()));
    }
  }

  return (request, context) => run(new Evaluation(request, context));
}
