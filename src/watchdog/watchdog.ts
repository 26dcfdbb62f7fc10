import { setTimeout as sleep } from 'node:timers/promises';
import type { Registry } from 'prom-client';
import { Election, type Term } from '../cluster/client/election.ts';
import { TerminatingWatch, type Tracked } from '../cluster/client/watch.ts';
import { sharedNodeCounter } from '../gate/node-count.ts';
import { SingleFlight } from '../util/single-flight.ts';
import { SECOND } from '../util/time.ts';
import type { Context } from './context.ts';
import { Ghosts } from './ghosts.ts';
import { type Status, WATCHED_KINDS, WatchdogMetrics } from './metrics.ts';
import { Notifier } from './notify/notifier.ts';
import { createRemover } from './remover.ts';
import { Reporter } from './reporter.ts';
import { sweepViews } from './sweep-view.ts';
import { Tracker } from './tracker.ts';
import { WiderWatches } from './wider-watches.ts';

/** On shutdown, how long a removal or a message that is under way may take to be recorded. */
const WIND_DOWN = 12 * SECOND;

interface WatchdogOptions extends Pick<Context, 'api' | 'urgentApi' | 'policy' | 'recheck' | 'log'> {
  /** For the Lease. */
  readonly namespace: string;
  readonly leaseDuration: number;
  readonly probeAdmission: boolean;
  /** Each is `resource.group`, or `*.group`. */
  readonly customResources: readonly string[];
  readonly registry: Registry;
}

function trackedBy(watches: readonly TerminatingWatch[]): Tracked[] {
  return watches.flatMap(({ tracked }) => [...tracked.values()]);
}

/** Every replica watches. The leader also examines what it sees, and escalates what is stuck. */
export class Watchdog {
  readonly #options: WatchdogOptions;
  readonly #election: Election;
  readonly #watches: readonly TerminatingWatch[];
  readonly #metrics: WatchdogMetrics;
  readonly #wider: WiderWatches;
  #trackers: readonly Tracker[] = [];
  #ghosts: Ghosts | undefined;

  constructor(options: WatchdogOptions) {
    const { api, urgentApi, namespace, leaseDuration, registry, log } = options;
    this.#options = options;
    this.#election = new Election(urgentApi, { namespace, duration: leaseDuration, log });
    this.#watches = WATCHED_KINDS.map((kind) => new TerminatingWatch(api, kind, log));
    this.#wider = new WiderWatches(options);
    this.#metrics = new WatchdogMetrics(registry, () => this.#status());
  }

  /** Works until the signal is aborted, lets what is under way finish, and only then gives up the Lease. */
  async run(signal: AbortSignal): Promise<void> {
    const resign = new AbortController();
    const background = [
      this.#election.run(resign.signal),
      ...[...this.#watches, this.#wider].map((watch) => watch.run(signal)),
    ];
    const stopped = new Promise((resolve) => signal.addEventListener('abort', resolve));
    const leading = async (): Promise<void> => {
      while (!signal.aborted)
        await (this.#election.term ? this.#lead(this.#election.term, signal) : this.#pause(signal));
    };
    await Promise.race([leading(), stopped.then(() => sleep(WIND_DOWN))]);
    resign.abort();
    await Promise.all(background);
  }

  /** Nothing but the incident state on the Lease carries over from one term to the next. */
  async #lead(held: Term, signal: AbortSignal): Promise<void> {
    const { api, log, recheck, probeAdmission } = this.#options;
    const term = { ...held, mayAct: () => !signal.aborted && held.mayAct() };
    const context = {
      ...this.#options,
      clock: api.clock,
      term,
      newView: sweepViews(this.#options, () => this.#wider.customTypes),
      nodeCount: sharedNodeCounter(api, recheck),
      metrics: this.#metrics,
    };
    const tracker = new Tracker(context, { probe: probeAdmission });
    // These are swept in the background, so that a thousand dead nodes do not hold up the pods.
    const covered = (): Set<string | undefined> =>
      new Set(tracker.stuck.flatMap(({ root }) => (root.cause === 'finalizer' ? [] : root.node)));
    const wider = new Tracker(context, { atOnce: 1, covered });
    const [reporter, notifier, removeDue] = [new Reporter(context), new Notifier(context), createRemover(context)];
    const [reporting, removing, widening] = [new SingleFlight(log), new SingleFlight(log), new SingleFlight(log)];
    this.#trackers = [tracker, wider];
    if (held.afterWaiting) for (const watch of [...this.#watches, ...this.#wider.watches]) watch.relist();
    const [ghosts, looking] = [new Ghosts(context), new SingleFlight(log)];
    this.#ghosts = ghosts;
    for (; this.#election.term === held && !signal.aborted; await this.#pause(signal)) {
      if (!term.mayAct()) continue;
      looking.startIfIdle(() => ghosts.look());
      await tracker.sweep(
        trackedBy(this.#watches),
        this.#watches.every(({ settled }) => settled),
      );
      tracker.keepOnly(trackedBy(this.#watches));
      wider.keepOnly(trackedBy(this.#wider.watches));
      widening.startIfIdle(() => wider.sweep(trackedBy(this.#wider.watches), this.#wider.settled));
      if (!term.mayAct() || !tracker.upToDate || !wider.upToDate) continue;
      const [stuck, complete] = [[...tracker.stuck, ...wider.stuck], tracker.complete && wider.complete];
      reporter.log(stuck);
      reporting.startIfIdle(() => reporter.writeEvents(stuck));
      notifier.update([...stuck, ...ghosts.twinned], complete && ghosts.settled);
      removing.startIfIdle(() => removeDue(stuck));
    }
    this.#trackers = [];
    this.#ghosts = undefined;
    await Promise.all([removing.running, ...notifier.running]);
  }

  #pause(signal: AbortSignal): Promise<void> {
    return this.#options.api.clock.sleep(Math.min(SECOND, this.#options.recheck), signal);
  }

  #status(): Status {
    const leading = this.#election.term?.mayAct() ?? false;
    return {
      leading,
      stuck: leading ? this.#trackers.flatMap(({ stuck }) => stuck) : [],
      kinds: [...WATCHED_KINDS, ...this.#wider.kinds],
      ghosts: (leading && this.#ghosts?.all) || [],
      staleness: Math.max(...this.#watches.map(({ staleness }) => staleness)),
      now: this.#options.api.clock.now(),
    };
  }
}
