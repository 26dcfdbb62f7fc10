// Which tool is draining a node, and with which rules.

import {
  type DrainRule,
  isTerminating,
  type KubeObject,
  kindKey,
  type Node,
  type Pod,
  type ResourceType,
} from '../../kube/kinds.ts';
import {
  autoscalerOf,
  CLUSTER_API,
  type Drainer,
  KUBECTL,
  MACHINE_NAME,
  MACHINE_NAMESPACE,
  rulesForMachine,
} from '../../kube/nodes/drain.ts';
import { readyCondition } from '../../kube/nodes/node.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { knownTypes } from '../objects/references.ts';

export interface DrainFacts {
  readonly drainer: Drainer;
  /** The node's Machine, where it was not found. Machines usually live in a separate management cluster. */
  readonly unseenMachine?: string | undefined;
}

function clusterApiType(types: readonly ResourceType[], kind: string): ResourceType | undefined {
  return types.find((type) => kindKey(type) === `${kind}.${CLUSTER_API}`);
}

async function lookUpRules(
  machine: KubeObject,
  types: readonly ResourceType[],
  view: ClusterView,
): Promise<DrainRule[]> {
  const { namespace, labels } = machine.metadata;
  const [ruleType, clusterType] = [clusterApiType(types, 'MachineDrainRule'), clusterApiType(types, 'Cluster')];
  const rules: readonly DrainRule[] = ruleType ? itemsIn(await view.list(ruleType, { namespace })) : [];
  const clusterName = labels?.[`${CLUSTER_API}/cluster-name`];
  const needsCluster = rules.some(({ spec }) => spec?.machines?.some(({ clusterSelector }) => clusterSelector));
  const cluster =
    needsCluster && clusterType && clusterName
      ? objectIn(await view.get(clusterType, clusterName, namespace))
      : undefined;
  return rulesForMachine(rules, labels, cluster?.metadata.labels);
}

/** A read that fails leaves its rules out, so the caller must watch the view for failures. */
export async function lookUpDrainer(node: Node, pods: readonly Pod[], view: ClusterView): Promise<DrainFacts> {
  const otherwise = autoscalerOf(node) ?? KUBECTL;
  const { [MACHINE_NAME]: name, [MACHINE_NAMESPACE]: namespace } = node.metadata.annotations ?? {};
  if (!name) return { drainer: otherwise };
  const types = await knownTypes(view);
  const type = clusterApiType(types, 'Machine');
  const [machine] = type ? itemsIn(await view.list(type, { namespace, fields: { 'metadata.name': name } })) : [];
  if (!machine) return { drainer: otherwise, unseenMachine: name };
  if (!isTerminating(machine)) return { drainer: otherwise };
  const rules = await lookUpRules(machine, types, view);
  const needsNamespaces = rules.some(({ spec }) => spec?.pods?.some(({ namespaceSelector }) => namespaceSelector));
  const namespaces = needsNamespaces ? unique(pods.map(({ metadata }) => metadata.namespace ?? '')) : [];
  const labels = await Promise.all(
    namespaces.map(async (each) => [each, objectIn(await view.get('Namespace', each))?.metadata.labels] as const),
  );
  const nodeIsUnreachable = readyCondition(node)?.status === 'Unknown';
  return { drainer: { tool: 'Cluster API', rules, namespaceLabels: new Map(labels), nodeIsUnreachable } };
}
