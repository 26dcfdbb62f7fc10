// A drain that stops because the program that runs it fails, or has given up.

import type { DrainerReport } from '../../evidence/nodes/drainer.ts';
import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import type { Stall } from '../../evidence/nodes/stall.ts';
import { failingConditions, type ReportedError } from '../../evidence/objects/reported-errors.ts';
import { type Classified, soundsLikeFailure } from '../../kube/errors/classify.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { isTerminating, nameOf } from '../../kube/kinds.ts';
import { MINUTE } from '../../util/time.ts';
import { rootErrorOf } from '../errors.ts';
import type { NodeBlocker } from './node.ts';

export interface FailedDrainer {
  readonly report: DrainerReport;
  readonly error: ReportedError;
}

/** These stop a drain whatever its pods do. Another error, such as a timeout, may only echo a refused eviction. */
const OWN_FAULTS: readonly Sign[] = ['rbac', 'credentials', 'certificate', 'program-missing', 'kind-missing', 'panic'];
const ABOUT_DRAIN =
  /drain|evict|cordon|reboot|maintenance|scale.?down|degraded|\b(node|pod)s?\b|\block\b|instance|machine/i;
const DRAIN_FAILED =
  /(fail\w{0,4}|unable|error) ?(to ?)?(drain|evict|(un)?cordon)|(drain|scale.?down).{0,60}(fail|error|timed? ?out|exceeded|aborted|blocked)/i;
/** A tool that still tries would have reported again, or finished, by now. */
const SILENCE = 10 * MINUTE;

/** A refusal or a lost connection, which says more than the words around it. A refused eviction is a 429 too. */
export function cannotGetThrough({ sign, class: kind }: Classified): boolean {
  return sign !== 'throttled' && /^(forbidden|denied|unreachable)$/.test(kind);
}

function isOwnFault(error: ReportedError): boolean {
  return OWN_FAULTS.includes(rootErrorOf(error).sign);
}

/** A program that was found by its name or its RBAC has other work too, so its error must bear on a drain. */
function failuresIn(report: DrainerReport): FailedDrainer[] {
  const bears = (error: ReportedError): boolean => {
    const isAgent = report.runner?.kind === 'Pod';
    if (report.isForNode || (isAgent && report.down)) return true;
    if (error.general) return isOwnFault(error) && ABOUT_DRAIN.test(error.message);
    return !isAgent || isOwnFault(error) || ABOUT_DRAIN.test(error.message);
  };
  return report.errors
    .filter(
      ({ normal, reason, message, lastAt }) => !normal && (lastAt || reason === 'log' || soundsLikeFailure(message)),
    )
    .filter(bears)
    .map((error) => ({ report, error }));
}

/** What a tool has left on the Node or its Machine. The Events come first, the newest first. */
function notesOn({ node, leaving }: NodeContents, since: number): ReportedError[] {
  const source = `Node/${nameOf(node)}`;
  const conditions = (node.status?.conditions ?? []).map(({ type, message }) => [`Condition ${type}`, message]);
  const annotations = Object.entries(node.metadata.annotations ?? {}).map(([key, text]) => [`Annotation ${key}`, text]);
  return [
    ...(leaving?.errors ?? []).filter(({ lastAt = 0 }) => lastAt >= since),
    ...(leaving?.machine ? failingConditions(leaving.machine) : []),
    ...[...annotations, ...conditions].map(([heading = '', message = '']) => ({
      source,
      reason: '',
      heading,
      message,
    })),
  ].filter(({ reason, message }) => DRAIN_FAILED.test(`${reason} ${message}`));
}

/** The likeliest first. A note with no date counts as current while pods are left. */
function failuresOf(
  { drainer, now }: NodeContents,
  stall: Stall,
  notes: readonly ReportedError[],
  isEmpty: boolean,
): FailedDrainer[] {
  const who = drainer && drainer.tool !== 'kubectl drain' ? drainer.tool : 'the tool that drains the node';
  const noted = notes
    .filter(({ lastAt }) => (lastAt === undefined ? !isEmpty : now - lastAt <= SILENCE))
    .map((error) => ({ report: { who, errors: [] }, error }));
  // A controller that has given up keeps logging the note that it left.
  const isEcho = ({ error }: FailedDrainer): boolean =>
    isEmpty && notes.some(({ message }) => error.message.includes(message));
  return [...stall.reports.flatMap(failuresIn).filter((each) => !isEcho(each)), ...noted];
}

/** A node that has nothing left to leave keeps its cause, so that `--wait` ends. */
export function withDrainer(given: NodeBlocker, facts: NodeContents, outlook: DrainOutlook, stall: Stall): NodeBlocker {
  const { leaving, pods } = facts;
  const isClear = given.cause === 'not-terminating';
  const isRefused = given.cause === 'drain-blocked' && given.onlyWaits;
  if (!leaving || pods.state !== 'found') return given;
  if (!(isClear || isRefused)) return { ...given, stall };
  const isEmpty = isClear && outlook.movable.length === 0;
  const notes = stall.isLate ? notesOn(facts, stall.since) : [];
  const failures = failuresOf(facts, stall, notes, isEmpty);
  const failedDrainer = failures.find(({ error }) => isOwnFault(error)) ?? (isClear ? failures[0] : undefined);
  // The Machine's own answer says what its deletion waits for.
  if (isEmpty && leaving.machine && isTerminating(leaving.machine)) return given;
  if (!failedDrainer) return isClear ? { ...given, stall, gaveUp: notes[0] } : given;
  const failed = { ...given, stall, failedDrainer, error: rootErrorOf(failedDrainer.error) };
  return isEmpty ? failed : { ...failed, cause: 'drain-blocked', since: 0, onlyWaits: false };
}
