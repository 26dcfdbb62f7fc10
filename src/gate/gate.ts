// The only code that removes anything.
import { type Api, statusOf } from '../cluster/client/api.ts';
import { batched } from '../cluster/views/batched.ts';
import { liveView } from '../cluster/views/live.ts';
import { diagnose } from '../diagnosis/pods/diagnose.ts';
import { lookUpNode } from '../evidence/nodes/node-facts.ts';
import { gather } from '../evidence/pods/gather.ts';
import type { Impact } from '../impact/types.ts';
import { nameOf, type Pod } from '../kube/kinds.ts';
import type { Policy } from '../policy/policy.ts';
import { resolveFor } from '../policy/resolve.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { formatDuration, SECOND } from '../util/time.ts';
import { Budget, type Pace } from './budget.ts';
import { type Actor, byOutage, decide, type Refusal, type RemovalInput, refusal } from './decide.ts';
import { NodeAbsences } from './node-absences.ts';
import type { NodeCountLookup } from './outage.ts';
import { type Consent, impactOfRemoving, refusalByImpact } from './pod-impact.ts';
import { recordRemoval, removalFields } from './record.ts';
import { forceDelete } from './write.ts';

/** Preconditions guard the pod, but nothing can make a delete depend on its node. So the node is read last, and that read expires. */
const NODE_EVIDENCE_LIFETIME = 5 * SECOND;

export interface GateOptions {
  /** It must have no rate limit, which would put a wait between the evidence and the delete. */
  readonly api: Api;
  readonly policy: () => Policy;
  readonly log: Logger;
  /** Asked at the last moment. */
  readonly mayAct?: () => boolean;
  /** The data that a person agreed to destroy. Without it, a pod that takes a disk along stays. */
  readonly consent?: Consent | undefined;
}

export interface GateTarget {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string | undefined;
}

export interface Refused {
  readonly refusal: Refusal;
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

function refusalFor(error: unknown): Refusal {
  const [status, message] = [statusOf(error), messageOf(error)];
  if (status === 409) return refusal('changed', 'The pod changed after it was examined.');
  if (status === 404) return refusal('gone', 'The pod is already gone.');
  // Admission answers 403 too.
  const byRbac = status === 403 && message.includes('cannot delete resource');
  return byRbac ? refusal('forbidden', message) : refusal('delete-failed', `The delete failed: ${message}`);
}

abstract class Gate {
  protected abstract readonly actor: Actor;
  readonly #options: GateOptions;
  readonly #absences = new NodeAbsences();

  constructor(options: GateOptions) {
    this.#options = options;
  }

  /** Reads everything afresh and decides. `nodeCount` is taken beforehand, since listing every node can be slow. */
  async inspect(target: GateTarget, nodeCount: NodeCountLookup): Promise<Refused | Cleared> {
    const { api, consent } = this.#options;
    const view = liveView(api);
    const lookup = await view.get('Pod', target.name, target.namespace);
    if (lookup.state === 'absent') return { refusal: refusal('gone', 'The pod is already gone.') };
    if (lookup.state === 'unknown')
      return { refusal: refusal('unreadable', `The pod could not be read: ${lookup.reason}.`) };
    const pod = lookup.value;
    if (pod.metadata.uid !== target.uid) return { refusal: refusal('changed', 'Another pod has taken its name.') };

    const current = this.#options.policy();
    const [gathered, policy, impact] = await Promise.all([
      gather(pod, view, current.workloads),
      resolveFor(current, pod, view),
      impactOfRemoving(pod, batched(view), consent),
    ]);
    const nodeReadAt = api.clock.monotonic();
    const node = gathered.node && (await lookUpNode(gathered.node.name, view));
    const now = view.now();
    const diagnosis = diagnose({ ...gathered, node, now }, policy.settings.watchdog);
    const facts = { pod, node, diagnosis, policy, now };
    const nodeGoneFor = this.#absences.note(node, now, nodeReadAt);
    const byData = refusalByImpact(pod, impact, consent);
    const refused = decide(facts, { actor: this.actor, nodeCount, nodeGoneFor, byData });
    return refused ? { refusal: refused, facts, impact } : { facts, impact, nodeReadAt };
  }

  /**
   * Removes the pod if `inspect` allows it at this moment. With `serverDryRun` the API server only says whether it would
   * accept the delete. Under the policy's own dry run, nothing at all is sent.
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
    const age = api.clock.monotonic() - nodeReadAt;
    if (age > NODE_EVIDENCE_LIFETIME) {
      const text = `The API server took ${formatDuration(age)} to describe the node, which may have changed since.`;
      return { refusal: refusal('stale-evidence', text), facts };
    }
    if (!mayAct()) return { refusal: refusal('not-leader', 'This replica no longer holds the Lease.'), facts };

    const audit = facts.policy.settings.watchdog.dryRun;
    const refused = audit ? undefined : await this.#delete(facts.pod, serverDryRun);
    if (refused) return { refusal: refused, facts };
    const dryRun = audit || serverDryRun;
    log.warn({ ...removalFields(facts), dryRun }, dryRun ? 'would remove' : 'removed');
    if (!dryRun) await recordRemoval(api, facts, this.actor, log);
    return { ...inspected, dryRun };
  }

  async #delete(pod: Pod, serverDryRun: boolean): Promise<Refusal | undefined> {
    try {
      await forceDelete(this.#options.api, pod, serverDryRun);
    } catch (error) {
      // With no answer, or a server's error, the delete may have happened all the same.
      const status = statusOf(error) ?? 0;
      const wentAnyway = !serverDryRun && (status === 0 || status >= 500) && (await this.#isGone(pod));
      return wentAnyway ? undefined : refusalFor(error);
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

/** A person chooses the pod and the moment, so there is no budget. */
export class PersonsGate extends Gate {
  protected readonly actor = 'person';

  remove(target: GateTarget, nodeCount: NodeCountLookup, serverDryRun?: boolean): Promise<Refused | Removed> {
    return this.pass(target, nodeCount, serverDryRun);
  }
}

export class WatchdogsGate extends Gate {
  protected readonly actor = 'watchdog';
  readonly #budget: Budget;

  constructor(options: GateOptions) {
    super(options);
    this.#budget = new Budget(options.api.clock);
  }

  async remove(target: GateTarget, pace: Pace, countNodes: () => Promise<NodeCountLookup>): Promise<Refused | Removed> {
    if (!(await this.#budget.awaitTurn(pace)))
      return { refusal: refusal('budget', 'It waits its turn under watchdog.resolve.maxPerMinute.') };
    const nodeCount = await countNodes();
    const outage = byOutage(nodeCount);
    // A later refusal spends budget too, which bounds the gate's calls.
    return outage ? { refusal: outage } : this.pass(target, nodeCount).finally(() => this.#budget.spend(pace));
  }
}
