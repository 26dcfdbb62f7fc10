import { type Check, ok, REAPPLY, warn } from '../check.ts';
import { ADMISSION_API, denies, find } from './admission-policies.ts';

const POLICY = 'graceguard-ca-bundle';

export const caBundle: Check = {
  id: 'ca-bundle',
  optional: true,
  async run(installation) {
    const { api } = installation;
    if (!(await installation.process('serve'))?.has('--tls-secret')) return undefined;
    if (await denies(api, POLICY)) return ok("The webhook's ServiceAccount can change only its caBundle.");
    const { resources = [] } = (await find<{ resources?: { name: string }[] }>(api, ADMISSION_API)) ?? {};
    if (!resources.some(({ name }) => name === 'validatingadmissionpolicies')) return undefined;
    return warn(
      `ValidatingAdmissionPolicy ${POLICY} is not in force, so the webhook's pod can rewrite its webhook configurations.`,
      REAPPLY,
    );
  },
};
