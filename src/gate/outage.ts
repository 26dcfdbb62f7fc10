import type { Api } from '../cluster/client/api.ts';
import { pagesOf } from '../cluster/client/pages.ts';
import { readObject } from '../kube/kinds.ts';
import { isReady } from '../kube/nodes/node.ts';
import { type Found, failed, found, type Unknown } from '../kube/view.ts';
import { messageOf } from '../util/errors.ts';

const MASS_SHARE = 0.2;
/** A Node lists its images, so it is several times the size of a pod. */
const PAGE_SIZE = 100;

export interface NodeCount {
  readonly total: number;
  readonly notReady: number;
}

export type NodeCountLookup = Found<NodeCount> | Unknown;

/** When this many nodes look dead, the fault is more likely in the network or the control plane than in them. */
export function isMassOutage({ total, notReady }: NodeCount): boolean {
  return notReady > 1 && notReady > total * MASS_SHARE;
}

export function describeOutage({ total, notReady }: NodeCount): string {
  return `${notReady} of ${total} nodes are not Ready. In such a mass outage nothing is removed.`;
}

export async function countNodes(api: Api): Promise<NodeCountLookup> {
  let [total, notReady] = [0, 0];
  try {
    for await (const { items } of pagesOf(api, 'Node', {}, { size: PAGE_SIZE })) {
      total += items.length;
      notReady += items.filter((item) => !isReady(readObject('Node', item))).length;
    }
    return found({ total, notReady });
  } catch (error) {
    return failed(messageOf(error));
  }
}

/** Gives a count that began no earlier than `since`, on the monotonic clock. */
export type NodeCounter = (since: number) => Promise<NodeCountLookup>;

/** Shares counts, since each lists every node. One that forbids removal can do no harm, so it is kept for `lifetime`. */
export function sharedNodeCounter(api: Api, lifetime: number): NodeCounter {
  let last: { goodUntil: number; readonly nodeCount: Promise<NodeCountLookup> } | undefined;
  return (since) => {
    if (last && since <= last.goodUntil) return last.nodeCount;
    const taken = {
      goodUntil: api.clock.monotonic(),
      nodeCount: countNodes(api).then((nodeCount): NodeCountLookup => {
        if (nodeCount.state === 'unknown' || isMassOutage(nodeCount.value)) taken.goodUntil += lifetime;
        return nodeCount;
      }),
    };
    last = taken;
    return taken.nodeCount;
  };
}
