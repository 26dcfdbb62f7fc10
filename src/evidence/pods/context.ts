import { type Attachment, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import {
  gatherDeadWebhook,
  gatherRefusal,
  gatherRefusalNamedIn,
  gatherRemovalRefusal,
  mutatingWebhooksOn,
  type RefusedWrite,
} from '../admission/refusals.ts';
import type { RegisteredWebhook } from '../admission/webhooks.ts';
import { onceFor } from '../cache.ts';
import { Names, projectOf } from '../controllers/clues.ts';
import type { Controller } from '../controllers/controller.ts';
import { readWorkloads } from '../controllers/search.ts';
import { leadingFinalizer } from '../finalizers/facts.ts';
import { gatherWork, type Work } from '../finalizers/work.ts';
import { type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf } from '../storage/attachments.ts';
import type { PodFacts } from './gather.ts';

export type ContextNeeds = Readonly<Record<'finalizer' | 'deadWebhook' | 'attachments' | 'node', boolean>>;

export interface PodContext {
  readonly finalizer?: { readonly name: string; readonly controller: Controller; readonly work?: Work };
  /** The pod's node is gone, and the finalizer's project has a part that runs on each node. */
  readonly lostItsAgent?: boolean;
  /** What refuses the removal of the pod's finalizers, or else its final delete. */
  readonly refused?: RefusedWrite;
  readonly mutating?: readonly RegisteredWebhook[];
  /** Of the pod's PVs, to the pod's node. */
  readonly attachments?: readonly {
    readonly attachment: Attachment;
    readonly volume: string;
    readonly isBlock: boolean;
  }[];
  readonly nodeErrors?: readonly ReportedError[];
}

async function hasAgent({ finalizer, controller }: Work, view: ClusterView): Promise<boolean> {
  if (controller.state !== 'running') return false;
  const words = projectOf(finalizer.split('/')[0] ?? '');
  return (await readWorkloads(view)).runners.all.some(
    (each) => each.kind === 'DaemonSet' && new Names([nameOf(each)]).fit({ words, shows: 'project' }),
  );
}

async function finalizerContext({ pod, refusal, node }: PodFacts, reader: Reader): Promise<PodContext> {
  const { view } = reader;
  const name = leadingFinalizer(pod) ?? '';
  const [work, byDryRun] = await Promise.all([gatherWork(pod, name, reader), gatherRemovalRefusal(pod, refusal, view)]);
  const refused = byDryRun ?? (await gatherRefusalNamedIn([work.log?.error?.text ?? ''], view));
  const mutating = refused || refusal.state === 'absent' ? [] : await mutatingWebhooksOn(pod, view);
  const lostItsAgent = node?.lookup.state === 'absent' && !work.log?.error && (await hasAgent(work, view));
  return { finalizer: { name, controller: work.controller, work }, refused, mutating, lostItsAgent };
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
  if (needs.finalizer) return finalizerContext(facts, reader);
  if (refusal.state === 'found') return { refused: await gatherRefusal(refusal.value, view) };
  const refused = needs.deadWebhook && (await gatherDeadWebhook(pod, 'DELETE', view));
  if (refused) return { refused };
  if (needs.attachments) return attachmentContext(facts, view);
  const node = needs.node && facts.node?.object;
  if (!node) return {};
  return { nodeErrors: await onceFor(view, `errors of node ${nameOf(node)}`, () => reportedErrorsOf(node, view)) };
}
