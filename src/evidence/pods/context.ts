import { type Attachment, isTerminating, nameOf } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { gatherDeadWebhook, gatherRefusal, type RefusedWrite } from '../admission/refusals.ts';
import {
  allWebhooks,
  type RegisteredWebhook,
  readsNamespace,
  receiversAmong,
  webhooksOn,
} from '../admission/webhooks.ts';
import { onceFor } from '../cache.ts';
import { type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf } from '../storage/attachments.ts';
import { type FinalizerContext, gatherFinalizerContext } from './finalizers.ts';
import { isFromFile, type PodFacts } from './gather.ts';
import { gatherDenial } from './policies.ts';

export type ContextNeeds = Readonly<
  Record<'finalizer' | 'deadWebhook' | 'statusWebhooks' | 'deleteWebhooks' | 'attachments' | 'node', boolean>
>;

export interface PodContext extends FinalizerContext {
  /** The webhook that refuses the final delete is down, and refuses the creation of its own pods too. */
  readonly blocksItself?: 'no-pod-left' | 'unless-pod-left' | undefined;
  /** The webhooks that receive the kubelet's updates of the pod's status. */
  readonly onStatus?: readonly RegisteredWebhook[];
  /** The webhooks that receive its final delete, of which no dry run was made. */
  readonly onDelete?: readonly RegisteredWebhook[];
  /** Of the pod's PVs, to the pod's node. */
  readonly attachments?: readonly {
    readonly attachment: Attachment;
    readonly volume: string;
    readonly isBlock: boolean;
  }[];
  readonly nodeErrors?: readonly ReportedError[];
}

async function attachmentContext({ claims, node }: PodFacts, view: ClusterView): Promise<PodContext> {
  const specs = claims.flatMap(({ claim }) => objectIn(claim)?.spec ?? []);
  const lookups = specs.map(async ({ volumeName: volume = '', volumeMode }) =>
    itemsIn(await attachmentsOf('volume', volume, view))
      .filter(({ spec }) => spec?.nodeName === node?.name)
      .map((attachment) => ({ attachment, volume, isBlock: volumeMode === 'Block' })),
  );
  return { attachments: (await Promise.all(lookups)).flat() };
}

/** Only in a file does this read anything new. */
async function blocksItself(
  { name, backend }: RefusedWrite,
  isFree: boolean,
  view: ClusterView,
): Promise<PodContext['blocksItself']> {
  if (backend?.state !== 'down' || !backend.service) return undefined;
  const { namespace } = backend.service;
  const labels = objectIn(await view.get('Service', backend.service.name, namespace))?.spec?.selector;
  const own = (await allWebhooks(view)).filter(
    (each) => each.name === name && !each.matchConditions?.length && (isFree || !readsNamespace(each)),
  );
  const object = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, labels } };
  if (!labels || (await receiversAmong(own, { object, operation: 'CREATE' }, view)).length === 0) return undefined;
  // A pod that exists already may still become ready.
  const pods = isFree ? await view.list('Pod', { namespace, labels }) : undefined;
  if (pods?.state !== 'found') return 'unless-pod-left';
  return pods.value.every((each) => isTerminating(each) || isFinished(each)) ? 'no-pod-left' : undefined;
}

export async function gatherPodContext(facts: PodFacts, needs: ContextNeeds, reader: Reader): Promise<PodContext> {
  const { view } = reader;
  const { pod, refusal } = facts;
  if (needs.finalizer) return gatherFinalizerContext(facts, reader);
  const refused =
    refusal.state === 'found'
      ? await gatherRefusal(refusal.value, view)
      : needs.deadWebhook && (await gatherDeadWebhook(pod, 'DELETE', view));
  if (refused) return { refused, blocksItself: await blocksItself(refused, isFromFile(facts), view) };
  if (needs.statusWebhooks) return { onStatus: await webhooksOn(pod, 'UPDATE', view, 'status') };
  const onDelete = needs.deleteWebhooks ? await webhooksOn(pod, 'DELETE', view) : [];
  const suspects = { onDelete, denial: await gatherDenial(pod, onDelete, reader) };
  if (needs.attachments) return { ...suspects, ...(await attachmentContext(facts, view)) };
  const node = needs.node && facts.node?.object;
  if (!node) return suspects;
  return { nodeErrors: await onceFor(view, `errors of node ${nameOf(node)}`, () => reportedErrorsOf(node, view)) };
}
