import { VALIDATE_TIMEOUT_SECONDS, webhookConfigurations } from '../../../admission/registration.ts';
import type { Configuration, Webhook } from '../../../cluster/client/webhook-configurations.ts';
import { listNames } from '../../../util/text.ts';
import { type Check, fail, ok, REAPPLY, warn } from '../check.ts';
import type { Installation } from '../installation.ts';

/** Which requests a webhook is sent, whatever order and defaults the API server has given them. */
function coverageOf({ rules = [], matchConditions = [] }: Webhook): string[] {
  const routes = rules.flatMap(({ apiGroups, operations = [], resources = [] }) =>
    resources.flatMap((resource) => operations.map((operation) => `${operation} ${apiGroups}/${resource}`)),
  );
  return [...routes, ...matchConditions.map(({ expression }) => expression)];
}

/** A custom kind that is sent needlessly does no harm, since the policy may list it tomorrow. */
function differs(wanted: Webhook, actual: Webhook): boolean {
  const [needed, given] = [coverageOf(wanted), coverageOf(actual)];
  const isCustom = (route: string): boolean => /^[A-Z]+ [^ /]+\.[^ /]+\/[^ ]+$/.test(route);
  return (
    needed.some((each) => !given.includes(each)) || given.some((each) => !needed.includes(each) && !isCustom(each))
  );
}

async function unregisteredKinds(installation: Installation): Promise<string[]> {
  const serve = await installation.process('serve').catch(() => undefined);
  // The policy check reports one that cannot be read.
  const policy = serve && (await installation.policyOf(serve).catch(() => undefined));
  const listed = (await installation.receipt().catch(() => undefined))?.workloads ?? policy?.judgedResources ?? [];
  const routes = installation.webhooks.flatMap(coverageOf);
  return listed.filter((name) => !routes.includes(`CREATE ${name.replace(/^([^.]*)\.(.*)$/, '$2/$1')}`));
}

export const registration: Check = async (installation) => {
  const { webhooks, service } = installation;
  const configurations = webhookConfigurations({ endpoint: { url: '' }, skipNamespaces: [] }) as Configuration[];
  const expected = configurations.flatMap((configuration) => configuration.webhooks ?? []);
  const absent = expected.filter(({ name }) => !webhooks.some((webhook) => webhook.name === name));
  if (absent.length > 0)
    return fail(
      `Not registered: ${absent.map(({ name }) => name).join(' and ')}.`,
      webhooks.length > 0 ? REAPPLY : 'Install graceguard as docs/install.md says, or choose another --context.',
    );
  for (const webhook of webhooks) {
    const { name, failurePolicy, timeoutSeconds = 0 } = webhook;
    if (failurePolicy !== 'Ignore')
      return fail(
        `${name} fails closed, so an outage of graceguard would block the cluster.`,
        `Set its failurePolicy to Ignore. ${REAPPLY}`,
      );
    if (service && (await installation.covers(service.namespace, [webhook])))
      return fail(`${name} does not skip graceguard's own namespace, ${service.namespace}.`, REAPPLY);
    if (timeoutSeconds > VALIDATE_TIMEOUT_SECONDS)
      return warn(`${name} can delay a request for ${timeoutSeconds}s.`, REAPPLY);
  }
  const unregistered = await unregisteredKinds(installation);
  if (unregistered.length > 0)
    return warn(
      `The policy lists ${listNames(unregistered)}, but the API server does not send it to graceguard.`,
      "List it in the chart's policy.workloads or webhook.workloads, or apply what webhook-config --policy prints.",
    );
  const changed = expected.find((wanted) => webhooks.every((actual) => differs(wanted, actual)));
  if (changed)
    return warn(
      `${changed.name} has different rules than this version of graceguard expects.`,
      `Use the same version here and in the cluster. If the versions match, someone edited the webhook. ${REAPPLY}`,
    );
  return ok('Both webhooks are registered, and fail open (failurePolicy: Ignore).');
};
