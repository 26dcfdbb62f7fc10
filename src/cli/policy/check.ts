import type { Command } from 'commander';
import { isPast } from '../../admission/break-glass.ts';
import { A_PERSON } from '../../admission/simulated.ts';
import { readDump } from '../../cluster/dump/read.ts';
import { check, undecidedLines } from '../../commands/check/check.ts';
import { Inputs } from '../../commands/check/inputs.ts';
import { State } from '../../commands/check/state.ts';
import { STDIN } from '../../files/text.ts';
import { groupOf } from '../../kube/kinds.ts';
import { emptyView } from '../../kube/view.ts';
import { type Exception, exceptionJson, exceptionNote, exceptionText } from '../../output/findings/exceptions.ts';
import { findingJson, findingText, totalsText } from '../../output/findings/findings.ts';
import { githubAnnotation } from '../../output/findings/github.ts';
import { sarifOf } from '../../output/findings/sarif.ts';
import { jsonText } from '../../output/json.ts';
import { Policy } from '../../policy/policy.ts';
import { describeSharedKey } from '../../policy/shared-keys.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { systemClock } from '../../util/clock.ts';
import { unique } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { valueAt } from '../../util/prune.ts';
import { plural, sanitize } from '../../util/text.ts';
import { EXIT } from '../exit.ts';
import { examples, nowOption, outputOption, policyFrom, repeated, withPolicyFlags } from '../flags.ts';
import { warn } from '../stderr.ts';

const MAX_ERRORS = 20;
const MAX_TEMPLATES = 3;

/** What a check that could not start reports, since a program that reads the output needs a whole document. */
const NOTHING = {
  findings: [] as PlacedFinding[],
  exceptions: [] as Exception[],
  /** Why each chart template was skipped. */
  passedOver: [] as string[],
  /** About the policy or the files, not about one object. */
  warnings: [] as string[],
  /** What the result depends on and the files do not show, with what to pass. */
  undecided: [] as string[],
  fails: false,
  summary: '',
  counts: { files: 0, objects: 0, judged: 0 },
};

type Outcome = typeof NOTHING & { readonly policy: Policy; readonly errors: readonly string[] };

/** The findings and the exceptions, each in its own form, and then the summary. */
function listing(
  ofFinding: (finding: PlacedFinding) => string,
  ofException: typeof exceptionText,
): (outcome: Outcome) => string {
  return ({ policy, findings, exceptions, summary }) =>
    [
      ...findings.map(ofFinding),
      ...exceptions.map((each) => ofException(each, policy.rules)),
      ...policy.sharedKeys.map((key) => `${sanitize(describeSharedKey(key))}\n`),
      summary,
    ].join('');
}

const FORMATS = {
  text: listing(findingText, exceptionText),
  json: ({ policy, findings, exceptions, passedOver, warnings, errors, undecided, counts }: Outcome) =>
    jsonText({
      findings: findings.map(findingJson),
      exceptions: exceptions.map(exceptionJson),
      policyKeys: policy.sharedKeys,
      passedOver,
      warnings,
      errors: [...errors, ...undecided],
      summary: counts,
    }),
  sarif({ policy, findings, exceptions, passedOver, warnings, errors, undecided }: Outcome, version: string) {
    const excepted = exceptions.map((each) => exceptionText(each, policy.rules).trim());
    const notes = [errors, undecided, warnings, passedOver, excepted].flat();
    const failed = errors.length + undecided.length > 0;
    return jsonText(sarifOf(findings, { version, rules: policy.rules, notes, failed }));
  },
  github: listing(githubAnnotation, (exception, rules) => githubAnnotation(exceptionNote(exception, rules))),
};

interface CheckFlags extends PolicyFlags {
  readonly delete?: boolean;
  readonly force?: boolean;
  readonly exclude?: readonly string[];
  readonly state?: readonly string[];
  readonly now?: number;
  readonly namespace?: string;
  readonly as?: string;
  readonly asGroup?: readonly string[];
  readonly warningsAsErrors?: boolean;
  readonly output: keyof typeof FORMATS;
}

function refuseConflicts(paths: readonly string[], flags: CheckFlags): void {
  if (paths.length === 0 && flags.policy === undefined)
    throw new UserError('give files, folders, or - for standard input. To check only a policy, give --policy alone.');
  if (flags.force && !flags.delete) throw new UserError('--force needs --delete.');
  if (paths.includes(STDIN) && flags.state?.includes(STDIN))
    throw new UserError('standard input can have the manifests or the state, not both.');
}

/** An object that lacks the field is skipped, so a misspelt path would look like a clean result. */
function unusedTemplatePaths({ file }: Policy, { manifests }: Inputs): string[] {
  const objects = manifests.map(({ object }) => object);
  return (file.workloads ?? []).flatMap(({ group, kind, podTemplate }) => {
    const alike = objects.filter((object) => object.kind === kind && groupOf(object.apiVersion ?? '') === group);
    if (!podTemplate || alike.length === 0 || alike.some((object) => valueAt(object, podTemplate) !== undefined))
      return [];
    return `no ${kind} has ${podTemplate}. Check its podTemplate in the policy's workloads.`;
  });
}

function outlineOf({ base, file, customRules }: Policy): string {
  const custom = customRules.length > 0 ? `, ${plural(customRules.length, 'custom rule')}` : '';
  return `mode ${base.mode}, ${plural(file.overrides?.length ?? 0, 'override')}${custom}`;
}

