// The lookups behind the search for a controller. Each is made once for a view, however many objects are asked about.
import pMap from 'p-map';
import { isTerminating, type KubeObject, type Lease, type Pod, type Workload } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup } from '../../kube/view.ts';
import { groupBy, unique, uniqueBy } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';
import { type Account, Rbac, userNameOf } from './rbac.ts';
import { accountOf, Runners } from './runners.ts';

export interface Inventory {
  readonly runners: Runners;
  readonly leases: readonly Lease[];
  /** Undefined unless all of it was read: a partial read would show permissions as missing. */
  readonly rbac: Rbac | undefined;
  /** The cluster was asked for RBAC, and did not give it. A file may simply have none. */
  readonly rbacFailed: boolean;
  /** What was not read, and why. Each is a clause. */
  readonly gaps: readonly string[];
  /** For a file whose workloads are all in one namespace. */
  readonly onlyNamespace: string | undefined;
}

type NamedList = readonly [resource: string, list: ListLookup<KubeObject>];

/** A file cannot show that a kind has no objects, so only the `required` kinds are missed in one. */
export function gapsIn(required: readonly NamedList[], optional: readonly NamedList[]): string[] {
  const unread = [...required, ...optional.filter(([, list]) => hasFailed(list))].flatMap(([resource, list]) =>
    list.state === 'unknown' ? [{ resource, reason: list.reason }] : [],
  );
  return [...groupBy(unread, ({ reason }) => reason)].map(
    ([reason, alike]) => `could not list ${alike.map(({ resource }) => resource).join(', ')} (${reason})`,
  );
}

export function readRbac(view: ClusterView): Promise<Pick<Inventory, 'rbac' | 'rbacFailed' | 'gaps'>> {
  return onceFor(view, 'rbac', async () => {
    const [clusterRoles, clusterBindings, roles, bindings] = await Promise.all([
      view.list('ClusterRole'),
      view.list('ClusterRoleBinding'),
      view.list('Role'),
      view.list('RoleBinding'),
    ]);
    const gaps = gapsIn(
      [
        ['clusterroles', clusterRoles],
        ['clusterrolebindings', clusterBindings],
      ],
      [
        ['roles', roles],
        ['rolebindings', bindings],
      ],
    );
    const rbac = new Rbac(
      [...itemsIn(clusterRoles), ...itemsIn(roles)],
      [...itemsIn(clusterBindings), ...itemsIn(bindings)],
    );
    return {
      rbac: gaps.length === 0 ? rbac : undefined,
      rbacFailed: [clusterRoles, clusterBindings, roles, bindings].some(hasFailed),
      gaps: gaps.map((gap) => `RBAC can identify the controller, but graceguard ${gap}`),
    };
  });
}

type Workloads = Pick<Inventory, 'runners' | 'gaps' | 'onlyNamespace'> & { readonly failed: boolean };

export async function readWorkloads(view: ClusterView): Promise<Workloads> {
  const [deployments, statefulSets, daemonSets] = await Promise.all([
    view.list('Deployment'),
    view.list('StatefulSet'),
    view.list('DaemonSet'),
  ]);
  const workloads: Workload[] = [...itemsIn(deployments), ...itemsIn(statefulSets), ...itemsIn(daemonSets)];
  const hasOnlyPods = deployments.state === 'unknown' && !hasFailed(deployments);
  const pods = hasOnlyPods ? itemsIn(await view.list('Pod')).filter((pod) => !isFinished(pod)) : [];
  const isFile = deployments.state === 'found' && deployments.at === undefined;
  const namespaces = unique(workloads.map(({ metadata }) => metadata.namespace));
  return {
    runners: new Runners([...workloads, ...pods].filter((each) => !isTerminating(each))),
    gaps: gapsIn(
      [['deployments', deployments]],
      [
        ['statefulsets', statefulSets],
        ['daemonsets', daemonSets],
      ],
    ),
    failed: [deployments, statefulSets, daemonSets].some(hasFailed),
    onlyNamespace: isFile && namespaces.length === 1 ? namespaces[0] : undefined,
  };
}

export function readInventory(view: ClusterView): Promise<Inventory> {
  return onceFor(view, 'controller inventory', async () => {
    const [workloads, rbac, leases] = await Promise.all([readWorkloads(view), readRbac(view), view.list('Lease')]);
    return {
      ...workloads,
      ...rbac,
      leases: itemsIn(leases),
      gaps: [...workloads.gaps, ...rbac.gaps, ...gapsIn([], [['leases', leases]])],
    };
  });
}

/** One pod of each ServiceAccount. A controller may run as a bare pod, a Job or a custom workload. */
export async function podsRunningAs(
  accounts: readonly Account[],
  view: ClusterView,
): Promise<{ pods: Pod[]; gaps: string[] }> {
  const read = ([namespace, [first, second]]: [string, Account[]]): Promise<ListLookup<Pod>> =>
    view.list('Pod', second ? { namespace } : { namespace, fields: { 'spec.serviceAccountName': first?.name ?? '' } });
  const lists = await pMap(
    groupBy(accounts, ({ namespace }) => namespace),
    read,
    { concurrency: 8 },
  );
  const users = new Set(accounts.map(userNameOf));
  const userOf = (pod: Pod): string => userNameOf(accountOf(pod));
  const pods = lists.flatMap(itemsIn).filter((pod) => !isFinished(pod) && users.has(userOf(pod)));
  return {
    pods: uniqueBy(
      pods.toSorted((a, b) => Number(isTerminating(a)) - Number(isTerminating(b))),
      userOf,
    ),
    gaps: unique(lists.flatMap((list) => gapsIn([], [['pods', list]]))),
  };
}
