// The checks of the policies that `admission-policy` exports. They can guard a cluster with no webhook.
import { dryRunPod } from '../../../cluster/client/inspection.ts';
import { gracePeriodLimits } from '../../../rules/grace-period-limits.ts';
import { listNames, plural } from '../../../util/text.ts';
import { type Check, fail, type Outcome, ok, REAPPLY, skip } from '../check.ts';
import type { Exported } from './admission-policies.ts';

const APPLY_EXPORT = 'Apply the output of admission-policy again, with --server-side.';
/** Above any limit that a policy is likely to set. */
const TEN_YEARS_IN_SECONDS = 315_360_000;

function exportOutcome({ policies, bindings }: Exported): Outcome {
  const names = policies.map(({ metadata }) => metadata.name);
  const isBound = (name: string): boolean =>
    bindings.some(
      ({ spec }) =>
        spec.policyName === name && spec.validationActions?.includes(name.endsWith('-deny') ? 'Deny' : 'Warn'),
    );
  const missing = bindings.map(({ spec }) => spec.policyName).filter((name) => !names.includes(name));
  const unbound = names.filter((name) => !isBound(name));
  const closed = policies.filter(({ spec }) => spec.failurePolicy !== 'Ignore').map(({ metadata }) => metadata.name);
  if (missing.length > 0) return fail(`ValidatingAdmissionPolicy ${listNames(missing)} is missing.`, APPLY_EXPORT);
  if (unbound.length > 0)
    return fail(`ValidatingAdmissionPolicy ${listNames(unbound)} has no binding with the right action.`, APPLY_EXPORT);
  if (closed.length > 0)
    return fail(
      `ValidatingAdmissionPolicy ${listNames(closed)} fails closed, so an error blocks requests.`,
      APPLY_EXPORT,
    );
  return ok(`The export has ${plural(names.length, 'policy object')}. Each is bound, and fails open.`);
}

export const exportedPolicies: Check = {
  id: 'export',
  optional: true,
  async run(installation) {
    const exported = await installation.exported();
    return exported && exportOutcome(exported);
  },
};

/** The export must not hide a webhook that is deployed, and whose configurations were deleted. */
const unregistered: Check = {
  id: 'registration',
  optional: true,
  async run(installation) {
    const namespace = await installation.namespaceOfAnyServer();
    return namespace
      ? fail(`The webhook is deployed in namespace ${namespace}, but it is not registered.`, REAPPLY)
      : skip('No webhook is installed. Rules that need a lookup do not run, and stuck pods are not reported.');
  },
};

/** The API server runs the policies itself, so there is no network path to prove. */
const exportReach: Check = {
  id: 'reach',
  optional: true,
  async run({ api, preferredNamespace: namespace }) {
    const { warnings, refusal } = await dryRunPod(api, namespace, TEN_YEARS_IN_SECONDS);
    if ([...warnings, refusal].some((text) => text?.includes(`[${gracePeriodLimits.id}]`)))
      return ok(`The exported policies checked a dry run in namespace ${namespace}.`);
    if (refusal) throw new Error(`a dry run in namespace ${namespace} was refused; try another with -n: ${refusal}`);
    throw new Error(
      `a pod with a grace period of 10 years got no warning in namespace ${namespace}. ` +
        `That is expected in audit mode, in a skipped namespace, or with ${gracePeriodLimits.id} off`,
    );
  },
};

export const NO_SERVER_CHECKS: readonly Check[] = [unregistered, { ...exportedPolicies, optional: false }, exportReach];
