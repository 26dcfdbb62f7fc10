import { lookUpImpactInReview } from '../evidence/impact/review-impact.ts';
import { someClaimHolders } from '../evidence/pods/pods-of.ts';
import type { Disk } from '../impact/types.ts';
import { type Request, targetOf } from '../kube/admission/request.ts';
import { isTerminating, nameOf, type Pod, readObject, type Volume } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { isFinished } from '../kube/pods/pod.ts';
import { retainCommand } from '../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, wasCutShort } from '../kube/view.ts';
import { some } from '../util/text.ts';
import { parseTime } from '../util/time.ts';
import type { Aside, Rule } from './rule.ts';

function claimBehind(request: Request): { namespace?: string | undefined; name?: string | undefined } {
  if (request.kind !== 'PersistentVolume') return request;
  const volume = request.oldObject as Volume;
  // In any other phase claimRef is a leftover, and a new claim may have taken that name.
  return (volume.status?.phase ?? 'Bound') === 'Bound' ? (volume.spec?.claimRef ?? {}) : {};
}

function describe(pod: Pod): string {
  return isFinished(pod) ? `finished pod ${nameOf(pod)}` : nameOf(pod);
}

/** The disk that goes with this PVC or PV, if one does. Dependents have no bearing on that, so none is looked for. */
async function doomedDisk({ kind, oldObject }: Request, view: ClusterView): Promise<Disk | undefined> {
  const object = readObject(kind as 'PersistentVolume' | 'PersistentVolumeClaim', oldObject);
  const { disks } = await lookUpImpactInReview({ type: 'delete', object, propagation: 'orphan' }, view);
  return disks.find(({ certain }) => certain);
}

function fixFor(pods: readonly Pod[], namespace: string | undefined, doomed: Disk | undefined): string {
  if (doomed) return `To keep the data, run now: ${retainCommand(doomed.persistentVolume)}`;
  return pods.length > 0 && pods.length <= 3 && pods.every(isFinished)
    ? `Run: ${kubectl(namespace, 'delete', 'pod', ...pods.map(nameOf))}`
    : 'Scale down or delete what uses it first.';
}

export const volumeInUse: Rule = {
  id: 'volume-in-use',
  summary: 'A claim or volume that pods hold stays Terminating, and then goes without notice when they do.',
  action: 'warn',
  triggers: [{ group: '', resources: ['persistentvolumeclaims', 'persistentvolumes'], operations: ['DELETE'] }],

  async check(request, { view }) {
    const { namespace, name } = request.oldObject && !isTerminating(request.oldObject) ? claimBehind(request) : {};
    if (!name) return [];
    const isVolume = request.kind === 'PersistentVolume';
    const [holders, doomed] = await Promise.all([
      someClaimHolders(name, namespace, view, isVolume ? undefined : request.oldObject),
      doomedDisk(request, view),
    ]);
    // A pod that is already on its way out is part of an ordinary teardown, unless it has overstayed.
    const overdue = ({ metadata }: Pod): boolean => (parseTime(metadata.deletionTimestamp) ?? 0) < view.now();
    const pods = itemsIn(holders).filter(overdue);
    if (pods.length === 0 && !wasCutShort(holders)) return [];
    const what = (aside: Aside): string =>
      isVolume ? `Volume ${request.name}${aside([`claim ${namespace}/${name}`])}` : `Claim ${targetOf(request)}`;
    const held = pods.length > 0 ? some(pods.map(describe)) : 'any pod';
    return {
      message: (aside) =>
        `${what(aside)} will stay Terminating while it is held by ${held}${doomed ? ', and then its disk will be destroyed' : ''}.`,
      fix: fixFor(pods, namespace, doomed),
      onlyWarn: pods.length > 0 ? undefined : 'lookup',
    };
  },
};
