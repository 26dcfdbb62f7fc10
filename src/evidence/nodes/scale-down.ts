// What keeps an autoscaler or an upgrade from beginning to drain a node that is healthy.

import { occurrenceOf } from '../../kube/event.ts';
import { nameOf } from '../../kube/kinds.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { itemsIn } from '../../kube/view.ts';
import { MINUTE } from '../../util/time.ts';
import { readWorkloads } from '../controllers/search.ts';
import { eventsAbout, type ReportedError, reportedErrorIn } from '../objects/reported-errors.ts';
import { refusingBudgets } from '../pods/budgets.ts';
import { loggedErrors } from '../pods/logged-errors.ts';
import type { Reader } from '../reader.ts';
import type { NodeContents } from './node.ts';

export interface ScaleDown {
  /** An autoscaler's reason for keeping the node. */
  readonly said: ReportedError | undefined;
  readonly hasRefusingBudget: boolean;
}

/** Karpenter repeats its Event at least this often. */
const CURRENT = 20 * MINUTE;

export async function gatherScaleDown({ node, pods, now }: NodeContents, reader: Reader): Promise<ScaleDown> {
  const { view } = reader;
  const [budgets, events, { runners }] = await Promise.all([
    view.list('PodDisruptionBudget'),
    eventsAbout(node, view),
    readWorkloads(view),
  ]);
  const blocked = itemsIn(events)
    .map(occurrenceOf)
    .find(({ reason, lastAt }) => /^(Disruption|Deprovisioning)Blocked$/.test(reason) && now - lastAt < CURRENT);
  const writers = runners.all.filter((each) => nameOf(each).includes('cluster-autoscaler'));
  const [logged] = await loggedErrors({ object: node, writers }, reader);
  const hasRefusingBudget = itemsIn(pods).some((pod) => {
    const own = itemsIn(budgets).filter(({ metadata }) => metadata.namespace === pod.metadata.namespace);
    return mustMove(pod) && refusingBudgets(pod, own).length > 0;
  });
  return { said: blocked ? reportedErrorIn(blocked, now) : logged?.general ? undefined : logged, hasRefusingBudget };
}
