// A pod that is gone from the API, but that a node's report shows still running.

import { diagnoseGhost } from '../../diagnosis/ghost.ts';
import { processFindings } from '../../diagnosis/report/findings.ts';
import type { Ghost } from '../../evidence/pods/ghosts.ts';
import { fullName } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { liveProcesses } from '../../kube/nodes/node-report.ts';
import { platformOf } from '../../kube/nodes/platform.ts';
import { listNames, sanitize } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { cleaned, type Diagnosis, type Step, step } from '../explanation.ts';
import { timeAgo } from '../phrases.ts';
import { describeFinding } from './findings.ts';
import { killCommand, processName, stepOn } from './scene.ts';

const ONLY_FROM_FILES =
  'The files do not have this pod. If the cluster still has a pod with this UID, it is only stuck: ask about that pod.';

interface GhostText {
  readonly summary: string;
  readonly facts: readonly string[];
  readonly steps: readonly Step[];
}

function describeCurrent({ node, status, pod, twin, confidence }: Ghost, when: string, pids: string): GhostText {
  const scene = { node, status, seen: pod, platform: platformOf(undefined) };
  const faults = processFindings(status, pod).map((finding) => describeFinding(scene, finding));
  const processes = liveProcesses(pod);
  const kill = processes.flatMap((process) => killCommand('9', process) ?? []).join('; ');
  const needsKill = faults.length === 0 || processes.some(({ killed }) => !killed);
  // A write that is waiting completes when its storage answers, even in a process that has been killed.
  const lateWrite =
    'Do not repair its storage while a replacement pod uses the same data: a waiting write would then complete. ' +
    `Stop the replacement first, or power ${node} off.`;
  const runs = `is gone from the API, as after a force delete, but it still runs on ${node}${pids}.`;
  return {
    summary: twin
      ? `Two copies of ${fullName(twin)} may be running. The old pod ${runs} The new pod is on ${twin.spec?.nodeName}.`
      : `The pod ${runs}`,
    facts: [
      ...faults.map(({ text }) => text),
      `The pod's UID was ${pod.uid}. Node ${node} was inspected ${when}.`,
      ...(confidence === 'certain' ? [] : [ONLY_FROM_FILES]),
    ],
    steps: [
      ...(needsKill ? [stepOn(scene, 'repair', "end the pod's processes", kill || undefined)] : []),
      ...(processes.some(({ blocked }) => blocked) ? [step('do-not', lateWrite)] : []),
      ...faults.flatMap(({ steps }) => steps),
    ],
  };
}

/** It has no command that kills: the PIDs in an old report may belong to other processes by now. */
function describeStale({ node, status, pod, twin }: Ghost, when: string, pids: string): GhostText {
  const twoCopies = twin ? ` Its replacement is on ${twin.spec?.nodeName}, so two copies may be running.` : '';
  const refresh =
    status.source === 'inspect'
      ? step('inspect', `Run inspect on ${node} again, and ask with the new report.`)
      : step(
          'inspect',
          `Find out why the graceguard agent on ${node} stopped reporting, and then ask again`,
          kubectl(undefined, 'get', 'pods', '-A', '--field-selector', `spec.nodeName=${node}`),
        );
  return {
    summary: `The last NodeReport of ${node} shows this deleted pod still running, but the report was made ${when}.`,
    facts: [`The pod ran with UID ${pod.uid}${pids}.${twoCopies}`],
    steps: [refresh],
  };
}

export function explainGhost(ghost: Ghost, now: number): Diagnosis {
  const { node, status, pod, stale } = ghost;
  const decision = diagnoseGhost(ghost, now);
  const collectedAt = parseTime(status.collectedAt);
  const when = collectedAt === undefined ? 'at an unknown time' : timeAgo(collectedAt, now);
  const pids = listNames(liveProcesses(pod).map(processName));
  const describe = stale ? describeStale : describeCurrent;
  const { summary, facts, steps } = describe(ghost, when, pids && `, as process ${pids}`);
  const evidence = facts.map((text) => ({ source: `NodeReport/${node}`, text }));

  return {
    ...decision,
    verdict: 'The pod is already gone from the API.',
    headline: sanitize(
      `pod/${decision.name} is gone from the API, and ${stale ? 'may still run' : 'still runs'} on ${node}`,
    ),
    summary: sanitize(summary),
    ...cleaned(evidence, steps),
  };
}
