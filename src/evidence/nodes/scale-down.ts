// What keeps an autoscaler or an upgrade from beginning to drain a node that is healthy.

import { occurrenceOf } from '../../kube/event.ts';
import { nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { MINUTE } from '../../util/time.ts';
import { eventsAbout, type ReportedError, reportedErrorIn } from '../objects/reported-errors.ts';
import { refusingBudgets } from '../pods/budgets.ts';
import { loggedErrors } from '../pods/logged-errors.ts';
import type { Reader } from '../reader.ts';
import type { NodeContents } from './node.ts';

export interface ScaleDown {
  /** An autoscaler's reason for keeping the node. */
  readonly said: ReportedError | undefined;
  /** The first pod whose eviction a PDB would refuse. */
  readonly guarded: Pod | undefined;
}

/** Karpenter repeats its Event at least this often. */
const CURRENT = 20 * MINUTE;
const AUTOSCALER = 'cluster-autoscaler';

/** A healthy node is not worth a list of every workload. Outside kube-system, its Lease shows where it runs. */
async function autoscalers(view: ClusterView): Promise<Workload[]> {
  const leases = itemsIn(await view.list('Lease', { fields: { 'metadata.name': AUTOSCALER } }));
  const namespaces = unique(['kube-system', ...leases.map(({ metadata }) => metadata.namespace)]);
  const lists = await Promise.all(namespaces.map((namespace) => view.list('Deployment', { namespace })));
  return lists.flatMap(itemsIn).filter((each) => nameOf(each).includes(AUTOSCALER));
}

export async function gatherScaleDown({ node, pods, now }: NodeContents, reader: Reader): Promise<ScaleDown> {
  const { view } = reader;
  const movable = itemsIn(pods).filter(mustMove);
  const [events, writers, ...budgets] = await Promise.all([
    eventsAbout(node, view),
    autoscalers(view),
    ...movable.map(({ metadata: { namespace } }) => view.list('PodDisruptionBudget', { namespace })),
  ]);
  const blocked = itemsIn(events)
    .map(occurrenceOf)
    .find(({ reason, lastAt }) => /^(Disruption|Deprovisioning)Blocked$/.test(reason) && now - lastAt < CURRENT);
  const [logged] = await loggedErrors({ object: node, writers }, reader);
  return {
    said: blocked ? reportedErrorIn(blocked, now) : logged?.general ? undefined : logged,
    guarded: movable.find((pod, at) => budgets[at] && refusingBudgets(pod, itemsIn(budgets[at])).length > 0),
  };
}
