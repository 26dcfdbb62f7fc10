// Who may do what to one object, from the cluster's roles and bindings. It reads nothing.

import { nameOf, type ObjectOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { familyOf } from '../objects/references.ts';
import type { MissingRule } from './controller.ts';

type Role = ObjectOf<'Role'> | ObjectOf<'ClusterRole'>;
type Binding = ObjectOf<'RoleBinding'> | ObjectOf<'ClusterRoleBinding'>;
type PolicyRule = NonNullable<Role['rules']>[number];

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

/** An object, or every object of a kind, as RBAC sees it. */
export interface Target {
  readonly group: string;
  readonly resource: string;
  /** `*` asks what may be done in at least one namespace. */
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

export interface Access {
  /** Those of `update` and `patch` that it has. A controller needs one of them to remove its finalizer. */
  readonly verbs: readonly string[];
  /** Those of `get`, `list` and `watch` that it lacks. */
  readonly missingReads: readonly string[];
  /** A rule that names the API group gives a verb. A wildcard, `admin` and `edit` say nothing of a controller's job. */
  readonly namesGroup: boolean;
  readonly namesResource: boolean;
  /** These three count only where a rule names the API group. */
  readonly writesStatus: boolean;
  readonly writesFinalizers: boolean;
  readonly watches: boolean;
  /** It may update another kind of the same domain. */
  readonly writesOtherKinds: boolean;
  /** The roles that name the API group. */
  readonly roles: readonly string[];
}

/** One role, given to one subject. */
interface Grant {
  /** As the API server names a user or a group. */
  readonly subject: string;
  /** Of a RoleBinding. */
  readonly namespace: string | undefined;
  readonly role: Role;
}

const ACCOUNT_PREFIX = 'system:serviceaccount:';
const WRITE_VERBS = ['update', 'patch'];
const READ_VERBS = ['get', 'list', 'watch'];
/** Aggregation copies every operator's rules into these. */
const USER_FACING_ROLES = ['admin', 'edit', 'view'];

export function userNameOf({ namespace, name }: Account): string {
  return `${ACCOUNT_PREFIX}${namespace}:${name}`;
}

export function accountNamed(userName: string): Account | undefined {
  const [namespace, name] = userName.startsWith(ACCOUNT_PREFIX) ? userName.slice(ACCOUNT_PREFIX.length).split(':') : [];
  return namespace && name ? { namespace, name } : undefined;
}

export function groupsOfAccount({ namespace }: Account): string[] {
  return ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`];
}

/** In a RoleBinding, a ServiceAccount with no namespace is in the binding's own. */
export function subjectsOf({ subjects = [], metadata }: Binding): string[] {
  return subjects.map(({ kind, namespace, name = '' }) =>
    kind === 'ServiceAccount' ? userNameOf({ namespace: namespace || (metadata.namespace ?? ''), name }) : name,
  );
}

/** With a `namespace`, the command grants the rule only there. */
export function missingRuleFor(
  serviceAccount: Account,
  { group, resource }: Target,
  verbs: readonly string[],
  namespace?: string,
): MissingRule {
  const [base, ...subresource] = resource.split('/');
  const qualified = [[base, group].filter(Boolean).join('.'), ...subresource].join('/');
  const name = `${serviceAccount.namespace}-${serviceAccount.name}-${verbs.join('-')}-${qualified.replace('/', '-')}`;
  const [role, account] = [namespace ? 'role' : 'clusterrole', `${serviceAccount.namespace}:${serviceAccount.name}`];
  const command = [
    kubectl(namespace, 'create', role, name, `--verb=${verbs.join()}`, `--resource=${qualified}`),
    kubectl(namespace, 'create', `${role}binding`, name, `--${role}=${name}`, `--serviceaccount=${account}`),
  ].join(' && ');
  return { serviceAccount, apiGroup: group, resource, verbs, command };
}

function has(list: readonly string[] | undefined, ...wanted: readonly string[]): boolean {
  return list?.some((each) => each === '*' || wanted.includes(each)) ?? false;
}

function writesOtherKind(
  { apiGroups = [], resources = [], verbs }: PolicyRule,
  group: string,
  resource: string,
): boolean {
  const isOther = (each: string): boolean =>
    each !== group || resources.some((name) => name.split('/')[0] !== resource);
  const family = familyOf(`${group}/`);
  return has(verbs, ...WRITE_VERBS) && apiGroups.some((each) => familyOf(`${each}/`) === family && isOther(each));
}

function accessFrom(roles: readonly Role[], { group, resource, name = '' }: Target): Access {
  const applies = ({ apiGroups, resourceNames }: PolicyRule): boolean =>
    has(apiGroups, group) && (!resourceNames?.length || resourceNames.includes(name));
  const namedIn = (role: Role): PolicyRule[] =>
    role.kind === 'ClusterRole' && USER_FACING_ROLES.includes(nameOf(role))
      ? []
      : (role.rules ?? []).filter((rule) => applies(rule) && rule.apiGroups?.includes(group));
  const all = roles.flatMap(({ rules = [] }) => rules.filter(applies));
  const named = roles.flatMap(namedIn);
  const writes = named.filter(({ verbs }) => has(verbs, ...WRITE_VERBS));
  const writesExactly = (...names: string[]): boolean =>
    writes.some(({ resources }) => resources?.some((each) => names.includes(each)));
  const may = (verb: string): boolean => all.some((rule) => has(rule.verbs, verb) && has(rule.resources, resource));
  return {
    verbs: WRITE_VERBS.filter(may),
    missingReads: READ_VERBS.filter((verb) => !may(verb)),
    namesGroup: writesExactly(resource, '*'),
    namesResource: writesExactly(resource),
    writesStatus: writesExactly(`${resource}/status`, '*/status'),
    writesFinalizers: writesExactly(`${resource}/finalizers`, '*/finalizers'),
    watches: named.some((rule) => has(rule.verbs, 'watch', 'list') && has(rule.resources, resource)),
    writesOtherKinds: roles.some(({ rules }) => rules?.some((rule) => writesOtherKind(rule, group, resource))),
    roles: unique(roles.filter((role) => namedIn(role).some((rule) => has(rule.resources, resource))).map(nameOf)),
  };
}

/** The roles and bindings of a cluster, indexed once for any number of objects. */
export class Rbac {
  readonly #byNamespace: ReadonlyMap<string, readonly Grant[]>;
  readonly #bySubject: ReadonlyMap<string, readonly Grant[]>;
  readonly #resourceNames: ReadonlySet<string>;
  readonly #subjects = new Map<string, readonly string[]>();

  constructor(roles: readonly Role[], bindings: readonly Binding[]) {
    const byName = new Map(roles.map((role) => [`${role.metadata.namespace ?? ''}/${nameOf(role)}`, role]));
    const grants = bindings.flatMap((binding): Grant[] => {
      const { namespace } = binding.metadata;
      const role = byName.get(`${binding.roleRef?.kind === 'Role' ? namespace : ''}/${binding.roleRef?.name}`);
      // The controller manager's own ServiceAccounts never have a pod.
      if (!role || nameOf(binding).startsWith('system:controller:')) return [];
      return subjectsOf(binding).map((subject) => ({ subject, namespace, role }));
    });
    this.#byNamespace = groupBy(grants, ({ namespace = '' }) => namespace);
    this.#bySubject = groupBy(grants, ({ subject }) => subject);
    this.#resourceNames = new Set(roles.flatMap(({ rules = [] }) => rules.flatMap((rule) => rule.resourceNames ?? [])));
  }

  /** Whether a rule is limited to an object of this name. Otherwise all objects of a kind and namespace are alike. */
  singlesOut(name: string): boolean {
    return this.#resourceNames.has(name);
  }

  /** The users, groups and ServiceAccounts that have a rule for the target's API group, or for every group. */
  subjectsFor({ group, namespace }: Target): string[] {
    return unique([...this.#subjectsIn('', group), ...(namespace ? this.#subjectsIn(namespace, group) : [])]);
  }

  accessOf(subject: string, target: Target): Access {
    return accessFrom(unique(this.#grantsOf(subject, target).map(({ role }) => role)), target);
  }

  allows(subject: string, verb: string, target: Target): boolean {
    const covers = ({ apiGroups, resources, resourceNames, verbs }: PolicyRule): boolean =>
      has(apiGroups, target.group) && has(resources, target.resource) && has(verbs, verb) && !resourceNames?.length;
    return this.#grantsOf(subject, target).some(({ role }) => role.rules?.some(covers));
  }

  /** Whether a wildcard lets it update the target. `broad` is every kind in the whole cluster, as Argo CD has. */
  wildcardOf(subject: string, target: Target): 'narrow' | 'broad' | undefined {
    const reaches = this.#grantsOf(subject, target).flatMap(({ namespace, role }) =>
      (role.rules ?? []).flatMap((rule) => {
        const [anyGroup, anyResource] = [has(rule.apiGroups), has(rule.resources)];
        if (!(anyGroup || anyResource) || accessFrom([{ ...role, rules: [rule] }], target).verbs.length === 0)
          return [];
        return anyGroup && anyResource && !namespace ? ('broad' as const) : ('narrow' as const);
      }),
    );
    return reaches.includes('narrow') ? 'narrow' : reaches[0];
  }

  /** The API groups that the subject's own roles name. */
  groupsOf(subject: string): string[] {
    const roles = (this.#bySubject.get(subject) ?? []).map(({ role }) => role);
    const own = roles.filter((role) => !USER_FACING_ROLES.includes(nameOf(role)));
    return unique(own.flatMap(({ rules = [] }) => rules.flatMap(({ apiGroups = [] }) => apiGroups)));
  }

  #subjectsIn(namespace: string, group: string): readonly string[] {
    const key = `${namespace}/${group}`;
    const covers = ({ role }: Grant): boolean => role.rules?.some(({ apiGroups }) => has(apiGroups, group)) ?? false;
    const subjects =
      this.#subjects.get(key) ?? (this.#byNamespace.get(namespace) ?? []).filter(covers).map(({ subject }) => subject);
    this.#subjects.set(key, subjects);
    return subjects;
  }

  #grantsOf(subject: string, target: Target): Grant[] {
    const account = accountNamed(subject);
    const groups = account ? groupsOfAccount(account) : [];
    return [subject, ...groups]
      .flatMap((each) => this.#bySubject.get(each) ?? [])
      .filter(({ namespace }) => !namespace || [namespace, '*'].includes(target.namespace ?? ''));
  }
}
