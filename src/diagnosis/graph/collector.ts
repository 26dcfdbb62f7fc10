// Dependents that the garbage collector has not deleted.

import { backendOf, isDown } from '../../evidence/admission/webhooks.ts';
import { knownTypes } from '../../evidence/objects/references.ts';
import { type KubeObject, kindKey, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { some } from '../../util/text.ts';
import { deleteFewStep } from '../delete-steps.ts';
import { about } from '../phrases.ts';
import { type Evidence, step } from '../types.ts';
import { holdByDeadWebhook } from './admission.ts';
import type { Hold } from './hold.ts';

/** A kubelet is never newer than its control plane, and ServiceCIDRs are served by default from 1.33. */
async function isAtLeast132(view: ClusterView): Promise<boolean> {
  const types = await knownTypes(view);
  if (types.some(({ kind, apiVersion }) => kind === 'ServiceCIDR' && apiVersion === 'networking.k8s.io/v1'))
    return true;
  return itemsIn(await view.list('Node')).some(
    ({ status }) => Number(/^v?1\.(\d+)/.exec(status?.nodeInfo?.kubeletVersion ?? '')?.[1]) >= 32,
  );
}

/** A kind that the collector cannot list stalls it for that kind. Before 1.32 it can stall it for all others too. */
async function unlistableKinds(dependents: readonly KubeObject[], view: ClusterView): Promise<Evidence[]> {
  const involved = new Set(dependents.flatMap((each) => [each, ...(each.metadata.ownerReferences ?? [])]).map(kindKey));
  const converted = itemsIn(await view.list('CustomResourceDefinition')).filter(
    ({ spec }) => spec?.conversion?.strategy === 'Webhook',
  );
  const lines = converted.map(async (crd) => {
    const backend = await backendOf(crd.spec?.conversion?.webhook?.clientConfig?.service, view);
    const isInvolved = involved.has(`${crd.spec?.names?.kind}.${crd.spec?.group}`);
    if (!isDown(backend) || (!isInvolved && (await isAtLeast132(view)))) return [];
    const effect = isInvolved
      ? 'That can stall the garbage collector for this kind.'
      : 'Before Kubernetes 1.32, that can stall the garbage collector for every kind.';
    return [about(crd, `The conversion webhook of ${nameOf(crd)} is down. ${effect} ${backend.text}`)];
  });
  return (await Promise.all(lines)).flat();
}

export async function aboutCollector(
  dependents: readonly KubeObject[],
  view: ClusterView,
): Promise<Pick<Hold, 'evidence' | 'steps'>> {
  const [first] = dependents;
  if (!first) return {};
  const late = about(first, `The garbage collector has yet to delete ${some(dependents.map(labelOfObject))}.`);
  const dead = await holdByDeadWebhook(first, { operation: 'DELETE', write: 'that deletion' }, view);
  if (dead) {
    const { summary, evidence = [], steps = [] } = dead;
    return { evidence: [late, about(dead.configuration, summary), ...evidence], steps };
  }
  const stalls = await unlistableKinds(dependents, view);
  const mend =
    stalls.length > 0
      ? step('repair', 'Get that conversion webhook running again, and the garbage collector goes on by itself.')
      : step('inspect', "Look for the garbage collector's errors in kube-controller-manager's log.");
  const byHand = deleteFewStep('Or delete the dependents yourself, which shows any refusal', dependents);
  return { evidence: [late, ...stalls], steps: [mend, byHand] };
}
