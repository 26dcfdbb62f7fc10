// An object whose finalizer protects it for as long as other objects need it.

import type { Protection } from '../../evidence/controllers/protection.ts';
import { fullName, isKind, isTerminating, type KubeObject, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { some } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { evidence, type Step, step } from '../types.ts';
import { offerRemoval, type RemovalFacts } from './finalizer-removal.ts';
import { type Hold, isPending, type Tracer } from './hold.ts';

const MAX_NAMED = 5;

function describe(user: KubeObject): string {
  if (isKind(user, 'PersistentVolumeClaim')) return `PVC ${fullName(user)}`;
  if (!isKind(user, 'IPAddress')) return labelOfObject(user);
  const { namespace, name } = user.spec?.parentRef ?? {};
  return `IPAddress ${nameOf(user)}${name ? ` (Service ${namespace}/${name})` : ''}`;
}

function wayOut(object: KubeObject, finalizer: string): Step {
  const owner = finalizerRowOf(finalizer)?.whileExists;
  if (owner) {
    const text = `Leave it: it stays usable, and goes only when the ${owner.kind} is deleted. To see the ${owner.kind}`;
    return step('wait', text, kubectl(object.metadata.namespace, 'get', owner.kind.toLowerCase()));
  }
  if (!isKind(object, 'ServiceCIDR'))
    return step('repair', 'Set spec.volumeAttributesClassName of those PVCs and PVs to another class.');
  const text = 'Create another ServiceCIDR that covers those addresses, or create the Services again. To list them';
  return step('repair', text, kubectl(undefined, 'get', 'ipaddresses'));
}

/** Its controller is not the problem, so nothing is said of it. */
export async function holdByProtection(
  object: KubeObject,
  finalizer: string,
  { cost, waitsFor, unread }: Protection,
  tracer: Tracer,
): Promise<Hold> {
  const heldBy = (await tracer.follow(waitsFor.filter(isTerminating))).filter(isPending);
  const onlyWaits = heldBy.length > 0 && heldBy.length === waitsFor.length;
  const doNot = step('do-not', `Do not remove ${finalizer} by hand: that ${cost}.`);
  const names = some(waitsFor.map(describe), MAX_NAMED);
  return {
    cause: names ? 'held-by-dependent' : 'content-finalizer',
    summary: `Its finalizer ${finalizer} ${names ? `waits for ${names}` : 'stays while other objects need it'}.`,
    evidence: unread ? [evidence('lookup', `Could not list ${unread}, which it may wait for.`)] : [],
    steps: onlyWaits ? [] : [wayOut(object, finalizer), doNot],
    onlyWaits,
    heldBy,
  };
}

/** Its controller removes the finalizer only while it deletes the object that needed this one, and that has gone. */
export function holdOfLeftOver(object: KubeObject, finalizer: string, facts: RemovalFacts): Hold {
  const { owner, whileExists } = finalizerRowOf(finalizer) ?? {};
  const lead = `If you do not plan to restore the ${whileExists?.kind}`;
  return {
    cause: 'content-finalizer',
    summary: `It has the finalizer ${finalizer}. No ${whileExists?.kind} is left, so ${owner} will not remove it.`,
    signature: JSON.stringify([object.metadata.namespace, object.metadata.finalizers]),
    steps: [offerRemoval(object, finalizer, lead, facts)],
  };
}
