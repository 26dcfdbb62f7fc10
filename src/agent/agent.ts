// Decides when to scan the node, and which of its pods to report.
import type { Api } from '../cluster/client/api.ts';
import { isAlive, isStatic, type ReportedPod } from '../kube/nodes/node-report.ts';
import type { Collector } from '../node/collector.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { followPods, type KnownPod, listPods } from './node-pods.ts';
import { Publisher } from './publisher.ts';

/** When no pod is Terminating, the node is still searched for ghost pods once in this many passes. */
const PASSES_PER_SWEEP = 30;

interface AgentOptions {
  readonly api: Api;
  readonly node: string;
  readonly collector: Collector;
  /** Milliseconds between passes. */
  readonly interval: number;
  readonly log: Logger;
}

/** A pod that runs, and that the API does not have. It is a `ghost` once a second pass and a fresh list agree. */
type Suspect = Pick<ReportedPod, 'namespace' | 'name' | 'ghost'>;

function uidsOf(pods: readonly KnownPod[]): string[] {
  return pods.flatMap(({ uid, staticUid }) => (staticUid ? [uid, staticUid] : [uid]));
}

/** Never ends. Whatever fails is tried again in the next pass. */
export async function runAgent({ api, node, collector, interval, log }: AgentOptions): Promise<never> {
  const currentPods = followPods(api, node, log);
  const publisher = new Publisher(api, node);
  let previous: ReadonlyMap<string, KnownPod> = new Map();
  let suspects: ReadonlyMap<string, Suspect> | undefined;
  let passes = 0;

  async function pass(): Promise<void> {
    if (!currentPods()) return;
    suspects ??= new Map(
      ((await publisher.adopt()).pods ?? []).map(({ uid = '', namespace, name }) => [uid, { namespace, name }]),
    );
    const known = new Map(currentPods() ?? previous);
    // Most pods are gone within one pass, and are never looked at.
    const lingering = [...known.values()].filter(
      ({ uid, terminating }) => terminating && (passes === 0 || previous.get(uid)?.terminating),
    );
    const vanished = [...previous.keys()].some((uid) => !known.has(uid));
    const following = lingering.length > 0 || suspects.size > 0 || !publisher.isEmpty;
    if (following || vanished || passes % PASSES_PER_SWEEP === 0) await report(known, lingering);
    passes++;
    previous = known;
  }

  async function report(known: ReadonlyMap<string, KnownPod>, lingering: readonly KnownPod[]): Promise<void> {
    const collectedAt = new Date(api.clock.now()).toISOString();
    const except = uidsOf([...known.values()].filter((pod) => !lingering.includes(pod)));
    const collected = await collector.collect({ except });
    const seriousGaps = collected.gaps?.filter(({ code }) => code !== 'ptrace') ?? [];
    if (passes === 0) log[seriousGaps.length > 0 ? 'warn' : 'info']({ gaps: seriousGaps }, 'looked at the node');

    const ending = (collected.pods ?? []).flatMap((pod) => {
      const { namespace, name, resourceVersion } = known.get(pod.uid ?? '') ?? {};
      return name ? [{ ...pod, namespace, name, resourceVersion }] : [];
    });
    const unknown = collected.pods?.filter((pod) => !known.has(pod.uid ?? '') && isAlive(pod) && !isStatic(pod));
    const ghosts = unknown ? await ghostsAmong(unknown) : [];
    const pods = [...ending, ...ghosts];
    const gaps = pods.length > 0 ? collected.gaps : seriousGaps.filter(() => lingering.length > 0);
    if (await publisher.publish({ ...collected, source: 'agent', collectedAt, pods, gaps }))
      log.info({ pods: ending.length, ghosts: ghosts.length }, 'reported');
  }

  async function ghostsAmong(unknown: readonly ReportedPod[]): Promise<ReportedPod[]> {
    const before = suspects ?? new Map<string, Suspect>();
    // The watch may be behind, and a pod that has just started would then look like a ghost.
    const unconfirmed = unknown.some(({ uid = '' }) => before.has(uid) && !before.get(uid)?.ghost);
    const listed = new Set(unconfirmed ? uidsOf((await listPods(api, node)).pods) : []);
    const unlisted = unknown
      .filter(({ uid = '' }) => !listed.has(uid))
      .map((pod) => {
        const uid = pod.uid ?? '';
        const { namespace, name } = pod.name ? pod : (before.get(uid) ?? previous.get(uid) ?? pod);
        return { ...pod, uid, namespace, name, ghost: before.has(uid) };
      });
    suspects = new Map(unlisted.map((pod) => [pod.uid, pod]));
    return unlisted.filter(({ ghost }) => ghost);
  }

  for (let lastFailure: string | undefined; ; ) {
    await api.clock.sleep(interval);
    const failure = await pass().then(() => undefined, messageOf);
    if (failure && failure !== lastFailure) log.error({ error: failure }, 'could not report');
    lastFailure = failure;
  }
}
