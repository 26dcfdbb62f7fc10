// What stops a controller from working on any object: a crash, or a failure to start or to watch. It reads nothing.
import { MINUTE } from '../../util/time.ts';
import type { Log, Placed } from './log.ts';
import { meaningOf } from './meaning.ts';

/** These are retried within a minute, so one that still holds is among the newest lines. */
const NEWEST = 400;
const STILL_FAILING = 10 * MINUTE;
/** A process may log a few lines of shutdown after the error that ends it. */
const LAST_WORDS = 15;

const PANIC = /^(?:panic: |fatal error: |thread '.*' panicked)|Observed a panic|OutOfMemoryError/;
const CANNOT_WATCH =
  /failed to (?:watch|list) \*?[\w./]+:|Failed to watch\b|no matches for kind|error retrieving resource lock|Still connecting to|failed to get (?:API group resources|server groups|restmapping)|unable to retrieve the complete list of server APIs/i;
/** Every watch ends like this now and then. */
const ROUTINE =
  /too old resource version|context canceled|very short watch|unexpected EOF|http2: client connection lost/;
/** These follow from another error, which says more. */
const CONSEQUENCE =
  /(?:wait\w*|sync)\b.{0,60}\bcache|cache.{0,40}\bsync|leader ?election lost|failed to renew lease|dependency graph builder/i;

/** A reconcile that fails is retried, and stops no other. */
function isOfOneObject({ fields }: Placed): boolean {
  return fields.has('reconcileid') || (fields.has('name') && fields.has('namespace'));
}

export interface ControllerErrors {
  /** The error with which the process ended, if it has. */
  readonly lastWords: Placed | undefined;
  /** Newest first, and the causes before their consequences. */
  readonly ongoing: readonly Placed[];
}

export function controllerErrorsIn(log: Log, now: number): ControllerErrors {
  const newest = log.before(log.size, NEWEST);
  const general = newest.filter((entry) => !isOfOneObject(entry));
  const errors = general.filter((entry) => meaningOf(entry) === 'error' || CANNOT_WATCH.test(entry.text));
  const watches = errors.filter(({ text }) => CANNOT_WATCH.test(text) && !ROUTINE.test(text));
  const panics = errors.filter(({ text }) => PANIC.test(text));
  const consequences = errors.filter(({ text }) => CONSEQUENCE.test(text));
  const final = errors.filter((entry) => newest.indexOf(entry) < LAST_WORDS && !ROUTINE.test(entry.text));
  const [last] = [...final.filter((entry) => panics.includes(entry)), ...final];
  return {
    lastWords: last && consequences.includes(last) ? (watches[0] ?? last) : last,
    ongoing: [...watches, ...panics, ...consequences].filter(({ at = now }) => now - at <= STILL_FAILING),
  };
}
