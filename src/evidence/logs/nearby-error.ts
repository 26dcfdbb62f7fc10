// An error that does not name an object, but that keeps recurring and is likely to be why it stays. It reads nothing.
import { classify } from '../../kube/errors/classify.ts';
import type { CustomObject, KubeObject } from '../../kube/kinds.ts';
import { groupBy } from '../../util/collections.ts';
import { MINUTE } from '../../util/time.ts';
import type { Log, Placed } from './log.ts';
import { isVague, meaningOf, patternOf } from './meaning.ts';
import { hasName, hasSubject, isAbout } from './mentions.ts';

const NEWEST = 400;
const MAX_PATTERNS = 20;
/** A controller's longest back-off, and a little more. */
const STILL_FAILING = 18 * MINUTE;
/** A controller acts on a deletion well within this. */
const REACTION = 2 * MINUTE;
const DELETES = /delet|remov|clean|finaliz|destroy|tear.?down|deprovision|uninstall|deregist/i;

const SIDE_JOB = /metric|telemetry|trac(?:e|ing)|handshake error from|webhook|licen[sc]e|version check/i;

interface Recurring {
  readonly newest: Placed;
  /** It may well wait for the very object in question, so it counts only where nothing else can be its subject. */
  readonly waits: boolean;
  /** A controller that its provider does not let in can clean up nothing. */
  readonly locksOut: boolean;
  /** Undefined if the lines that were searched do not reach back to before it. */
  readonly beganAt: number | undefined;
}

const recurringByLog = new WeakMap<Log, readonly Recurring[]>();

function recurringIn(log: Log, now: number): readonly Recurring[] {
  const known = recurringByLog.get(log);
  if (known) return known;
  const entries = log.before(log.size, NEWEST);
  const start = entries.at(-1)?.at ?? now;
  const errors = entries.filter((entry) => /error|waiting/.test(meaningOf(entry) ?? '') && !isVague(entry));
  const recurring = [...groupBy(errors, patternOf).values()]
    .filter((alike) => alike.length > 1 && now - (alike[0]?.at ?? 0) <= STILL_FAILING)
    .slice(0, MAX_PATTERNS)
    .map((alike) => {
      const first = alike.at(-1)?.at ?? start;
      const newest = alike[0] as Placed;
      const reading = classify(newest.text);
      const waits = meaningOf(newest) !== 'error' || /^(waiting|in-use)$/.test(reading.class);
      const isRefused = /^(permission|credentials|certificate)$/.test(reading.sign);
      const locksOut = isRefused && !hasSubject(newest) && !SIDE_JOB.test(newest.text);
      return { newest, waits, locksOut, beganAt: first - start > REACTION ? first : undefined };
    });
  recurringByLog.set(log, recurring);
  return recurring;
}

/** A finalizer on a dependent is often removed while its owner is reconciled. */
function isAboutOwner(entry: Placed, { metadata: { namespace, ownerReferences = [] } }: KubeObject): boolean {
  return ownerReferences.some(({ apiVersion, kind, name }) =>
    isAbout(entry, { apiVersion, kind, metadata: { name, namespace } }),
  );
}

/** Such as `spec.dnsName` or `spec.bucketName`. A plain word could be there by chance. */
function isAboutItsResource(entry: Placed, { references = [] }: CustomObject): boolean {
  return (
    !hasSubject(entry) &&
    references.some(
      ({ field = '', name = '' }) => /^spec\.\w+Name$/.test(field) && /[.\d-]/.test(name) && hasName(entry, name),
    )
  );
}

function isAboutClosedNamespace({ text }: Placed, object: KubeObject): boolean {
  const namespace = object.kind === 'Namespace' ? object.metadata.name : object.metadata.namespace;
  return text.includes(`new content in namespace ${namespace} `);
}

/** Many controllers log only the ID that a resource has at its provider. `since` is when the deletion began. */
function beganWithDeletion({ newest, waits, beganAt }: Recurring, { kind = '' }: KubeObject, since: number): boolean {
  if (hasSubject(newest)) return false;
  // A logger or a source file is often named after the kind that it reconciles.
  const isOfKind = newest.whole.replace(newest.text, '').toLowerCase().includes(kind.toLowerCase());
  if (isOfKind && (beganAt ?? since) >= since) return true;
  if (waits) return false;
  return beganAt === undefined ? DELETES.test(newest.text) : beganAt >= since && beganAt - since <= REACTION;
}

const TIES = [isAboutItsResource, isAboutOwner, isAboutClosedNamespace];

export function nearbyErrorIn(log: Log, object: KubeObject, since: number, now: number): Placed | undefined {
  const recurring = recurringIn(log, now).filter(({ newest }) => (newest.at ?? since) >= since);
  const tied = recurring.find(({ newest, waits }) => !waits && TIES.some((isTied) => isTied(newest, object)));
  const likely = tied ?? recurring.find((each) => beganWithDeletion(each, object, since));
  return (likely ?? recurring.find(({ locksOut }) => locksOut))?.newest;
}
