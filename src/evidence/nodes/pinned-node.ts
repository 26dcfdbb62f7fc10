// The one node that a PV can be used on.
import { nameOf, type Volume } from '../../kube/kinds.ts';
import { identifiesNode, isPinnedTo, type RequiredLabel, requiredLabelsOf } from '../../kube/storage/pinned-volume.ts';
import { type ClusterView, hasFailed, itemsIn, objectIn } from '../../kube/view.ts';

const ZONE_OR_REGION = /(zone|region)$/i;

async function nodeNameFor(label: RequiredLabel, volume: Volume, view: ClusterView): Promise<string | undefined> {
  const named = objectIn(await view.get('Node', label.value));
  if (named && isPinnedTo(named, volume)) return label.value;
  const list = await view.list('Node', { labels: { [label.key]: label.value } });
  const [node, ...others] = itemsIn(list);
  if (hasFailed(list) || others.length > 0) return undefined;
  if (node) return isPinnedTo(node, volume) ? nameOf(node) : undefined;
  // No Node has the label, so the node is gone.
  return !named && identifiesNode(label) ? label.value : undefined;
}

/** Undefined for a PV that is not pinned, or where a failed read hides the answer. The Node may no longer exist. */
export async function pinnedNodeOf(volume: Volume, view: ClusterView): Promise<string | undefined> {
  // Listing a zone's nodes would read a third of a large cluster.
  const labels = requiredLabelsOf(volume).filter(({ key }) => !ZONE_OR_REGION.test(key));
  return (await Promise.all(labels.map((label) => nodeNameFor(label, volume, view)))).find(Boolean);
}
