import { newestFirst, type Occurrence, occurrenceOf } from '../../kube/event.ts';
import type { KubeEvent, Pod } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, type ListLookup } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';

/** A Node's own Events are in `default`. One in any other namespace was not written by its kubelet. */
export function lookUpReboots(nodeName: string, view: ClusterView): Promise<ListLookup<KubeEvent>> {
  const fields = { 'involvedObject.kind': 'Node', 'involvedObject.name': nodeName, reason: 'Rebooted' };
  return view.list('Event', { namespace: 'default', fields });
}

/** Newest first. StatefulSet pods reuse names, so name and time decide only for an Event that has no UID. */
export function eventsOf(pod: Pod, events: ListLookup<KubeEvent>): Occurrence[] {
  const created = parseTime(pod.metadata.creationTimestamp) ?? 0;
  return itemsIn(events)
    .map(occurrenceOf)
    .filter(({ about, lastAt }) => (about.uid ? about.uid === pod.metadata.uid : lastAt >= created))
    .sort(newestFirst);
}

/** False for an Event that names some other writer or node. Users can fake the rest, so this is no proof. */
export function claimsToBeFromKubelet({ component, host }: Occurrence, nodeName: string | undefined): boolean {
  return (component ?? 'kubelet') === 'kubelet' && (host ?? nodeName) === nodeName;
}
