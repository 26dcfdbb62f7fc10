import type { Command } from 'commander';
import { isPast } from '../../admission/break-glass.ts';
import { A_PERSON } from '../../admission/simulated.ts';
import { readDump } from '../../cluster/dump/read.ts';
import { dumpView } from '../../cluster/dump/view.ts';
import { type CheckOptions, check } from '../../commands/check/check.ts';
import { excluder } from '../../commands/check/exclude.ts';
import { Inputs } from '../../commands/check/inputs.ts';
import { undecidedLines } from '../../commands/check/undecided.ts';
import { labelOf, STDIN } from '../../files/text.ts';
import { groupOf } from '../../kube/kinds.ts';
import { valueAt } from '../../kube/pods/workload-table.ts';
import { type ClusterView, emptyView } from '../../kube/view.ts';
import { type Exception, exceptionJson, exceptionText } from '../../output/findings/exceptions.ts';
import { findingJson, findingText, totalsText } from '../../output/findings/findings.ts';
import { githubAnnotations } from '../../output/findings/github.ts';
import { sarifOf } from '../../output/findings/sarif.ts';
import { jsonText } from '../../output/json.ts';
import { Policy } from '../../policy/policy.ts';
import { describeSharedKey } from '../../policy/shared-keys.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { systemClock } from '../../util/clock.ts';
import { unique } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { plural, quote, sanitize } from '../../util/text.ts';
import { EXIT } from '../exit.ts';
import { examples, nowOption, outputOption, policyFrom, repeated, withPolicyFlags } from '../flags.ts';
import { warn } from '../stderr.ts';

const MAX_ERRORS = 20;
const MAX_TEMPLATES = 3;

interface Outcome {
  readonly policy: Policy;
  readonly findings: readonly PlacedFinding[];
  readonly exceptions: readonly Exception[];
  /** Why each chart template was skipped. */
  readonly passedOver: readonly string[];
  /** About the policy or the files, not about one object. */
  readonly warnings: readonly string[];
  readonly errors: readonly string[];
  /** What the result depends on and the files do not show, with what to pass. */
  readonly undecided: readonly string[];
  readonly fails: boolean;
  readonly summary: string;
  readonly counts: Readonly<Record<'files' | 'objects' | 'judged', number>>;
}

function closing({ policy, summary }: Outcome): string {
  return policy.sharedKeys.map((key) => `${sanitize(describeSharedKey(key))}\n`).join('') + summary;
}

function exceptionTexts({ exceptions, policy }: Outcome): string[] {
  return exceptions.map((each) => exceptionText(each, policy.rules));
}

