// Decides when to look at the node, and which of its pods are worth a report.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../cluster/client/api.ts';
import { isAlive, isStatic, type ReportedPod } from '../kube/nodes/node-report.ts';
import type { Collector } from '../node/collector.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { type KnownPod, NodePods } from './node-pods.ts';
import { Publisher } from './publisher.ts';

/** With nothing to follow, the node is still searched for ghosts once in this many passes. */
const PASSES_PER_SWEEP = 30;

export interface AgentOptions {
  readonly api: Api;
  readonly node: string;
  readonly collector: Collector;
  /** Milliseconds between passes. */
  readonly interval: number;
  readonly log: Logger;
}

type Name = Pick<ReportedPod, 'namespace' | 'name'>;

/** A pod that runs, and that the API does not have. It is a `ghost` once a second pass and a fresh list agree. */
interface Suspect extends Name {
  readonly ghost?: boolean | undefined;
}

function uidsOf(pods: readonly KnownPod[]): string[] {
  return pods.flatMap(({ uid, staticUid }) => (staticUid ? [uid, staticUid] : [uid]));
}

export class Agent {
  readonly #options: AgentOptions;
  readonly #pods: NodePods;
  readonly #publisher: Publisher;
  #previous: ReadonlyMap<string, KnownPod> = new Map();
  #suspects: ReadonlyMap<string, Suspect> | undefined;
  #passes = 0;
  #complaint: string | undefined;

  constructor(options: AgentOptions) {
    this.#options = options;
    this.#pods = new NodePods(options.api, options.node);
    this.#publisher = new Publisher(options.api, options.node);
  }

  /** Never ends. Whatever fails is tried again in the next pass. */
  async run(): Promise<never> {
    const { interval, log } = this.#options;
    void this.#pods.follow((error) => log.warn({ error: messageOf(error) }, 'watch interrupted'));
    for (;;) {
      await sleep(interval);
      const complaint = await this.#pass().then(() => undefined, messageOf);
      if (complaint && complaint !== this.#complaint) log.error({ error: complaint }, 'could not report');
      this.#complaint = complaint;
    }
  }

  async #pass(): Promise<void> {
    if (!this.#pods.current) return;
    this.#suspects ??= new Map(
      ((await this.#publisher.adopt()).pods ?? []).map(({ uid = '', namespace, name }) => [uid, { namespace, name }]),
    );
    const known = new Map(this.#pods.current ?? this.#previous);
    // Most pods are gone within one pass, and are never looked at.
    const lingering = [...known.values()].filter(
      ({ uid, terminating }) => terminating && (this.#passes === 0 || this.#previous.get(uid)?.terminating),
    );
    const vanished = [...this.#previous.keys()].some((uid) => !known.has(uid));
    const following = lingering.length > 0 || this.#suspects.size > 0 || !this.#publisher.isEmpty;
    if (following || vanished || this.#passes % PASSES_PER_SWEEP === 0) await this.#report(known, lingering);
    this.#passes++;
    this.#previous = known;
  }

  async #report(known: ReadonlyMap<string, KnownPod>, lingering: readonly KnownPod[]): Promise<void> {
    const { api, collector, log } = this.#options;
    const collectedAt = new Date(api.clock.now()).toISOString();
    const except = uidsOf([...known.values()].filter((pod) => !lingering.includes(pod)));
    const collected = await collector.collect({ except });
    const blind = collected.gaps?.filter(({ code }) => code !== 'ptrace') ?? [];
    if (this.#passes === 0) log[blind.length > 0 ? 'warn' : 'info']({ gaps: blind }, 'looked at the node');

    const ending = (collected.pods ?? []).flatMap((pod) => {
      const { namespace, name, resourceVersion } = known.get(pod.uid ?? '') ?? {};
      return name ? [{ ...pod, namespace, name, resourceVersion }] : [];
    });
    const unknown = collected.pods?.filter((pod) => !known.has(pod.uid ?? '') && isAlive(pod) && !isStatic(pod));
    const ghosts = unknown ? await this.#ghostsAmong(unknown) : [];
    const pods = [...ending, ...ghosts];
    const gaps = pods.length > 0 ? collected.gaps : lingering.length > 0 ? blind : [];
    if (await this.#publisher.publish({ ...collected, source: 'agent', collectedAt, pods, gaps }))
      log.info({ pods: ending.length, ghosts: ghosts.length }, 'reported');
  }

  async #ghostsAmong(unknown: readonly ReportedPod[]): Promise<ReportedPod[]> {
    const before = this.#suspects ?? new Map<string, Suspect>();
    // The watch may be behind, and a pod that has just started would then look like a ghost.
    const unconfirmed = unknown.some(({ uid = '' }) => before.has(uid) && !before.get(uid)?.ghost);
    const listed = new Set(unconfirmed ? uidsOf((await this.#pods.list()).pods) : []);
    const suspects = unknown
      .filter(({ uid = '' }) => !listed.has(uid))
      .map((pod) => {
        const uid = pod.uid ?? '';
        const { namespace, name } = pod.name ? pod : (before.get(uid) ?? this.#previous.get(uid) ?? pod);
        return { ...pod, uid, namespace, name, ghost: before.has(uid) };
      });
    this.#suspects = new Map(suspects.map(({ uid, namespace, name, ghost }) => [uid, { namespace, name, ghost }]));
    return suspects.filter(({ ghost }) => ghost);
  }
}
