import { type Attachment, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { gatherDeadWebhook, gatherRefusal } from '../admission/refusals.ts';
import { type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import { onceFor } from '../cache.ts';
import { type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf } from '../storage/attachments.ts';
import { type FinalizerContext, gatherFinalizerContext } from './finalizers.ts';
import type { PodFacts } from './gather.ts';

export type ContextNeeds = Readonly<
  Record<'finalizer' | 'deadWebhook' | 'statusWebhooks' | 'attachments' | 'node', boolean>
>;

export interface PodContext extends FinalizerContext {
  /** The webhooks that receive the kubelet's updates of the pod's status. */
  readonly onStatus?: readonly RegisteredWebhook[];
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

export async function gatherPodContext(facts: PodFacts, needs: ContextNeeds, reader: Reader): Promise<PodContext> {
  const { view } = reader;
  const { pod, refusal } = facts;
  if (needs.finalizer) return gatherFinalizerContext(facts, reader);
  if (refusal.state === 'found') return { refused: await gatherRefusal(refusal.value, view) };
  const refused = needs.deadWebhook && (await gatherDeadWebhook(pod, 'DELETE', view));
  if (refused) return { refused };
  if (needs.statusWebhooks) return { onStatus: await webhooksOn(pod, 'UPDATE', view, 'status') };
  if (needs.attachments) return attachmentContext(facts, view);
  const node = needs.node && facts.node?.object;
  if (!node) return {};
  return { nodeErrors: await onceFor(view, `errors of node ${nameOf(node)}`, () => reportedErrorsOf(node, view)) };
}
