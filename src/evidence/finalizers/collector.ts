// Why the garbage collector may not have deleted some dependents.
import { type KubeObject, kindKey } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { gatherDeadWebhook, type RefusedWrite } from '../admission/refusals.ts';
import { type Backend, conversionBackendOf, isDown } from '../admission/webhooks.ts';
import { servedType } from '../objects/references.ts';

export interface CollectorFacts {
  readonly refused?: RefusedWrite;
  /** CRDs whose conversion webhook is down. `involved` is true for the kind of a dependent or of its owner. */
  readonly unlistable: readonly { readonly crd: KubeObject; readonly backend: Backend; readonly involved: boolean }[];
}

/** A kubelet is never newer than its control plane, and ServiceCIDRs are served by default from 1.33. */
async function isAtLeast132(view: ClusterView): Promise<boolean> {
  if ((await servedType('ServiceCIDR.networking.k8s.io', view))?.apiVersion.endsWith('/v1')) return true;
  return itemsIn(await view.list('Node')).some(
    ({ status }) => Number(/^v?1\.(\d+)/.exec(status?.nodeInfo?.kubeletVersion ?? '')?.[1]) >= 32,
  );
}

/** The collector stalls for a kind that it cannot list. Before 1.32, it can stall for all other kinds too. */
export async function gatherCollectorFacts(
  dependents: readonly KubeObject[],
  view: ClusterView,
): Promise<CollectorFacts> {
  if (!dependents[0]) return { unlistable: [] };
  const refused = await gatherDeadWebhook(dependents[0], 'DELETE', view);
  if (refused) return { refused, unlistable: [] };
  const kinds = new Set(dependents.flatMap((each) => [each, ...(each.metadata.ownerReferences ?? [])]).map(kindKey));
  const unlistable = itemsIn(await view.list('CustomResourceDefinition'))
    .filter(({ spec }) => spec?.conversion?.strategy === 'Webhook')
    .map(async (crd) => {
      const backend = await conversionBackendOf(crd, view);
      const involved = kinds.has(`${crd.spec?.names?.kind}.${crd.spec?.group}`);
      return isDown(backend) && (involved || !(await isAtLeast132(view))) ? [{ crd, backend, involved }] : [];
    });
  return { unlistable: (await Promise.all(unlistable)).flat() };
}
