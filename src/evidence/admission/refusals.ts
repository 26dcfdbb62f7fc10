// Writes that admission or a conversion webhook refuses, those of the garbage collector included.

import { admissionNamedIn, conversionFailedIn, invalidObjectIn } from '../../kube/admission/admission-errors.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { isKind, type KubeObject, kindKey, kindOf, nameOf, ownersOf } from '../../kube/kinds.ts';
import { kubeletMinorOf } from '../../kube/nodes/node.ts';
import { type AdmissionRefusal, type ClusterView, itemsIn, type Lookup, objectIn } from '../../kube/view.ts';
import { servedType } from '../objects/references.ts';
import {
  allWebhooks,
  type Backend,
  backendOf,
  configurationsCalling,
  conversionBackendOf,
  deadWebhookOn,
  isDown,
  type RegisteredWebhook,
  webhooksOn,
} from './webhooks.ts';

export interface RefusedWrite {
  readonly by: AdmissionRefusal['by'] | 'conversion';
  /** Of the webhook, the policy, or the CRD whose conversion fails. */
  readonly name: string;
  /** The error of our dry run. */
  readonly message?: string | undefined;
  /** The controller's error that names it. */
  readonly said?: string | undefined;
  /** The webhook configuration or the CRD, if it was found. */
  readonly configuration?: KubeObject | undefined;
  readonly backend?: Backend;
  /** If its Service is down: the other configurations that call only that Service. */
  readonly siblings?: readonly KubeObject[];
  /** Its Service does not exist, but this namespace has one of that name. */
  readonly movedTo?: string | undefined;
  /** The mutating webhooks that may have made the write invalid. */
  readonly mutating?: readonly RegisteredWebhook[];
  /** The field that the API server rejects in the object itself. */
  readonly invalid?: { readonly object: KubeObject; readonly field: string } | undefined;
}

export async function gatherRefusal(
  { by, name, message }: Pick<RefusedWrite, 'by' | 'name' | 'message'>,
  view: ClusterView,
): Promise<RefusedWrite> {
  const webhook = by === 'webhook' ? (await allWebhooks(view)).find((each) => each.name === name) : undefined;
  const backend = await backendOf(webhook?.clientConfig?.service, view);
  const { configuration } = webhook ?? {};
  const calling = isDown(backend) ? await configurationsCalling(backend.service, view) : [];
  return { by, name, message, configuration, backend, siblings: calling.filter((each) => each !== configuration) };
}

export async function gatherDeadWebhook(
  object: KubeObject,
  operation: string,
  view: ClusterView,
  subresource?: string,
): Promise<RefusedWrite | undefined> {
  const dead = await deadWebhookOn(object, operation, view, subresource);
  return dead && gatherRefusal({ by: 'webhook', name: dead.name ?? '' }, view);
}

/** Static manifests name the usual namespace of a Service, wherever it was installed. */
async function withMove(refused: RefusedWrite, view: ClusterView): Promise<RefusedWrite> {
  const { state, service } = refused.backend ?? {};
  if (state !== 'gone' || !service) return refused;
  const namesakes = itemsIn(await view.list('Service', { fields: { 'metadata.name': service.name } }));
  return { ...refused, movedTo: namesakes.length === 1 ? namesakes[0]?.metadata.namespace : undefined };
}

/** The webhook or policy that a controller's errors name. */
export async function gatherRefusalNamedIn(
  messages: readonly string[],
  view: ClusterView,
): Promise<RefusedWrite | undefined> {
  const key = messages.map(conversionFailedIn).find(Boolean);
  if (!key) {
    const said = messages.find(admissionNamedIn);
    const named = admissionNamedIn(said ?? '');
    return named && withMove({ ...(await gatherRefusal(named, view)), said }, view);
  }
  const type = await servedType(key, view);
  const name = type ? qualifiedResource(type) : key;
  const crd = objectIn(await view.get('CustomResourceDefinition', name));
  return withMove({ by: 'conversion', name, configuration: crd, backend: await conversionBackendOf(crd, view) }, view);
}

/** A mutation of an immutable field makes every update invalid, and the error does not name the webhook. */
export async function mutatingWebhooksOn(object: KubeObject, view: ClusterView): Promise<RegisteredWebhook[]> {
  const webhooks = await webhooksOn(object, 'UPDATE', view);
  return webhooks.filter(({ configuration }) => isKind(configuration, 'MutatingWebhookConfiguration'));
}

