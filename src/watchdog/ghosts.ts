import { liveView } from '../cluster/views/live.ts';
import { memoized } from '../cluster/views/memo.ts';
import { findGhosts, type Ghost } from '../evidence/pods/ghosts.ts';
import { explainGhost } from '../explain/report/ghost.ts';
import { refusal } from '../gate/decisions/pod.ts';
import { HAS_GHOSTS } from '../kube/nodes/node-report.ts';
import type { ClusterView } from '../kube/view.ts';
import { resolveFor } from '../policy/resolve.ts';
import { Repeats } from '../util/repeats.ts';
import { gistOf } from './abridge.ts';
import type { Context } from './context.ts';
import { type Stuck, settingsOf } from './stuck.ts';

/** Two running copies of a pod are urgent, so ghosts are checked more often than other pods. */
const LOOKS_PER_RECHECK = 3;

/** Keeps the ghosts that the agents report. They are never taken to the gate: there is nothing left to delete. */
export class Ghosts {
  /** By UID. */
  #all = new Map<string | undefined, Stuck>();
  #lookedAt: number | undefined;
  readonly #repeats = new Repeats();
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  get all(): Stuck[] {
    return [...this.#all.values()];
  }

  get settled(): boolean {
    return this.#lookedAt !== undefined;
  }

  /** If the reports cannot be read, the last answer stands. */
  async look(): Promise<void> {
    const { api, clock, recheck, log } = this.#context;
    if (this.#lookedAt !== undefined && clock.monotonic() - this.#lookedAt < recheck / LOOKS_PER_RECHECK) return;
    const view = memoized(liveView(api));
    const lookup = await findGhosts(view, { labels: HAS_GHOSTS });
    if (lookup.state === 'unknown')
      log[this.#repeats.levelFor(lookup.reason)]({ error: lookup.reason }, 'NodeReports cannot be read');
    else {
      this.#repeats.clear();
      const ghosts = await Promise.all(lookup.value.map((ghost) => this.#note(ghost, view)));
      this.#all = new Map(ghosts.map((ghost) => [ghost.diagnosis.uid, ghost]));
    }
    this.#lookedAt = clock.monotonic();
  }

  async #note(ghost: Ghost, view: ClusterView): Promise<Stuck> {
    const { clock, policy, log } = this.#context;
    const diagnosis = gistOf(explainGhost(ghost, clock.now()));
    const { namespace, name, uid = '', node, exclusive: twin, summary } = diagnosis;
    const known = this.#all.get(uid);
    if (known?.diagnosis.exclusive !== twin) log.warn({ namespace, name, uid, node, twin, summary }, 'ghost');
    const object = { kind: 'Pod', metadata: { namespace, name, uid }, labelsOmitted: true };
    const since = known?.since ?? clock.now();
    return {
      tracked: { type: 'Pod', kind: 'Pod', uid, object },
      diagnosis,
      root: diagnosis,
      ...settingsOf(await resolveFor(policy(), ghost.twin ?? object, view)),
      since,
      // Not known. An early time keeps a new leader from announcing it again.
      deletedAt: 0,
      notifyAt: since,
      risks: [],
      refusal: refusal('gone', 'The pod no longer exists in the API.'),
      examinedAt: clock.monotonic(),
    };
  }
}
