// A ghost in a report that is too old to rely on. Nothing shows that it has ended.
import type { Ghost } from '../../evidence/pods/ghosts.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { liveProcesses } from '../../kube/nodes/node-report.ts';
import { sanitize, some } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { ago } from '../phrases.ts';
import { processName } from '../report/finding.ts';
import { diagnoseGhost } from '../report/ghost.ts';
import { type Diagnosis, step } from '../types.ts';
import { cleaned } from './diagnose.ts';

/** It has no command that kills: the PIDs in an old report may belong to other processes by now. */
export function diagnoseStaleGhost(ghost: Ghost, now: number): Diagnosis {
  const { node, status, pod, twin } = ghost;
  const diagnosis = diagnoseGhost(ghost, now);
  const collectedAt = parseTime(status.collectedAt);
  const when = collectedAt === undefined ? 'has no time' : `was made ${ago(collectedAt, now)}`;
  const processes = liveProcesses(pod).map(processName);
  const seen = [
    `Its UID was ${pod.uid}.`,
    ...(processes.length > 0 ? [`It ran as process ${some(processes)}.`] : []),
    ...(twin ? [`Its successor is on ${twin.spec?.nodeName}, so two copies may be running.`] : []),
  ];
  const refresh =
    status.source === 'inspect'
      ? step('inspect', `Run inspect on ${node} again, and ask with the new report.`)
      : step(
          'inspect',
          `Find out why the graceguard agent on ${node} stopped reporting, and then ask again`,
          kubectl(undefined, 'get', 'pods', '-A', '--field-selector', `spec.nodeName=${node}`),
        );
  const { evidence, nextSteps } = cleaned([{ source: `NodeReport/${node}`, text: seen.join(' ') }], [refresh]);
  return {
    ...diagnosis,
    stuck: false,
    stuckAt: undefined,
    cause: 'cannot-tell',
    headline: sanitize(`pod/${diagnosis.name} is gone from the API, and may still run on ${node}`),
    summary: sanitize(`The last NodeReport of ${node} shows this ghost, but the report ${when}.`),
    evidence,
    nextSteps,
  };
}
