// A ghost is a pod that is gone from the API, but whose processes still run on a node.

import { type NodeReport, nameOf, type Pod, uidsOf } from '../../kube/kinds.ts';
import { isAlive, isStatic, liveProcesses, type ReportedPod, type ReportStatus } from '../../kube/nodes/node-report.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { type ClusterView, found, itemsIn, type ListLookup, objectIn, type Query } from '../../kube/view.ts';
import { flatMapAsync, mapAsync } from '../../util/concurrent.ts';
import { parseTime } from '../../util/time.ts';
import { fenceOf, fenceTime, lookUpNode } from '../nodes/node-facts.ts';
import { isFromAnotherBoot, whyIgnored } from '../nodes/node-report.ts';
import { podsOnNode } from './pods-of.ts';

export interface Ghost {
  readonly node: string;
  readonly status: ReportStatus;
  readonly pod: ReportedPod;
  /** Another pod of the same name, which has been given a node. */
  readonly twin: Pod | undefined;
  /** Less than `certain` where it may only have been left out of a file. */
  readonly confidence: 'certain' | 'likely' | 'doubtful';
  /** The report is too old to show that it still runs. */
  readonly stale: boolean;
}

/** An agent marks its ghosts. `inspect` knows no cluster, so its pods are compared with those that we can see. */
async function suspectsIn(
  node: string,
  { source, pods = [] }: ReportStatus,
  view: ClusterView,
): Promise<ReportedPod[]> {
  const alive = pods.filter((pod) => isAlive(pod) && !isStatic(pod));
  if (source !== 'inspect') return alive.filter(({ ghost }) => ghost);
  const uids = uidsOf(itemsIn(await podsOnNode(node, view)));
  return alive.filter(({ uid }) => !uids.has(uid));
}

/** A ghost in an old report may still run, unless the machine has rebooted or was powered off since. */
async function mayStillRun(report: NodeReport, view: ClusterView): Promise<boolean> {
  const node = await lookUpNode(nameOf(report), view);
  const fence = fenceOf(node, false);
  const fencedSince = fence && (fenceTime(node, fence) ?? 0) > (parseTime(report.status?.collectedAt) ?? 0);
  return !fencedSince && !isFromAnotherBoot(report, node.object);
}

async function ghostsIn(report: NodeReport, view: ClusterView, withStale: boolean): Promise<Ghost[]> {
  const [node, { status = {} }] = [nameOf(report), report];
  const suspects = await suspectsIn(node, status, view);
  if (suspects.length === 0) return [];
  const stale = whyIgnored(report, objectIn(await view.get('Node', node)), view.now()) !== undefined;
  if (stale && !(withStale && (await mayStillRun(report, view)))) return [];
  const ghostOf = async (pod: ReportedPod): Promise<Ghost[]> => {
    const sameName = pod.name && pod.namespace ? objectIn(await view.get('Pod', pod.name, pod.namespace)) : undefined;
    if (sameName && sameName.metadata.uid === pod.uid) return [];
    // A healthy pod has no process that outlives SIGKILL.
    const unproven = liveProcesses(pod).some(({ killed }) => killed) ? 'likely' : 'doubtful';
    const confidence = pod.ghost || sameName ? 'certain' : unproven;
    return [{ node, status, pod, confidence, stale, twin: sameName && isActive(sameName) ? sameName : undefined }];
  };
  return flatMapAsync(suspects, ghostOf);
}

/** `query` chooses the reports. Old reports are skipped unless `withStale` is set. */
export async function findGhosts(
  view: ClusterView,
  query: Query = {},
  { withStale = false } = {},
): Promise<ListLookup<Ghost>> {
  const reports = await view.list('NodeReport', query);
  if (reports.state === 'unknown') return { ...reports, partial: [] };
  const ghosts = await mapAsync(reports.value, (report) => ghostsIn(report, view, withStale));
  return found(ghosts.flat());
}
