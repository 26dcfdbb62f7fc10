import { type ApiResource, apiResourceOf } from '../../kube/discovery.ts';
import { nameOf } from '../../kube/kinds.ts';
import { failed, found, type ListLookup } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import type { Api } from './api.ts';

const AGGREGATED = { accept: 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' };

/** Each group's versions are in order of preference. */
interface GroupDiscoveryList {
  readonly items: readonly {
    readonly metadata?: { readonly name?: string };
    readonly versions?: readonly {
      readonly version: string;
      readonly freshness?: 'Current' | 'Stale';
      readonly resources?: readonly {
        readonly resource: string;
        readonly responseKind?: { readonly kind?: string };
        readonly scope: 'Namespaced' | 'Cluster';
        readonly shortNames?: readonly string[];
        readonly verbs?: readonly string[];
      }[];
    }[];
  }[];
}

/** Every kind that can be listed, at its preferred version. A group that is down leaves the list partial. */
export async function discover(api: Api, signal?: AbortSignal): Promise<ListLookup<ApiResource>> {
  const read = (path: string): Promise<GroupDiscoveryList> => api.send({ path, headers: AGGREGATED, signal });
  const versions = (await Promise.all([read('/api'), read('/apis')]))
    .flatMap(({ items }) => items)
    .flatMap(({ metadata, versions = [] }) =>
      versions.map((each) => ({
        ...each,
        apiVersion: metadata?.name ? `${metadata.name}/${each.version}` : each.version,
      })),
    );
  const down = versions.filter(({ freshness }) => freshness === 'Stale').map(({ apiVersion }) => apiVersion);
  const all = versions
    .filter(({ freshness }) => freshness !== 'Stale')
    .flatMap(({ apiVersion, resources = [] }) =>
      resources.flatMap(({ resource, responseKind, scope, shortNames, verbs }) =>
        responseKind?.kind && verbs?.includes('list')
          ? apiResourceOf(
              { apiVersion, kind: responseKind.kind, resource, namespaced: scope === 'Namespaced' },
              shortNames,
            )
          : [],
      ),
    );
  const preferred = uniqueBy(all, nameOf);
  return down.length > 0
    ? { ...failed(`no answer from ${listNames(down.sort())}`), partial: preferred, down }
    : found(preferred);
}
