import type { Api } from '../../cluster/client/api.ts';
import { readConfigurations } from '../../cluster/client/webhook-configurations.ts';
import { messageOf } from '../../util/errors.ts';
import { sanitize } from '../../util/text.ts';
import type { Check, Outcome } from './check.ts';
import { agents } from './checks/agents.ts';
import { caBundle } from './checks/ca-bundle.ts';
import { certificate } from './checks/certificate.ts';
import { endpoints } from './checks/endpoints.ts';
import { exportedPolicies, NO_SERVER_CHECKS } from './checks/no-server.ts';
import { policy } from './checks/policy.ts';
import { reach } from './checks/reach.ts';
import { registration } from './checks/registration.ts';
import { rights } from './checks/rights.ts';
import { watchdog } from './checks/watchdog.ts';
import { Installation } from './installation.ts';

/** Causes come before what follows from them, so the first failure is the one to fix. */
const CHECKS: readonly Check[] = [
  registration,
  endpoints,
  rights,
  certificate,
  caBundle,
  policy,
  watchdog,
  agents,
  exportedPolicies,
  reach,
];

interface Result extends Outcome {
  readonly check: string;
}

export interface Examination {
  readonly verdict: 'working' | 'broken' | 'unproven';
  readonly checks: readonly Result[];
}

async function resultOf({ id, run }: Check, installation: Installation): Promise<Result | undefined> {
  try {
    const outcome = await run(installation);
    return outcome && { check: id, ...outcome, message: sanitize(outcome.message) };
  } catch (error) {
    return { check: id, status: 'unknown', message: sanitize(`Could not be checked: ${messageOf(error)}.`) };
  }
}

/** A failed read of the export does not show that nothing is installed. Its check reports the failure. */
async function checksFor(installation: Installation): Promise<readonly Check[]> {
  if (installation.webhooks.length > 0) return CHECKS;
  const mayBeExported = await installation.exported().then(Boolean, () => true);
  return mayBeExported ? NO_SERVER_CHECKS : [registration];
}

/** `namespace` is where the dry run is made, if the webhooks cover it. */
export async function examine(api: Api, namespace: string): Promise<Examination> {
  const webhooks = (await readConfigurations(api)).flatMap((configuration) => configuration.webhooks ?? []);
  const installation = new Installation(api, webhooks, namespace);
  const applicable = await checksFor(installation);
  const results = await Promise.all(applicable.map((check) => resultOf(check, installation)));
  const checks = results.flatMap((result) => result ?? []);
  if (checks.some(({ status }) => status === 'fail')) return { verdict: 'broken', checks };
  const unproven = applicable.some(({ optional }, index) => !optional && results[index]?.status === 'unknown');
  return { verdict: unproven ? 'unproven' : 'working', checks };
}
