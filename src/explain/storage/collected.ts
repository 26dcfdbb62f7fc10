// A PVC or a PV that the garbage collector deleted, though nobody may have meant that.

import type { LostOwner } from '../../evidence/storage/owners.ts';
import { type Step, step } from '../explanation.ts';

const HOW = {
  replaced: 'was deleted, and created again with a new UID',
  stale: 'was not found, and the deletion began just after this object was created',
  unread: 'could not be looked up, and the deletion began just after this object was created',
  gone: 'was not found',
};

export function describeCollection({ reference: { kind, name }, how }: LostOwner): string {
  const so = how === 'unread' ? 'If that owner is gone,' : 'So';
  return `Its owner, ${kind} ${name}, ${HOW[how]}. ${so} the garbage collector probably deleted it, and not a person.`;
}

export function collectionStep({ reference: { kind = '' }, how }: LostOwner): Step {
  const policy = /^(StatefulSet|Pod)$/.test(kind)
    ? ' For a StatefulSet, set persistentVolumeClaimRetentionPolicy to Retain.'
    : '';
  const check = how === 'unread' ? ` Check that the ${kind} is gone.` : '';
  const cure =
    how === 'stale' || how === 'unread'
      ? 'Upgrade or fix what created it, such as a restore or an operator, so that it copies no old ownerReferences.'
      : `Upgrade or configure the operator or chart that made the ${kind} its owner, so that it no longer does.${policy}`;
  return step(
    'repair',
    `If you need the data, delete nothing more.${check} ${cure} Remove that owner reference from similar objects.`,
  );
}
