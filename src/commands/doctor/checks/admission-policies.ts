// Reads the ValidatingAdmissionPolicies that the chart installs, and those that `admission-policy` exports.
import { LABELS } from '../../../admission/export/validating.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { selectorsOf } from '../../../cluster/client/paths.ts';
import { ADMISSION_API } from '../../../cluster/client/webhook-configurations.ts';

interface AdmissionPolicy {
  readonly metadata: { readonly name: string };
  readonly spec: { readonly failurePolicy?: string };
}

interface Binding {
  readonly spec: { readonly policyName: string; readonly validationActions?: readonly string[] };
}

export interface Exported {
  readonly policies: readonly AdmissionPolicy[];
  readonly bindings: readonly Binding[];
}

/** Whether the policy exists, and a binding of the same name makes it deny. */
export async function denies(api: Api, name: string): Promise<boolean> {
  const [policy, binding] = await Promise.all([
    api.find({ path: `${ADMISSION_API}/validatingadmissionpolicies/${name}` }),
    api.find<Binding>({ path: `${ADMISSION_API}/validatingadmissionpolicybindings/${name}` }),
  ]);
  return Boolean(policy && binding?.spec.validationActions?.includes('Deny'));
}

/** Undefined if no export is applied. */
export async function readExported(api: Api): Promise<Exported | undefined> {
  const query = selectorsOf({ labels: LABELS });
  const list = async <T>(resource: string): Promise<T[]> =>
    (await api.find<{ items: T[] }>({ path: `${ADMISSION_API}/${resource}`, query }))?.items ?? [];
  const [policies, bindings] = await Promise.all([
    list<AdmissionPolicy>('validatingadmissionpolicies'),
    list<Binding>('validatingadmissionpolicybindings'),
  ]);
  return policies.length + bindings.length > 0 ? { policies, bindings } : undefined;
}
