import pMap from 'p-map';
import { type ApiResource, apiResourceOf } from '../../kube/discovery.ts';
import { nameOf } from '../../kube/kinds.ts';
import { failed, found, type ListLookup } from '../../kube/view.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import type { Api } from './api.ts';
import { rootOf } from './paths.ts';

interface GroupList {
  readonly groups?: readonly {
    readonly preferredVersion: { readonly groupVersion: string };
    readonly versions: readonly { readonly groupVersion: string }[];
  }[];
}

interface ResourceList {
  readonly resources?: readonly {
    name: string;
    kind: string;
    namespaced: boolean;
    shortNames?: string[];
    verbs?: string[];
  }[];
}

export async function resourcesOf(api: Api, apiVersion: string, signal?: AbortSignal): Promise<ApiResource[]> {
  const { resources = [] } = await api.send<ResourceList>({ path: rootOf(apiVersion), signal });
  return resources
    .filter(({ name, verbs }) => !name.includes('/') && verbs?.includes('list'))
    .map(({ name, kind, namespaced, shortNames }) =>
      apiResourceOf({ apiVersion, kind, resource: name, namespaced }, shortNames),
    );
}

/** Every kind that can be listed, at its preferred version. A group that is down leaves the list partial. */
export async function discover(api: Api, signal?: AbortSignal): Promise<ListLookup<ApiResource>> {
  const { groups = [] } = await api.send<GroupList>({ path: '/apis', signal });
  const versions = groups.flatMap(({ preferredVersion, versions }) => [preferredVersion, ...versions]);
  const down: string[] = [];
  const read = (apiVersion: string): Promise<ApiResource[]> =>
    resourcesOf(api, apiVersion, signal).catch(() => {
      down.push(apiVersion);
      return [];
    });
  const all = await pMap(unique(['v1', ...versions.map(({ groupVersion }) => groupVersion)]), read, {
    concurrency: 16,
  });
  const preferred = uniqueBy(all.flat(), nameOf);
  return down.length > 0
    ? { ...failed(`no answer from ${some(down.sort())}`), partial: preferred, down }
    : found(preferred);
}