async function outcomeOf(paths: readonly string[], flags: CheckFlags): Promise<Outcome> {
  refuseConflicts(paths, flags);
  const policy = await policyFrom(flags);
  let stateWarnings = 0;
  const state = flags.state && new State(policy);
  const onWarning = (line: string): void => {
    stateWarnings++;
    warn(line);
  };
  if (flags.state) await readDump(flags.state, onWarning, state);
  const time = flags.now ?? state?.ownTime() ?? systemClock.now();
  const view = state?.view(time) ?? emptyView(() => time);
  const inputs = await Inputs.read(paths, {
    ...flags,
    namespace: flags.namespace || 'default',
    policy,
    lacksPolicy: flags.policy === undefined,
  });
  // A saved state is judged at its own time, but an old one must not revive an override that has expired since.
  const now = flags.now ?? Math.max(time, systemClock.now());
  const { warningsAsErrors = false } = flags;
  const user = { username: flags.as ?? A_PERSON.username, groups: [...A_PERSON.groups, ...(flags.asGroup ?? [])] };
  const result = await check(inputs, { ...flags, policy, view, now, user, warningsAsErrors, hasState: Boolean(state) });
  const { findings, judged } = result;
  const expired = policy
    .expiredOverrides(now)
    .map(({ match, expires }) => `the override for ${JSON.stringify(match)} expired on ${expires}, and does nothing.`);
  const warnings = [...expired, ...policy.warnings, ...unusedTemplatePaths(policy, inputs), ...unique(inputs.skipped)];
  const errors = unique(inputs.errors);
  const counts = { files: inputs.files.size, objects: inputs.objects, judged };
  const failedWarnings = warningsAsErrors ? warnings.length + inputs.templates.length + stateWarnings : 0;
  const read = `${plural(counts.objects, 'object')} in ${plural(counts.files, 'file')}`;
  const shortfalls = [
    ['Not decided', result.undecided.length, 'object'],
    ['Not checked', inputs.templates.length, 'chart template'],
    ['Failed by --warnings-as-errors', failedWarnings, 'warning'],
    ['The check is incomplete', errors.length, 'error'],
  ] as const;
  const summary = [
    paths.length === 0
      ? `${flags.policy} is a valid policy: ${outlineOf(policy)}.`
      : `${read}, ${judged} checked: ${totalsText(findings)}`,
    ...shortfalls.flatMap(([label, amount, noun]) => (amount > 0 ? `${label}: ${plural(amount, noun)}.` : [])),
  ].join(' ');
  const exceptions = flags.delete
    ? []
    : inputs.exceptions.map((each) => ({ ...each, expired: isPast(each.until, now) }));
  return {
    policy,
    findings,
    exceptions,
    passedOver: inputs.templates,
    warnings,
    errors,
    undecided: undecidedLines(result),
    fails: result.fails || failedWarnings > 0,
    counts,
    // With nothing read, "no findings" would only mislead.
    summary: errors.length > 0 && inputs.items.length === 0 ? '' : `${summary}\n`,
  };
}

async function run(paths: readonly string[], flags: CheckFlags, command: Command): Promise<void> {
  const outcome = await outcomeOf(paths, flags).catch((error: unknown): Outcome => {
    if (!(error instanceof UserError)) throw error;
    return { ...NOTHING, policy: new Policy(), errors: error.message.split('\n') };
  });
  const { warnings, passedOver, errors, undecided, fails, counts } = outcome;
  process.exitCode = fails ? EXIT.found : EXIT.ok;
  // An object that is known to fail decides the check, whatever else is undecided.
  if (errors.length > 0 || (undecided.length > 0 && !fails)) process.exitCode = EXIT.failed;
  for (const line of warnings) warn(line);
  for (const why of passedOver.slice(0, MAX_TEMPLATES)) warn(`skipped ${why}`);
  const problems = [...errors, ...undecided];
  for (const line of problems.slice(0, MAX_ERRORS)) warn(line);
  if (problems.length > MAX_ERRORS) warn(`and ${plural(problems.length - MAX_ERRORS, 'more error')}`);
  if (errors.length > 0 && counts.files > paths.length)
    warn('To skip files that are not manifests, pass: --exclude GLOB');
  process.stdout.write(FORMATS[flags.output](outcome, command.parent?.version() ?? ''));
}

export function register(program: Command): void {
  const command = program
    .command('check')
    .description('check manifests and saved AdmissionReviews against the policy; needs no cluster')
    .argument('[FILE...]', 'files, folders, tar archives or - for standard input; with none, check only --policy')
    .option('--exclude <glob>', 'files or folders to leave out, such as templates (repeatable)', repeated)
    .option('--delete', 'check deleting the manifests, not creating them')
    .option('--force', 'with --delete, check a force delete')
    .option('--state <path>', "the cluster's objects: a dump, or kubectl get -o json output (repeatable)", repeated)
    .option('-n, --namespace <name>', 'for manifests that set no namespace (default: default)', (text) =>
      text.replace(/^=/, ''),
    )
    .option('--as <user>', 'the user who applies the manifests (default: a person)')
    .option('--as-group <group>', 'a group of that user (repeatable)', repeated)
    .option('--warnings-as-errors', 'exit with 1 on any warning too, such as an expired override')
    .addOption(outputOption(Object.keys(FORMATS)))
    .addOption(nowOption());
  examples(withPolicyFlags(command), [
    '$0 check deploy/ --policy policy.yaml --mode enforce',
    "$0 check . --exclude templates --exclude 'tsconfig*.json'",
    'helm template ./chart | $0 check - -n shop',
    '$0 check --delete db.yaml --state cluster.json',
    '$0 check --policy policy.yaml',
  ]).action(run);
}
