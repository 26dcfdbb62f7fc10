import { type Command, Option } from 'commander';
import { readDump } from '../../cluster/dump/read.ts';
import { dumpProbe, dumpView } from '../../cluster/dump/view.ts';
import { memoized } from '../../cluster/views/memo.ts';
import { requireNamespace, requireNamespaceInFiles, unlabelledIn } from '../../commands/why/bad-scope.ts';
import { ignoredReports } from '../../commands/why/node-reports.ts';
import { kindNamed, parseTargets, type Target } from '../../commands/why/targets.ts';
import { waitOut } from '../../commands/why/wait.ts';
import { answerWhy, type WhyQuestion, type WhyResult } from '../../commands/why/why.ts';
import { describeFailedReads } from '../../explain/failed-reads.ts';
import type { FailedRead } from '../../kube/failed-read.ts';
import { parseSelector } from '../../kube/selector.ts';
import { styleFor } from '../../output/style.ts';
import { flatten, whyJson } from '../../output/why-json.ts';
import { renderWaitGraphs } from '../../output/why-text.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { sanitize, truncate } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { EXIT } from '../exit.ts';
import {
  duration,
  examples,
  type KubectlFlags,
  nowOption,
  outputOption,
  policyFrom,
  repeated,
  withKubectlFlags,
  withPolicyFlags,
} from '../flags.ts';
import { Progress } from '../progress.ts';
import { liveScope, type Scope } from '../scope.ts';
import { warn } from '../stderr.ts';
import { type InspectNodeFlags, inspectNodesOf, withInspectNodeFlags } from './inspect-node.ts';

interface WhyFlags extends KubectlFlags, PolicyFlags, InspectNodeFlags {
  readonly filename?: readonly string[];
  readonly now?: number;
  readonly probe: boolean;
  readonly output: string;
  readonly selector?: string;
  readonly allKinds?: boolean;
  readonly drain?: boolean;
  readonly wait?: boolean;
  readonly timeout?: number;
}

interface FileScope extends Scope {
  readonly notes?: readonly string[];
  /** Nothing in the files says when they were saved. */
  readonly undated?: boolean;
  /** What the files cannot show, though no read of them fails. */
  readonly gaps?: readonly FailedRead[];
}

const CANNOT_TELL = 'Cannot tell whether anything is stuck, because some reads failed.';

function selectsCustomKinds({ selector, allKinds }: WhyFlags, [type]: readonly Target[]): boolean {
  return selector !== undefined && (allKinds || !kindNamed(type?.name ?? 'pod'));
}

