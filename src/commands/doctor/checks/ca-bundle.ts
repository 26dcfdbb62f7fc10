import { ADMISSION_API } from '../../../cluster/client/webhook-configurations.ts';
import { type Check, ok, REAPPLY, warn } from '../check.ts';
import { denies } from './admission-policies.ts';

const POLICY = 'graceguard-ca-bundle';

export const caBundle: Check = {
  id: 'ca-bundle',
  optional: true,
  async run(installation) {
    const { api } = installation;
    if (!(await installation.process('serve'))?.has('--tls-secret')) return undefined;
    if (await denies(api, POLICY)) return ok("The webhook's ServiceAccount can change only its caBundle.");
    const { resources = [] } = (await api.find<{ resources?: { name: string }[] }>({ path: ADMISSION_API })) ?? {};
    if (!resources.some(({ name }) => name === 'validatingadmissionpolicies')) return undefined;
    return warn(
      `ValidatingAdmissionPolicy ${POLICY} is not active, so the webhook's pod can rewrite its configurations.`,
      REAPPLY,
    );
  },
};
