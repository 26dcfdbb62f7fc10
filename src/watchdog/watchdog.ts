import { once } from 'node:events';
import type { Registry } from 'prom-client';
import { Election, type Term } from '../cluster/client/election.ts';
import { TerminatingWatch, type Tracked } from '../cluster/client/watch.ts';
import { sharedNodeCounter } from '../gate/node-count.ts';
import { SingleFlight } from '../util/single-flight.ts';
import { SECOND } from '../util/time.ts';
import type { WatchdogOptions } from './context.ts';
import { Ghosts } from './ghosts.ts';
import { WatchdogMetrics } from './metrics.ts';
import { createNotifier } from './notify/notifier.ts';
import { createRemover } from './remover.ts';
import { eventWriter, stuckLogger } from './reporter.ts';
import { sweepViews } from './sweep-view.ts';
import { Tracker } from './tracker.ts';
import { WiderWatches } from './wider-watches.ts';

const WATCHED_KINDS = ['Pod', 'PersistentVolumeClaim', 'Namespace'] as const;
const AT_ONCE = 8;
/** On shutdown, how long a removal or a message that is under way may take to be recorded. */
const WIND_DOWN = 12 * SECOND;

function trackedBy(watches: readonly TerminatingWatch[]): Tracked[] {
  return watches.flatMap(({ tracked }) => [...tracked.values()]);
}

/**
 * Every replica watches. The leader also examines what it sees, and escalates what is stuck.
 * Once the signal is aborted, it lets what is under way finish, and only then gives up the Lease.
 */
export async function runWatchdog(options: WatchdogOptions, registry: Registry, signal: AbortSignal): Promise<void> {
  const { api, urgentApi, namespace, leaseDuration, recheck, log } = options;
  const { clock } = api;
  const election = new Election(urgentApi, { namespace, duration: leaseDuration, log });
  const watches = WATCHED_KINDS.map((kind) => new TerminatingWatch(api, kind, log));
  const widerWatches = new WiderWatches(options);
  const pause = (): Promise<void> => clock.sleep(Math.min(SECOND, recheck), signal);
  let found: { trackers: readonly Tracker[]; ghosts: Ghosts } | undefined;
  const metrics = new WatchdogMetrics(registry, () => {
    const leading = election.term?.mayAct() ?? false;
    const { trackers = [], ghosts } = (leading && found) || {};
    return {
      leading,
      stuck: trackers.flatMap(({ stuck }) => stuck),
      kinds: [...WATCHED_KINDS, ...widerWatches.kinds],
      ghosts: ghosts?.all ?? [],
      staleness: Math.max(...watches.map(({ staleness }) => staleness)),
      now: clock.now(),
    };
  });

  /** Nothing but the incident state on the Lease carries over from one term to the next. */
  async function lead(held: Term): Promise<void> {
    const term = { ...held, mayAct: () => !signal.aborted && held.mayAct() };
    const newView = sweepViews(options, () => widerWatches.customTypes);
    const context = { ...options, clock, term, newView, nodeCount: sharedNodeCounter(api, recheck), metrics };
    const tracker = new Tracker(context, AT_ONCE);
    // These are swept in the background, so that a thousand dead nodes do not hold up the pods.
    const wider = new Tracker(context, 1, tracker);
    const [ghosts, notifier] = [new Ghosts(context), createNotifier(context)];
    const [logStuck, writeEvents, removeDue] = [stuckLogger(context), eventWriter(context), createRemover(context)];
    const flight = (): SingleFlight => new SingleFlight(log);
    const [looking, widening, reporting, removing] = [flight(), flight(), flight(), flight()];
    const trackers = [tracker, wider];
    found = { trackers, ghosts };
    for (; election.term === held && !signal.aborted; await pause()) {
      if (!term.mayAct()) continue;
      looking.startIfIdle(() => ghosts.look());
      await tracker.sweep(
        trackedBy(watches),
        watches.every(({ settled }) => settled),
      );
      tracker.keepOnly(trackedBy(watches));
      wider.keepOnly(trackedBy(widerWatches.watches));
      widening.startIfIdle(() => wider.sweep(trackedBy(widerWatches.watches), widerWatches.settled));
      if (!term.mayAct() || trackers.some(({ upToDate }) => !upToDate)) continue;
      const stuck = trackers.flatMap((each) => each.stuck);
      logStuck(stuck);
      reporting.startIfIdle(() => writeEvents(stuck));
      // A ghost is urgent once its replacement runs too.
      const twinned = ghosts.all.filter(({ diagnosis }) => diagnosis.exclusive);
      notifier.update([...stuck, ...twinned], tracker.complete && wider.complete && ghosts.settled);
      removing.startIfIdle(() => removeDue(stuck));
    }
    found = undefined;
    await Promise.all([removing.running, notifier.idle()]);
  }

  async function leadWhenElected(): Promise<void> {
    while (!signal.aborted) {
      const { term } = election;
      if (term?.afterWaiting) for (const watch of [...watches, ...widerWatches.watches]) watch.relist();
      await (term ? lead(term) : pause());
    }
  }

  const resign = new AbortController();
  const background = [election.run(resign.signal), ...[...watches, widerWatches].map((watch) => watch.run(signal))];
  await Promise.race([leadWhenElected(), once(signal, 'abort').then(() => clock.sleep(WIND_DOWN))]);
  resign.abort();
  await Promise.all(background);
}
