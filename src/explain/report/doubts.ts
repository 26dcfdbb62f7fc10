import type { ReportDoubt } from '../../diagnosis/report/proof.ts';

/** Completes "The report shows no process, but ...". */
export function describeReportDoubt({ code, name }: ReportDoubt): string {
  return {
    malformed: 'a field of the report has the wrong type',
    'boot-id': "the report's boot ID could not be matched with the Node's",
    ahead: 'the report is dated later than the rest of the evidence',
    behind: "the report is older than the pod's last change",
    'no-cgroup': "no container's cgroup was found",
    'nfs-writes': 'the node may still have unsent writes for an NFS server that is not answering',
    'mounts-unread': "the node's mounts could not all be read, so it may still have unsent writes for an NFS server",
    'no-security-context': 'the file does not say whether the pod is privileged',
    'runtime-class': `RuntimeClass ${name} may run its processes elsewhere`,
    privileged: `container ${name} is privileged enough to leave its cgroup`,
    'host-path': `the pod could use hostPath ${name} to start a process outside its cgroup`,
    'containers-unread': "the pod's containers cannot be read",
    'may-start': `container ${name} may be about to start`,
  }[code];
}
