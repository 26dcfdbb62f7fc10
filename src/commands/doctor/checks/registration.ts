import { CUSTOM_CONDITIONS, type CustomRoute, customRoutesOf, unwidened } from '../../../admission/custom-routes.ts';
import { OWN_NAMESPACE_WEBHOOK } from '../../../admission/protection-webhooks.ts';
import { routeTest, VALIDATE_TIMEOUT_SECONDS, webhookConfigurations } from '../../../admission/registration.ts';
import type { Configuration, Webhook } from '../../../cluster/client/webhook-configurations.ts';
import { VALIDATING_WEBHOOK } from '../../../kube/names.ts';
import { coversRoute } from '../../../rules/custom/match.ts';
import { listNames } from '../../../util/text.ts';
import { type Check, fail, ok, REAPPLY, warn } from '../check.ts';
import type { Installation } from '../installation.ts';

/** Which requests a webhook is sent, whatever order and defaults the API server has given them. */
function coverageOf({ rules = [], matchConditions = [] }: Pick<Webhook, 'rules' | 'matchConditions'>): string[] {
  const routes = rules.flatMap(({ apiGroups, operations = [], resources = [] }) =>
    resources.flatMap((resource) => operations.map((operation) => `${operation} ${apiGroups}/${resource}`)),
  );
  const conditions = matchConditions.map(({ expression }) => unwidened(expression).condition);
  return [...routes, ...conditions.filter((each) => each !== CUSTOM_CONDITIONS.notExempt.expression)];
}

/** The rules that it was given for the policy's custom rules. */
function customRulesOf({ matchConditions = [] }: Webhook): ReturnType<typeof unwidened>['rules'] {
  return matchConditions.flatMap(({ expression }) => unwidened(expression).rules);
}

/** A match condition that names a resource may hold its requests back, unless it was widened for them. */
function isSent(route: CustomRoute, webhook: Webhook): boolean {
  const { rules = [], matchConditions = [] } = webhook;
  const isHeldBack = matchConditions.some(({ expression }) => expression.includes(routeTest(route)));
  return (isHeldBack ? customRulesOf(webhook) : rules).some((rule) => coversRoute(rule, route));
}

/** A custom kind that is sent needlessly does no harm, since the policy may list it tomorrow. */
function differs(wanted: Webhook, actual: Webhook): boolean {
  const [needed, given] = [coverageOf(wanted), coverageOf(actual)];
  const custom = coverageOf({ rules: customRulesOf(actual) } as Webhook);
  const isCustom = (route: string): boolean => custom.includes(route) || /^[A-Z]+ [^ /]+\.[^ /]+\/[^ ]+$/.test(route);
  return (
    needed.some((each) => !given.includes(each)) || given.some((each) => !needed.includes(each) && !isCustom(each))
  );
}

/** The kinds and the custom rules of the webhook's policy that do not reach it. */
async function unregisteredIn(installation: Installation): Promise<{ kinds: string[]; routes: CustomRoute[] }> {
  const serve = await installation.process('serve').catch(() => undefined);
  // The policy check reports one that cannot be read.
  const policy = serve && (await installation.policyOf(serve).catch(() => undefined));
  const receipt = await installation.receipt().catch(() => undefined);
  const listed = receipt?.workloads ?? policy?.judgedResources ?? [];
  const custom = policy ? customRoutesOf(policy) : (receipt?.customRoutes ?? []);
  const sent = installation.webhooks.flatMap(coverageOf);
  const validating = installation.webhooks.filter(({ name }) => name === VALIDATING_WEBHOOK);
  return {
    kinds: listed.filter((name) => !sent.includes(`CREATE ${name.replace(/^([^.]*)\.(.*)$/, '$2/$1')}`)),
    routes: custom.filter((route) => !validating.some((webhook) => isSent(route, webhook))),
  };
}

function describeRoute({ rule, operation, group, resource }: CustomRoute): string {
  return `${rule} (${operation} ${resource}${group && ` in ${group}`})`;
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
    if (service && name !== OWN_NAMESPACE_WEBHOOK && (await installation.covers(service.namespace, [webhook])))
      return fail(`${name} does not skip graceguard's own namespace, ${service.namespace}.`, REAPPLY);
    if (timeoutSeconds > VALIDATE_TIMEOUT_SECONDS)
      return warn(`${name} can delay a request for ${timeoutSeconds}s.`, REAPPLY);
  }
  const { kinds, routes } = await unregisteredIn(installation);
  if (routes.length > 0)
    return fail(
      `The API server does not send graceguard the requests of these custom rules: ${listNames(routes.map(describeRoute))}.`,
      "List them in the chart's policy.customRules or webhook.customRules, or apply what webhook-config --policy prints.",
    );
  if (kinds.length > 0)
    return warn(
      `The policy lists ${listNames(kinds)}, but the API server does not send it to graceguard.`,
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
