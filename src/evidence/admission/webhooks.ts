// Admission webhooks, and whether anything answers behind a Service.
import { groupOf, isKind, isTerminating, type KubeObject, nameOf, type ObjectOf } from '../../kube/kinds.ts';
import { MUTATING_WEBHOOK, VALIDATING_WEBHOOK } from '../../kube/names.ts';
import { selects } from '../../kube/selector.ts';
import { type ClusterView, hasFailed, itemsIn, objectIn } from '../../kube/view.ts';
import { onceFor } from '../cache.ts';
import { resourceTypeFor } from '../objects/references.ts';

export type Crd = ObjectOf<'CustomResourceDefinition'>;
type Webhook = NonNullable<ObjectOf<'ValidatingWebhookConfiguration'>['webhooks']>[number];

export interface RegisteredWebhook extends Webhook {
  readonly configuration: KubeObject;
}

export interface Backend {
  readonly state: 'gone' | 'down' | 'up' | 'unknown';
  /** A webhook that is called by URL has no Service. */
  readonly service?: { readonly namespace: string | undefined; readonly name: string };
  /** False if the Service is only missing from a file. */
  readonly proven?: boolean;
}

export function allWebhooks(view: ClusterView): Promise<RegisteredWebhook[]> {
  return onceFor(view, 'webhooks', async () => {
    const lists = await Promise.all([
      view.list('MutatingWebhookConfiguration'),
      view.list('ValidatingWebhookConfiguration'),
    ]);
    return [...itemsIn(lists[0]), ...itemsIn(lists[1])]
      .flatMap((configuration) => (configuration.webhooks ?? []).map((webhook) => ({ ...webhook, configuration })))
      .filter(({ name }) => name !== VALIDATING_WEBHOOK && name !== MUTATING_WEBHOOK);
  });
}

const NAME_LABEL = 'kubernetes.io/metadata.name';

/** Whether its namespaceSelector turns on more than the namespace's name. */
export function readsNamespace({
  namespaceSelector: { matchLabels = {}, matchExpressions = [] } = {},
}: Webhook): boolean {
  return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)].some((key) => key !== NAME_LABEL);
}

/** Those of `all` that receive this write. Match conditions are not evaluated. */
export async function receiversAmong(
  all: readonly RegisteredWebhook[],
  { object, operation, subresource }: { object: KubeObject; operation: string; subresource?: string | undefined },
  view: ClusterView,
): Promise<RegisteredWebhook[]> {
  if (all.length === 0) return [];
  const { namespace, labels } = object.metadata;
  const type = await resourceTypeFor(object, view);
  const names = subresource
    ? [`${type.resource}/${subresource}`, `${type.resource}/*`, `*/${subresource}`, '*/*']
    : [type.resource, '*', '*/*'];
  const has = (list: readonly string[] | undefined, ...wanted: string[]): boolean =>
    Boolean(list?.some((each) => wanted.includes(each)));
  const matching = all.filter(
    ({ rules = [], objectSelector = {} }) =>
      rules.some(
        (rule) =>
          has(rule.apiGroups, '*', groupOf(type.apiVersion)) &&
          has(rule.operations, '*', operation) &&
          has(rule.resources, ...names),
      ) && selects(objectSelector, labels),
  );
  if (!namespace && !isKind(object, 'Namespace')) return matching;
  const home =
    namespace && matching.some(readsNamespace) ? objectIn(await view.get('Namespace', namespace)) : undefined;
  const namespaceLabels = {
    [NAME_LABEL]: namespace ?? nameOf(object),
    ...(namespace ? home?.metadata.labels : labels),
  };
  return matching.filter(({ namespaceSelector = {} }) => selects(namespaceSelector, namespaceLabels));
}

export async function webhooksOn(
  object: KubeObject,
  operation: string,
  view: ClusterView,
  subresource?: string,
): Promise<RegisteredWebhook[]> {
  return receiversAmong(await allWebhooks(view), { object, operation, subresource }, view);
}

/** A file shows this only if it has the Namespace of kube-system, and so probably all of them. */
export async function isNamespaceGone(namespace: string | undefined, view: ClusterView): Promise<boolean> {
  const own = await view.get('Namespace', namespace ?? '');
  return own.state === 'absent' && (own.proven || (await view.get('Namespace', 'kube-system')).state === 'found');
}

/** The webhooks that receive this operation for some kind, and can deny it. */
export async function webhooksOnAny(operation: string, view: ClusterView): Promise<RegisteredWebhook[]> {
  return (await allWebhooks(view)).filter(({ rules = [] }) =>
    rules.some(({ operations = [] }) => operations.includes(operation) || operations.includes('*')),
  );
}

/** Every configuration with a webhook that calls this Service. An operator often registers two. */
export async function configurationsCalling(service: Backend['service'], view: ClusterView): Promise<KubeObject[]> {
  const calls = ({ clientConfig }: Webhook): boolean =>
    clientConfig?.service?.name === service?.name && clientConfig?.service?.namespace === service?.namespace;
  // A configuration that also calls another Service is still in use.
  const configurations = (await allWebhooks(view)).map(({ configuration }) => configuration);
  return [...new Set(service ? configurations : [])].filter((each) =>
    (each as ObjectOf<'ValidatingWebhookConfiguration'>).webhooks?.every(calls),
  );
}

export async function backendOf(
  service: { namespace?: string; name?: string } | undefined,
  view: ClusterView,
): Promise<Backend> {
  if (!service?.name) return { state: 'unknown' };
  const { namespace, name } = service;
  const [lookup, slices] = await Promise.all([
    view.get('Service', name, namespace),
    view.list('EndpointSlice', { namespace, labels: { 'kubernetes.io/service-name': name } }),
  ]);
  if (lookup.state === 'absent') return { state: 'gone', service: { namespace, name }, proven: lookup.proven };
  // A file may have no Services, but it shows that the whole namespace is gone.
  if (lookup.state === 'unknown' && !hasFailed(lookup) && (await isNamespaceGone(namespace, view)))
    return { state: 'gone', service: { namespace, name }, proven: false };
  if (lookup.state !== 'found' || slices.state !== 'found' || lookup.value.spec?.type === 'ExternalName')
    return { state: 'unknown', service: { namespace, name } };
  const ready = slices.value.some(({ endpoints = [] }) =>
    endpoints.some(({ conditions }) => conditions?.ready !== false),
  );
  return { state: ready ? 'up' : 'down', service: { namespace, name } };
}

export function conversionBackendOf(crd: Crd | undefined, view: ClusterView): Promise<Backend> {
  return backendOf(crd?.spec?.conversion?.webhook?.clientConfig?.service, view);
}

export function isDown({ state }: Backend): boolean {
  return state === 'gone' || state === 'down';
}

/** A webhook with failurePolicy Fail and no ready backend refuses every write that it receives. */
export async function deadWebhookOn(
  object: KubeObject,
  operation: string,
  view: ClusterView,
  subresource?: string,
): Promise<RegisteredWebhook | undefined> {
  for (const webhook of await webhooksOn(object, operation, view, subresource)) {
    if (webhook.failurePolicy === 'Ignore' || webhook.matchConditions?.length) continue;
    const backend = await backendOf(webhook.clientConfig?.service, view);
    // A file may have no Services, but a Terminating namespace has lost its own.
    const isLost =
      isKind(object, 'Namespace') && isTerminating(object) && backend.service?.namespace === nameOf(object);
    if (isDown(backend) || (isLost && backend.state !== 'up')) return webhook;
  }
  return undefined;
}
