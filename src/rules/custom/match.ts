// Which requests a custom rule judges: its `matchConstraints`, less what the cluster needs in order to run.
import type { Request } from '../../kube/admission/request.ts';
import type { KubeObject, LabelSelector } from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import type { MatchConstraints, ResourceRule } from './spec.ts';

export type Route = Pick<Request, 'operation' | 'group' | 'resource'>;

/**
 * No custom rule sees these groups, or core Events. Leader election and every access check would wait for it, a finding
 * about an Event would make another Event, and the API server never sends its admission settings to a webhook.
 */
export const EXEMPT_GROUPS = [
  'admissionregistration.k8s.io',
  'authentication.k8s.io',
  'authorization.k8s.io',
  'coordination.k8s.io',
  'events.k8s.io',
  'graceguard.dev',
];

/**
 * Kubernetes' own callers, as a pattern that RE2 and JavaScript read alike. It is wider than the built-in rules need,
 * since a custom rule can match what any controller writes. Other accounts in kube-system, such as Argo CD's, are judged.
 */
export const SYSTEM_CALLERS =
  '^system:(bootstrap:.*|kube-proxy|serviceaccount:kube-system:(.*-controller|.*-cleaner|.*-publisher|bootstrap-signer))$';
const SYSTEM_CALLER = new RegExp(SYSTEM_CALLERS);

export function isExempt({ group, resource }: Omit<Route, 'operation'>): boolean {
  return EXEMPT_GROUPS.includes(group) || (group === '' && resource === 'events');
}

export function isSystemCaller({ user }: Request): boolean {
  return SYSTEM_CALLER.test(user.username);
}

/** The cluster's DNS and network run in kube-system, so a rule denies there only if its selector names it. */
export function sparesKubeSystem({ namespaceSelector }: MatchConstraints): boolean {
  const named = (namespaceSelector?.matchExpressions ?? []).flatMap(({ operator, values = [] }) =>
    operator === 'In' ? values : [],
  );
  return ![...named, ...Object.values(namespaceSelector?.matchLabels ?? {})].includes('kube-system');
}

const has = (list: readonly string[], value: string): boolean => list.includes(value) || list.includes('*');

/** A `*` before the slash is any resource. After it, it is any subresource, or none. */
export function coversResource(pattern: string, resource: string): boolean {
  const [[wanted, wantedSub = ''], [given, givenSub = '']] = [pattern.split('/'), resource.split('/')];
  return (wanted === '*' || wanted === given) && (wantedSub === '*' || wantedSub === givenSub);
}

export function coversRoute(
  rule: Partial<Pick<ResourceRule, 'apiGroups' | 'operations' | 'resources'>>,
  { operation, group, resource }: Route,
): boolean {
  const { operations = [], apiGroups = [], resources = [] } = rule;
  return (
    has(operations, operation) && has(apiGroups, group) && resources.some((each) => coversResource(each, resource))
  );
}

/** A custom kind chooses its own plural, such as `redis` for Redis. */
export function isPluralOf(kind: string, resource: string): boolean {
  const name = kind.toLowerCase();
  return [name, `${name}s`, `${name}es`, name.replace(/y$/, 'ies')].includes(resource);
}

/** Each kind of request that these name. A `*` stays in a group or a resource. */
export function routesOf(rules: readonly ResourceRule[]): Route[] {
  const every = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] as const;
  return rules.flatMap(({ operations, apiGroups, resources }) =>
    every
      .filter((operation) => has(operations, operation))
      .flatMap((operation) =>
        apiGroups.flatMap((group) => resources.map((resource) => ({ operation, group, resource }))),
      ),
  );
}

/** Only the API server knows which versions of a resource are equivalent. These groups have just one. */
const SINGLE_VERSION_GROUPS = ['', 'apps', 'batch', 'policy'];

function coversObject(rule: ResourceRule, request: Request, isExact: boolean): boolean {
  const { apiVersions, resourceNames, scope = '*' } = rule;
  const { group, version, namespace, name } = request;
  return (
    (has(apiVersions, version) || !(isExact || SINGLE_VERSION_GROUPS.includes(group))) &&
    (scope === '*' || (scope === 'Cluster') === (namespace === undefined)) &&
    (!resourceNames?.length || resourceNames.includes(name))
  );
}

function isSelected(selector: LabelSelector, object: KubeObject | undefined): boolean {
  return object !== undefined && selects(selector, object.metadata.labels ?? {});
}

/** For the requests of one route: all of the constraints but `namespaceSelector`. Undefined if none can match. */
export function matcherFor(constraints: MatchConstraints, route: Route): ((request: Request) => boolean) | undefined {
  const { resourceRules, excludeResourceRules = [], objectSelector, matchPolicy } = constraints;
  const onRoute = (rules: readonly ResourceRule[]): ResourceRule[] => rules.filter((rule) => coversRoute(rule, route));
  const [included, excluded, isExact] = [
    onRoute(resourceRules),
    onRoute(excludeResourceRules),
    matchPolicy === 'Exact',
  ];
  if (included.length === 0 || isExempt(route)) return undefined;
  return (request) =>
    included.some((rule) => coversObject(rule, request, isExact)) &&
    !excluded.some((rule) => coversObject(rule, request, isExact)) &&
    (!objectSelector || isSelected(objectSelector, request.object) || isSelected(objectSelector, request.oldObject));
}
