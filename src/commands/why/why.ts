import { isPending, withoutNested } from '../../diagnosis/blocker.ts';
import { failuresThatMatter } from '../../diagnosis/completeness.ts';
import { stuckAfterOf } from '../../diagnosis/pods/situation.ts';
import { ReadRecorder } from '../../evidence/read-recorder.ts';
import type { Answer } from '../../explain/explanation.ts';
import { describeFailedReads } from '../../explain/failed-reads.ts';
import { withoutClock } from '../../explain/undated.ts';
import type { FailedRead } from '../../kube/failed-read.ts';
import {
  isKind,
  type KubeObject,
  type LabelSelector,
  labelOfObject,
  type ResourceType,
  typeNameOf,
} from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import type { ClusterView } from '../../kube/view.ts';
import { settingsIn } from '../../policy/resolve.ts';
import { systemClock as clock } from '../../util/clock.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { plural, truncate } from '../../util/text.ts';
import { SECOND } from '../../util/time.ts';
import { type NotHere, requireNowAfter } from './bad-scope.ts';
import { explainAll, type Investigation } from './explain-all.ts';
import { ghostsIn, stoppedDaemons } from './node-reports.ts';
import { allSuspects, coreSuspects, listed, selected } from './survey.ts';
import { findTargets, NotFound, type Target, typesFor } from './targets.ts';

export interface WhyQuestion {
  readonly targets: readonly Target[];
  readonly selector?: LabelSelector;
  readonly allKinds?: boolean;
  /** Undefined for all of them. */
  readonly namespace: string | undefined;
}

export interface WhyOptions {
  /** Set for files that have no clock: the real time. */
  readonly undatedAt?: number;
  /** The view's time came from `--now`. */
  readonly nowIsGiven?: boolean;
  /** What is known to be missing before any read. */
  readonly knownGaps?: readonly FailedRead[];
  /** After a list of pods, adds a note if other kinds are stuck too. */
  readonly mentionOtherKinds?: boolean;
  /** With this, a name that is not in the cluster gets a note rather than an error, if another name is there. */
  readonly onMissing?: (target: Target) => void;
}

export interface WhyResult {
  readonly graphs: readonly Answer[];
  /** Sentences for the end, such as what else is stuck. */
  readonly notes: readonly string[];
  readonly gaps: readonly FailedRead[];
  /** The gaps that could hide a stuck object. With any of these, the answer is never "nothing is stuck". */
  readonly blindSpots: readonly FailedRead[];
  /** Every object that was read on the way. */
  readonly read: readonly KubeObject[];
}

const POLL_INTERVAL = 2 * SECOND;
const NOUNS: Readonly<Record<string, string>> = { PersistentVolumeClaim: 'PVC', PersistentVolume: 'PV' };

function needsAttention({ diagnosis }: Answer): boolean {
  return diagnosis.stuck || diagnosis.cause === 'cannot-tell';
}

/** Without `--all-kinds` only pods are listed, but a person should learn that there is more. */
async function otherKindsNote(namespace: string | undefined, investigation: Investigation): Promise<string[]> {
  const graphs = await explainAll(await coreSuspects(namespace, investigation.view), {
    ...investigation,
    probe: undefined,
    logs: undefined,
  });
  const stuck = groupBy(
    graphs.filter(({ diagnosis }) => diagnosis.stuck),
    ({ diagnosis }) => NOUNS[diagnosis.kind] ?? diagnosis.kind.toLowerCase(),
  );
  const amounts = [...stuck].map(([noun, all]) => plural(all.length, noun));
  return amounts.length > 0 ? [`Also stuck: ${amounts.join(', ')}. Add --all-kinds to see why.`] : [];
}

async function objectsAskedAbout(
  question: WhyQuestion,
  view: ClusterView,
  onMissing?: (target: Target, error: NotHere) => void,
): Promise<readonly KubeObject[]> {
  const { targets, selector, allKinds, namespace } = question;
  if (allKinds) {
    const { objects } = await allSuspects(namespace, view);
    return objects.filter(({ metadata }) => selects(selector ?? {}, metadata.labels));
  }
  if (selector) {
    const [type] = await typesFor(targets[0]?.name ?? 'pod', view);
    return selected(type as ResourceType, selector, namespace, view);
  }
  if (targets.length > 0) return findTargets(targets, namespace, view, onMissing);
  return listed(await view.list('Pod', { namespace, terminating: true }), 'pods', namespace);
}

/** A name is only "not found" if every read on the way succeeded. `--wait` takes that error to mean "gone". */
function unlessUnread(error: unknown, failures: readonly FailedRead[]): unknown {
  const unread = failures.filter(({ verb }) => verb !== 'discover');
  if (!(error instanceof NotFound) || unread.length === 0) return error;
  return new UserError(`cannot find ${error.label}. ${describeFailedReads(unread).join(' ')}`);
}

