// Reads the ValidatingAdmissionPolicies that the chart installs, and those that `admission-policy` exports.
import { LABELS } from '../../../admission/export/validating.ts';
import { type Api, statusOf } from '../../../cluster/client/api.ts';

export const ADMISSION_API = '/apis/admissionregistration.k8s.io/v1';

export interface AdmissionPolicy {
  readonly metadata: { readonly name: string };
  readonly spec: { readonly failurePolicy?: string };
}

export interface Binding {
  readonly spec: { readonly policyName: string; readonly validationActions?: readonly string[] };
}

export interface Exported {
  readonly policies: readonly AdmissionPolicy[];
  readonly bindings: readonly Binding[];
}

/** Undefined if the object, or its API, does not exist. */
export function find<T>(api: Api, path: string, query: Record<string, string> = {}): Promise<T | undefined> {
  return api
    .send<T>({ path, query })
    .catch((error: unknown) => (statusOf(error) === 404 ? undefined : Promise.reject(error)));
}

/** Whether the policy exists, and a binding of the same name makes it deny. */
export async function denies(api: Api, name: string): Promise<boolean> {
  const [policy, binding] = await Promise.all([
    find(api, `${ADMISSION_API}/validatingadmissionpolicies/${name}`),
    find<Binding>(api, `${ADMISSION_API}/validatingadmissionpolicybindings/${name}`),
  ]);
  return Boolean(policy && binding?.spec.validationActions?.includes('Deny'));
}

/** Undefined if no export is applied. */
export async function readExported(api: Api): Promise<Exported | undefined> {
  const labelSelector = Object.entries(LABELS)
    .map((pair) => pair.join('='))
    .join(',');
  const list = async <T>(resource: string): Promise<T[]> =>
    (await find<{ items: T[] }>(api, `${ADMISSION_API}/${resource}`, { labelSelector }))?.items ?? [];
  const [policies, bindings] = await Promise.all([
    list<AdmissionPolicy>('validatingadmissionpolicies'),
    list<Binding>('validatingadmissionpolicybindings'),
  ]);
  return policies.length + bindings.length > 0 ? { policies, bindings } : undefined;
}
