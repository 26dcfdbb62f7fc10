import type { Api } from '../cluster/client/api.ts';
import { pagesOf } from '../cluster/client/pages.ts';
import { readObject } from '../kube/kinds.ts';
import { isReady } from '../kube/nodes/node.ts';
import { failed, found } from '../kube/view.ts';
import { messageOf } from '../util/errors.ts';
import { isMassOutage, type NodeCountLookup } from './decisions/outage.ts';

/** A Node lists its images, so it is several times the size of a pod. */
const PAGE_SIZE = 100;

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

/** Each count lists every node, so counts are shared. A count that forbids removal is safe to keep for `lifetime`. */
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