async function fileScope(files: readonly string[], flags: WhyFlags, targets: readonly Target[]): Promise<FileScope> {
  const contents = await readDump(files, warn);
  const namespace = flags.allNamespaces ? undefined : flags.namespace;
  if (namespace && (targets.length === 0 || flags.selector !== undefined))
    requireNamespaceInFiles(namespace, contents.all());
  const now = flags.now ?? contents.capturedAt ?? contents.latestTime() ?? systemClock.now();
  const guessed = flags.now === undefined && contents.capturedAt === undefined;
  const undated = guessed && contents.ownTime() === undefined;
  for (const note of await ignoredReports(dumpView(contents, now))) warn(note);
  const isOld = contents.notes.some(({ version }) => version === 1);
  return {
    freshView: () => memoized(dumpView(contents, now)),
    probe: dumpProbe(contents),
    namespace,
    undated,
    gaps: selectsCustomKinds(flags, targets) && contents.notes.length > 0 ? unlabelledIn(contents.all()) : [],
    notes: [
      ...(guessed && !undated
        ? [`Judged at ${formatTime(now)}, the latest time in the file. If the file was saved later, pass --now.`]
        : []),
      ...(flags.selector !== undefined && contents.notes.length > 0
        ? ['A dump has no labels of custom resources, so -l cannot find those.']
        : []),
      ...(isOld
        ? ['This version 1 dump lacks controllers, webhooks, VolumeAttachments, PID namespaces and most Events.']
        : []),
    ],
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

function nothingText({ namespace, targets, selector, allKinds }: WhyQuestion, waited: boolean): string {
  const where = namespace && targets.length === 0 ? ` in namespace ${sanitize(namespace)}` : '';
  if (waited) return `Nothing is left to wait for${where}.\n`;
  return allKinds || selector
    ? `Nothing${selector ? ' that matches' : ''} is stuck${where}.\n`
    : `No pod is terminating${where}.\n`;
}

async function answerIn(
  scope: FileScope,
  question: WhyQuestion,
  flags: WhyFlags,
  progress: Progress,
): Promise<WhyResult> {
  const common = {
    probe: scope.probe,
    policy: await policyFrom(flags),
    drain: flags.drain,
    onProgress: progress.update,
  };
  const investigation = { ...common, view: scope.freshView() };
  const { targets, selector, allKinds, namespace } = question;
  if (scope.api && namespace && (targets.length === 0 || selector))
    await requireNamespace(namespace, investigation.view);
  if (flags.wait) {
    return waitOut(question, {
      clock: systemClock,
      timeout: flags.timeout || undefined,
      ask: (asked) => answerWhy(asked, { ...common, view: scope.freshView() }),
      onWaiting: (summaries) => progress.update(truncate(`Waiting. ${summaries[0]}`, 100)),
    });
  }
  if (flags.inspectNode && scope.api) {
    const { graphs } = await answerWhy(question, investigation);
    progress.clear();
    investigation.view = (await inspectNodesOf(flatten(graphs), scope.api, flags))(scope.freshView());
  }
  return answerWhy(question, investigation, {
    knownGaps: scope.gaps,
    undatedAt: scope.undated ? systemClock.now() : undefined,
    nowIsGiven: flags.now !== undefined,
    mentionOtherKinds: targets.length === 0 && !selector && !allKinds && flags.output === 'text',
  });
}

function exitCodeOf({ graphs, blindSpots }: WhyResult, waited: boolean): number {
  const diagnoses = flatten(graphs);
  if (waited ? graphs.length > 0 : diagnoses.some(({ stuck }) => stuck)) return EXIT.found;
  if (blindSpots.length > 0) return EXIT.failed;
  return diagnoses.some(({ cause }) => cause === 'cannot-tell') ? EXIT.found : EXIT.ok;
}

function textOf(answer: WhyResult, question: WhyQuestion, waited: boolean): string {
  const { graphs, notes, gaps } = answer;
  const qualify =
    (!question.namespace && question.targets.length === 0) ||
    graphs.some(({ diagnosis }) => !diagnosis.namespace && diagnosis.kind !== 'Namespace');
  const found = renderWaitGraphs(graphs, { style: styleFor(process.stdout), qualify });
  const lines = (texts: readonly string[]): string => texts.map((text) => `${sanitize(text)}\n`).join('');
  const unread = describeFailedReads(gaps);
  const blocks =
    exitCodeOf(answer, waited) === EXIT.failed
      ? [lines([CANNOT_TELL, ...unread]), found && `From what could be read:\n${found}`, lines(notes)]
      : [found || nothingText(question, waited), lines([...unread, ...notes])];
  return blocks.filter(Boolean).join('\n');
}

async function why(args: readonly string[], flags: WhyFlags): Promise<void> {
  const { names, files } = splitFiles(args, flags);
  refuseConflicts(names, files, flags);
  const selector = flags.selector === undefined ? undefined : parseSelector(flags.selector);
  const [targets, progress, { wait = false, allKinds = false }] = [parseTargets(names), new Progress(), flags];
  try {
    const scope: FileScope =
      files.length > 0 ? await fileScope(files, flags, targets) : await liveScope(flags, progress);
    const question = { targets, selector, namespace: scope.namespace, allKinds };
    const answer = await answerIn(scope, question, flags, progress);
    progress.clear();
    process.exitCode = exitCodeOf(answer, wait);
    if (flags.output === 'json') {
      const verdict = process.exitCode === EXIT.failed ? [CANNOT_TELL] : [];
      for (const note of [...verdict, ...describeFailedReads(answer.gaps), ...answer.notes]) warn(note);
      process.stdout.write(whyJson(answer.graphs, scope.freshView().now(), answer.gaps));
    } else {
      const notes = [...(scope.notes ?? []), ...answer.notes];
      process.stdout.write(textOf({ ...answer, notes }, question, wait));
    }
  } finally {
    progress.clear();
  }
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
    .option('-l, --selector <selector>', 'explain the pods, or objects of TYPE, that have these labels', (text) =>
      text.replace(/^=/, ''),
    )
    .option('--all-kinds', 'explain everything that is stuck, not only pods')
    .option('--drain', 'for a node: show what would block a drain, and how long it could take')
    .addOption(
      new Option('--wait', 'wait until the deletion or drain has finished, then exit with 0').conflicts([
        'filename',
        'allKinds',
      ]),
    )
    .option('--timeout <duration>', 'with --wait: give up after this long (default: never)', duration)
    .addOption(outputOption(['text', 'json']))
    .addOption(nowOption())
    .option('--no-probe', 'skip the dry runs that find a blocking webhook');
  examples(withPolicyFlags(withKubectlFlags(withInspectNodeFlags(command))), [
    '$0 why db-0 -n shop',
    '$0 why namespace/shop',
    '$0 why certificate/web -n shop',
    '$0 why node/worker-3 --drain',
    '$0 why -A --all-kinds',
    'kubectl get pods,nodes,leases,events -A -o json | $0 why -f -',
  ]).action(why);
}
