import { LRUCache } from 'lru-cache';
import type { Api } from '../cluster/client/api.ts';
import { selfMay } from '../cluster/client/inspection.ts';
import { groupOf, kindKey, resourceTypeOf } from '../kube/kinds.ts';
import { around, type ClusterView, FORBIDDEN } from '../kube/view.ts';
import { PROTECT_LABEL } from '../rules/shared/protection.ts';
import { MINUTE } from '../util/time.ts';

/**
 * A delete looks for the protect label on many kinds, and RBAC allows few of them. Asking first, once a minute, keeps a
 * burst of deletes within its deadline, and keeps refused lists of Secrets out of the API server's audit log.
 */
export function onlyListableKinds(api: Api): (view: ClusterView) => ClusterView {
  const mayList = new LRUCache<string, Promise<boolean>>({ max: 5000, ttl: MINUTE });
  return (view) =>
    around(view, async ({ type, labels }, ask) => {
      if (!labels?.[PROTECT_LABEL]) return ask();
      const { apiVersion, resource } = resourceTypeOf(type);
      const access = { verb: 'list', group: groupOf(apiVersion), resource, namespace: undefined, name: undefined };
      if (!mayList.has(kindKey(type)))
        mayList.set(
          kindKey(type),
          selfMay(api, access).catch(() => true),
        );
      return (await mayList.get(kindKey(type))) ? ask() : FORBIDDEN;
    });
}
