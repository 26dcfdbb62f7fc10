// Which of the errors about an object explains it, whether that is in a log, an Event or a condition.
import type { ReportedError } from '../evidence/objects/reported-errors.ts';
import { type Classified, classify, type ErrorClass, soundsLikeFailure } from '../kube/errors/classify.ts';
import { SIGNS, type Sign } from '../kube/errors/signs.ts';
import { MINUTE, SECOND } from '../util/time.ts';

export interface RootError extends Classified {
  /** Empty if a dump saved only the class. */
  readonly text: string;
  /** Such as `Event/SyncFailed` or `Log/NAMESPACE/POD`. */
  readonly source: string;
  readonly at?: number | undefined;
  /** It is about the controller's process, and does not name the object. */
  readonly general?: boolean;
}

/** client-go's work queue retries at least this often, so a current error is no older. */
export const LONGEST_BACKOFF = 1000 * SECOND;

/** These stop a controller from seeing any object. Its other errors may be about anything. */
const STOPS_CONTROLLER: readonly Sign[] = ['rbac', 'kind-missing', 'conversion', 'credentials', 'certificate', 'panic'];
const VAGUE: readonly Sign[] = ['unknown', 'ignored', 'waiting'];
const TOLD_BY_REASON: readonly Sign[] = ['already-gone', 'reference-grant', 'in-use', 'not-empty', 'permission'];
/** The sign to assume where only the class is known. */
const USUAL_SIGNS: Readonly<Record<ErrorClass, Sign>> = {
  forbidden: 'permission',
  denied: 'restricted',
  'missing-dependency': 'object-missing',
  'in-use': 'in-use',
  unreachable: 'network',
  'already-gone': 'already-gone',
  permanent: 'rejected',
  waiting: 'waiting',
  other: 'unknown',
};

/** An Event or a condition may have the gist in its reason, such as NoInstanceFound with "Skip deleting". */
function classifyWithReason(message: string, reason: string): Classified {
  const byMessage = classify(message);
  if (!VAGUE.includes(byMessage.sign)) return byMessage;
  const byReason = classify(reason);
  return TOLD_BY_REASON.includes(byReason.sign) ? byReason : byMessage;
}

export function rootErrorOf({
  message,
  source,
  lastAt,
  savedClass,
  general = false,
  reason = '',
}: Omit<ReportedError, 'reason' | 'heading'> & { readonly reason?: string }): RootError {
  const saved = Object.entries(USUAL_SIGNS).find(([name]) => name === savedClass)?.[1];
  const classified = saved ? { class: SIGNS[saved][0], sign: saved } : classifyWithReason(message, reason);
  // What a process cannot find is something that it needs, and not this object's resource.
  if (general && classified.class === 'already-gone')
    return { class: 'missing-dependency', sign: 'object-missing', text: message, source, at: lastAt, general };
  return { ...classified, text: message, source, at: lastAt, general };
}

function isFailure({ message, normal, lastAt, changedAt, savedClass, heading }: ReportedError): boolean {
  if (heading === 'status.message' && /^(\w+ )?\(?exit code \d+\)?$/i.test(message)) return false;
  // That is how the object's own work ended, and says nothing of its cleanup.
  if (/^status\.(phase|state)$/.test(heading) && /^(failed|error)$/i.test(message)) return false;
  // Such as a stopped VM's "instance does not exist".
  if (lastAt === undefined && changedAt !== undefined && /^[\w ]{1,40} (does not exist|not found)$/i.test(message))
    return false;
  const isWarning = lastAt !== undefined && !normal && message !== '';
  return isWarning || savedClass !== undefined || soundsLikeFailure(message);
}

/**
 * The newest error that says what is wrong, or else the newest that only says that something is.
 * `since` is when the wait began: an Event from before then is about something else.
 */
export function leadingError(errors: readonly ReportedError[], since = 0): RootError | undefined {
  const failures = errors.filter((each) => isFailure(each) && (each.lastAt ?? since) >= since);
  const own = failures.filter(({ general }) => !general);
  const newest = Math.max(0, ...own.map(({ lastAt = 0 }) => lastAt));
  // A condition's time moves only when its status does, so an old one may be current. It comes second.
  const isCurrent = ({ lastAt, changedAt, source }: ReportedError): boolean =>
    lastAt === undefined
      ? source.startsWith('Log/') || (changedAt ?? -1) >= since
      : lastAt >= newest - LONGEST_BACKOFF - MINUTE;
  // What was missing before the deletion, such as a stopped VM's instance, is not what the cleanup fails to find.
  const isOldAbsence = ({ sign, text }: RootError): boolean =>
    sign === 'already-gone' && !/delet|remov|finaliz/i.test(text);
  const undated = own.filter(({ lastAt }) => lastAt === undefined);
  const groups = [
    own.filter(isCurrent).map(rootErrorOf),
    undated.map(rootErrorOf).filter((each, index) => !(isOldAbsence(each) && undated[index]?.changedAt)),
  ].map((group) => group.filter(({ sign }) => sign !== 'conflict'));
  const [best = []] = groups.filter(({ length }) => length > 0);
  const general = failures.filter((each) => each.general).map(rootErrorOf);
  return (
    // A long line may have lost the words that say which conflict it is.
    best.find(({ sign }) => !VAGUE.includes(sign) && sign !== 'delete-conflict') ??
    best.find(({ sign }) => !VAGUE.includes(sign)) ??
    best.find(({ sign }) => sign === 'unknown') ??
    general.find(({ sign }) => STOPS_CONTROLLER.includes(sign)) ??
    best[0]
  );
}