/** Only the controller's own write gets these wrong. A patch of the finalizers does not. */
const SET_BY_WRITER = /^(status\b|metadata\.(finalizers|resourceVersion|uid|managedFields))/;

function invalidFieldOf(object: KubeObject, messages: readonly string[]): RefusedWrite['invalid'] {
  // A controller may send a field that it did not mean to change. A patch of the finalizers sends none.
  const found = messages
    .filter((message) => !admissionNamedIn(message) && (object.kind === 'Pod' || !/immutable/.test(message)))
    .flatMap((message) => invalidObjectIn(message) ?? [])
    .find(({ kind, name, field }) => kind === object.kind && name === nameOf(object) && !SET_BY_WRITER.test(field));
  return found && { object, field: found.field };
}

/** Controllers patch only the finalizers of a built-in workload, so a change to its template comes from a webhook. */
async function gatherMutation(
  object: KubeObject,
  messages: readonly string[],
  view: ClusterView,
): Promise<RefusedWrite | undefined> {
  if (!kindOf(object) || !messages.some((message) => /field is immutable/.test(message))) return undefined;
  const mutating = await mutatingWebhooksOn(object, view);
  return mutating.length > 0 ? { by: 'invalid', name: 'spec', mutating } : undefined;
}

/**
 * What refuses the removal of a finalizer. Without a dry run, that is a webhook that is down, or a field that the
 * controller's `messages` call invalid, since every update validates the whole object.
 */
export async function gatherRemovalRefusal(
  object: KubeObject,
  dryRun: Lookup<AdmissionRefusal>,
  view: ClusterView,
  messages: readonly string[] = [],
): Promise<RefusedWrite | undefined> {
  if (dryRun.state === 'absent') return undefined;
  if (dryRun.state === 'unknown') {
    const [dead, invalid] = [await gatherDeadWebhook(object, 'UPDATE', view), invalidFieldOf(object, messages)];
    if (dead || !invalid) return dead ?? gatherMutation(object, messages, view);
    return { by: 'invalid', name: invalid.field, invalid, mutating: await mutatingWebhooksOn(object, view) };
  }
  if (dryRun.value.by !== 'invalid') return gatherRefusal(dryRun.value, view);
  const invalid = invalidFieldOf(object, [dryRun.value.message]);
  return { ...dryRun.value, invalid, mutating: await mutatingWebhooksOn(object, view) };
}

export interface CollectorFacts {
  readonly refused?: RefusedWrite;
  /** CRDs whose conversion webhook is down. `involved` is true for the kind of a dependent or of its owner. */
  readonly unlistable: readonly { readonly crd: KubeObject; readonly backend: Backend; readonly involved: boolean }[];
}

/** A kubelet is never newer than its control plane, and ServiceCIDRs are served by default from 1.33. */
async function isAtLeast132(view: ClusterView): Promise<boolean> {
  if ((await servedType('ServiceCIDR.networking.k8s.io', view))?.apiVersion.endsWith('/v1')) return true;
  return itemsIn(await view.list('Node')).some((node) => (kubeletMinorOf(node) ?? 0) >= 32);
}

/** The collector stalls for a kind that it cannot list. Before 1.32, it can stall for all other kinds too. */
export async function gatherCollectorFacts(
  dependents: readonly KubeObject[],
  view: ClusterView,
): Promise<CollectorFacts> {
  if (!dependents[0]) return { unlistable: [] };
  const refused = await gatherDeadWebhook(dependents[0], 'DELETE', view);
  if (refused) return { refused, unlistable: [] };
  const kinds = new Set(dependents.flatMap((each) => [each, ...ownersOf(each)]).map(kindKey));
  const unlistable = itemsIn(await view.list('CustomResourceDefinition'))
    .filter(({ spec }) => spec?.conversion?.strategy === 'Webhook')
    .map(async (crd) => {
      const backend = await conversionBackendOf(crd, view);
      const involved = kinds.has(`${crd.spec?.names?.kind}.${crd.spec?.group}`);
      return isDown(backend) && (involved || !(await isAtLeast132(view))) ? [{ crd, backend, involved }] : [];
    });
  return { unlistable: (await Promise.all(unlistable)).flat() };
}
