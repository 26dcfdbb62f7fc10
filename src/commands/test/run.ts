import { labelOf } from '../../files/text.ts';
import { objectIn } from '../../kube/view.ts';
import { loadPolicy } from '../../policy/load.ts';
import type { Policy } from '../../policy/policy.ts';
import { ACTIONS, type Finding, type Mode } from '../../rules/finding.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { messageOf, UserError } from '../../util/errors.ts';
import { didYouMean } from '../../util/nearest.ts';
import { listNames } from '../../util/text.ts';
import { admit } from '../check/verdict.ts';
import { sceneOf } from './scene.ts';
import { type Case, mistakeAt, pathFrom, readSuites, type Suite } from './suite.ts';

export interface CaseResult {
  readonly file: string;
  readonly line: number;
  readonly name: string;
  readonly passed: boolean;
  readonly expected: Case['expect'];
  /** The strongest action of each rule that has a finding. */
  readonly actual: Case['expect'];
  /** One sentence for each difference, and for each rule that could not be evaluated. */
  readonly failures: readonly string[];
  readonly findings: readonly Finding[];
}

export interface TestRun {
  readonly cases: readonly CaseResult[];
  /** The custom rules for which no case gets a finding. */
  readonly unexercised: readonly { readonly policy: string; readonly rule: string }[];
  /** Why a file or a case could not be run. */
  readonly errors: readonly string[];
}

/** What lowered a finding is the usual reason for a difference. */
function differenceOf(rule: string, wanted: string | undefined, finding: Finding | undefined): string[] {
  if (finding?.action === wanted) return [];
  if (!finding) return [`${rule}: expected ${wanted}, but got no finding.`];
  const { action, loweredBy, message } = finding;
  const lowered = loweredBy.length > 0 ? ` (lowered by ${loweredBy.join(', ')})` : '';
  const hint = wanted === finding.enforced ? ' Set mode: enforce in the policy, or pass --mode enforce.' : '';
  return [`${rule}: expected ${wanted ?? 'no finding'}, but got ${action}${lowered}: ${message}${hint}`];
}

async function runCase(suite: Suite, index: number, policy: Policy, clockTime: number): Promise<CaseResult> {
  const { name, expect: expected } = suite.cases[index] as Case;
  const ids = policy.rules.map(({ id }) => id);
  const unknown = Object.keys(expected).find((id) => !ids.includes(id));
  if (unknown !== undefined)
    throw mistakeAt(
      suite,
      ['cases', index, 'expect', unknown],
      `the policy has no such rule${didYouMean(unknown, ids)}`,
    );

  const { request, view } = await sceneOf(suite, index, policy, clockTime);
  const failures: string[] = [];
  const onRuleError = (rule: string, error: unknown): void => {
    failures.push(`${rule} could not be evaluated: ${messageOf(error)}`);
  };
  const namespace = request.namespace ? objectIn(await view.get('Namespace', request.namespace)) : undefined;
  const namespaceLabels = namespace?.metadata.labels;
  const context = { policy, view, now: view.now(), namespaceLabels, onRuleError };
  const findings = await admit(request, { ...context, warningsAsErrors: false, hasState: true });
  // An error is a warning. For a rule that warns anyway, a case would otherwise pass without the rule having worked.
  for (const { rule, message, errored, loweredBy } of findings)
    if (errored && !loweredBy.some((reason) => reason === 'error' || reason === 'lookup')) onRuleError(rule, message);
  const mildestFirst = findings.toSorted((a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action));
  const strongest = new Map(mildestFirst.map((finding) => [finding.rule, finding]));
  const wanted = new Map(Object.entries(expected));
  for (const rule of unique([...wanted.keys(), ...strongest.keys()]))
    failures.push(...differenceOf(rule, wanted.get(rule), strongest.get(rule)));
  const actual = Object.fromEntries([...strongest].map(([rule, { action }]) => [rule, action]));
  const place = { file: labelOf(suite.file), line: suite.lineOf(['cases', index]) };
  return { ...place, name, passed: failures.length === 0, expected, actual, failures, findings };
}

async function policyOf(suite: Suite, mode: Mode | undefined): Promise<Policy> {
  try {
    return await loadPolicy(pathFrom(suite, suite.policy), mode);
  } catch (error) {
    throw error instanceof UserError ? mistakeAt(suite, ['policy'], error.message) : error;
  }
}

/** A case with a mistake does not stop the others. `now` is for the cases that give no time. */
export async function runTests(paths: readonly string[], mode: Mode | undefined, now: number): Promise<TestRun> {
  const [cases, errors]: [CaseResult[], string[]] = [[], []];
  const onError = (error: unknown): void => {
    if (!(error instanceof UserError)) throw error;
    errors.push(...error.message.split('\n'));
  };
  const suites = await readSuites(paths, onError);
  if (suites.length + errors.length === 0) errors.push(`found no PolicyTest in ${listNames(paths.map(labelOf))}.`);

  const unexercised: TestRun['unexercised'][number][] = [];
  for (const [path, own] of groupBy(suites, (suite) => pathFrom(suite, suite.policy))) {
    const policy = await policyOf(own[0] as Suite, mode).catch(onError);
    if (!policy) continue;
    const from = cases.length;
    for (const suite of own)
      for (const index of suite.cases.keys())
        await runCase(suite, index, policy, now).then((result) => cases.push(result), onError);
    const findings = cases.slice(from).flatMap((result) => result.findings);
    const fired = new Set(findings.flatMap(({ rule, errored }) => (errored ? [] : rule)));
    const idle = policy.customRules.filter(({ id }) => !fired.has(id));
    unexercised.push(...idle.map(({ id }) => ({ policy: path, rule: id })));
  }
  return { cases, unexercised, errors };
}
