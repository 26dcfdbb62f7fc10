import { type Command, Option } from 'commander';
import { withSavedFindings } from '../../cluster/dump/findings.ts';
import { readDump } from '../../cluster/dump/read.ts';
import { dumpProbe, dumpView } from '../../cluster/dump/view.ts';
import { liveLogs } from '../../cluster/logs/live.ts';
import { memoized } from '../../cluster/views/memo.ts';
import { requireNamespace, unlabelledIn } from '../../commands/why/bad-scope.ts';
import type { Investigation } from '../../commands/why/explain-all.ts';
import { CANNOT_TELL, stateOf, summaryOf, WHY_FORMATS, type WhyOutcome } from '../../commands/why/formats.ts';
import type { InspectNodeFlags } from '../../commands/why/inspect-node.ts';
import { ignoredReports } from '../../commands/why/node-reports.ts';
import { kindNamed, parseTargets, type Target } from '../../commands/why/targets.ts';
import { answerWhy, type WhyOptions, type WhyQuestion, type WhyResult, waitOut } from '../../commands/why/why.ts';
import { logSearch } from '../../evidence/logs/search.ts';
import { describeFailedReads } from '../../explain/failed-reads.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { LogSearch } from '../../kube/logs.ts';
import { parseSelector } from '../../kube/selector.ts';
import type { ClusterView } from '../../kube/view.ts';
import { contextsJson, contextsMarkdown, contextsText } from '../../output/contexts.ts';
import { flatten } from '../../output/why-json.ts';
import type { Policy } from '../../policy/policy.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { listNames } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { askEachContext, type ContextsFlags, EXIT_CODES, exitAsWorst, withContextsFlags } from '../contexts.ts';
import { EXIT } from '../exit.ts';
import {
  duration,
  durationOption,
  examples,
  NODE_DURATIONS,
  nowOption,
  outputOption,
  policyFrom,
  repeated,
  withKubectlFlags,
  withoutEquals,
  withPolicyFlags,
} from '../flags.ts';
import { liveScope, type Scope, type ScopeFlags } from '../scope.ts';
import { showProgress, warn } from '../stderr.ts';
import { print } from '../stdout.ts';

interface WhyFlags extends ScopeFlags, ContextsFlags, PolicyFlags, InspectNodeFlags {
  readonly output: keyof typeof WHY_FORMATS;
  readonly filename?: readonly string[];
  readonly now?: number;
  readonly selector?: string;
  readonly allKinds?: boolean;
  readonly logs: boolean;
  readonly drain?: boolean;
  readonly wait?: boolean;
  readonly timeout?: number;
}

interface WhyScope extends Scope, WhyOptions {
  readonly notes?: readonly string[];
  readonly logsIn?: (view: ClusterView) => LogSearch;
  readonly saved?: readonly KubeObject[];
}

/** Each cluster has its own default namespace. */
type Asked = Omit<WhyQuestion, 'namespace'>;

async function fileScope(files: readonly string[], flags: WhyFlags, targets: readonly Target[]): Promise<WhyScope> {
  const contents = await readDump(files, warn);
  const namespace = flags.allNamespaces ? undefined : flags.namespace;
  const now = flags.now ?? contents.capturedAt ?? contents.latestTime() ?? systemClock.now();
  const guessed = (flags.now ?? contents.capturedAt) === undefined;
  const undated = guessed && contents.ownTime() === undefined;
  for (const note of await ignoredReports(dumpView(contents, now))) warn(note);
  const selectsInDump = flags.selector !== undefined && contents.notes.length > 0;
  const mayBeCustom = flags.allKinds || !kindNamed(targets[0]?.name ?? 'pod');
  return {
    freshView: () => memoized(dumpView(contents, now)),
    probe: dumpProbe(contents),
    logsIn: (view) => withSavedFindings(contents.notes, logSearch(contents.logs, view)),
    namespace,
    saved: contents.all(),
    undatedAt: undated ? systemClock.now() : undefined,
    nowIsGiven: flags.now !== undefined,
    knownGaps: selectsInDump && mayBeCustom ? unlabelledIn(contents.all()) : [],
    notes: [
      guessed &&
        !undated &&
        `Judged at ${formatTime(now)}, the latest time in the file. If the file was saved later, pass --now.`,
      selectsInDump && 'A dump has no labels of custom resources, so -l cannot find those.',
      contents.notes.some(({ version }) => version === 1) &&
        'This version 1 dump lacks controllers, webhooks, VolumeAttachments, PID namespaces and most Events.',
    ].filter((note) => note !== false),
  };
}

