import { groupBy } from '../../util/collections.ts';
import { incidentKeyOf, type Stuck, waitsForDownNode } from '../stuck.ts';

export const MASS_OUTAGE = 'mass-outage';
export const OVERFLOW = 'overflow';
/** For one receiver. A fault on every node must not send a message for each, nor outgrow the Lease. */
export const MAX_OPEN = 20;

interface IncidentContext {
  /** When each open incident was opened, by subject. */
  readonly open: ReadonlyMap<string, number>;
  readonly massOutage: boolean;
  readonly now: number;
}

/** The incidents that should be open for one receiver, by subject, each with its objects. */
export function incidentsOf(stuck: readonly Stuck[], { open, massOutage, now }: IncidentContext): Map<string, Stuck[]> {
  const groups = groupBy(stuck, (each) => {
    const own = incidentKeyOf(each.root);
    return massOutage && waitsForDownNode(each) && !open.has(own) ? MASS_OUTAGE : own;
  });
  const incidents = new Map([...groups].filter(([subject]) => open.has(subject)));
  const overflowedAt = open.get(OVERFLOW) ?? Number.NEGATIVE_INFINITY;
  const overflow: Stuck[][] = [];
  for (const [subject, members] of groups) {
    if (open.has(subject) || !members.some(({ notifyAt }) => notifyAt <= now)) continue;
    // What has been announced as overflow stays there, or each incident that cleared would bring a new message.
    const crowded = incidents.size >= MAX_OPEN || members.some(({ notifyAt }) => notifyAt <= overflowedAt);
    if (crowded && subject !== MASS_OUTAGE && members[0]?.root.cause !== 'ghost') overflow.push(members);
    else incidents.set(subject, members);
  }
  return overflow.length > 0 ? incidents.set(OVERFLOW, overflow.flat()) : incidents;
}
