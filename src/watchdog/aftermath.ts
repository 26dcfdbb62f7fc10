// A node's incident is not over when its last stuck pod has gone: a volume may still be attached there.
import { describeTrouble, lookUpNode } from '../evidence/nodes/node-facts.ts';
import { type KubeObject, kindKey, typeOfRaw } from '../kube/kinds.ts';
import type { ClusterView } from '../kube/view.ts';
import { settingsIn } from '../policy/resolve.ts';
import { messageOf } from '../util/errors.ts';
import { Repeats } from '../util/repeats.ts';
import { abridged, gistOf } from './abridge.ts';
import type { Context } from './context.ts';
import { diagnoseHolder, leftAttached, throwIfTransient, waitingFor } from './holders.ts';
import type { Stuck } from './stuck.ts';

/** Asks the cluster, and not what was last found stuck, so that it also holds after a failover. */
export class Aftermath {
  readonly #context: Context;
  /** By node, for as long as something holds it. `until` is on the monotonic clock. */
  readonly #held = new Map<string, { readonly until: number; readonly stuck: Stuck[] | undefined }>();
  readonly #repeats = new Repeats();

  constructor(context: Context) {
    this.#context = context;
  }

  /** What still holds an incident on the first of these nodes that has anything. Undefined if that cannot be told. */
  async on(nodes: Iterable<string>): Promise<Stuck[] | undefined> {
    const { clock, recheck, reach, log } = this.#context;
    for (const [node, { until }] of this.#held) if (until <= clock.monotonic()) this.#held.delete(node);
    const view = reach.view();
    for (const node of nodes) {
      const known = this.#held.get(node);
      if (known) return known.stuck;
      const stuck = await this.#look(node, view).catch((error: unknown) => {
        log[this.#repeats.levelFor(messageOf(error))]({ node, error: messageOf(error) }, 'could not examine');
        return undefined;
      });
      if (stuck?.length === 0) continue;
      this.#held.set(node, { until: clock.monotonic() + recheck, stuck });
      return stuck;
    }
    return [];
  }

  async #look(name: string, view: ClusterView): Promise<Stuck[]> {
    const node = await lookUpNode(name, view);
    throwIfTransient(node.lookup);
    const down = node.lookup.state === 'absent' || Boolean(describeTrouble(node, view.now()));
    const holders: Stuck[] = [];
    // A detach that is not yet late counts too, or the incident would clear and then open again.
    for (const attachment of await leftAttached(name, view))
      if (down || (await waitingFor(attachment, view)).length > 0) holders.push(await this.#member(attachment, view));
    if (holders.length > 0 || !node.object) return holders;
    const own = await this.#member(node.object, view);
    return own.diagnosis.stuck ? [own] : [];
  }

  async #member(object: KubeObject, view: ClusterView): Promise<Stuck> {
    const policy = this.#context.policy();
    const settingsFor = settingsIn(policy, view);
    const [{ diagnosis, root }, settings] = [
      await diagnoseHolder(object, { view, settingsFor }),
      await settingsFor(object),
    ];
    const { apiVersion, kind, metadata } = abridged(object, policy);
    const outline = { apiVersion, kind, metadata, labelsOmitted: false } as Stuck['tracked']['object'];
    return {
      tracked: {
        type: typeOfRaw({ apiVersion, kind }),
        kind: kindKey(object),
        uid: metadata.uid ?? '',
        object: outline,
      },
      diagnosis: gistOf(diagnosis),
      root: gistOf(root),
      settings,
      dryRun: settings.dryRun,
      since: view.now(),
      deletedAt: 0,
      notifyAt: view.now(),
      risks: [],
      refusal: undefined,
      examinedAt: this.#context.clock.monotonic(),
    };
  }
}
