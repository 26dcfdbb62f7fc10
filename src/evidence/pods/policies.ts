// What admission does with the updates of a pod, where no dry run or error of a controller says so.

import { occurrenceOf } from '../../kube/event.ts';
import { groupOf, type KubeObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { deletionOf } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { parseTime } from '../../util/time.ts';
import type { RegisteredWebhook } from '../admission/webhooks.ts';
import { knownTypes } from '../objects/references.ts';
import type { Reader } from '../reader.ts';

/** Each Service costs one more log. */
const MAX_SERVICES = 2;
const DENIES = /\b(block(ed|ing)|den(ied|ying)|reject(ed|ing)|refus(ed|ing))\b/i;

/** One webhook serves all of an engine's policies, so the repair belongs in a policy. */
const ENGINES = [
  { name: 'Kyverno', webhook: /\bkyverno\b/, policies: /^\w*Policy\.(policies\.)?kyverno\.io$/ },
  { name: 'Gatekeeper', webhook: /\.gatekeeper\.sh$/, policies: /\.(mutations|constraints)\.gatekeeper\.sh$/ },
  { name: 'Kubewarden', webhook: /\.kubewarden\.admission$/, policies: /\.policies\.kubewarden\.io$/ },
];

export interface Engine {
  readonly name: string;
  /** Its policies that are newer than the pod. The pod was created without them, so only its updates meet them. */
  readonly newer: readonly KubeObject[];
}

export interface Denial {
  readonly webhook: RegisteredWebhook;
  readonly source: string;
  readonly text: string;
  /** The policy that the Event is about. */
  readonly policy?: string | undefined;
}

export async function gatherEngine(pod: Pod, webhook: string, view: ClusterView): Promise<Engine | undefined> {
  const engine = ENGINES.find((each) => each.webhook.test(webhook));
  if (!engine) return undefined;
  const { namespace, creationTimestamp } = pod.metadata;
  const types = (await knownTypes(view)).filter((each) =>
    engine.policies.test(`${each.kind}.${groupOf(each.apiVersion)}`),
  );
  const lists = await Promise.all(types.map((type) => view.list(type, type.namespaced ? { namespace } : {})));
  const createdAt = parseTime(creationTimestamp) ?? Number.POSITIVE_INFINITY;
  const newer = lists
    .flatMap(itemsIn)
    .filter(({ metadata }) => (parseTime(metadata.creationTimestamp) ?? 0) > createdAt);
  return { name: engine.name, newer };
}

/** Kyverno writes this Event on the policy, so the Event of a cluster-wide one is in the default namespace. */
async function denialInEvents(pod: Pod, webhook: RegisteredWebhook, view: ClusterView): Promise<Denial | undefined> {
  const { namespace } = pod.metadata;
  const began = deletionOf(pod, view.now())?.began ?? 0;
  const lists = ['default', namespace].map((each) =>
    view.list('Event', { namespace: each, fields: { reason: 'PolicyViolation' } }),
  );
  const event = (await Promise.all(lists))
    .flatMap(itemsIn)
    .map(occurrenceOf)
    .find(
      ({ message, lastAt }) =>
        lastAt >= began && message.includes(`Pod ${namespace}/${nameOf(pod)}:`) && DENIES.test(message),
    );
  return event && { webhook, source: `Event/${event.reason}`, text: event.message, policy: event.about.name };
}

async function denialInLog(pod: Pod, webhook: RegisteredWebhook, { view, logs }: Reader): Promise<Denial | undefined> {
  const { name, namespace } = webhook.clientConfig?.service ?? {};
  const labels = logs && name ? objectIn(await view.get('Service', name, namespace))?.spec?.selector : undefined;
  const writers = labels ? itemsIn(await view.list('Pod', { namespace, labels })) : [];
  if (writers.length === 0) return undefined;
  const { error, lastMention, lastMentionAt = 0, read = [] } = (await logs?.({ object: pod, writers })) ?? {};
  const isCurrent = lastMentionAt >= (deletionOf(pod, view.now())?.began ?? 0);
  const text = [error?.about === 'object' && error.text, isCurrent && lastMention].find(
    (each) => each && DENIES.test(each),
  );
  return text ? { webhook, source: `Log/${namespace}/${error?.log.pod ?? read[0]?.pod}`, text } : undefined;
}

/** A webhook's own word that it has denied a write of this pod since the deletion began. */
export async function gatherDenial(
  pod: Pod,
  webhooks: readonly RegisteredWebhook[],
  reader: Reader,
): Promise<Denial | undefined> {
  const servers = uniqueBy(webhooks, ({ clientConfig }) => JSON.stringify(clientConfig ?? {})).slice(0, MAX_SERVICES);
  const denials = servers.map(async (webhook) => {
    const inEvents = webhook.name?.includes('kyverno') && (await denialInEvents(pod, webhook, reader.view));
    return inEvents || denialInLog(pod, webhook, reader);
  });
  return (await Promise.all(denials)).find(Boolean);
}