const FORMATS = {
  text: (outcome: Outcome) =>
    [...outcome.findings.map(findingText), ...exceptionTexts(outcome), closing(outcome)].join(''),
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
  sarif(outcome: Outcome, version: string) {
    const { policy, findings, passedOver, warnings, errors, undecided } = outcome;
    const notes = [errors, undecided, warnings, passedOver, exceptionTexts(outcome).map((text) => text.trim())].flat();
    const failed = errors.length + undecided.length > 0;
    return jsonText(sarifOf(findings, { version, rules: policy.rules, notes, failed }));
  },
  github: (outcome: Outcome) =>
    githubAnnotations(outcome.findings, outcome.exceptions, outcome.policy.rules) + closing(outcome),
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

async function clusterFrom({ state, now }: CheckFlags, onWarning: (line: string) => void): Promise<ClusterView> {
  const contents = state && (await readDump(state, onWarning));
  const time = now ?? contents?.ownTime() ?? systemClock.now();
  return contents ? dumpView(contents, time) : emptyView(() => time);
}

function writeFrom(flags: CheckFlags): Pick<CheckOptions, 'user' | 'write'> {
  const user = { username: flags.as ?? A_PERSON.username, groups: [...A_PERSON.groups, ...(flags.asGroup ?? [])] };
  if (!flags.delete) return { user, write: 'create' };
  return { user, write: flags.force ? 'force-delete' : 'delete' };
}

/** An object that lacks the field is skipped, so a misspelt path would look like a clean result. */
function unusedTemplatePaths({ file }: Policy, { items }: Inputs): string[] {
  const objects = items.flatMap((item) => ('object' in item ? [item.object] : []));
  return (file.workloads ?? []).flatMap(({ group, kind, podTemplate }) => {
    const alike = objects.filter((object) => object.kind === kind && groupOf(object.apiVersion ?? '') === group);
    if (!podTemplate || alike.length === 0 || alike.some((object) => valueAt(object, podTemplate) !== undefined))
      return [];
    return `no ${kind} has ${podTemplate}. Check its podTemplate in the policy's workloads.`;
  });
}

function warningsOn(policy: Policy, inputs: Inputs, now: number, flags: CheckFlags): string[] {
  const expired = policy
    .expiredOverrides(now)
    .map(({ match, expires }) => `the override for ${JSON.stringify(match)} expired on ${expires}, and does nothing.`);
  const unchecked = flags.policy === undefined ? [...inputs.policies] : [];
  return [
    ...expired,
    ...unusedTemplatePaths(policy, inputs),
    ...inputs.packed.map((file) => `skipped the archive ${file}. Pass it as an argument, or --exclude it.`),
    ...[...inputs.kindless].map(
      ([file, line]) => `${labelOf(file)}:${line}: skipped a document that has no "apiVersion" or "kind".`,
    ),
    ...unchecked.map(
      (file) => `${labelOf(file)} is a policy. To check it, or to use it, pass: --policy ${quote(file)}`,
    ),
  ];
}

function countOf(label: string, amount: number, noun: string): string[] {
  return amount > 0 ? [`${label}: ${plural(amount, noun)}.`] : [];
}

async function outcomeOf(paths: readonly string[], flags: CheckFlags): Promise<Outcome> {
  refuseConflicts(paths, flags);
  const policy = await policyFrom(flags);
  let stateWarnings = 0;
  const cluster = await clusterFrom(flags, (line) => {
    stateWarnings++;
    warn(line);
  });
  const exclude = flags.exclude && (await excluder(flags.exclude));
  const inputs = await Inputs.read(paths, {
    namespace: flags.namespace || 'default',
    workloads: policy.workloads,
    exclude,
  });
  if (exclude && inputs.files.size + inputs.errors.length === 0)
    throw new UserError('--exclude leaves no file to check.');
  // A saved state is judged at its own time, but an old one must not revive an override that has expired since.
  const now = flags.now ?? Math.max(cluster.now(), systemClock.now());
  const { warningsAsErrors = false } = flags;
  const options = { policy, cluster, now, warningsAsErrors, hasState: Boolean(flags.state), ...writeFrom(flags) };
  const { findings, judged, ...result } = await check(inputs, options);
  const warnings = warningsOn(policy, inputs, now, flags);
  const errors = unique([...inputs.errors, ...result.errors]);
  const counts = { files: inputs.files.size, objects: inputs.objects, judged };
  const failedWarnings = warningsAsErrors ? warnings.length + inputs.templates.length + stateWarnings : 0;
  const overrides = plural(policy.file.overrides?.length ?? 0, 'override');
  const read = `${plural(counts.objects, 'object')} in ${plural(counts.files, 'file')}`;
  const summary = [
    paths.length === 0
      ? `${flags.policy} is a valid policy: mode ${policy.base.mode}, ${overrides}.`
      : `${read}, ${judged} checked: ${totalsText(findings)}`,
    ...countOf('Not decided', result.undecided.length, 'object'),
    ...countOf('Not checked', inputs.templates.length, 'chart template'),
    ...countOf('Failed by --warnings-as-errors', failedWarnings, 'warning'),
    ...countOf('The check is incomplete', errors.length, 'error'),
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
    undecided: undecidedLines(result.undecided),
    fails: result.fails || failedWarnings > 0,
    counts,
    // With nothing read, "no findings" would only mislead.
    summary: errors.length > 0 && inputs.items.length === 0 ? '' : `${summary}\n`,
  };
}

/** A program that reads the output gets a whole document, whatever went wrong. */
function failure(error: unknown): Outcome {
  if (!(error instanceof UserError)) throw error;
  return {
    policy: new Policy(),
    findings: [],
    exceptions: [],
    passedOver: [],
    warnings: [],
    errors: error.message.split('\n'),
    undecided: [],
    fails: false,
    counts: { files: 0, objects: 0, judged: 0 },
    summary: '',
  };
}

/** An object that is known to fail decides the check, whatever else is undecided. */
function exitCodeOf({ errors, fails, undecided }: Outcome): number {
  if (errors.length > 0) return EXIT.failed;
  if (fails) return EXIT.found;
  return undecided.length > 0 ? EXIT.failed : EXIT.ok;
}

async function run(paths: readonly string[], flags: CheckFlags, command: Command): Promise<void> {
  const outcome = await outcomeOf(paths, flags).catch(failure);
  const { warnings, passedOver, errors, undecided, counts } = outcome;
  process.exitCode = exitCodeOf(outcome);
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
