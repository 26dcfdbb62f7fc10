import { failingConditions } from '../../evidence/objects/complaints.ts';
import { apiResourceIn, typeIn } from '../../kube/discovery.ts';
import { fullName, isTerminating, type ObjectOf } from '../../kube/kinds.ts';
import { itemsIn, omitted } from '../../kube/view.ts';
import { plural, some } from '../../util/text.ts';
import { gap, quoted } from '../phrases.ts';
import { holdByDeadWebhook, holdNamedIn } from './admission.ts';
import { holdByFinalizers } from './finalizers.ts';
import { type Hold, type Tracer, withEvidence } from './hold.ts';

/** A CRD goes once its instances have. */
export async function holdOnDefinition(crd: ObjectOf<'CustomResourceDefinition'>, tracer: Tracer): Promise<Hold> {
  const resource = apiResourceIn(crd);
  const instances = resource ? await tracer.view.list(typeIn(resource)) : omitted('it serves no version');
  const holders = itemsIn(instances).filter((each) => isTerminating(crd) || isTerminating(each));
  const said = failingConditions(crd);
  const messages = [
    ...said.map(({ message }) => message),
    ...(instances.state === 'unknown' ? [instances.reason] : []),
  ];
  const evidence = [...said.slice(0, 2).map((each) => quoted(each)), ...gap('its instances', instances)];
  const live = holders.find((each) => !isTerminating(each));
  const write = 'the deletion of its instances';
  const refused =
    (live && (await holdByDeadWebhook(live, { operation: 'DELETE', write }, tracer.view))) ??
    (await holdNamedIn(messages, write, tracer.view));
  if (refused && isTerminating(crd)) return withEvidence(refused, evidence);
  if (holders.length === 0) return withEvidence(await holdByFinalizers(crd, tracer), gap('its instances', instances));
  return {
    cause: 'held-by-dependent',
    summary: `It waits for ${plural(holders.length, 'instance')}: ${some(holders.map(fullName))}.`,
    state: 'has instances that are being deleted',
    evidence,
    heldBy: await tracer.follow(holders),
    onlyWaits: true,
  };
}
