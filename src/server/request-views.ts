import type { Api } from '../cluster/api.ts';
import { batched } from '../cluster/batched-view.ts';
import { liveView } from '../cluster/live-view.ts';
import { memoized, withDeadline } from '../cluster/shared-view.ts';
import type { Kind } from '../model/kinds.ts';
import type { Request } from '../model/request.ts';
import { SECOND } from '../model/time.ts';
import type { ClusterView, Query } from '../model/view.ts';

/** For all of one request's lookups. The API server waits five seconds for us. */
const LOOKUP_DEADLINE = 1.5 * SECOND;
const MAX_SCANNED = 3000;
/** How old an answer may be when it is shared within a burst. */
const SHARED_FOR = 3 * SECOND;
/** One caller doing the same thing to this many objects, with no pause, is a drain or a mass delete. */
const BURST_SIZE = 6;
const MOST_CALLERS = 1000;

export interface RequestView {
  readonly view: ClusterView;
  /** Whether any answer may have been read for an earlier request. */
  readonly wasShared: () => boolean;
}

/** Gives each request a view with one deadline and one memo. The requests of a burst share the memo. */
export class RequestViews {
  readonly #live: ClusterView;
  readonly #runs = new Map<string, { names: Set<string>; lastAt: number }>();
  #shared: ClusterView | undefined;

  constructor(api: Api) {
    this.#live = liveView(api, { maxScanned: MAX_SCANNED });
  }

  /** Most requests look nothing up, so nothing is set up until one does. */
  for(request: Request): RequestView {
    let shared = false;
    let made: ClusterView | undefined;
    const actual = (): ClusterView => {
      shared ||= !made && this.#isBurst(request);
      made ??= shared ? withDeadline(this.#sharedView(), LOOKUP_DEADLINE) : this.fresh();
      return made;
    };
    const view: ClusterView = {
      get: <K extends Kind>(kind: K, name: string, namespace?: string) => actual().get(kind, name, namespace),
      list: <K extends Kind>(kind: K, query?: Query) => actual().list(kind, query),
      now: this.#live.now,
    };
    return { view, wasShared: () => shared };
  }

  fresh(): ClusterView {
    return withDeadline(memoized(this.#live), LOOKUP_DEADLINE);
  }

  #isBurst({ user, operation, resource, namespace, name, collection }: Request): boolean {
    if (collection) return true;
    const [key, now] = [`${user.username} ${operation} ${resource}`, performance.now()];
    const known = this.#runs.get(key);
    const run = known && now - known.lastAt < SECOND ? known : { names: new Set<string>(), lastAt: now };
    run.lastAt = now;
    if (run.names.size < BURST_SIZE) run.names.add(`${namespace}/${name}`);
    if (this.#runs.size >= MOST_CALLERS) this.#runs.clear();
    this.#runs.set(key, run);
    return run.names.size >= BURST_SIZE;
  }

  #sharedView(): ClusterView {
    if (!this.#shared) {
      this.#shared = batched(this.#live);
      setTimeout(() => {
        this.#shared = undefined;
      }, SHARED_FOR).unref();
    }
    return this.#shared;
  }
}