async function findingsAmong(
  graphs: readonly Answer[],
  { allKinds, selector, namespace }: WhyQuestion,
  { view, drain }: Investigation,
): Promise<Pick<WhyResult, 'graphs' | 'notes'>> {
  if (!allKinds) return { graphs: selector && !drain ? graphs.filter(isPending) : graphs, notes: [] };
  // A pod that is gone from the API has no labels to select.
  const ghosts = selector ? { graphs: [], notes: [] } : await ghostsIn(namespace, view);
  return {
    graphs: [...ghosts.graphs, ...withoutNested(graphs.filter(needsAttention))],
    notes: [...ghosts.notes, ...(await stoppedDaemons(view))],
  };
}

/** Every read goes through one recorder, so a read that fails anywhere below is in the answer's gaps. */
export async function answerWhy(
  question: WhyQuestion,
  given: Investigation,
  { undatedAt, nowIsGiven, knownGaps = [], mentionOtherKinds, onMissing }: WhyOptions = {},
): Promise<WhyResult> {
  const recorder = new ReadRecorder(given.view, given.probe, given.logs);
  const { view, hints, probe, logs } = recorder;
  const investigation = { ...given, view, hints, probe, logs };
  const missing: NotHere[] = [];
  const noteMissing = (target: Target, error: NotHere): void => {
    if (unlessUnread(error, recorder.failures) !== error) throw error;
    missing.push(error);
    onMissing?.(target);
  };
  const objects = await objectsAskedAbout(question, view, onMissing && noteMissing).catch((error: unknown) => {
    throw unlessUnread(error, recorder.failures);
  });
  if (objects.length === 0 && missing[0]) throw missing[0];
  const notNode = given.drain && !question.selector && objects.find((object) => !isKind(object, 'Node'));
  if (notNode) throw new UserError(`--drain works only on nodes, and ${labelOfObject(notNode)} is not a node.`);
  if (nowIsGiven) requireNowAfter(objects, view.now());

  const explained = (await explainAll(objects, investigation)).map((graph, index) =>
    undatedAt === undefined ? graph : withoutClock(objects[index] as KubeObject, graph, undatedAt),
  );
  const { graphs, notes } = await findingsAmong(explained, question, investigation);
  const settingsFor = settingsIn(given.policy, view);
  const pods = await Promise.all(
    recorder.pods.map(async (pod) => ({ pod, stuckAfter: stuckAfterOf(pod, await settingsFor(pod)) })),
  );
  const inquiry = { objects: question.allKinds ? undefined : objects, pods, now: view.now() };
  const blindSpots = [...knownGaps, ...failuresThatMatter(recorder.failures, inquiry)];
  // The exit code ignores this note, and so it ignores the note's gaps.
  const others = mentionOtherKinds ? await otherKindsNote(question.namespace, investigation) : [];
  const gaps = [...knownGaps, ...recorder.failures, ...recorder.unreadHints];
  const absences = missing.map(({ message }) => message);
  return { graphs, notes: [...absences, ...notes, ...others], gaps, blindSpots, read: recorder.objects };
}

/** Asks for each object alone, since one that has gone is done. */
async function askForEach(last: WhyResult, fresh: () => Investigation): Promise<WhyResult> {
  const again = (graph: Answer): Promise<WhyResult | []> => {
    const { diagnosis } = graph;
    const targets = [{ type: typeNameOf(diagnosis), name: diagnosis.name }];
    return answerWhy({ targets, namespace: diagnosis.namespace }, fresh()).catch((error: unknown) =>
      error instanceof NotFound ? [] : { ...last, graphs: [graph] },
    );
  };
  const open = last.graphs.filter(({ pending }) => pending || last.blindSpots.length > 0);
  const answers = (await Promise.all(open.map(again))).flat();
  return {
    graphs: answers.flatMap(({ graphs }) => graphs),
    notes: [],
    gaps: unique(answers.flatMap(({ gaps }) => gaps)),
    blindSpots: unique(answers.flatMap(({ blindSpots }) => blindSpots)),
    read: unique(answers.flatMap(({ read }) => read)),
  };
}

/** Asks until nothing is left to wait for, or time is up. The answer has only what is still pending. */
export async function waitOut(question: WhyQuestion, fresh: () => Investigation, timeout: number): Promise<WhyResult> {
  const deadline = clock.monotonic() + timeout;
  const isByName = question.targets.length > 0 && !question.selector;
  // Only the last answer is printed, so only that one reads logs.
  const withoutLogs = (): Investigation => ({ ...fresh(), logs: undefined });
  let answer = await answerWhy(question, withoutLogs());
  for (let isLast = false; ; ) {
    const pending = answer.graphs.filter((graph) => graph.pending);
    // A read that failed may hide something to wait for, and may succeed next time.
    const isDone = pending.length === 0 && answer.blindSpots.every(({ forbidden }) => forbidden);
    if (isDone || isLast) return { ...answer, graphs: pending };
    fresh().onProgress?.(truncate(`Waiting. ${pending[0]?.diagnosis.summary ?? 'A read failed.'}`, 100));
    await clock.sleep(Math.max(0, Math.min(POLL_INTERVAL, deadline - clock.monotonic())));
    isLast = clock.monotonic() >= deadline;
    const next = isLast ? fresh : withoutLogs;
    answer = await (isByName ? askForEach(answer, next) : answerWhy(question, next()).catch(() => answer));
  }
}
