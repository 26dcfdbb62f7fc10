// The evidence about a node, and about what a drain of it would meet.

import { findHangs } from '../../diagnosis/hangs.ts';
import { autoscalerMarkOf, drainActionOf } from '../../diagnosis/nodes/drain.ts';
import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import { describeTrouble } from '../../evidence/nodes/node-facts.ts';
import { failingConditions } from '../../evidence/objects/complaints.ts';
import { type CustomObject, controllerOf, fullName, isTerminating, nameOf, type Pod } from '../../kube/kinds.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { hasFailed, itemsIn } from '../../kube/view.ts';
import { plural, some } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import type { Evidence } from '../explanation.ts';
import { describeHang } from '../hangs.ts';
import { errorEvidence, evidenceAbout, gapEvidence } from '../phrases.ts';
import { describeMark } from './eviction.ts';

function describeDuration({ movable, ofMovable }: DrainOutlook): string[] {
  const hangs = findHangs(ofMovable).map(
    (hang) => `Once evicted, ${some(hang.pods.map(fullName))} would stay Terminating: ${describeHang(hang).because}.`,
  );
  const [slowest] = movable.toSorted((a, b) => graceOf(b.spec) - graceOf(a.spec));
  if (hangs.length > 0 || !slowest) return hangs;
  const time = formatDuration(graceOf(slowest.spec) * SECOND);
  return [
    `A drain can evict ${plural(movable.length, 'pod')}. This takes up to ${time}, the grace period of ` +
      `${fullName(slowest)}, or longer if a PDB makes pods take turns.`,
  ];
}

function describeKubectl(movable: readonly Pod[], now: number): (string | false)[] {
  const bare = movable.filter((pod) => !controllerOf(pod)).map(fullName);
  const scratch = movable.filter(({ spec }) => spec?.volumes?.some(({ emptyDir }) => emptyDir)).map(fullName);
  const marked = movable.flatMap((pod) => {
    const mark = autoscalerMarkOf(pod, now);
    return mark ? `${fullName(pod)} (${describeMark(mark)})` : [];
  });
  return [
    bare.length > 0 && `kubectl drain refuses ${some(bare)} without --force, because no controller would recreate it.`,
    scratch.length > 0 &&
      `kubectl drain refuses ${some(scratch)} without --delete-emptydir-data, which destroys its emptyDir.`,
    marked.length > 0 && `An autoscaler would not evict ${some(marked)}, but kubectl drain does.`,
  ];
}

/** Without the Machine, only the pods' own labels show what Cluster API would do. */
function describeUnseenMachine({ unseenMachine, pods, now }: NodeContents): string {
  const clusterApi: Drainer = { tool: 'Cluster API', rules: [], namespaceLabels: new Map(), nodeIsUnreachable: false };
  const awaited = itemsIn(pods).flatMap((pod) => {
    const action = drainActionOf(pod, clusterApi, now);
    return action.does === 'wait' ? `${fullName(pod)} (${describeMark(action.mark)})` : [];
  });
  const effect = awaited.length > 0 ? `waits for ${some(awaited)} to complete` : 'may skip or wait for some pods';
  return (
    `Machine ${unseenMachine} was not found. Check the management cluster. ` +
    `If the Machine is being deleted, Cluster API ${effect}.`
  );
}

function describeDrain(facts: NodeContents, outlook: DrainOutlook): (string | false)[] {
  const { drainer, pods, unseenMachine, now } = facts;
  if (!drainer) return [];
  const ignored = itemsIn(pods).filter((pod) => isTerminating(pod) && drainActionOf(pod, drainer, now).does === 'skip');
  return [
    ...describeDuration(outlook),
    ...(drainer.tool === 'kubectl drain' ? describeKubectl(outlook.movable, now) : []),
    ignored.length > 0 && `${drainer.tool} does not wait for Terminating ${some(ignored.map(fullName))}.`,
    unseenMachine !== undefined && describeUnseenMachine(facts),
  ];
}

function machineEvidence(machine: CustomObject): Evidence[] {
  const lead = `${machine.kind} ${nameOf(machine)} has `;
  const [error] = failingConditions(machine);
  return [
    ...(error ? [errorEvidence(error, lead)] : []),
    ...(machine.holds?.length ? [evidenceAbout(machine, `${lead}${some(machine.holds)}.`)] : []),
  ];
}

export function nodeEvidence(facts: NodeContents, outlook: DrainOutlook): Evidence[] {
  const { node, status, pods, now } = facts;
  const { machine, errors = [], attachments } = facts.leaving ?? {};
  const trouble = describeTrouble(status, now);
  const lines = [trouble && `Node ${nameOf(node)} ${trouble}.`, ...describeDrain(facts, outlook)];
  return [
    ...lines.flatMap((text) => (text ? evidenceAbout(node, text) : [])),
    ...(machine ? machineEvidence(machine) : []),
    ...outlook.budgets.flatMap((list) => gapEvidence('the PDBs', list, ', so a PDB may still refuse an eviction')),
    ...errors.slice(0, 2).map((each) => errorEvidence(each)),
    ...(attachments && hasFailed(attachments) ? gapEvidence("the node's VolumeAttachments", attachments) : []),
    ...gapEvidence("the node's pods", pods),
  ];
}
