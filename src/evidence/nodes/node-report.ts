// Which NodeReports can be trusted. Admission ties a report to its node, and the rest is checked here.
import type { Node, NodeReport, Pod } from '../../kube/kinds.ts';
import type { ReportedPod, ReportStatus } from '../../kube/nodes/node-report.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { type Lookup, objectIn } from '../../kube/view.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';

/** An agent writes at least every 40 seconds while it has something to report. */
export const REPORT_LIFETIME = 2 * MINUTE;

export interface PodReport {
  readonly report: NodeReport;
  readonly status: ReportStatus;
  readonly collectedAt: number;
  /** Undefined where the report does not have the pod, which shows nothing. */
  readonly pod: ReportedPod | undefined;
}

export function isFromAnotherBoot({ status }: NodeReport, node: Node | undefined): boolean {
  const bootId = node?.status?.nodeInfo?.bootID;
  return Boolean(bootId && status?.bootID && bootId !== status.bootID);
}

/** Completes "The report ...", where it is to be ignored. */
export function whyIgnored(report: NodeReport, node: Node | undefined, now: number): string | undefined {
  const collectedAt = parseTime(report.status?.collectedAt);
  if (collectedAt === undefined) return 'has no timestamp';
  if (isFromAnotherBoot(report, node)) return 'is from another boot, or another machine';
  if (now - collectedAt <= REPORT_LIFETIME) return undefined;
  return `is ${formatDuration(now - collectedAt)} old, and a report expires after ${formatDuration(REPORT_LIFETIME)}`;
}

/** `containerd://ID` to the ID that names a cgroup. */
export function bareId(containerID: string | undefined): string | undefined {
  return containerID?.split('://').at(-1) || undefined;
}

/** A container that the pod's status lists is not the sandbox, even if it looked like one on the node. */
function withoutFalseSandbox(seen: ReportedPod, pod: Pod): ReportedPod {
  const ids = new Set(statusesOf(pod).flatMap(({ containerID }) => bareId(containerID) ?? []));
  const containers = seen.containers?.map(({ role, ...rest }) =>
    role === 'sandbox' && ids.has(rest.id ?? '') ? rest : { ...rest, role },
  );
  return { ...seen, containers };
}

export function podReportOf(
  pod: Pod,
  lookup: Lookup<NodeReport>,
  node: Node | undefined,
  now: number,
): PodReport | undefined {
  const report = objectIn(lookup);
  if (!report?.status || report.metadata.name !== pod.spec?.nodeName || whyIgnored(report, node, now)) return undefined;
  const { status } = report;
  const seen = status.pods?.find(({ uid }) => uid && uid === pod.metadata.uid);
  return {
    report,
    status,
    collectedAt: parseTime(status.collectedAt) ?? 0,
    pod: seen && withoutFalseSandbox(seen, pod),
  };
}
