// When a node may be fenced, that is, given the out-of-service taint. Kubernetes then force-deletes its pods.
import {
  fenceOf,
  fenceTime,
  heartbeatAfterFence,
  isLeaseRenewed,
  type NodeFacts,
} from '../../evidence/nodes/node-facts.ts';
import { whyIgnored } from '../../evidence/nodes/node-report.ts';
import { describeTrouble } from '../../explain/nodes/health.ts';
import { describeHeld, isHeld } from '../../explain/objects.ts';
import { type Node, type NodeReport, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl, recoverCommand, whyCommand } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { drainCommand, OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { objectIn } from '../../kube/view.ts';
import { formatDuration, parseTime, SECOND } from '../../util/time.ts';

/** A kubelet renews its Lease every 10 seconds, so a report this much later shows that the machine stayed on. */
const REPORTED_AFTER = 20 * SECOND;

/** The kubelet still talks to the API server, so the machine is on, whatever the user says. */
export function isAlive(facts: NodeFacts, now: number): boolean {
  return Boolean(facts.health?.heartbeating) || isLeaseRenewed(facts, now);
}

export function hasFence(node: Node | undefined): boolean {
  return node !== undefined && taintOf(node, OUT_OF_SERVICE) !== undefined;
}

/** The taint evicts pods, has a date, and no heartbeat came after that date. */
export function hasValidFence(facts: NodeFacts): boolean {
  const evicts = facts.object?.spec?.taints?.some(
    ({ key, effect }) => key === OUT_OF_SERVICE && effect === 'NoExecute',
  );
  const isDated = fenceTime(facts, OUT_OF_SERVICE) !== undefined;
  return Boolean(evicts && isDated && fenceOf(facts, false)) && !heartbeatAfterFence(facts, OUT_OF_SERVICE);
}

export function refusalByReport(facts: NodeFacts, report: NodeReport | undefined, now: number): Refusal | undefined {
  const { name, object, health } = facts;
  if (!report || whyIgnored(report, object, now)) return undefined;
  const lastHeartbeat = health?.renewedAt ?? health?.downSince ?? 0;
  if ((parseTime(report.status?.collectedAt) ?? 0) <= lastHeartbeat + REPORTED_AFTER) return undefined;
  const text = `The agent on ${name} reported after the kubelet stopped, so the machine is on.`;
  return { code: 'node-alive', text: `${text} If you have just powered it off, try again in two minutes.` };
}

function heartbeatRefusal({ name, object }: NodeFacts): Refusal {
  const text = `Node ${name} sent a heartbeat, so it is not off.`;
  if (!hasFence(object)) return { code: 'node-alive', text };
  const danger = 'It has the out-of-service taint, so its pods may now run twice.';
  return {
    code: 'node-alive',
    text: `${text} ${danger} Power it off and run this again, or remove the taint:`,
    command: recoverCommand(name, '--lift'),
  };
}

/** `pods` are those that the taint would remove. `poweredOff` is the flag. */
export function refusalsOfFence(facts: NodeFacts, pods: readonly Pod[], poweredOff: boolean, now: number): Refusal[] {
  const { name, object, health } = facts;
  if (isAlive(facts, now)) {
    if (hasFence(object)) return [heartbeatRefusal(facts)];
    const when =
      health?.lease === 'fresh' ? `, last ${formatDuration(Math.max(0, now - (health.renewedAt ?? now)))} ago` : '';
    const advice = 'If you have just powered it off, try again in a minute. To move pods off a live node:';
    const text = `Node ${name} is still heartbeating${when}. ${advice}`;
    return [{ code: 'node-alive', text, command: drainCommand(name) }];
  }
  const text = `Check in the cloud console, or at the machine, that ${name} is powered off. Then run:`;
  return [
    ...(poweredOff ? [] : [{ code: 'not-said-off', text, command: recoverCommand(name) }]),
    ...pods.filter(isHeld).map((pod) => ({
      code: 'held',
      text: `${describeHeld([pod])} The out-of-service taint would remove the pod anyway. To allow that:`,
      command: kubectl(pod.metadata.namespace, 'annotate', 'pod', nameOf(pod), `${ANNOTATIONS.hold}-`),
    })),
  ];
}

/** What stops a recovery that began when the node was as in `first`. Any Lease renewal counts, whatever its time. */
export function refusalByNodeChange(
  first: NodeFacts,
  current: NodeFacts,
  wasFenced: boolean,
  now: number,
): Refusal | undefined {
  const { name, object: node } = current;
  const [before, after] = [first, current].map(({ lease }) => objectIn(lease)?.spec?.renewTime);
  if (node && node.metadata.uid !== first.object?.metadata.uid) return nodeReplaced(name);
  if (isAlive(current, now) || (after ?? before) !== before) return heartbeatRefusal(current);
  const text = `Something removed the out-of-service taint from ${name}. Find what manages its taints.`;
  return node && wasFenced && !hasFence(node) ? { code: 'put-back', text } : undefined;
}

export function nodeReplaced(name: string): Refusal {
  return { code: 'replaced', text: `Another node has taken the name ${name}. It was left alone.` };
}

export function refusalOfLift(facts: NodeFacts, now: number): Refusal | undefined {
  const trouble = describeTrouble(facts, now);
  if (!trouble) return undefined;
  const text = `Node ${facts.name} ${trouble}. The out-of-service taint stays until the node is Ready.`;
  return { code: 'node-not-back', text, command: whyCommand(undefined, `node/${facts.name}`) };
}
