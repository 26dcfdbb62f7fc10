import { processFindings } from '../../diagnosis/report/findings.ts';
import { whyIgnored } from '../../evidence/nodes/node-report.ts';
import { findGhosts } from '../../evidence/pods/ghosts.ts';
import type { Answer } from '../../explain/explanation.ts';
import { describeFinding } from '../../explain/report/findings.ts';
import { explainGhost } from '../../explain/report/ghost.ts';
import { nameOf } from '../../kube/kinds.ts';
import { platformOf } from '../../kube/nodes/platform.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { listNames, plural, sanitize } from '../../util/text.ts';

/** A ghost whose namespace is not known is listed in every namespace. */
export async function ghostsIn(
  namespace: string | undefined,
  view: ClusterView,
): Promise<{ graphs: Answer[]; notes: string[] }> {
  const all = itemsIn(await findGhosts(view, {}, { withStale: true }));
  const ghosts = all.filter(({ pod }) => !namespace || (pod.namespace ?? namespace) === namespace);
  const doubtful = ghosts
    .filter(({ confidence }) => confidence === 'doubtful')
    .map(({ pod, node }) => `${pod.name ?? pod.uid} on ${node}`);
  const note =
    `The files do not have ${plural(doubtful.length, 'running pod')} (${listNames(doubtful)}). ` +
    'If the cluster does not have one either, that pod was force-deleted and still runs.';
  return {
    graphs: ghosts
      .filter(({ confidence }) => confidence !== 'doubtful')
      .map((ghost) => ({ diagnosis: explainGhost(ghost, view.now()), heldBy: [], ownSteps: true })),
    notes: doubtful.length > 0 ? [note] : [],
  };
}

/** A stopped runtime or kubelet blocks the next pod that is deleted there, even if none is stuck yet. */
export async function stoppedDaemons(view: ClusterView): Promise<string[]> {
  return flatMapAsync(itemsIn(await view.list('NodeReport')), async (report) => {
    const name = nameOf(report);
    const scene = { node: name, platform: platformOf(undefined), status: report.status ?? {}, seen: {} };
    const faults = processFindings(scene.status);
    if (faults.length === 0 || whyIgnored(report, objectIn(await view.get('Node', name)), view.now())) return [];
    return faults.map((fault) => sanitize(`Node ${name}: ${describeFinding(scene, fault).text}`));
  });
}

/** Someone who passes the output of `inspect` should hear when it was of no use. */
export async function ignoredReports(view: ClusterView): Promise<string[]> {
  const reports = itemsIn(await view.list('NodeReport')).filter(({ status }) => status?.source === 'inspect');
  return flatMapAsync(reports, async (report) => {
    const name = nameOf(report);
    const node = await view.get('Node', name);
    const reason = whyIgnored(report, objectIn(node), view.now());
    if (reason) return [`The report of ${name} ${reason}, so it was ignored.`];
    const isMisnamed = node.state === 'absent' && !node.proven;
    return isMisnamed ? [`The report of ${name} names no Node in the files. Check inspect --node.`] : [];
  });
}