/** A shell turns `-f *.json` into one -f and several arguments. */
function splitFiles(args: readonly string[], { filename }: WhyFlags): { names: string[]; files: string[] } {
  const isFile = (arg: string): boolean => filename !== undefined && /\.(json|ya?ml|tar|t?gz)$/i.test(arg);
  return { names: args.filter((arg) => !isFile(arg)), files: [...(filename ?? []), ...args.filter(isFile)] };
}

function refuseConflicts(names: readonly string[], files: readonly string[], flags: WhyFlags): void {
  if (flags.now !== undefined && files.length === 0)
    throw new UserError('--now needs -f: a live cluster uses its own clock.');
  if (flags.timeout !== undefined && !flags.wait) throw new UserError('--timeout needs --wait.');
  if (flags.allKinds && names.length > 0) throw new UserError('--all-kinds takes no name.');
  if (flags.selector !== undefined && (names.length > 1 || names[0]?.includes('/')))
    throw new UserError('with -l, give at most a type, as in: why deployment -l app=db');
  if (flags.drain && names.length === 0) throw new UserError('--drain needs a node, as in: why node/worker-3 --drain');
}

async function answerIn(scope: WhyScope, question: WhyQuestion, flags: WhyFlags, policy: Policy): Promise<WhyResult> {
  const { api, probe, freshView } = scope;
  const fresh = (): Investigation => {
    const view = freshView();
    const logs = api ? logSearch(liveLogs(api), view) : scope.logsIn?.(view);
    return { view, probe, logs: flags.logs ? logs : undefined, policy, drain: flags.drain, onProgress: showProgress };
  };
  const { targets, selector, allKinds, namespace } = question;
  const investigation = fresh();
  let { view } = investigation;
  if (namespace && (targets.length === 0 || selector)) await requireNamespace(namespace, view, scope.saved);
  if (flags.wait) return waitOut(question, fresh, flags.timeout || Number.POSITIVE_INFINITY);
  if (flags.inspectNode && api) {
    const { graphs } = await answerWhy(question, investigation);
    const { inspectNodes } = await import('../../commands/why/inspect-node.ts');
    view = await inspectNodes(flatten(graphs), freshView(), { ...flags, api, say: warn });
  }
  const mentionOtherKinds = targets.length === 0 && !selector && !allKinds && flags.output !== 'json';
  return answerWhy(question, { ...investigation, view }, { ...scope, mentionOtherKinds });
}

async function outcomeIn(scope: WhyScope, asked: Asked, flags: WhyFlags, policy: Policy): Promise<WhyOutcome> {
  const question = { ...asked, namespace: scope.namespace };
  const answer = await answerIn(scope, question, flags, policy);
  const notes = flags.output === 'json' ? answer.notes : [...(scope.notes ?? []), ...answer.notes];
  return { ...answer, notes, question, waited: flags.wait ?? false, now: scope.freshView().now() };
}

/** JSON has no place for sentences, so they go to standard error. */
function render(outcome: WhyOutcome, { output }: WhyFlags, prefix = ''): string {
  const { gaps, notes } = outcome;
  const lead = stateOf(outcome) === 'incomplete' ? [CANNOT_TELL] : [];
  if (output === 'json') for (const note of [...lead, ...describeFailedReads(gaps), ...notes]) warn(prefix + note);
  return WHY_FORMATS[output](outcome);
}

