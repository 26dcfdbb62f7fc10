import { isLeaseRenewed, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { hasFailed } from '../../kube/view.ts';
import { MINUTE } from '../../util/time.ts';

/** Reads further apart than this say nothing about the time between them. */
const LONGEST_GAP = 5 * MINUTE;

/** Remembers since when each deleted Node has had no heartbeat. Times are on the monotonic clock. */
export class NodeAbsences {
  readonly #seen = new Map<string, { readonly first: number; readonly last: number }>();

  /** Records one read of a node, and returns how long the node has been gone. */
  note(node: NodeFacts | undefined, now: number, readAt: number): number {
    for (const [name, { last }] of this.#seen) if (readAt - last > LONGEST_GAP) this.#seen.delete(name);
    if (!node) return 0;
    if (node.lookup.state !== 'absent' || hasFailed(node.lease) || isLeaseRenewed(node, now)) {
      this.#seen.delete(node.name);
      return 0;
    }
    const first = this.#seen.get(node.name)?.first ?? readAt;
    this.#seen.set(node.name, { first, last: readAt });
    return readAt - first;
  }
}
