// Force-deletes a pod, if fresh evidence allows it.
import { type Api, statusOf } from '../cluster/client/api.ts';
import { isNamespaceClosed, ownerOf, referenceTo } from '../cluster/client/event-subjects.ts';
import { type EventDraft, writeEventPersistently } from '../cluster/client/events.ts';
import { batched } from '../cluster/views/batched.ts';
import { liveView } from '../cluster/views/live.ts';
import { diagnosePod } from '../diagnosis/pods/diagnose.ts';
import { lookUpImpact } from '../evidence/impact/impact.ts';
import { lookUpNode } from '../evidence/nodes/node-facts.ts';
import { gatherPodFacts } from '../evidence/pods/gather.ts';
import { describePod } from '../explain/pods/pod.ts';
import type { Action, Impact, Reach } from '../impact/types.ts';
import { fullName, nameOf, type Pod } from '../kube/kinds.ts';
import { type ClusterView, objectIn } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import { resolveFor } from '../policy/resolve.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { type Consent, refusalByImpact } from './decisions/impact.ts';
import { NodeAbsences } from './decisions/node-absences.ts';
import type { NodeCountLookup } from './decisions/outage.ts';
import {
  type Actor,
  byOutage,
  decide,
  justification,
  type PodRefusal,
  type RemovalInput,
  refusal,
  refusalByDeleteError,
  refusalByLookup,
  refusalJustBeforeDelete,
} from './decisions/pod.ts';
import { type Pace, RemovalRateLimit } from './decisions/rate-limit.ts';
import { refusalsByProtection } from './protection.ts';
import { forceDelete } from './write.ts';

interface GateOptions {
  /** It must have no rate limit, which would put a wait between the evidence and the delete. */
  readonly api: Api;
  readonly policy: () => Policy;
  readonly log: Logger;
  /** Asked at the last moment. */
  readonly mayAct?: () => boolean;
  /** The data that the user agreed to destroy. Without it, no removal may destroy a disk. */
  readonly consent?: Consent | undefined;
}

export interface GateTarget {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string | undefined;
}

export interface Refused {
  readonly refusal: PodRefusal;
  readonly facts?: RemovalInput;
  readonly impact?: Impact;
}

export interface Cleared {
  readonly refusal?: undefined;
  readonly facts: RemovalInput;
  readonly impact: Impact;
  /** On the monotonic clock. */
  readonly nodeReadAt: number;
}

export interface Removed extends Cleared {
  readonly dryRun: boolean;
}

export function impactOfRemoving(pods: readonly Pod[], view: ClusterView, reach: Reach = 'built-in'): Promise<Impact> {
  const actions = pods.map((object): Action => ({ type: 'remove-pod', object }));
  return lookUpImpact(actions, view, reach);
}

/** Writes the evidence on the pod, and on its owner, where people will look once the pod is gone. */
async function recordRemoval(api: Api, facts: RemovalInput, actor: Actor, log: Logger): Promise<void> {
  const { pod, diagnosis } = facts;
  const message = [
    `${actor === 'person' ? 'graceguard resolve' : 'The watchdog'} removed pod ${fullName(pod)} (${diagnosis.cause}).`,
    justification(facts),
    ...diagnosis.evidence.map(({ source, text }) => `[${source}] ${text}`),
  ].join(' ');
  const write = (about: EventDraft['about']): Promise<void> =>
    writeEventPersistently(api, { about, reason: 'StuckPodRemoved', message, topic: diagnosis.uid ?? '' });
  const owner = ownerOf(pod);
  try {
    await Promise.all([write(referenceTo(pod)), owner && write(owner)]).catch((error: unknown) => {
      if (!isNamespaceClosed(error)) throw error;
      return write({ apiVersion: 'v1', kind: 'Namespace', name: diagnosis.namespace });
    });
  } catch (error) {
    log.error({ pod: fullName(pod), error: messageOf(error) }, 'could not record the removal in an Event');
  }
}

abstract class Gate {
  protected abstract readonly actor: Actor;
  readonly #options: GateOptions;
  readonly #absences = new NodeAbsences();

  constructor(options: GateOptions) {
    this.#options = options;
  }

