import pLimit from 'p-limit';
import { statusOf } from '../cluster/client/api.ts';
import { isNamespaceClosed, ownerOf, referenceTo } from '../cluster/client/event-subjects.ts';
import { type EventDraft, eventName, MESSAGE_LENGTH, writeEvent } from '../cluster/client/events.ts';
import type { Tracked } from '../cluster/client/watch.ts';
import type { Diagnosis } from '../explain/explanation.ts';
import { groupBy } from '../util/collections.ts';
import { messageOf } from '../util/errors.ts';
import { Repeats } from '../util/repeats.ts';
import { listNames, plural } from '../util/text.ts';
import { MINUTE } from '../util/time.ts';
import { type Context, stillCurrent } from './context.ts';
import { commandToExplain } from './notify/message.ts';
import type { Stuck } from './stuck.ts';

/** The API server drops an Event after an hour. */
const REFRESH = 30 * MINUTE;
const WRITES_AT_ONCE = 4;
/** So that a long backlog of writes is drawn up again from what is still stuck. */
const WRITES_PER_ROUND = 500;

const LONGEST_COMMAND = 300;

interface Report {
  /** The same for as long as the Event has nothing new to say. */
  readonly key: string;
  readonly draft: () => EventDraft;
}

function warning(about: EventDraft['about'], { diagnosis }: Stuck, message: string): EventDraft {
  return { about, reason: 'StuckTerminating', topic: diagnosis.cause, message };
}

const toSeeSteps = (diagnosis: Diagnosis): string => `To see the steps, run: ${commandToExplain(diagnosis)}`;

/** An Event's message is cut short, and half a command is worse than none. */
function diskWarningsOf(diagnosis: Diagnosis): string[] {
  return diagnosis.nextSteps
    .filter(({ code }) => code === 'keep-data')
    .map(({ text, command = '' }) => {
      const shown = command.length > LONGEST_COMMAND ? commandToExplain(diagnosis) : command;
      return `${text} \`${shown}\`.`;
    });
}

/** The cause leads, and the fix is last so that its command can be copied. "Avoid" is left out if it would not fit. */
function messageFor({ tracked, diagnosis, risks }: Stuck): string {
  const cause = [
    `${diagnosis.cause}: ${diagnosis.summary}`,
    ...(tracked.kind === 'Pod' ? [`Force delete: ${diagnosis.forceDelete}. ${diagnosis.verdict}`] : []),
    ...(risks.length > 0 ? [`Risks in its spec: ${risks.join(', ')}.`] : []),
  ];
  const avoid = diagnosis.nextSteps.flatMap(({ code, text }) => (code === 'do-not' ? `Avoid: ${text}` : []));
  const fix = ['Fix:', ...diskWarningsOf(diagnosis), toSeeSteps(diagnosis)];
  const whole = [...cause, ...avoid, ...fix].join(' ');
  return whole.length <= MESSAGE_LENGTH ? whole : [...cause, ...fix].join(' ');
}

function ownReport(stuck: Stuck): Report {
  const { tracked, diagnosis } = stuck;

  return {
    key: `${tracked.uid}/${diagnosis.cause}/${diagnosis.forceDelete}/${diagnosis.dataLoss?.disks.length ?? 0}`,
    draft: () => warning(referenceTo(tracked.object), stuck, messageFor(stuck)),
  };
}

/** One Event for all of an owner's pods that share a cause. It is brought up to date when their number has doubled. */
function ownerReports(stuck: readonly Stuck[]): Report[] {
  const owned = stuck.filter(({ tracked }) => tracked.kind === 'Pod' && ownerOf(tracked.object));
  const groups = groupBy(owned, ({ tracked, diagnosis }) => `${ownerOf(tracked.object)?.uid}/${diagnosis.cause}`);
  return [...groups].map(([key, pods]) => {
    const first = pods[0] as Stuck;
    const names = listNames(pods.map(({ diagnosis }) => diagnosis.name));
    const cause = `${first.diagnosis.cause}: ${plural(pods.length, 'pod')} stuck in Terminating: ${names}.`;
    return {
      key: `${key}/${Math.floor(Math.log2(pods.length))}`,
      draft: () => warning(ownerOf(first.tracked.object) ?? {}, first, `${cause} Fix: ${toSeeSteps(first.diagnosis)}`),
    };
  });
}

/** Step 1: a log line for what is stuck, once for each cause. */
export function stuckLogger({ log }: Context): (stuck: readonly Stuck[]) => void {
  let logged = new Map<Tracked, string>();
  return (stuck) => {
    const before = logged;
    logged = new Map();
    for (const { tracked, diagnosis, risks, dryRun } of stuck) {
      const { kind, namespace, name, uid, node, cause, forceDelete, summary } = diagnosis;
      logged.set(tracked, `${cause}/${forceDelete}/${dryRun}`);
      if (logged.get(tracked) !== before.get(tracked))
        log.warn({ kind, namespace, name, uid, node, cause, forceDelete, summary, risks, dryRun }, 'stuck');
    }
    for (const tracked of before.keys()) {
      const { namespace, name, uid } = tracked.object.metadata;
      if (!logged.has(tracked)) log.info({ kind: tracked.kind, namespace, name, uid }, 'no longer stuck');
    }
  };
}

/** And Events, on each object and on its owner. */
export function eventWriter(context: Context): (stuck: readonly Stuck[]) => Promise<void> {
  const { api, clock, log, recheck } = context;
  /** When each report is next written, on the monotonic clock. */
  let schedule = new Map<string, number>();
  const dueAt = ({ key }: Report): number => schedule.get(key) ?? 0;
  const repeats = new Repeats();

  /** Gives the milliseconds until it is to be written again. */
  async function write(draft: EventDraft): Promise<number> {
    try {
      await writeEvent(api, draft);
      repeats.clear();
      return REFRESH;
    } catch (error) {
      // The namespace gets an Event of its own, in `default`.
      if (isNamespaceClosed(error)) return REFRESH;
      const level = repeats.levelFor(`${statusOf(error)}`);
      log[level]({ event: eventName(draft), error: messageOf(error) }, 'could not write an Event');
      return statusOf(error) === 403 ? 10 * recheck : recheck;
    }
  }

  return async (stuck) => {
    const real = stuck.filter(({ dryRun }) => !dryRun);
    const reports = [...ownerReports(real), ...real.map(ownReport)];
    schedule = new Map(reports.map((report) => [report.key, dueAt(report)]));
    const due = reports.filter((report) => dueAt(report) <= clock.monotonic()).sort((a, b) => dueAt(a) - dueAt(b));
    const isCurrent = stillCurrent(context);
    await pLimit(WRITES_AT_ONCE).map(due.slice(0, WRITES_PER_ROUND), async ({ key, draft }) => {
      if (isCurrent()) schedule.set(key, (await write(draft())) + clock.monotonic());
    });
  };
}
