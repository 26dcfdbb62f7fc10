// Webhook configurations and APIServices, with the Services behind them.
import type { KubeObject, Metadata } from '../../kube/kinds.ts';
import { type ClusterView, hasFailed, itemsIn } from '../../kube/view.ts';

export interface Registration {
  /** A webhook configuration or an APIService. */
  readonly object: KubeObject;
  readonly services: readonly KubeObject[];
  /** While one of these Services is down, requests or namespace deletions fail. */
  readonly vital: readonly KubeObject[];
}

export interface Registrations {
  readonly all: readonly Registration[];
  /** The lists that failed. Each takes a cluster-wide RBAC permission. */
  readonly unread: readonly { readonly resource: string; readonly reason: string; readonly forbidden: boolean }[];
}

export function serviceNamed({ namespace, name }: Pick<Metadata, 'namespace' | 'name'> = {}): KubeObject {
  return { apiVersion: 'v1', kind: 'Service', metadata: { namespace, name } };
}

export async function lookUpRegistrations(view: ClusterView): Promise<Registrations> {
  const [mutatingwebhookconfigurations, validatingwebhookconfigurations, apiservices] = await Promise.all([
    view.list('MutatingWebhookConfiguration'),
    view.list('ValidatingWebhookConfiguration'),
    view.list('APIService'),
  ]);
  const configurations = [...itemsIn(mutatingwebhookconfigurations), ...itemsIn(validatingwebhookconfigurations)];
  const all = [
    ...configurations.map((object) => {
      const { webhooks = [] } = object;
      const services = webhooks.map(({ clientConfig }) => serviceNamed(clientConfig?.service));
      return { object, services, vital: services.filter((_, index) => webhooks[index]?.failurePolicy !== 'Ignore') };
    }),
    ...itemsIn(apiservices).map((object) => {
      const services = [serviceNamed(object.spec?.service)];
      return { object, services, vital: services };
    }),
  ];
  const unread = Object.entries({
    mutatingwebhookconfigurations,
    validatingwebhookconfigurations,
    apiservices,
  }).flatMap(([resource, list]) =>
    list.state === 'unknown' && hasFailed(list)
      ? [{ resource, reason: list.reason, forbidden: list.code === 'forbidden' }]
      : [],
  );
  return { all, unread };
}
