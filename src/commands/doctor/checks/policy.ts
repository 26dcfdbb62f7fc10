import { statusOf } from '../../../cluster/client/api.ts';
import type { Policy } from '../../../policy/policy.ts';
import { UserError } from '../../../util/errors.ts';
import { plural } from '../../../util/text.ts';
import { type Check, fail, ok, warn } from '../check.ts';

export const policy: Check = async (installation) => {
  const receipt = await installation.receipt();
  let stored: Policy | undefined;
  try {
    const serve = await installation.process('serve');
    stored = serve && (await installation.policyOf(serve));
  } catch (error) {
    if (error instanceof UserError || statusOf(error) === 404)
      return fail(
        `The stored policy is not valid, so no new pod can start: ${(error as Error).message.replaceAll('\n', '; ')}`,
        'Correct its ConfigMap. Running pods keep the last good policy until then.',
      );
    if (!receipt) throw error;
  }
  if (receipt?.policyRejected)
    return fail(
      'serve has rejected its policy files, and keeps the last good policy.',
      'Find "policy rejected" in its log, and correct the line that it names.',
    );
  if (receipt && stored && receipt.policy !== stored.digest)
    return warn(
      `Policy ${receipt.policy} is active, but ${stored.digest} is stored.`,
      'Try again in two minutes: a kubelet can take that long to update a mounted ConfigMap.',
    );
  const expired = stored?.expiredOverrides(installation.view.now()) ?? [];
  if (expired.length > 0)
    return warn(
      `The policy has ${plural(expired.length, 'expired override')}.`,
      'Renew or remove each expired override.',
    );
  if (receipt) return ok(`Policy ${receipt.policy} is active, in ${receipt.mode} mode.`);
  if (stored) return ok(`The stored policy is valid, in ${stored.base.mode} mode.`);
  throw new Error('the policy is not in a ConfigMap, and serve did not answer');
};
