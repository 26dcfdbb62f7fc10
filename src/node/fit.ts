// Keeps a report within a size, by leaving out the pods that look healthiest.
import { gunzipSync, gzipSync } from 'node:zlib';
import { isAlive, liveProcesses, type ReportedPod, type ReportStatus } from '../kube/nodes/node-report.ts';
import { plural } from '../util/text.ts';
import { relevanceOf } from './containers.ts';

export const MAX_REPORT_BYTES = 256 * 1024;
/** The kubelet keeps no more of a container's termination message. */
const MAX_MESSAGE_BYTES = 4096;

function urgencyOf(pod: ReportedPod): number {
  const hasCgroup = pod.cgroup ? 2 : 0;
  return isAlive(pod) ? Math.max(1, ...liveProcesses(pod).map((one) => 2 * relevanceOf(one))) : hasCgroup;
}

/** Keeps every container, so the evidence that a pod has or has not stopped is unchanged. */
function abridged(pod: ReportedPod): ReportedPod {
  const containers = pod.containers?.map((one) => ({
    ...one,
    processes: one.processes?.slice(0, 1),
    mounts: one.mounts?.slice(0, 2),
  }));
  return { ...pod, containers, mounts: pod.mounts?.slice(0, 4) };
}

function fitted(status: ReportStatus, fits: (status: ReportStatus) => boolean): ReportStatus {
  if (fits(status)) return status;
  const pods = (status.pods ?? []).toSorted((a, b) => urgencyOf(b) - urgencyOf(a)).map(abridged);
  for (let count = pods.length; ; count = Math.floor(count * 0.8)) {
    const detail = `to keep the report small, some detail and ${plural(pods.length - count, 'pod')} were left out`;
    const smaller = { ...status, gaps: [...(status.gaps ?? []), { code: 'size', detail }], pods: pods.slice(0, count) };
    if (count === 0 || fits(smaller)) return smaller;
  }
}

export function fitReport(status: ReportStatus): ReportStatus {
  return fitted(status, (candidate) => Buffer.byteLength(JSON.stringify(candidate)) <= MAX_REPORT_BYTES);
}

/** A termination message reaches the API even where the API server has no route to the kubelet for logs. */
export function toTerminationMessage(status: ReportStatus): string {
  const pack = (candidate: ReportStatus): string => gzipSync(JSON.stringify(candidate)).toString('base64');
  return pack(fitted(status, (candidate) => pack(candidate).length <= MAX_MESSAGE_BYTES));
}

export function fromTerminationMessage(message: string): unknown {
  return JSON.parse(gunzipSync(Buffer.from(message, 'base64'), { maxOutputLength: MAX_REPORT_BYTES }).toString());
}
