// The checks of the policies that `admission-policy` exports. They can guard a cluster with no webhook.

import { LABELS } from '../../../admission/export/validating.ts';
import { dryRunPod, ownDeployments } from '../../../cluster/client/inspection.ts';
import { selectorsOf } from '../../../cluster/client/paths.ts';
import { gracePeriodLimits } from '../../../rules/grace-period-limits.ts';
import { listNames, plural } from '../../../util/text.ts';
import { type Check, fail, ok, REAPPLY, skip } from '../check.ts';
import { BINDINGS, type Binding, POLICIES, processIn } from '../installation.ts';

const APPLY_EXPORT = 'Apply the output of admission-policy again, with --server-side.';
/** Above any limit that a policy is likely to set. */
const TEN_YEARS_IN_SECONDS = 315_360_000;

interface AdmissionPolicy {
  readonly metadata: { readonly name: string };
  readonly spec: { readonly failurePolicy?: string };
}

export const exportedPolicies: Check = async ({ api }) => {
  const query = selectorsOf({ labels: LABELS });
  const list = async <T>(path: string): Promise<T[]> => (await api.find<{ items: T[] }>({ path, query }))?.items ?? [];
  const [policies, bindings] = await Promise.all([list<AdmissionPolicy>(POLICIES), list<Binding>(BINDINGS)]);
  if (policies.length + bindings.length === 0) return undefined;
  const names = policies.map(({ metadata }) => metadata.name);
  const isBound = (name: string): boolean =>
    bindings.some(
      ({ spec }) =>
        spec.policyName === name && spec.validationActions?.includes(name.endsWith('-deny') ? 'Deny' : 'Warn'),
    );
  const missing = bindings.map(({ spec }) => spec.policyName).filter((name) => !names.includes(name));
  const unbound = names.filter((name) => !isBound(name));
  const closed = policies.filter(({ spec }) => spec.failurePolicy !== 'Ignore').map(({ metadata }) => metadata.name);
  for (const [faulty, fault] of [
    [missing, 'is missing'],
    [unbound, 'has no binding with the right action'],
    [closed, 'fails closed, so an error blocks requests'],
  ] as const)
    if (faulty.length > 0) return fail(`ValidatingAdmissionPolicy ${listNames(faulty)} ${fault}.`, APPLY_EXPORT);
  return ok(`The export has ${plural(names.length, 'policy object')}. Each is bound, and fails open.`);
};

/** The export must not hide a webhook that is deployed, and whose configurations were deleted. */
export const unregistered: Check = async ({ api }) => {
  const server = (await ownDeployments(api, '')).find((deployment) => processIn(deployment, 'serve'));
  return server
    ? fail(`The webhook is deployed in namespace ${server.metadata.namespace}, but it is not registered.`, REAPPLY)
    : skip('No webhook is installed. Rules that need a lookup do not run, and stuck pods are not reported.');
};

/** The API server runs the policies itself, so there is no network path to prove. */
export const exportReach: Check = async ({ api, preferredNamespace: namespace }) => {
  const { warnings, refusal } = await dryRunPod(api, namespace, TEN_YEARS_IN_SECONDS);
  if ([...warnings, refusal].some((text) => text?.includes(`[${gracePeriodLimits.id}]`)))
    return ok(`The exported policies checked a dry run in namespace ${namespace}.`);
  if (refusal) throw new Error(`a dry run in namespace ${namespace} was refused; try another with -n: ${refusal}`);
  throw new Error(
    `a pod with a grace period of 10 years got no warning in namespace ${namespace}. ` +
      `That is expected in audit mode, in a skipped namespace, or with ${gracePeriodLimits.id} off`,
  );
};