  /** Reads everything again and decides. `nodeCount` is taken beforehand, since listing every node can be slow. */
  async inspect(target: GateTarget, nodeCount: NodeCountLookup): Promise<Refused | Cleared> {
    const { api, consent } = this.#options;
    const view = liveView(api);
    const lookup = await view.get('Pod', target.name, target.namespace);
    const pod = objectIn(lookup);
    if (!pod || pod.metadata.uid !== target.uid) return { refusal: refusalByLookup(lookup) };

    const current = this.#options.policy();
    const [gathered, policy, impact] = await Promise.all([
      gatherPodFacts(pod, view, current.workloads),
      resolveFor(current, pod, view),
      impactOfRemoving([pod], batched(view), consent?.reach),
    ]);
    const [byProtection] = await refusalsByProtection(impact, { policy: current, view: batched(view), podsMove: true });
    const nodeReadAt = api.clock.monotonic();
    const node = gathered.node && (await lookUpNode(gathered.node.name, view));
    const now = view.now();
    const diagnosis = describePod(diagnosePod({ ...gathered, node, now }, policy.settings.watchdog));
    const facts = { pod, node, diagnosis, policy, now };
    const nodeGoneFor = this.#absences.note(node, now, nodeReadAt);
    const byData = byProtection ?? refusalByImpact(pod, impact, consent);
    const refused = decide(facts, { actor: this.actor, nodeCount, nodeGoneFor, byData });
    return refused ? { refusal: refused, facts, impact } : { facts, impact, nodeReadAt };
  }

  /**
   * Removes the pod if `inspect` allows it now. With `serverDryRun`, the API server only says whether it would accept
   * the delete. Under the policy's dry run, nothing is sent.
   */
  protected async pass(
    target: GateTarget,
    nodeCount: NodeCountLookup,
    serverDryRun = false,
  ): Promise<Refused | Removed> {
    const { api, log, mayAct = () => true } = this.#options;
    const inspected = await this.inspect(target, nodeCount);
    if (inspected.refusal) return inspected;
    const { facts, nodeReadAt } = inspected;
    const late = refusalJustBeforeDelete(api.clock.monotonic() - nodeReadAt, mayAct());
    if (late) return { refusal: late, facts };

    const audit = facts.policy.settings.watchdog.dryRun;
    const refused = audit ? undefined : await this.#delete(facts.pod, serverDryRun);
    if (refused) return { refusal: refused, facts };
    const dryRun = audit || serverDryRun;
    const { namespace, name, uid, node, cause, proof = 'replaceable', exclusive, evidence } = facts.diagnosis;
    const fields = { namespace, name, uid, node, cause, proof, exclusive, grounds: justification(facts), evidence };
    log.warn({ ...fields, dryRun }, dryRun ? 'would remove' : 'removed');
    if (!dryRun) await recordRemoval(api, facts, this.actor, log);
    return { ...inspected, dryRun };
  }

  async #delete(pod: Pod, serverDryRun: boolean): Promise<PodRefusal | undefined> {
    try {
      await forceDelete(this.#options.api, pod, serverDryRun);
    } catch (error) {
      // With no answer, or a server's error, the delete may have happened anyway.
      const status = statusOf(error) ?? 0;
      const wentAnyway = !serverDryRun && (status === 0 || status >= 500) && (await this.#isGone(pod));
      return wentAnyway ? undefined : refusalByDeleteError(status, messageOf(error));
    }
    if (serverDryRun || (await this.#isGone(pod)) !== false) return undefined;
    return refusal('delete-failed', 'The delete was accepted, but the pod is still there.');
  }

  /** Undefined where the API server does not say. */
  async #isGone(pod: Pod): Promise<boolean | undefined> {
    const lookup = await liveView(this.#options.api).get('Pod', nameOf(pod), pod.metadata.namespace);
    if (lookup.state === 'unknown') return undefined;
    return lookup.state === 'absent' || lookup.value.metadata.uid !== pod.metadata.uid;
  }
}

/** A person chooses the pod and the moment, so there is no rate limit. */
export class ManualGate extends Gate {
  protected readonly actor = 'person';

  remove(target: GateTarget, nodeCount: NodeCountLookup, serverDryRun?: boolean): Promise<Refused | Removed> {
    return this.pass(target, nodeCount, serverDryRun);
  }
}

export class WatchdogsGate extends Gate {
  protected readonly actor = 'watchdog';
  readonly #rateLimit: RemovalRateLimit;

  constructor(options: GateOptions) {
    super(options);
    this.#rateLimit = new RemovalRateLimit(options.api.clock);
  }

  async remove(target: GateTarget, pace: Pace, countNodes: () => Promise<NodeCountLookup>): Promise<Refused | Removed> {
    if (!(await this.#rateLimit.awaitTurn(pace)))
      return { refusal: refusal('budget', 'The pod waits for its turn under watchdog.resolve.maxPerMinute.') };
    const nodeCount = await countNodes();
    const outage = byOutage(nodeCount);
    // A later refusal uses up a turn too, which limits the gate's API requests.
    return outage ? { refusal: outage } : this.pass(target, nodeCount).finally(() => this.#rateLimit.spend(pace));
  }
}
