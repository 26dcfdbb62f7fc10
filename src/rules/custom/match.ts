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

function coversType(
  { apiVersions, scope = '*' }: ResourceRule,
  { group, version, namespace }: Request,
  isExact: boolean,
): boolean {
  return (
    (has(apiVersions, version) || !(isExact || SINGLE_VERSION_GROUPS.includes(group))) &&
    (scope === '*' || (scope === 'Cluster') === (namespace === undefined))
  );
}

function coversName({ resourceNames }: ResourceRule, name: string): boolean {
  return !resourceNames?.length || resourceNames.includes(name);
}

function isSelected(selector: LabelSelector, object: KubeObject | undefined): boolean {
  return object !== undefined && selects(selector, object.metadata.labels ?? {});
}

export function mayMatch({ resourceRules }: MatchConstraints, route: Route): boolean {
  return !isExempt(route) && resourceRules.some((rule) => coversRoute(rule, route));
}

/** Requests that have the same key are alike to a rule, but for their object's name and labels. */
export function likenessKey({ operation, group, version, resource, namespace }: Request): string {
  return `${operation} ${group}/${version}/${resource}${namespace === undefined ? '' : ' namespaced'}`;
}

/**
 * Which of the requests that are like this one meet the constraints, apart from `namespaceSelector`: all, none, or
 * those that pass a test.
 */
export function matcherFor(constraints: MatchConstraints, like: Request): boolean | ((request: Request) => boolean) {
  const { resourceRules, excludeResourceRules = [], objectSelector, matchPolicy } = constraints;
  const applies = (rule: ResourceRule): boolean =>
    coversRoute(rule, like) && coversType(rule, like, matchPolicy === 'Exact');
  const [included, excluded] = [resourceRules.filter(applies), excludeResourceRules.filter(applies)];
  if (included.length === 0 || isExempt(like)) return false;
  if (!objectSelector && excluded.length === 0 && included.some(({ resourceNames }) => !resourceNames?.length))
    return true;
  return ({ name, object, oldObject }) =>
    included.some((rule) => coversName(rule, name)) &&
    !excluded.some((rule) => coversName(rule, name)) &&
    (!objectSelector || isSelected(objectSelector, object) || isSelected(objectSelector, oldObject));
}
