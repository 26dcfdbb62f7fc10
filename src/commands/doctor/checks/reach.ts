import { type Check, fail, ok } from '../check.ts';

const ROUTES = ['mutate', 'validate'];

export const reach: Check = {
  id: 'reach',
  async run(installation) {
    const { namespace, receipts, refusal } = await installation.delivery();
    const unanswered = ROUTES.filter((route) => !receipts.some((receipt) => receipt.route === route));
    if (unanswered.length === 0) return ok(`A dry run in namespace ${namespace} reached both webhooks.`);
    if (refusal) throw new Error(`a dry run in namespace ${namespace} was refused; try another with -n: ${refusal}`);
    return fail(
      `A dry run in namespace ${namespace} got no answer from /${unanswered.join(' or /')}: requests pass unchecked.`,
      'Fix any failure above. If there is none, check that firewalls and NetworkPolicies ' +
        "let the control plane reach the pods' webhook port.",
    );
  },
};
