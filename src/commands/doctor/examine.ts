import type { Api } from '../../cluster/client/api.ts';
import { readConfigurations } from '../../cluster/client/webhook-configurations.ts';
import { messageOf } from '../../util/errors.ts';
import { sanitize } from '../../util/text.ts';
import type { Outcome } from './check.ts';
import { agents } from './checks/agents.ts';
import { caBundle, certificate } from './checks/certificate.ts';
import { exportedPolicies, exportReach, unregistered } from './checks/no-server.ts';
import { policy } from './checks/policy.ts';
import { registration } from './checks/registration.ts';
import { rights } from './checks/rights.ts';
import { endpoints, reach, watchdog } from './checks/running.ts';
import { Installation } from './installation.ts';

/** Causes come before what follows from them, so the first failure is the one to fix. */
const CHECKS = {
  registration,
  endpoints,
  rights,
  certificate,
  'ca-bundle': caBundle,
  policy,
  watchdog,
  agents,
  export: exportedPolicies,
  reach,
};
const EXPORT_CHECKS = { registration: unregistered, export: exportedPolicies, reach: exportReach };

interface Result extends Outcome {
  readonly check: string;
}

export interface Examination {
  readonly verdict: 'working' | 'broken' | 'unproven';
  readonly checks: readonly Result[];
}

/** `namespace` is where the dry run is made, if the webhooks cover it. */
export async function examine(api: Api, namespace: string): Promise<Examination> {
  const webhooks = (await readConfigurations(api)).flatMap((configuration) => configuration.webhooks ?? []);
  const installation = new Installation(api, webhooks, namespace);
  const hasWebhook = webhooks.length > 0;
  // A failed read of the export does not show that nothing is installed. Its check reports the failure.
  const onlyExport = !hasWebhook && (await exportedPolicies(installation).then(Boolean, () => true));
  const withoutWebhook = onlyExport ? EXPORT_CHECKS : { registration };
  const results = Object.entries(hasWebhook ? CHECKS : withoutWebhook).map(async ([check, run]) => {
    const outcome = await run(installation).catch(
      (error): Outcome => ({ status: 'unknown', message: `Could not be checked: ${messageOf(error)}.` }),
    );
    return outcome ? [{ check, ...outcome, message: sanitize(outcome.message) }] : [];
  });
  const checks = (await Promise.all(results)).flat();
  if (checks.some(({ status }) => status === 'fail')) return { verdict: 'broken', checks };
  // The installation is proven to work even if these could not be made.
  const optional = onlyExport ? ['registration', 'reach'] : ['ca-bundle', 'export'];
  const unproven = checks.some(({ check, status }) => status === 'unknown' && !optional.includes(check));
  return { verdict: unproven ? 'unproven' : 'working', checks };
}