async function whyInEachContext(asked: Asked, flags: WhyFlags, policy: Policy): Promise<void> {
  const unseen = new Set(asked.targets);
  const results = await askEachContext(flags, async (api, context) => {
    const missing = new Set<Target>();
    const scope = { ...(await liveScope(flags, api)), onMissing: (target: Target) => missing.add(target) };
    const outcome = await outcomeIn(scope, asked, flags, policy);
    for (const target of asked.targets) if (!missing.has(target)) unseen.delete(target);
    const output = render(outcome, flags, `context ${context}: `);
    return { state: stateOf(outcome), summary: summaryOf(outcome), output };
  });
  if (flags.output === 'json') print(contextsJson(results, ['diagnoses', 'gaps'], systemClock.now()));
  else print(flags.output === 'text' ? contextsText(results) : contextsMarkdown(results));
  exitAsWorst(results);
  if (unseen.size === 0 || process.exitCode === EXIT.failed) return;
  warn(`no context has ${listNames([...unseen].map(({ type, name }) => (type ? `${type}/${name}` : name)))}.`);
  process.exitCode = EXIT.failed;
}

async function why(args: readonly string[], flags: WhyFlags): Promise<void> {
  const { names, files } = splitFiles(args, flags);
  refuseConflicts(names, files, flags);
  const selector = flags.selector === undefined ? undefined : parseSelector(flags.selector);
  const asked = { targets: parseTargets(names), selector, allKinds: flags.allKinds };
  const policy = await policyFrom(flags);
  if (flags.allContexts) return whyInEachContext(asked, flags, policy);
  const scope = await (files.length > 0 ? fileScope(files, flags, asked.targets) : liveScope(flags));
  const outcome = await outcomeIn(scope, asked, flags, policy);
  process.exitCode = EXIT_CODES[stateOf(outcome)];
  print(render(outcome, flags));
}

export function register(program: Command): void {
  const command = program
    .command('why')
    .description('explain why something is stuck, whether a force delete is safe, and what to do')
    .argument('[TYPE/NAME...]', 'any type that kubectl takes; a bare name is a pod (default: every Terminating pod)')
    .option(
      '-f, --filename <path>',
      'read a file, a folder, a tar archive or - (stdin) instead of a cluster (repeatable)',
      repeated,
    )
    .option('-l, --selector <selector>', 'explain the pods, or objects of TYPE, that have these labels', withoutEquals)
    .option('--all-kinds', 'explain everything that is stuck, not only pods')
    .option('--drain', 'for a node: show what would block a drain, and how long it could take')
    .addOption(
      new Option('--wait', 'wait until the deletion or drain has finished, then exit with 0').conflicts([
        'filename',
        'allKinds',
      ]),
    )
    .option('--timeout <duration>', 'with --wait: give up after this long (default: never)', duration)
    .addOption(outputOption(Object.keys(WHY_FORMATS)))
    .addOption(nowOption())
    .option('--no-logs', 'do not read the logs of controllers and CSI drivers')
    .option('--no-probe', 'skip the dry runs that find a blocking webhook')
    .addOption(
      new Option('--inspect-node', "inspect each pod's node with a temporary pod that runs as root").conflicts([
        'filename',
        'wait',
      ]),
    )
    .option('--inspect-image <image>', "the temporary pod's image (default: the installed graceguard's)")
    .option('--inspect-namespace <name>', 'its namespace, which must allow privileged pods', 'kube-system')
    .addOption(
      durationOption('--inspect-timeout <duration>', 'how long to wait for the temporary pod', '3m', NODE_DURATIONS),
    );
  withContextsFlags(command, ['filename', 'wait', 'inspectNode']);
  examples(withPolicyFlags(withKubectlFlags(command)), [
    '$0 why db-0 -n shop',
    '$0 why namespace/shop',
    '$0 why certificate/web -n shop',
    '$0 why node/worker-3 --drain',
    '$0 why -A --all-kinds',
    '$0 why -A --all-contexts',
    '$0 why namespace/shop -o markdown > incident.md',
    'kubectl get pods,nodes,leases,events -A -o json | $0 why -f -',
  ]).action(why);
}
