import pMap from 'p-map';
import { selfMay } from '../cluster/client/inspection.ts';
import type { Tracked } from '../cluster/client/watch.ts';
import type { NodeCountLookup } from '../gate/decisions/outage.ts';
import type { PodRefusal } from '../gate/decisions/pod.ts';
import { WatchdogsGate } from '../gate/gate.ts';
import { unique } from '../util/collections.ts';
import { Repeats } from '../util/repeats.ts';
import { SECOND } from '../util/time.ts';
import type { Context } from './context.ts';
import type { Stuck } from './stuck.ts';

/** A round of removals works from one list of stuck pods, and one count of the nodes, for no longer than this. */
const ROUND = 10 * SECOND;
/** Refusals that mean only that the pod is not due, or needs nothing more. */
const ROUTINE: readonly PodRefusal['code'][] = ['disabled', 'too-early', 'gone'];
const FORBIDDEN =
  'removal is on, but this account may not delete pods. ' +
  'Grant it delete on pods, or set watchdog.resolve.enabled to false. Reporting goes on';

const MAX_NAMESPACES_CHECKED = 20;
const CHECKS_AT_ONCE = 4;

interface Attempts {
  /** On the monotonic clock. */
  retryAt: number;
  /** Set once it was removed, or would have been. A dry run does not stand in for a real removal. */
  done?: { readonly dryRun: boolean };
  readonly refusals: Set<PodRefusal['code']>;
}

/**
 * The namespaces where these pods are due for removal but RBAC forbids it. A message is often sent before the first
 * attempt, so the API server is asked. A failed check counts as allowed.
 */
export async function barredNamespaces({ api }: Context, stuck: readonly Stuck[]): Promise<Set<string | undefined>> {
  const bound = stuck.filter(
    ({ tracked, refusal }) => tracked.kind === 'Pod' && (!refusal || refusal.code === 'too-early'),
  );
  const may = (namespace: string | undefined): Promise<boolean> =>
    selfMay(api, { namespace, group: '', resource: 'pods', name: undefined, verb: 'delete' }).catch(() => true);
  if (bound.length === 0 || (await may(undefined))) return new Set();
  const namespaces = unique(bound.map(({ diagnosis }) => diagnosis.namespace)).slice(0, MAX_NAMESPACES_CHECKED);
  const allowed = await pMap(namespaces, may, { concurrency: CHECKS_AT_ONCE });
  return new Set(namespaces.filter((_, index) => !allowed[index]));
}

/** Step 3: takes pods that look removable to the gate, one at a time and within the rate limit. */
export function createRemover(context: Context): (stuck: readonly Stuck[]) => Promise<void> {
  const { urgentApi: api, policy, log, term, clock, metrics, nodeCount, recheck } = context;
  const gate = new WatchdogsGate({ api, policy, log, mayAct: () => term.mayAct() });
  const history = new WeakMap<Tracked, Attempts>();
  const repeats = new Repeats();

  return async (stuck) => {
    const began = clock.monotonic();
    for (const pod of stuck) if (pod.refusal) note(pod, pod.refusal);
    const candidates = stuck
      .filter((pod) => pod.tracked.kind === 'Pod' && !pod.refusal)
      .map((pod) => ({ pod, attempts: attemptsAt(pod) }))
      .filter(({ pod, attempts }) => attempts.done?.dryRun !== pod.dryRun && attempts.retryAt <= began)
      .sort((a, b) => a.attempts.retryAt - b.attempts.retryAt || a.pod.since - b.pod.since);
    for (const { pod } of candidates) {
      if (!term.mayAct() || clock.monotonic() > began + ROUND) return;
      await attempt(pod);
    }
  };

  async function attempt(pod: Stuck): Promise<void> {
    const attempts = attemptsAt(pod);
    const pace = { maxPerMinute: pod.settings.resolve.maxPerMinute, dryRun: pod.dryRun };
    const count = (): Promise<NodeCountLookup> => nodeCount(Math.max(pod.examinedAt, clock.monotonic() - ROUND));
    const outcome = await gate.remove(pod.diagnosis, pace, count);
    if (outcome.refusal) {
      const lasting = outcome.refusal.code === 'forbidden' || outcome.refusal.code === 'delete-failed';
      // A pod that only waits for the rate limit keeps its place in the queue.
      if (outcome.refusal.code !== 'budget')
        attempts.retryAt = clock.monotonic() + (outcome.refusal.retryIn ?? (lasting ? 10 : 1) * recheck);
      note(pod, outcome.refusal);
      return;
    }
    attempts.done = { dryRun: outcome.dryRun };
    metrics.removals.inc({ cause: outcome.facts.diagnosis.cause, dry_run: String(outcome.dryRun) });
  }

  function attemptsAt({ tracked }: Stuck): Attempts {
    const attempts = history.get(tracked) ?? { retryAt: 0, refusals: new Set() };
    history.set(tracked, attempts);
    return attempts;
  }

  function note(pod: Stuck, { code: reason, text }: PodRefusal): void {
    if (ROUTINE.includes(reason)) return;
    const { refusals } = attemptsAt(pod);
    if (refusals.has(reason)) return;
    refusals.add(reason);
    const { namespace, name, uid, cause } = pod.diagnosis;
    metrics.refusals.inc({ reason });
    if (reason !== 'forbidden') log.info({ namespace, name, uid, cause, reason, detail: text }, 'not removed');
    else log[repeats.levelFor(reason, 'error')]({ error: text }, FORBIDDEN);
  }
}
