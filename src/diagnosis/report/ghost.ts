import type { Ghost } from '../../evidence/pods/ghosts.ts';
import { fullName } from '../../kube/kinds.ts';
import { liveProcesses } from '../../kube/nodes/node-report.ts';
import { sanitize, some } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { ago } from '../phrases.ts';
import { cleaned } from '../pods/diagnose.ts';
import type { Diagnosis, Step } from '../types.ts';
import { bareScene, killCommand, processName, type Scene, stepOn } from './finding.ts';
import { daemonFaults, processFaults } from './processes.ts';

const ONLY_FROM_FILES =
  'That it is gone rests on the files, which lack it. If the cluster still has a pod with this UID, it is only stuck: ask about that pod.';

function summaryOf({ node, pod, twin }: Ghost): string {
  const processes = liveProcesses(pod).map(processName);
  const runs = `still runs on ${node}${processes.length > 0 ? `, as process ${some(processes)}` : ''}`;
  if (!twin) return `The pod is gone from the API, as after a force delete, but it ${runs}.`;
  return `Two copies of ${fullName(twin)} may be running: one that is gone from the API ${runs}, and its successor is on ${twin.spec?.nodeName}.`;
}

function endProcesses(scene: Scene): Step {
  const commands = liveProcesses(scene.pod).flatMap((process) => killCommand('9', process) ?? []);
  return stepOn(scene, 'repair', 'end its processes', commands.join('; ') || undefined);
}

export function diagnoseGhost(ghost: Ghost, now: number): Diagnosis {
  const { node, status, pod, twin } = ghost;
  const scene = bareScene(node, status, pod);
  const faults = [...processFaults(scene), ...daemonFaults(scene)];
  const collectedAt = parseTime(status.collectedAt) ?? now;
  const name = sanitize(pod.name || pod.uid || '');
  const texts = [
    ...faults.map(({ text }) => text),
    `Its UID was ${pod.uid}. Node ${node} was inspected ${ago(collectedAt, now)}.`,
    ...(ghost.confidence === 'certain' ? [] : [ONLY_FROM_FILES]),
  ];
  const unkilled = liveProcesses(pod).some(({ killed }) => !killed) || faults.length === 0;
  // A write that is waiting completes when its storage answers, even in a process that has been killed.
  const lateWrite: Step = {
    code: 'do-not',
    text: `Do not repair its storage while a successor uses the same data: a write that is waiting would then land. Stop the successor first, or power ${node} off.`,
  };
  const isBlocked = liveProcesses(pod).some(({ blocked }) => blocked);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    namespace: pod.namespace ? sanitize(pod.namespace) : undefined,
    name,
    uid: pod.uid,
    node,
    stuck: true,
    stuckAt: collectedAt,
    cause: 'ghost',
    forceDelete: 'useless',
    verdict: 'The API has no such pod any more.',
    containersStopped: false,
    exclusive: twin !== undefined,
    headline: sanitize(`pod/${name} is gone from the API, and still runs on ${node}`),
    summary: sanitize(summaryOf(ghost)),
    ...cleaned(
      texts.map((text) => ({ source: `NodeReport/${node}`, text })),
      [
        ...(unkilled ? [endProcesses(scene)] : []),
        ...(isBlocked ? [lateWrite] : []),
        ...faults.flatMap(({ steps }) => steps),
      ],
    ),
  };
}
