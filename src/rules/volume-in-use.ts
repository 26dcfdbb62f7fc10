import { lookUpImpactInReview } from '../evidence/impact/impact.ts';
import { someClaimHolders } from '../evidence/pods/pods-of.ts';
import type { Disk } from '../impact/types.ts';
import { type Request, targetOf } from '../kube/admission/request.ts';
import { type Metadata, nameOf, type Pod, readObject, type Volume } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { isFinished } from '../kube/pods/pod.ts';
import { retainCommand } from '../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, wasCutShort } from '../kube/view.ts';
import { listNames } from '../util/text.ts';
import { parseTime } from '../util/time.ts';
import type { Aside, Rule } from './rule.ts';
import { deletesOf, isFirstDelete } from './shared/deletes.ts';
import { toKeepData } from './shared/wording.ts';

function claimBehind(request: Request): Pick<Metadata, 'namespace' | 'name'> {
  if (request.kind !== 'PersistentVolume') return request;
  const volume = request.oldObject as Volume;
  // In any other phase claimRef is a leftover, and a new PVC may have taken that name.
  return (volume.status?.phase ?? 'Bound') === 'Bound' ? (volume.spec?.claimRef ?? {}) : {};
}

function describe(pod: Pod): string {
  return isFinished(pod) ? `finished pod ${nameOf(pod)}` : `pod ${nameOf(pod)}`;
}

/** The disk that this delete destroys, if any. Dependents do not affect that, so none is looked up. */
async function destroyedDisk({ kind, oldObject }: Request, view: ClusterView): Promise<Disk | undefined> {
  const object = readObject(kind as 'PersistentVolume' | 'PersistentVolumeClaim', oldObject);
  const { disks } = await lookUpImpactInReview({ type: 'delete', object, propagation: 'orphan' }, view);
  return disks.find(({ certain }) => certain);
}

function fixFor(pods: readonly Pod[], namespace: string | undefined): string {
  return pods.length > 0 && pods.length <= 3 && pods.every(isFinished)
    ? `Delete the finished pods: ${kubectl(namespace, 'delete', 'pod', ...pods.map(nameOf))}`
    : 'To let the delete finish, scale down or delete the pods that use it.';
}

export const volumeInUse: Rule = {
  id: 'volume-in-use',
  summary: 'A PVC or PV that pods use stays Terminating. It is deleted without notice once they are gone.',
  action: 'warn',
  triggers: [deletesOf('', 'persistentvolumeclaims', 'persistentvolumes')],

  async check(request, { view }) {
    const { namespace, name } = isFirstDelete(request) ? claimBehind(request) : {};
    if (!name) return [];
    const isVolume = request.kind === 'PersistentVolume';
    const [holders, disk] = await Promise.all([
      someClaimHolders(name, namespace, view, isVolume ? undefined : request.oldObject),
      destroyedDisk(request, view),
    ]);
    // A Terminating pod is part of an ordinary teardown, unless its grace period has passed.
    const overdue = ({ metadata }: Pod): boolean => (parseTime(metadata.deletionTimestamp) ?? 0) < view.now();
    const pods = itemsIn(holders).filter(overdue);
    if (pods.length === 0 && !wasCutShort(holders)) return [];
    const what = (aside: Aside): string =>
      isVolume ? `PV ${request.name}${aside([`PVC ${namespace}/${name}`])}` : `PVC ${targetOf(request)}`;
    const users = pods.length > 0 ? listNames(pods.map(describe)) : 'any pod';
    const loss = disk ? ' Then its disk will be destroyed.' : '';
    return {
      message: (aside) => `${what(aside)} will stay Terminating while in use by ${users}.${loss}`,
      ...(disk ? toKeepData(retainCommand(disk.persistentVolume)) : { fix: fixFor(pods, namespace) }),
      onlyWarn: pods.length > 0 ? undefined : 'lookup',
    };
  },
};
