import { type Request, targetOf } from '../kube/admission/request.ts';
import { type ClusterView, observed, type Question, type Unknown } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import type { Settings } from '../policy/settings.ts';
import type { Finding } from '../rules/finding.ts';
import type { Aside, Problem, Problems, Rule, Turns } from '../rules/rule.ts';
import type { RecentDeletes } from '../rules/shared/recent-deletes.ts';
import { mask } from '../util/mask/mask.ts';
import type { Labels } from '../util/prune.ts';
import { listNames, sanitize } from '../util/text.ts';
import { isExcused } from './excused.ts';

const ASIDES: readonly Aside[] = [
  (names, note) => (names.length > 0 ? ` (${listNames(names)}${note ? `; ${note}` : ''})` : ''),
  ([first, ...rest], note) => (first === undefined ? '' : ` (${first}${rest.length > 0 || note ? ', ...' : ''})`),
  () => '',
];

export type WordedProblem = Omit<Problem, 'message' | 'caveat'> & Pick<Finding, 'message' | 'shorter'>;

export interface JudgeContext {
  readonly policy: Policy;
  /** The time by which rules, overrides and exceptions go, where the view shows an earlier moment. */
  readonly now?: number;
  readonly view: ClusterView;
  /** If these are not given, they are looked up when an override or a rule needs them. */
  readonly namespaceLabels?: Labels | undefined;
  /** Only the webhook has other requests to answer meanwhile. */
  readonly turns?: Turns;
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
  return { ...problem, message, shorter, fix: sanitize(problem.fix) };
}

/** A rule that ran into a limit says so, even if it found nothing: that is not a clean result. */
function partlyChecked(reason: string, problems: readonly Problem[], rule: Rule, request: Request): Problem[] {
  const caveat = `Only partly checked: ${reason}.`;
  if (problems.length > 0)
    return problems.map((problem) => ({ ...problem, caveat: [problem.caveat ?? [], caveat].flat().join(' ') }));
  const message = `${request.kind} ${targetOf(request)} was only partly checked (${reason}).`;
  return [{ message, fix: `Check this risk yourself: ${rule.summary}`, onlyWarn: 'lookup' }];
}

/** Most rules have nothing to look up, and then nothing is awaited. One that throws is skipped. */
export function runRule(
  rule: Rule,
  request: Request,
  settings: Settings,
  context: JudgeContext,
): WordedProblem[] | Promise<WordedProblem[]> {
  const { action, options } = settings.rule(rule);
  if (action === 'off') return [];
  const skip = (error: unknown): WordedProblem[] => {
    context.onRuleError(rule.id, error);
    return [];
  };
  try {
    let limit: string | undefined;
    const note: Parameters<typeof observed>[1] = (answer, question) => {
      if (answer.state !== 'unknown') return;
      // A rule that denies by default reports a failed lookup itself, with `onlyWarn`.
      const silencesRule = rule.action === 'warn' && context.worstCase?.(question, answer);
      if (answer.code === 'cut-short' || silencesRule) limit ??= answer.reason;
    };
    // A custom rule reports each failed lookup that its result depends on.
    const view = rule.custom ? context.view : observed(context.view, note);
    const diagnosis = settings.watchdog;
    const optionsOf = <Others>(other: Rule<Others>): Others => settings.rule(other).options;
    const {
      policy: { workloads, protections },
      now = view.now(),
      namespaceLabels,
      turns,
    } = context;
    const result = rule.check(request, {
      options,
      view,
      diagnosis,
      workloads,
      optionsOf,
      now,
      protections,
      namespaceLabels,
      turns,
      deletes: context.deletes,
      isExcused: (metadata) => isExcused(metadata, rule.id, settings.breakGlass, now),
    });
    const finish = (reported: Problems): WordedProblem[] => {
      const problems = 'fix' in reported ? [reported] : reported;
      return (limit ? partlyChecked(limit, problems, rule, request) : problems).map(worded);
    };
    return result instanceof Promise ? result.then(finish).catch(skip) : finish(result);
  } catch (error) {
    return skip(error);
  }
}
