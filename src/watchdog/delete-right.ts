import pMap from 'p-map';
import type { Api } from '../cluster/client/api.ts';
import { selfMay } from '../cluster/client/inspection.ts';
import { unique } from '../util/collections.ts';
import type { Stuck } from './stuck.ts';

const MAX_NAMESPACES = 20;
const AT_ONCE = 4;

/**
 * The namespaces where these pods are due for removal but RBAC forbids it. A message is often sent before the first
 * attempt, so the API server is asked. A failed check counts as allowed.
 */
export async function barredNamespaces(api: Api, stuck: readonly Stuck[]): Promise<Set<string | undefined>> {
  const bound = stuck.filter(
    ({ tracked, refusal }) => tracked.kind === 'Pod' && (!refusal || refusal.code === 'too-early'),
  );
  const may = (namespace: string | undefined): Promise<boolean> =>
    selfMay(api, { namespace, group: '', resource: 'pods', name: undefined, verb: 'delete' }).catch(() => true);
  if (bound.length === 0 || (await may(undefined))) return new Set();
  const namespaces = unique(bound.map(({ diagnosis }) => diagnosis.namespace)).slice(0, MAX_NAMESPACES);
  const allowed = await pMap(namespaces, may, { concurrency: AT_ONCE });
  return new Set(namespaces.filter((_, index) => !allowed[index]));
}
