// A driver's own object for a volume or a snapshot, and the agent that removes it from its node.

import { type CustomObject, type KubeObject, kindOf, nameOf, type Pod } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import type { Controller } from '../controllers/controller.ts';
import { lookUpNode, type NodeFacts } from '../nodes/node-facts.ts';
import { loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import { isOwnedBy } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';

export interface AgentFacts {
  readonly node: NodeFacts;
  readonly pod?: Pod | undefined;
  /** In that pod's log, about the object. */
  readonly error?: ReportedError | undefined;
}

/** The names that the CSI sidecars give to a new volume and a new snapshot. */
const CSI_NAME = /\b(pvc|snapshot)-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/;

export function isDriverRecord(object: KubeObject): boolean {
  return !kindOf(object) && CSI_NAME.test(nameOf(object));
}

/** It stands for the very disk of the PV that has its name, and not for a replica or a backup of that. */
export function standsForVolume(object: KubeObject): boolean {
  return /(?<!Backup|Snapshot)Volume$/.test(object.kind ?? '') && CSI_NAME.exec(nameOf(object))?.[0] === nameOf(object);
}

function nodeOf({ metadata: { labels = {} }, references = [] }: CustomObject): string | undefined {
  const labelled = Object.entries(labels).find(([key]) => /(^|\/)(node(-?name)?|hostname)$/i.test(key))?.[1];
  return references.find(({ kind }) => kind?.toLowerCase() === 'node')?.name ?? labelled;
}

async function agentOn(nodeName: string, controller: Controller, view: ClusterView): Promise<Pod | undefined> {
  const { candidates = [], partners = [] } = controller;
  const { name, namespace } =
    [controller, ...candidates, ...partners].find(({ name }) => name?.startsWith('daemonset/')) ?? {};
  if (!name) return undefined;
  const daemonSet = { metadata: { name: name.slice('daemonset/'.length) } };
  const pods = await view.list('Pod', { namespace, fields: { 'spec.nodeName': nodeName } });
  return itemsIn(pods).find((pod) => isOwnedBy(pod, 'DaemonSet', daemonSet));
}

/** Undefined for a record that names no node. The controller's own pod only waits for this agent, and times out. */
export async function gatherAgent(
  record: KubeObject,
  controller: Controller,
  { view, logs }: Reader,
): Promise<AgentFacts | undefined> {
  const nodeName = nodeOf(record);
  if (!nodeName) return undefined;
  const [node, pod] = await Promise.all([lookUpNode(nodeName, view), agentOn(nodeName, controller, view)]);
  const { error } = (pod && (await logs?.({ object: record, writers: [pod] }))) ?? {};
  return { node, pod, error: error?.level === 'error' ? loggedErrorIn(error, view.now()) : undefined };
}
