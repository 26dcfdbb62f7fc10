// The operator that keeps a pod from being evicted: whether it can act, and what it waits for.

import { type CustomObject, controllerOf, labelOfObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import type { Controller } from '../controllers/controller.ts';
import { servedType } from '../objects/references.ts';
import { gatherAbsence, type PluginFacts } from '../plugins/node-plugin.ts';
import { podsOnNode } from '../pods/pods-of.ts';

/** An operator that runs on each node handles only the pods of its own. Undefined for any other. */
export async function gatherNodeOperator(
  { metadata, spec: { nodeName = '' } = {} }: Pod,
  controller: Controller | undefined,
  view: ClusterView,
): Promise<PluginFacts | undefined> {
  const managers = Object.entries(metadata.labels ?? {}).filter(([key]) => key.endsWith('managed-by'));
  const names = [controller?.name, ...managers.map(([, name]) => `daemonset/${name}`)];
  if (!names.some((name) => name?.startsWith('daemonset/'))) return undefined;
  const { namespace } = metadata;
  const daemonSet = itemsIn(await view.list('DaemonSet', { namespace })).find((each) =>
    names.includes(labelOfObject(each)),
  );
  const onNode = await podsOnNode(nodeName, view);
  if (!daemonSet || onNode.state !== 'found') return undefined;
  const name = nameOf(daemonSet);
  const pod = onNode.value.find((each) => each.metadata.namespace === namespace && controllerOf(each)?.name === name);
  const facts = { type: 'operator', name, nodeName, node: objectIn(await view.get('Node', nodeName)) } as const;
  return { ...facts, ...(pod ? { pod } : await gatherAbsence(daemonSet, nodeName, view)) };
}

/** The names of the volumes that keep a storage system on a node. */
export interface NodeVolumes {
  readonly attached: readonly string[];
  /** No other node has a healthy replica. */
  readonly onlyHere: readonly string[];
  /** Those of them with a replica elsewhere that has yet to be filled. */
  readonly rebuilding: readonly string[];
  /** No replica has ever been used, so none counts as healthy. */
  readonly neverUsed: readonly string[];
  /** Engines on the node, of volumes that another engine serves on another node. */
  readonly spareEngines: readonly CustomObject[];
}

async function listLonghorn(
  kind: string,
  namespace: string | undefined,
  view: ClusterView,
): Promise<readonly CustomObject[] | undefined> {
  const type = await servedType(`${kind}.longhorn.io`, view);
  const list = type && (await view.list(type, { namespace }));
  return list?.state === 'found' ? list.value : undefined;
}

function isSpare(engine: CustomObject, engines: readonly CustomObject[], volumes: readonly CustomObject[]): boolean {
  const [{ node, volume } = {}] = engine.places ?? [];
  const attachedTo = volumes.find((each) => nameOf(each) === volume)?.places?.map((each) => each.node) ?? [];
  const serves = ({ places = [] }: CustomObject): boolean =>
    places.some((each) => each.volume === volume && attachedTo.includes(each.node));
  return !attachedTo.includes(node) && engines.some(serves);
}

/** Undefined unless the pod is Longhorn's, and its volumes and replicas were all read. */
export async function gatherNodeVolumes({ metadata, spec }: Pod, view: ClusterView): Promise<NodeVolumes | undefined> {
  if (metadata.labels?.['longhorn.io/component'] !== 'instance-manager') return undefined;
  const [volumes, replicas, engines = []] = await Promise.all(
    ['Volume', 'Replica', 'Engine'].map((kind) => listLonghorn(kind, metadata.namespace, view)),
  );
  if (!volumes || !replicas) return undefined;
  const all = replicas.flatMap(({ places = [] }) => places);
  const isHere = ({ node }: { readonly node?: string }): boolean => node === spec?.nodeName;
  const safe = new Set(all.filter((each) => !isHere(each) && each.state === 'healthy').map(({ volume }) => volume));
  const lone = (state: string): string[] =>
    unique(
      all
        .filter((each) => isHere(each) && each.state === state && !safe.has(each.volume))
        .map(({ volume = '' }) => volume),
    );
  return {
    attached: volumes.filter(({ places }) => places?.some(isHere)).map(nameOf),
    onlyHere: lone('healthy'),
    rebuilding: lone('healthy').filter((name) =>
      all.some((each) => each.volume === name && !isHere(each) && each.state === 'unused'),
    ),
    neverUsed: lone('unused'),
    spareEngines: engines.filter((each) => each.places?.some(isHere) && isSpare(each, engines, volumes)),
  };
}
