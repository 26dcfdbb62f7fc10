// What keeps a pod's finalizer in place: its controller, admission, its dependents or its peers.

import { conditionOf, controllerOf, isKind, type KubeObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { runsInControllerManager } from '../../vendors/finalizers.ts';
import { gatherRefusalNamedIn, gatherRemovalRefusal, type RefusedWrite } from '../admission/refusals.ts';
import { type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import { Names, projectOf } from '../controllers/clues.ts';
import type { Controller } from '../controllers/controller.ts';
import { readWorkloads } from '../controllers/search.ts';
import { leadingFinalizer } from '../finalizers/facts.ts';
import { gatherWork, type Work } from '../finalizers/work.ts';
import { contentOf } from '../objects/nearby.ts';
import { servedType } from '../objects/references.ts';
import type { Reader } from '../reader.ts';
import { isFromFile, type PodFacts } from './gather.ts';
import { lookUpOwnerFate, type OwnerFate } from './owner.ts';
import { type Denial, type Engine, gatherDenial, gatherEngine } from './policies.ts';

export interface FinalizerContext {
  readonly finalizer?: { readonly name: string; readonly controller: Controller; readonly work?: Work };
  /** The pod's node is gone, and the finalizer's project has a part that runs on each node. */
  readonly lostItsAgent?: boolean;
  /** What refuses the removal of the pod's finalizers, or else its final delete. */
  readonly refused?: RefusedWrite;
  /** These two receive the pod's updates, and no dry run has shown that they let them pass. */
  readonly mutating?: readonly RegisteredWebhook[];
  readonly validating?: readonly RegisteredWebhook[];
  readonly denial?: Denial;
  /** The policy engine behind the likeliest of those webhooks. */
  readonly engine?: Engine;
  /** Read only for a finalizer that is not Kubernetes' own. */
  readonly ownerFate?: OwnerFate | undefined;
  /** What foregroundDeletion waits for. */
  readonly dependents?: readonly KubeObject[];
  /** The other pods of the same owner that have the finalizer. */
  readonly peers?: readonly Pod[];
  /** Kueue's Workload for the pod's group has finished. */
  readonly isGroupOver?: boolean;
}

export const KUEUE_GROUP = 'kueue.x-k8s.io/pod-group-name';

async function isGroupOver({ metadata: { namespace, labels } }: Pod, view: ClusterView): Promise<boolean> {
  const group = labels?.[KUEUE_GROUP];
  const type = group && (await servedType('Workload.kueue.x-k8s.io', view));
  const workload = type && objectIn(await view.get(type, group, namespace));
  return Boolean(workload && conditionOf(workload, 'Finished')?.status === 'True');
}

async function hasAgent({ finalizer, controller }: Work, view: ClusterView): Promise<boolean> {
  if (controller.state !== 'running') return false;
  const words = projectOf(finalizer.split('/')[0] ?? '');
  return (await readWorkloads(view)).runners.all.some(
    (each) => each.kind === 'DaemonSet' && new Names([nameOf(each)]).fit({ words, shows: 'project' }),
  );
}

async function dependentsOf({ metadata }: Pod, view: ClusterView): Promise<KubeObject[]> {
  const { namespace = '', uid = '' } = metadata;
  // The index leaves out pods, and a pod can own others.
  const [content, pods] = await Promise.all([
    contentOf(namespace, view),
    view.list('Pod', { namespace, ownedBy: uid }),
  ]);
  const owned = [...(content.byOwner.get(uid) ?? []), ...itemsIn(pods)];
  return owned.filter((each) => each.metadata.ownerReferences?.some((to) => to.uid === uid && to.blockOwnerDeletion));
}

async function peersOf(pod: Pod, finalizer: string, view: ClusterView): Promise<Pod[]> {
  const owner = controllerOf(pod)?.uid;
  const all = owner ? itemsIn(await view.list('Pod', { namespace: pod.metadata.namespace, ownedBy: owner })) : [];
  return all.filter((each) => nameOf(each) !== nameOf(pod) && each.metadata.finalizers?.includes(finalizer));
}

async function suspectsOf(pod: Pod, { finalizer, log }: Work, reader: Reader): Promise<FinalizerContext> {
  const all = await webhooksOn(pod, 'UPDATE', reader.view);
  const mutating = all.filter(({ configuration }) => isKind(configuration, 'MutatingWebhookConfiguration'));
  // A controller logs a denial of its update, so only a log that was not read can hide one.
  const validating = log?.read.length ? [] : all.filter((each) => !mutating.includes(each));
  const denial = await gatherDenial(pod, validating, reader);
  const suspect = denial?.webhook ?? mutating[0] ?? validating[0];
  return {
    mutating,
    validating: runsInControllerManager(finalizer) ? validating : [],
    denial,
    engine: await gatherEngine(pod, suspect?.name ?? '', reader.view),
  };
}

function culpritOf({ name, message, said, mutating }: RefusedWrite): string | undefined {
  return /denied the request/.test(message ?? said ?? '') ? name : mutating?.[0]?.name;
}

/** An operator's objects matter only where its log shows that it ignores the pod, or fails on it. */
async function operatorContext(
  facts: PodFacts,
  { finalizer, log }: Work,
  view: ClusterView,
): Promise<FinalizerContext> {
  const { pod, owner } = facts;
  const mayRead = isFromFile(facts) || Boolean(log?.read.length);
  return {
    ownerFate: mayRead || owner.state !== 'unknown' ? await lookUpOwnerFate(pod, view) : undefined,
    isGroupOver: mayRead && (await isGroupOver(pod, view)),
    peers: log?.error && isFinished(pod) ? await peersOf(pod, finalizer, view) : [],
  };
}

export async function gatherFinalizerContext(facts: PodFacts, reader: Reader): Promise<FinalizerContext> {
  const [{ pod, refusal, node }, { view }] = [facts, reader];
  const name = leadingFinalizer(pod) ?? '';
  const [work, byDryRun] = await Promise.all([gatherWork(pod, name, reader), gatherRemovalRefusal(pod, refusal, view)]);
  const finalizer = { name, controller: work.controller, work };
  const refused = byDryRun ?? (await gatherRefusalNamedIn([work.log?.error?.text ?? ''], view));
  if (refused) return { finalizer, refused, engine: await gatherEngine(pod, culpritOf(refused) ?? '', view) };
  const hasError = work.log?.error !== undefined;
  return {
    finalizer,
    ...(runsInControllerManager(name) ? {} : await operatorContext(facts, work, view)),
    ...(refusal.state === 'absent' ? {} : await suspectsOf(pod, work, reader)),
    lostItsAgent: node?.lookup.state === 'absent' && !hasError && (await hasAgent(work, view)),
    dependents: name === 'foregroundDeletion' ? await dependentsOf(pod, view) : [],
  };
}
