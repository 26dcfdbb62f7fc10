import { podsHoldingClaim } from '../diagnosis/pods-of.ts';
import { isTerminating, nameOf, type Pod, type Volume } from '../model/kinds.ts';
import { isFinished } from '../model/pod.ts';
import { type Request, targetOf } from '../model/request.ts';
import { kubectl, some } from '../model/text.ts';
import { itemsIn } from '../model/view.ts';
import type { Rule } from './rule.ts';

function claimBehind(request: Request): { namespace?: string | undefined; name?: string | undefined } {
  if (request.kind !== 'PersistentVolume') return request;
  const volume = request.oldObject as Volume;
  // In any other phase claimRef is a leftover, and a new claim may have taken that name.
  return (volume.status?.phase ?? 'Bound') === 'Bound' ? (volume.spec?.claimRef ?? {}) : {};
}

function describe(pod: Pod): string {
  return isFinished(pod) ? `finished pod ${nameOf(pod)}` : nameOf(pod);
}

export const volumeInUse: Rule = {
  id: 'volume-in-use',
  summary: 'A claim or volume that pods hold stays Terminating, and then goes without notice when they do.',
  action: 'warn',
  triggers: [{ group: '', resources: ['persistentvolumeclaims', 'persistentvolumes'], operations: ['DELETE'] }],

  async check(request, { view }) {
    if (!request.oldObject || isTerminating(request.oldObject)) return [];
    const { namespace, name } = claimBehind(request);
    // A pod that is already on its way out is part of an ordinary teardown, unless it has overstayed.
    const overdue = ({ metadata }: Pod): boolean =>
      !metadata.deletionTimestamp || Date.parse(metadata.deletionTimestamp) < view.now();
    const pods = name ? itemsIn(await podsHoldingClaim(name, namespace, view)).filter(overdue) : [];
    if (pods.length === 0) return [];
    const what =
      request.kind === 'PersistentVolume'
        ? `Volume ${request.name} (claim ${namespace}/${name})`
        : `Claim ${targetOf(request)}`;
    return [
      {
        message: `${what} will stay Terminating while it is held by ${some(pods.map(describe))}.`,
        fix:
          pods.length <= 3 && pods.every(isFinished)
            ? `Run: ${kubectl(namespace, 'delete', 'pod', ...pods.map(nameOf))}`
            : 'Scale down or delete what uses it first.',
      },
    ];
  },
};
