import { type Request, targetOf } from '../kube/admission/request.ts';
import { observed, type Question, type Unknown } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import type { Settings } from '../policy/settings.ts';
import type { Finding } from '../rules/finding.ts';
import type { Aside, CustomContext, Problem, Problems, Rule } from '../rules/rule.ts';
import type { RecentDeletes } from '../rules/shared/recent-deletes.ts';
import { mask } from '../util/mask/mask.ts';
import { listNames, sanitize } from '../util/text.ts';
import { isExcused } from './excused.ts';

const ASIDES: readonly Aside[] = [
  (names, note) => (names.length > 0 ? ` (${listNames(names)}${note ? `; ${note}` : ''})` : ''),
  ([first, ...rest], note) => (first === undefined ? '' : ` (${first}${rest.length > 0 || note ? ', ...' : ''})`),
  () => '',
];

type Awaitable<T> = T | Promise<T>;

export type WordedProblem = Omit<Problem, 'message' | 'caveat'> & Pick<Finding, 'message' | 'shorter'>;

export const NO_PROBLEMS: readonly WordedProblem[] = [];

export interface JudgeContext extends CustomContext {
  readonly policy: Policy;
  /** The only rules to run, if not all that apply to the request. */
  readonly rules?: readonly Rule[];
  /** The earlier deletes that mass-deletion counts. */
  readonly deletes?: RecentDeletes;
  /** A rule that throws is skipped. */
  readonly onRuleError: (ruleId: string, error: unknown) => void;
  /**
   * Admission fails open, but a CI gate must know what that hides. With this set, a failed lookup lowers no action,
   * and a warn-only rule reports each failed lookup for which this returns true.
   */
  readonly worstCase?: (question: Question, answer: Unknown<unknown>) => boolean;
}

/** Text from a cluster is made safe here, for every finding. */
export function worded({ message: given, caveat, ...problem }: Problem): WordedProblem {
  const texts = typeof given === 'string' ? [given] : ASIDES.map(given);
  const [message = '', ...shorter] = texts.map((text) => sanitize(mask(caveat ? `${text} ${caveat}` : text)));
  const { fix, lateFix } = problem;
  return { ...problem, message, shorter, fix: sanitize(fix), lateFix: lateFix && sanitize(lateFix) };
}

/** A rule that ran into a limit says so, even if it found nothing: that is not a clean result. */
function partlyChecked(reason: string, problems: readonly Problem[], rule: Rule, request: Request): Problem[] {
  const caveat = `Only partly checked: ${reason}.`;
  if (problems.length > 0)
    return problems.map((problem) => ({ ...problem, caveat: [problem.caveat ?? [], caveat].flat().join(' ') }));
  const message = `${request.kind} ${targetOf(request)} was only partly checked (${reason}).`;
  return [{ message, fix: `Check this risk yourself: ${rule.summary}`, onlyWarn: 'lookup' }];
}

function runBuiltIn(
  rule: Rule,
  request: Request,
  settings: Settings,
  context: JudgeContext,
): Awaitable<readonly Problem[]> {
  let limit: string | undefined;
  const view = observed(context.view, (answer, question) => {
    if (answer.state !== 'unknown') return;
    // A rule that denies by default reports a failed lookup itself, with `onlyWarn`.
    const silencesRule = rule.action === 'warn' && context.worstCase?.(question, answer);
    if (answer.code === 'cut-short' || silencesRule) limit ??= answer.reason;
  });
  const { policy, now = view.now(), deletes } = context;
  const result = rule.check(request, {
    options: settings.rule(rule).options,
    optionsOf: (other) => settings.rule(other).options,
    view,
    now,
    diagnosis: settings.watchdog,
    workloads: policy.workloads,
    protections: policy.protections,
    deletes,
    isExcused: (metadata) => isExcused(metadata, rule.id, settings.breakGlass, now),
  });
  const finish = (reported: Problems): readonly Problem[] => {
    const problems = 'fix' in reported ? [reported] : reported;
    return limit ? partlyChecked(limit, problems, rule, request) : problems;
  };
  return result instanceof Promise ? result.then(finish) : finish(result);
}

function skip(rule: Rule, error: unknown, { onRuleError }: JudgeContext): WordedProblem[] {
  onRuleError(rule.id, error);
  return [];
}

/** Most rules have nothing to look up, and then nothing is awaited. One that throws is skipped. */
export function runRule(
  rule: Rule,
  request: Request,
  settings: Settings,
  context: JudgeContext,
): Awaitable<readonly WordedProblem[]> {
  if (settings.rule(rule).action === 'off') return NO_PROBLEMS;
  try {
    // A custom rule has no options, and reports by itself each failed lookup that its result depends on.
    const result = rule.custom ? rule.custom.check(request, context) : runBuiltIn(rule, request, settings, context);
    if (!(result instanceof Promise)) return result.length > 0 ? result.map(worded) : NO_PROBLEMS;
    return result.then((problems) => problems.map(worded)).catch((error: unknown) => skip(rule, error, context));
  } catch (error) {
    return skip(rule, error, context);
  }
}
