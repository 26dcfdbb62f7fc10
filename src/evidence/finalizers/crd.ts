import { apiResourceIn, typeIn } from '../../kube/discovery.ts';
import { isTerminating, type KubeObject } from '../../kube/kinds.ts';
import { itemsIn, type ListLookup, omitted } from '../../kube/view.ts';
import { gatherDeadWebhook, gatherRefusalNamedIn, type RefusedWrite } from '../admission/refusals.ts';
import type { Crd } from '../admission/webhooks.ts';
import { failingConditions } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { type FinalizerFacts, gatherFinalizerFacts } from './facts.ts';

export interface CrdFacts {
  readonly crd: Crd;
  readonly list: ListLookup<KubeObject>;
  /** The custom resources that are being deleted, or must be. */
  readonly instances: readonly KubeObject[];
  readonly refused?: RefusedWrite | undefined;
  /** Read only if nothing else blocks the CRD. */
  readonly own?: FinalizerFacts | undefined;
}

export async function gatherCrdFacts(crd: Crd, reader: Reader): Promise<CrdFacts> {
  const { view } = reader;
  const resource = apiResourceIn(crd);
  const list = resource ? await view.list(typeIn(resource)) : omitted('the CRD serves no version');
  const instances = itemsIn(list).filter((each) => isTerminating(crd) || isTerminating(each));
  const undeleted = instances.find((each) => !isTerminating(each));
  const errors = [...failingConditions(crd).map(({ message }) => message), list.state === 'unknown' ? list.reason : ''];
  const refused = isTerminating(crd)
    ? ((undeleted && (await gatherDeadWebhook(undeleted, 'DELETE', view))) ??
      (await gatherRefusalNamedIn(errors, view)))
    : undefined;
  const own = refused || instances.length > 0 ? undefined : await gatherFinalizerFacts(crd, reader);
  return { crd, list, instances, refused, own };
}
