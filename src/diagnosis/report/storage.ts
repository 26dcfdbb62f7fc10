import type { ReportedMount, ReportedPod } from '../../kube/nodes/node-report.ts';
import type { PodProcess } from './findings.ts';
import { isUnanswered } from './proof.ts';

/** The kernel functions in which a write waits while its filesystem is frozen. */
const FROZEN = /^(percpu_rwsem_wait|__sb_start_write|percpu_down_read)/;

export function isRemote({ type = '' }: ReportedMount): boolean {
  return /^(nfs4?|cifs|smb3|ceph|lustre|9p|virtiofs)$/.test(type);
}

export interface StorageWait {
  readonly frozen: boolean;
  /** The mount to repair, if that is clear. */
  readonly mount: ReportedMount | undefined;
  /** If the report names no mount: the mounts that it could be, and whether they show a fault themselves. */
  readonly guess?: { readonly suspects: readonly ReportedMount[]; readonly likely: boolean };
}

export function storageWaitOf({ process: { blocked = {} }, container }: PodProcess, pod: ReportedPod): StorageWait {
  const frozen = FROZEN.test(blocked.wchan ?? '');
  if (blocked.mount) return { frozen, mount: blocked.mount };
  // A process that blocks while it exits, in the flush of its last close, has already given up its own mounts.
  const ofPod = pod.mounts?.filter(({ type = '' }) => !/^(tmpfs|ramfs|hugetlbfs)$/.test(type)) ?? [];
  const mounts = container?.mounts?.length ? container.mounts : ofPod;
  const faulty = mounts.filter((one) => (frozen ? !isRemote(one) : isUnanswered(one) || one.waiting));
  const likely = faulty.length > 0;
  const suspects = likely ? faulty : mounts;
  const isClear = suspects.length === 1 || (!frozen && likely);
  return { frozen, mount: isClear ? suspects[0] : undefined, guess: { suspects, likely } };
}
