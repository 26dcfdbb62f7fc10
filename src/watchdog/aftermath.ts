// A node's incident is not over when its last stuck pod has gone: a volume may still be attached there.
import { isNodeDown, lookUpNode } from '../evidence/nodes/node-facts.ts';
import { type KubeObject, kindKey, typeOfRaw } from '../kube/kinds.ts';
import type { ClusterView } from '../kube/view.ts';
import { settingsIn } from '../policy/resolve.ts';
import { messageOf } from '../util/errors.ts';
import { Repeats } from '../util/repeats.ts';
import { abridged, gistOf } from './abridge.ts';
import type { Context } from './context.ts';
import { diagnoseObject, leftAttached, throwIfTransient, waitingFor } from './holders.ts';
import type { Stuck } from './stuck.ts';

/** What keeps an incident open, on the first of these nodes that has anything. Undefined if unknown. */
export type Aftermath = (nodes: Iterable<string>) => Promise<Stuck[] | undefined>;

/** Reads the cluster rather than earlier results, so that it also works after a failover. */
export function createAftermath({ clock, recheck, newView, policy, log }: Context): Aftermath {
  /** By node, for as long as something holds it. `until` is on the monotonic clock. */
  const held = new Map<string, { readonly until: number; readonly stuck: Stuck[] | undefined }>();
  const repeats = new Repeats();

  return async (nodes) => {
    for (const [node, { until }] of held) if (until <= clock.monotonic()) held.delete(node);
    const view = newView();
    for (const node of nodes) {
      const known = held.get(node);
      if (known) return known.stuck;
      const stuck = await look(node, view).catch((error: unknown) => {
        log[repeats.levelFor(messageOf(error))]({ node, error: messageOf(error) }, 'could not examine');
        return undefined;
      });
      if (stuck?.length === 0) continue;
      held.set(node, { until: clock.monotonic() + recheck, stuck });
      return stuck;
    }
    return [];
  };

  async function look(name: string, view: ClusterView): Promise<Stuck[]> {
    const node = await lookUpNode(name, view);
    throwIfTransient(node.lookup);
    const down = node.lookup.state === 'absent' || isNodeDown(node);
    const holders: Stuck[] = [];
    // A detach that is not yet late counts too, or the incident would clear and then open again.
    for (const attachment of await leftAttached(name, view))
      if (down || (await waitingFor(attachment, view)).length > 0) holders.push(await member(attachment, view));
    if (holders.length > 0 || !node.object) return holders;
    const own = await member(node.object, view);
    return own.diagnosis.stuck ? [own] : [];
  }

  async function member(object: KubeObject, view: ClusterView): Promise<Stuck> {
    const settingsFor = settingsIn(policy(), view);
    const { diagnosis, root } = await diagnoseObject(object, { view, settingsFor });
    const settings = await settingsFor(object);
    const { apiVersion, kind, metadata } = abridged(object, policy());
    return {
      tracked: {
        type: typeOfRaw({ apiVersion, kind }),
        kind: kindKey(object),
        uid: metadata.uid ?? '',
        object: { apiVersion, kind, metadata },
      },
      diagnosis: gistOf(diagnosis),
      root: gistOf(root),
      settings,
      dryRun: settings.dryRun,
      since: view.now(),
      deletedAt: 0,
      notifyAt: view.now(),
      risks: [],
      examinedAt: clock.monotonic(),
    };
  }
}
