// Admission webhooks, and whether anything answers behind a Service.
import {
  groupOf,
  guessType,
  isKind,
  type KubeObject,
  kindKey,
  kindOf,
  nameOf,
  type ObjectOf,
} from '../../kube/kinds.ts';
import { MUTATING_WEBHOOK, VALIDATING_WEBHOOK } from '../../kube/names.ts';
import { selects } from '../../kube/selector.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { onceFor } from '../cache.ts';
import { knownTypes } from '../objects/references.ts';

type Webhook = NonNullable<ObjectOf<'ValidatingWebhookConfiguration'>['webhooks']>[number];

export interface RegisteredWebhook extends Webhook {
  readonly configuration: KubeObject;
}

export interface Backend {
  readonly state: 'gone' | 'down' | 'up' | 'unknown';
  /** A sentence, unless the state is unknown. */
  readonly text: string;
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

/** Those that a write to the object is sent to. Match conditions are not evaluated. */
export async function webhooksOn(
  object: KubeObject,
  operation: string,
  view: ClusterView,
  subresource?: string,
): Promise<RegisteredWebhook[]> {
  const all = await allWebhooks(view);
  if (all.length === 0) return [];
  const { namespace, labels } = object.metadata;
  const type = kindOf(object)
    ? guessType(object)
    : ((await knownTypes(view)).find((each) => kindKey(each) === kindKey(object)) ?? guessType(object));
  const names = subresource
    ? [`${type.resource}/${subresource}`, `${type.resource}/*`, `*/${subresource}`, '*/*']
    : [type.resource, '*', '*/*'];
  const has = (list: readonly string[] | undefined, ...wanted: string[]): boolean =>
    Boolean(list?.some((each) => wanted.includes(each)));
  const stored = namespace ? objectIn(await view.get('Namespace', namespace))?.metadata.labels : labels;
  const namespaceLabels = { 'kubernetes.io/metadata.name': namespace ?? nameOf(object), ...stored };
  return all.filter(
    ({ rules = [], objectSelector = {}, namespaceSelector = {} }) =>
      rules.some(
        (rule) =>
          has(rule.apiGroups, '*', groupOf(type.apiVersion)) &&
          has(rule.operations, '*', operation) &&
          has(rule.resources, ...names),
      ) &&
      selects(objectSelector, labels) &&
      (!(namespace || isKind(object, 'Namespace')) || selects(namespaceSelector, namespaceLabels)),
  );
}

export async function backendOf(
  service: { namespace?: string; name?: string } | undefined,
  view: ClusterView,
): Promise<Backend> {
  if (!service?.name) return { state: 'unknown', text: '' };
  const { namespace, name } = service;
  const [lookup, slices] = await Promise.all([
    view.get('Service', name, namespace),
    view.list('EndpointSlice', { namespace, labels: { 'kubernetes.io/service-name': name } }),
  ]);
  const label = `Service ${namespace}/${name}`;
  if (lookup.state === 'absent')
    return { state: 'gone', text: `${label} ${lookup.proven ? 'does not exist' : 'is not in the file'}.` };
  if (lookup.state !== 'found' || slices.state !== 'found' || lookup.value.spec?.type === 'ExternalName')
    return { state: 'unknown', text: '' };
  const ready = slices.value.some(({ endpoints = [] }) =>
    endpoints.some(({ conditions }) => conditions?.ready !== false),
  );
  return ready
    ? { state: 'up', text: `${label} has a ready endpoint.` }
    : { state: 'down', text: `${label} has no ready endpoint.` };
}

export function isDown({ state }: Backend): boolean {
  return state === 'gone' || state === 'down';
}

/** A webhook that fails closed, and has nothing behind it, refuses every write that it is sent. */
export async function deadWebhookOn(
  object: KubeObject,
  operation: string,
  view: ClusterView,
  subresource?: string,
): Promise<RegisteredWebhook | undefined> {
  for (const webhook of await webhooksOn(object, operation, view, subresource)) {
    if (webhook.failurePolicy === 'Ignore' || webhook.matchConditions?.length) continue;
    if (isDown(await backendOf(webhook.clientConfig?.service, view))) return webhook;
  }
  return undefined;
}
