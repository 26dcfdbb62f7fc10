import type { V1ValidatingWebhook } from '@kubernetes/client-node/dist/gen/models/all.js';
import { CONFIGURATION_NAME } from '../../kube/names.ts';
import type { Api } from './api.ts';

export const CONFIGURATION_RESOURCES = ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'] as const;

export interface ServiceName {
  readonly namespace: string;
  readonly name: string;
}

export type Webhook = V1ValidatingWebhook;

export interface Configuration {
  readonly kind: string;
  readonly metadata: { readonly resourceVersion: string };
  readonly webhooks?: readonly Webhook[];
}

export const ADMISSION_API = '/apis/admissionregistration.k8s.io/v1';

function configurationPath(resource: string): string {
  return `${ADMISSION_API}/${resource}/${CONFIGURATION_NAME}`;
}

/** The name that the API server expects in the certificate of a webhook's Service. */
export function hostOf({ namespace, name }: ServiceName): string {
  return `${name}.${namespace}.svc`;
}

/** Omits a configuration that does not exist. */
export async function readConfigurations(api: Api): Promise<Configuration[]> {
  const reads = CONFIGURATION_RESOURCES.map((resource) =>
    api.find<Configuration>({ path: configurationPath(resource) }),
  );
  return (await Promise.all(reads)).filter((found) => found !== undefined);
}

/** In PEM, and empty if the webhook has none. */
export function caBundleOf({ clientConfig }: Webhook): string {
  return Buffer.from(clientConfig.caBundle ?? '', 'base64').toString();
}

function calling(service: ServiceName, { webhooks = [] }: Configuration): Webhook[] {
  return webhooks.filter(
    ({ clientConfig }) => clientConfig.service && hostOf(clientConfig.service) === hostOf(service),
  );
}

/** In PEM, of each webhook that calls `service` and has a caBundle. */
export function publishedBundles(configurations: readonly Configuration[], service: ServiceName): string[] {
  return configurations.flatMap((configuration) => calling(service, configuration).map(caBundleOf)).filter(Boolean);
}

/**
 * Sets the caBundle of the webhooks that call `service`, and says whether any needed it.
 * Fails with 409 if the configuration has changed since it was read.
 */
export async function publishBundle(
  api: Api,
  configuration: Configuration,
  service: ServiceName,
  bundle: string,
): Promise<boolean> {
  const caBundle = Buffer.from(bundle).toString('base64');
  const { kind, metadata } = configuration;
  const stale = calling(service, configuration).filter(({ clientConfig }) => clientConfig.caBundle !== caBundle);
  if (stale.length === 0) return false;
  await api.send({
    method: 'PATCH',
    path: configurationPath(`${kind.toLowerCase()}s`),
    headers: { 'content-type': 'application/strategic-merge-patch+json' },
    body: {
      metadata: { resourceVersion: metadata.resourceVersion },
      webhooks: stale.map(({ name }) => ({ name, clientConfig: { caBundle } })),
    },
  });
  return true;
}
