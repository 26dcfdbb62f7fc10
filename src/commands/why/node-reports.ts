// What `why` takes from NodeReports besides a pod's own diagnosis.

import { diagnoseStaleGhost } from '../../diagnosis/pods/stale-ghost.ts';
import { bareScene } from '../../diagnosis/report/finding.ts';
import { diagnoseGhost } from '../../diagnosis/report/ghost.ts';
import { daemonFaults } from '../../diagnosis/report/processes.ts';
import type { Chain } from '../../diagnosis/types.ts';
import { whyIgnored } from '../../evidence/nodes/node-report.ts';
import { findGhosts } from '../../evidence/pods/ghosts.ts';
import { nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { plural, sanitize, some } from '../../util/text.ts';

/** A ghost whose namespace is not known is listed in every namespace. */
export async function ghostsIn(
  namespace: string | undefined,
  view: ClusterView,
): Promise<{ chains: Chain[]; notes: string[] }> {
  const all = itemsIn(await findGhosts(view, {}, { withStale: true }));
  const ghosts = all.filter(({ pod }) => !namespace || (pod.namespace ?? namespace) === namespace);
  const doubtful = ghosts
    .filter(({ confidence }) => confidence === 'doubtful')
    .map(({ pod, node }) => `${pod.name ?? pod.uid} on ${node}`);
  const note = `The files lack ${plural(doubtful.length, 'running pod')} (${some(doubtful)}). Any that the cluster lacks too is a ghost.`;
  return {
    chains: ghosts
      .filter(({ confidence }) => confidence !== 'doubtful')
      .map((ghost) => (ghost.stale ? diagnoseStaleGhost : diagnoseGhost)(ghost, view.now()))
      .map((diagnosis) => ({ diagnosis, heldBy: [], ownSteps: true })),
    notes: doubtful.length > 0 ? [note] : [],
  };
}

/** A stopped runtime or kubelet strands the next pod that is deleted there, even if none is stuck yet. */
export async function stoppedDaemons(view: ClusterView): Promise<string[]> {
  const notes = itemsIn(await view.list('NodeReport')).map(async (report) => {
    const name = nameOf(report);
    const faults = daemonFaults(bareScene(name, report.status ?? {}));
    if (faults.length === 0 || whyIgnored(report, objectIn(await view.get('Node', name)), view.now())) return [];
    return faults.map(({ text }) => sanitize(`Node ${name}: ${text}`));
  });
  return (await Promise.all(notes)).flat();
}

/** Someone who passes the output of `inspect` should hear when it was of no use. */
export async function ignoredReports(view: ClusterView): Promise<string[]> {
  const reports = itemsIn(await view.list('NodeReport')).filter(({ status }) => status?.source === 'inspect');
  const notes = reports.map(async (report) => {
    const name = nameOf(report);
    const node = await view.get('Node', name);
    const misnamed =
      node.state === 'absent' && !node.proven ? 'names no Node in the files. Check inspect --node' : undefined;
    const reason = whyIgnored(report, objectIn(node), view.now());
    return reason
      ? [`The report of ${name} ${reason}, so it was ignored.`]
      : misnamed
        ? [`The report of ${name} ${misnamed}.`]
        : [];
  });
  return (await Promise.all(notes)).flat();
}
