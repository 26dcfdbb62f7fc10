import type { LabelSelector } from '../kube/kinds.ts';
import { CONFIGURATION_NAME, MUTATING_WEBHOOK, VALIDATING_WEBHOOK } from '../kube/names.ts';
import { NAME_LABEL } from '../kube/selector.ts';
import { CONTROL_PLANE, KUBELET } from '../policy/callers.ts';
import { Policy } from '../policy/policy.ts';
import type { Route } from '../rules/custom/match.ts';
import { requestKey, type WatchedRequest, watchedRequests } from '../rules/rule.ts';
import { groupBy, unique } from '../util/collections.ts';
import { CUSTOM_CONDITIONS, customWebhookRules, widened } from './custom-routes.ts';
import { protectionWebhooks } from './protection-webhooks.ts';

export const VALIDATE_TIMEOUT_SECONDS = 5;
const MUTATE_TIMEOUT_SECONDS = 2;

const CONTROL_PLANE_NAMES = [...CONTROL_PLANE].map((name) => `'${name}'`).join(', ');
export const NOT_THE_CONTROL_PLANE =
  `!request.userInfo.username.startsWith('${KUBELET}') && ` +
  `!(request.userInfo.username in [${CONTROL_PLANE_NAMES}])`;
export const POD_CREATES = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];

export interface Registration {
  readonly endpoint:
    | { readonly url: string }
    | { readonly service: { readonly namespace: string; readonly name: string; readonly port: number } };
  /** PEM. Left out where something else injects it. */
  readonly caBundle?: string | undefined;
  /** Namespaces whose requests never reach us. graceguard's own must be one, so that it can always be repaired. */
  readonly skipNamespaces: readonly string[];
}

export function webhookRules(watched: readonly WatchedRequest[]): object[] {
  const byResource = [...groupBy(watched, ({ group, resource }) => `${group} ${resource}`).values()].map((routes) => ({
    ...(routes[0] as WatchedRequest),
    operations: unique(routes.map(({ operation }) => operation)).sort(),
  }));
  return [...groupBy(byResource, ({ group, operations }) => `${group} ${operations}`).values()].map((alike) => ({
    apiGroups: [alike[0]?.group],
    apiVersions: [alike[0]?.custom ? '*' : 'v1'],
    operations: alike[0]?.operations,
    resources: alike.map(({ resource }) => resource).sort(),
  }));
}

/** CEL for one kind of request. Reading a key that is absent is an error, and an error silently skips the webhook. */
export function routeTest({ operation, group, resource: path }: Route): string {
  const [resource, subResource = ''] = path.split('/');
  const target = `request.resource.group == '${group}' && request.resource.resource == '${resource}'`;
  return `request.operation == '${operation}' && ${target} && request.?subResource.orValue('') == '${subResource}'`;
}

/** Where every rule that sees a kind of request has a `when`, the request is sent only if one of them holds. */
function narrowing(watched: readonly WatchedRequest[]): string {
  const cases = [...groupBy(watched, requestKey).values()]
    .filter((routes) => routes.every(({ when }) => when))
    .map((routes) => {
      const wanted = unique(routes.map(({ when }) => `(${when})`)).join(' || ');
      return `${routeTest(routes[0] as WatchedRequest)} ? (${wanted}) : `;
    });
  return `request.operation == 'CREATE' ? true : ${cases.join('')}true`;
}

/** Narrows a selector of namespaces. */
export function skipping(namespaces: readonly string[], selector: LabelSelector = {}): object {
  const matchExpressions = [
    ...(selector.matchExpressions ?? []),
    { key: NAME_LABEL, operator: 'NotIn', values: namespaces },
  ];
  return namespaces.length > 0 ? { namespaceSelector: { ...selector, matchExpressions } } : {};
}

export function webhookConfigurations(
  { endpoint, caBundle, skipNamespaces }: Registration,
  policy = new Policy(),
): object[] {
  const watched = watchedRequests(policy.rules);
  const custom = customWebhookRules(policy);
  const configuration = (kind: string, name: string, path: string, ...hooks: object[]): object => {
    const target =
      'url' in endpoint ? { url: endpoint.url.replace(/\/+$/, '') + path } : { service: { ...endpoint.service, path } };
    const common = {
      name,
      admissionReviewVersions: ['v1'],
      clientConfig: { ...target, ...(caBundle && { caBundle: btoa(caBundle) }) },
      failurePolicy: 'Ignore',
      matchPolicy: 'Equivalent',
      sideEffects: 'NoneOnDryRun',
      ...skipping(skipNamespaces),
    };
    const metadata = { name: CONFIGURATION_NAME };
    return {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata,
      webhooks: hooks.map((hook) => ({ ...common, ...hook })),
    };
  };
  const notTheControlPlane = { name: 'not-the-control-plane', expression: NOT_THE_CONTROL_PLANE };
  const own = 'service' in endpoint ? endpoint.service.namespace : undefined;
  const protecting = protectionWebhooks(policy, [notTheControlPlane], own).map((hook) => ({
    timeoutSeconds: VALIDATE_TIMEOUT_SECONDS,
    ...hook,
  }));
  return [
    configuration(
      'ValidatingWebhookConfiguration',
      VALIDATING_WEBHOOK,
      '/validate',
      {
        timeoutSeconds: VALIDATE_TIMEOUT_SECONDS,
        rules: [...webhookRules(watched), ...custom],
        matchConditions: [
          notTheControlPlane,
          { name: 'a-rule-could-fire', expression: widened(narrowing(watched), custom) },
          ...(custom.length > 0 ? [CUSTOM_CONDITIONS.notExempt] : []),
        ],
      },
      ...protecting,
    ),
    // It has no match condition: every new pod is wanted, and evaluating one would slow each creation.
    configuration('MutatingWebhookConfiguration', MUTATING_WEBHOOK, '/mutate', {
      timeoutSeconds: MUTATE_TIMEOUT_SECONDS,
      // A later webhook may inject a sidecar, and with it new risks.
      reinvocationPolicy: 'IfNeeded',
      rules: POD_CREATES,
    }),
  ];
}
