// Whether a controller is going to finish by itself, going by what it has said.
import { hasNoAccess } from '../../evidence/controllers/controller.ts';
import { isSettingKind } from '../../evidence/finalizers/referents.ts';
import type { Work } from '../../evidence/finalizers/work.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { parseTime } from '../../util/time.ts';
import { LONGEST_BACKOFF, leadingError, type RootError, rootErrorOf } from '../errors.ts';

/** Why a controller that runs may never finish. */
export type Hopeless =
  | 'already-gone'
  | 'permanent'
  | 'unreachable'
  | 'keeps-failing'
  | 'keeps-waiting'
  | 'looping'
  | 'gave-up'
  | 'silent'
  | 'not-watched';

export interface Prospect {
  readonly error?: RootError;
  /** What the error is about has been put right since. */
  readonly mended?: boolean;
  /** How long the controller has said nothing about the object, if that is longer than its longest back-off. */
  readonly silentFor?: number;
  readonly hopeless?: Hopeless;
  /** The controller runs on each node, and the object's node has been deleted. */
  readonly lostNode?: string;
}

/** Retries cannot help with these. */
const AT_ONCE: Partial<Record<Sign, Hopeless>> = {
  'already-gone': 'already-gone',
  'namespace-closed': 'permanent',
  disabled: 'permanent',
  invalid: 'permanent',
  rejected: 'permanent',
  panic: 'permanent',
  defect: 'permanent',
};
/** These may pass, so they count only once the retries are at their slowest. */
const IN_TIME: Partial<Record<Sign, Hopeless>> = {
  network: 'unreachable',
  'no-pod': 'keeps-failing',
  'input-missing': 'keeps-failing',
  exists: 'keeps-failing',
  hook: 'keeps-failing',
  ignored: 'silent',
  waiting: 'keeps-waiting',
  'kind-missing': 'keeps-failing',
  unset: 'keeps-failing',
  'server-error': 'keeps-failing',
  unknown: 'keeps-failing',
};

/** A policy that refuses a delete or an update may be protecting something. One that refuses a helper Job is not. */
export function refusesCreation({ errors }: Work): boolean {
  return errors.some((each) => rootErrorOf(each).class === 'denied' && /\bcreat(e|ing)\b/i.test(each.message));
}

function hopelessBy(error: RootError, work: Work, isOverdue: boolean): Hopeless | undefined {
  // A controller that panics may be tripping over this object, and one that lacks a CRD is often half uninstalled.
  if (error.general) return /^(panic|kind-missing)$/.test(error.sign) && isOverdue ? 'keeps-failing' : undefined;
  const lostRole = error.rule?.namespace !== undefined && error.rule.namespace === work.closedNamespace;
  if (lostRole || (error.class === 'denied' && error.sign !== 'protected' && refusesCreation(work)))
    return 'keeps-failing';
  // What a controller made for the object may be gone before it comes to delete that. A setting can be put back.
  if (error.sign === 'object-missing' && error.object && !isSettingKind(error.object.kind) && isOverdue)
    return 'keeps-failing';
  // A line that may be about another object is no reason to give up early.
  if (work.log?.error?.about === 'nearby' && !isOverdue) return undefined;
  return AT_ONCE[error.sign] ?? (isOverdue ? IN_TIME[error.sign] : undefined);
}

/** An error that stops the whole controller explains its silence about the object. */
function errorOf({ errors }: Work, deletedAt: number): RootError | undefined {
  const stall = errors.find(({ general }) => general);
  return leadingError(errors, deletedAt) ?? (stall && rootErrorOf(stall));
}

function silenceOf({ controller, log, activity, now }: Work, since: number): number | undefined {
  const quiet = now - Math.max(since, log?.lastMentionAt ?? 0);
  return (controller.likely ?? controller.state) === 'running' && !activity && quiet > LONGEST_BACKOFF
    ? quiet
    : undefined;
}

/** Its log or its Events show it at work on the object, with no error and no end. */
function loopOf({ log, activity, now }: Work, deletedAt: number): Hopeless | undefined {
  const isAtWork = activity !== undefined || (log?.lastMentionAt ?? 0) > deletedAt;
  return isAtWork && now - deletedAt > LONGEST_BACKOFF ? 'looping' : undefined;
}

/** The removal of the finalizer is a controller's last write, so after a conflict there the cleanup may be done. */
function reasonForSilence({ errors }: Work): Hopeless {
  return errors.some((each) => each.source.startsWith('Log/') && rootErrorOf(each).sign === 'conflict')
    ? 'gave-up'
    : 'silent';
}

export function prospectOf(work: Work): Prospect {
  const { object, watchesOnly, allowedNow, now } = work;
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? now;
  const error = errorOf(work, deletedAt);
  const silentFor = silenceOf(work, Math.max(deletedAt, error?.at ?? 0));
  if (!error && hasNoAccess(work.controller) && now - deletedAt > LONGEST_BACKOFF) return { hopeless: 'not-watched' };
  if (work.closedNamespace && work.controller.missingRule) return { error, hopeless: 'keeps-failing' };
  if (!error && watchesOnly) return { hopeless: 'not-watched' };
  if (!error) return { silentFor, hopeless: silentFor ? reasonForSilence(work) : loopOf(work, deletedAt) };
  if (allowedNow.some((each) => JSON.stringify(each) === JSON.stringify(error.rule))) return { error, mended: true };
  // A condition does not show when it was last written, but a log does.
  const notRetriedFor = error.at === undefined && work.log?.lastMentionAt === undefined ? undefined : silentFor;
  return { error, silentFor: notRetriedFor, hopeless: hopelessBy(error, work, now - deletedAt > LONGEST_BACKOFF) };
}

/** The controller runs and gets nowhere. */
export function isIdle({ hopeless }: Partial<Pick<Prospect, 'hopeless'>>): boolean {
  return hopeless === 'silent' || hopeless === 'looping';
}
