// Finds the pod that serves a CSI driver or the pod network on one node. No API object links a plugin to its pod.

import {
  controllerOf,
  identityOf,
  type KubeObject,
  type Node,
  nameOf,
  type Pod,
  type PodSpec,
  type Workload,
} from '../../kube/kinds.ts';
import { containersOf, isPodReady } from '../../kube/pods/pod.ts';
import { targetNodeOf } from '../../kube/pods/scheduling.ts';
import { unmetPlacement } from '../../kube/selector.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { gatherPlacement, type Placement } from '../pods/placement.ts';
import { podsOnNode } from '../pods/pods-of.ts';

export interface Plugin {
  readonly type: 'CSI' | 'DRA' | 'CNI' | 'operator';
  /** Of the driver. For a network plugin, the type that its error gives, if any. */
  readonly name: string | undefined;
}

export interface PluginFacts extends Plugin {
  readonly nodeName: string;
  readonly node?: Node;
  /** It may still be waiting to be scheduled to the node. */
  readonly pod?: Pod;
  /** Read only if the node has no such pod. */
  readonly daemonSet?: Workload;
  /** The DaemonSets were all listed, and none was recognized. That is no proof that there is none. */
  readonly noneFound?: boolean;
  /** With `noneFound`: the pod of another network plugin that serves the node. */
  readonly successor?: Pod;
  readonly placement?: Placement;
}

const GENERIC_WORDS = /^(csi|cni|com|io|org|net|dev|k8s|sigs|x|driver|plugin|storage|node|cloud|block|system|svc)$/;
const MAIN_AGENTS = /calico-node|canal|cilium|flannel|weave-net|aws-node|antrea-agent|ovn|kube-router/;
const NETWORK_AGENTS = new RegExp(`${MAIN_AGENTS.source}|multus|cni`);

export function isNetworkAgent(object: KubeObject): boolean {
  return MAIN_AGENTS.test(nameOf(object));
}

/** The words of a name that could tell one project from another. */
export function projectWordsIn(name: string | undefined): string[] {
  return (name ?? '').split(/[^a-z\d]+/).filter((word) => word && !GENERIC_WORDS.test(word));
}

/** 0 for a pod that is not the plugin. A socket folder with the driver's name is near proof, and names only rank. */
function fitOf({ type, name }: Plugin, object: KubeObject, spec: PodSpec | undefined): number {
  const paths = spec?.volumes?.flatMap(({ hostPath }) => hostPath?.path ?? []) ?? [];
  const names = [nameOf(object), ...containersOf(spec).map((container) => container.name)].join(' ');
  const shared = projectWordsIn(name).filter((word) => `${names} ${paths}`.includes(word)).length;
  if (type === 'CNI') {
    const signs = Number(paths.some((path) => path.includes('/cni'))) + Number(NETWORK_AGENTS.test(names));
    // An error that names its plugin is not about the pod of another.
    const isOther =
      name !== undefined &&
      NETWORK_AGENTS.test(`${name} ${name}-node`) &&
      shared === 0 &&
      (signs < 2 || isNetworkAgent(object));
    return signs > 0 && !isOther && !/csi-/.test(nameOf(object)) ? signs + 3 * shared : 0;
  }
  if (paths.some((path) => path.split('/').includes(name ?? ''))) return 100;
  const isPlugin =
    paths.some((path) => /plugins_registry|\/plugins\//.test(path)) ||
    /csi|\bdra\b|registrar|kubelet-?plugin/.test(names);
  const isOther = paths.some((path) => /\/plugins\/[\w-]+(\.[\w-]+){2,}/.test(path));
  return isPlugin && !isOther ? shared : 0;
}

function bestFit<T>(all: readonly T[], fit: (each: T) => number): T | undefined {
  return all.filter(fit).toSorted((a, b) => fit(b) - fit(a))[0];
}

async function lookUpWaitingPod(daemonSet: Workload, nodeName: string, view: ClusterView): Promise<Pod | undefined> {
  const query = { namespace: daemonSet.metadata.namespace, labels: daemonSet.spec?.selector?.matchLabels };
  const unscheduled = itemsIn(await view.list('Pod', { ...query, fields: { 'spec.nodeName': '' } }));
  return unscheduled.find((pod) => targetNodeOf(pod) === nodeName);
}

/** `user` is the pod that needs the plugin. */
export async function gatherPlugin(
  plugin: Plugin,
  nodeName: string,
  view: ClusterView,
  user?: Pod,
): Promise<PluginFacts> {
  const facts = { ...plugin, nodeName, node: objectIn(await view.get('Node', nodeName)) };
  // Whoever cannot read the Node cannot list its pods either.
  if (!facts.node) return facts;
  const onNode = await podsOnNode(nodeName, view);
  const daemons = itemsIn(onNode).filter(
    (pod) => controllerOf(pod)?.kind === 'DaemonSet' && !(user && identityOf(pod) === identityOf(user)),
  );
  const running = bestFit(daemons, (pod) => fitOf(plugin, pod, pod.spec));
  if (running || onNode.state !== 'found') return { ...facts, pod: running };
  const daemonSets = await view.list('DaemonSet');
  const fit = (each: Workload): number => fitOf(plugin, each, each.spec?.template?.spec);
  // A driver may have one DaemonSet for Linux and one for Windows.
  const allowed = itemsIn(daemonSets).filter(
    (each) => facts.node && !unmetPlacement(each.spec?.template?.spec ?? {}, facts.node),
  );
  const daemonSet = bestFit(allowed, fit) ?? bestFit(itemsIn(daemonSets), fit);
  if (daemonSet) return { ...facts, ...(await gatherAbsence(daemonSet, nodeName, view)) };
  const successor = plugin.type === 'CNI' ? daemons.find((pod) => isNetworkAgent(pod) && isPodReady(pod)) : undefined;
  return { ...facts, noneFound: daemonSets.state === 'found', successor };
}

/** For a DaemonSet that has no pod on the node. */
export async function gatherAbsence(
  daemonSet: Workload,
  nodeName: string,
  view: ClusterView,
): Promise<Partial<PluginFacts>> {
  const pod = await lookUpWaitingPod(daemonSet, nodeName, view);
  return { daemonSet, pod, placement: pod && (await gatherPlacement(pod, view)) };
}
