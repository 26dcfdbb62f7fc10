// The calls that look at an installation, mostly for `doctor`. None of them changes anything.

import type {
  V1EndpointSliceList,
  V1PodSpec,
  V1ResourceAttributes,
  V1Volume,
} from '@kubernetes/client-node/dist/gen/models/all.js';
import type { User } from '../../kube/admission/request.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { messageOf } from '../../util/errors.ts';
import type { Api } from './api.ts';
import { pathOf } from './paths.ts';
import type { ServiceName } from './webhook-configurations.ts';

export type PodVolume = V1Volume;

export interface Deployment {
  readonly metadata: ServiceName;
  readonly spec: { readonly template: { readonly spec: V1PodSpec } };
}

export type Access = V1ResourceAttributes & Record<'group' | 'resource' | 'verb', string>;

export function describeAccess({ verb, resource, subresource, name, namespace }: Access): string {
  return `${verb} ${[resource, subresource, name].filter(Boolean).join('/')}${namespace ? ` in ${namespace}` : ''}`;
}

interface DryRun {
  readonly warnings: readonly string[];
  readonly refusal: string | undefined;
}

export async function ownDeployments(api: Api, namespace: string): Promise<Deployment[]> {
  const query = { labelSelector: 'app.kubernetes.io/name=graceguard' };
  return (await api.send<{ items: Deployment[] }>({ path: pathOf('Deployment', namespace), query })).items;
}

export async function readConfigMap(api: Api, namespace: string, name: string): Promise<Record<string, string>> {
  const path = `/api/v1/namespaces/${namespace}/configmaps/${name}`;
  return (await api.send<{ data?: Record<string, string> }>({ path })).data ?? {};
}

export async function readyEndpoints(api: Api, { namespace, name }: ServiceName): Promise<number> {
  const { items } = await api.send<V1EndpointSliceList>({
    path: pathOf('EndpointSlice', namespace),
    query: { labelSelector: `kubernetes.io/service-name=${name}` },
  });
  const ready = items.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions?.ready ?? true);
  return new Set(ready.map(({ targetRef, addresses }) => targetRef?.name ?? addresses[0])).size;
}

async function isAllowed(api: Api, resource: string, spec: object): Promise<boolean> {
  const path = `/apis/authorization.k8s.io/v1/${resource}`;
  return (await api.send<{ status: { allowed: boolean } }>({ method: 'POST', path, body: { spec } })).status.allowed;
}

export function accountMay(api: Api, account: ServiceName, resourceAttributes: Access): Promise<boolean> {
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const groups = ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.namespace}`];
  return isAllowed(api, 'subjectaccessreviews', { user, groups, resourceAttributes });
}

export function selfMay(api: Api, resourceAttributes: Access): Promise<boolean> {
  return isAllowed(api, 'selfsubjectaccessreviews', { resourceAttributes });
}

/** Undefined where the server will not say who is calling. */
export async function currentUser(api: Api): Promise<User | undefined> {
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  const review = await api
    .send<{ status?: { userInfo?: Partial<User> } }>({ method: 'POST', path, body: {} })
    .catch(() => undefined);
  const { username, groups = [] } = review?.status?.userInfo ?? {};
  return username ? { username, groups } : undefined;
}

export async function whoAmI(api: Api): Promise<string | undefined> {
  return (await currentUser(api))?.username;
}

/** The pod asks the webhooks for receipts. It meets the restricted Pod Security Standard, which is checked first. */
export async function dryRunPod(api: Api, namespace: string, terminationGracePeriodSeconds?: number): Promise<DryRun> {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const containers = [{ name: 'doctor', image: 'never-pulled:1', securityContext }];
  const spec = { terminationGracePeriodSeconds, containers };
  const metadata = { generateName: 'graceguard-doctor-', annotations: { [ANNOTATIONS.receipt]: 'true' } };
  const warnings: string[] = [];
  const refusal = await api
    .send({
      method: 'POST',
      path: pathOf('Pod', namespace),
      query: { dryRun: 'All' },
      body: { apiVersion: 'v1', kind: 'Pod', metadata, spec },
      onWarning: (text) => warnings.push(text),
    })
    .then(() => undefined, messageOf);
  return { warnings, refusal };
}
