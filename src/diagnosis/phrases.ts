// Evidence and next steps that more than one cause gives.

import { type Complaint, complaintIn } from '../evidence/objects/complaints.ts';
import type { Occurrence } from '../kube/event.ts';
import { type KubeObject, type Node, nameOf } from '../kube/kinds.ts';
import { kubectl, recoverCommand } from '../kube/kubectl.ts';
import { fenceCommand, liftCommand } from '../kube/nodes/node.ts';
import { isSpot, isVirtual } from '../kube/nodes/platform.ts';
import type { ListLookup, Lookup } from '../kube/view.ts';
import { truncate } from '../util/text.ts';
import { formatDuration } from '../util/time.ts';
import type { Situation } from './pods/situation.ts';
import { type Evidence, type PlainStepCode, type Step, step } from './types.ts';

export function ago(time: number, now: number): string {
  return `${formatDuration(now - time)} ago`;
}

export function quoted({ source, heading, message }: Complaint, whose = ''): Evidence {
  return { source, text: `${whose}${heading}${message ? `: ${truncate(message, 500)}` : ''}` };
}

export function fromEvent(event: Occurrence, now: number): Evidence {
  return quoted(complaintIn(event, now));
}

export function about(object: KubeObject, text: string): Evidence {
  return { source: `${object.kind}/${nameOf(object)}`, text };
}

export function fromPod({ name }: Situation, text: string): Evidence {
  return { source: `Pod/${name}`, text };
}

export function fromNode({ nodeName }: Pick<Situation, 'nodeName'>, text: string): Evidence {
  return { source: `Node/${nodeName}`, text };
}

/** Says what could not be read, if anything. */
export function gap(what: string, lookup: Lookup<unknown> | ListLookup<unknown>, consequence = ''): Evidence[] {
  return lookup.state === 'unknown'
    ? [{ source: 'lookup', text: `Could not read ${what} (${lookup.reason})${consequence}.` }]
    : [];
}

/** No step where the node has no such command. */
function onPlatform(
  { nodeName }: Situation,
  code: PlainStepCode,
  text: string,
  command: string | undefined,
): Step | undefined {
  return command === undefined ? undefined : step(code, `On ${nodeName}, ${text}`, command);
}

/** For a command that needs a Linux shell. */
export function onNode(
  situation: Situation,
  text: string,
  command: string,
  code: PlainStepCode = 'inspect',
): Step | undefined {
  return onPlatform(situation, code, text, situation.platform.shell ? command : undefined);
}

export function readKubeletLog(situation: Situation, purpose: string): Step {
  const command = situation.platform.kubeletLog?.(situation.pod.metadata.uid ?? situation.name);
  return (
    onPlatform(situation, 'inspect', purpose, command) ??
    step('inspect', `Read the log of the provider behind ${situation.nodeName}.`)
  );
}

export function listContainers(situation: Situation): Step | undefined {
  return onPlatform(
    situation,
    'inspect',
    'see whether its containers still run',
    situation.platform.containers?.(situation.pod.metadata.uid ?? ''),
  );
}

export function findBlockedProcesses(situation: Situation): Step | undefined {
  const text = 'look for a process in D state: it waits on storage, and no signal can end it until the storage answers';
  return onNode(situation, text, "ps -eo pid,stat,wchan:32,comm | awk '$2 ~ /^D/'");
}

export function restartKubelet(situation: Situation): Step | undefined {
  return onPlatform(
    situation,
    'repair',
    'restart the kubelet, which leaves containers running and retries the clean-up',
    situation.platform.restartKubelet,
  );
}

export function restartRuntime(situation: Situation): Step | undefined {
  const isDocker = situation.node?.object?.status?.nodeInfo?.containerRuntimeVersion?.startsWith('docker');
  const cost = isDocker ? ', which stops every container there unless live-restore is on' : '';
  return onPlatform(
    situation,
    'repair',
    `if the runtime itself hangs, restart it${cost}`,
    situation.platform.restartRuntime,
  );
}

export function drainAndReboot({ nodeName, node }: Situation): Step | undefined {
  if (node?.object && isVirtual(node.object)) return undefined;
  const command = kubectl(undefined, 'drain', nodeName, '--ignore-daemonsets', '--skip-wait-for-delete-timeout=60');
  return step(
    'repair',
    `If nothing else ends it, drain ${nodeName} without waiting for this pod, and then reboot it`,
    command,
  );
}

export function listNodePods({ nodeName }: Situation, text: string): Step {
  return step(
    'repair',
    text,
    kubectl(undefined, 'get', 'pods', '-A', '-o', 'wide', '--field-selector', `spec.nodeName=${nodeName}`),
  );
}

export function fenceStep(
  nodeName: string,
  text = 'Or power it off, make sure that it is off, and then fence it',
): Step {
  return { ...step('fence', text, fenceCommand(nodeName)), operation: recoverCommand(nodeName) };
}

export function liftStep(nodeName: string, text: string): Step {
  return { ...step('repair', text, liftCommand(nodeName)), operation: recoverCommand(nodeName, '--lift') };
}

/** The steps for a silent node, fitted to what it is. */
export function stepsForSilentNode(node: Node): Step[] {
  const name = nameOf(node);
  if (isVirtual(node))
    return [
      step(
        'repair',
        `Restart the provider behind ${name}. To be rid of its pods, stop them at the provider and then delete the Node.`,
      ),
    ];
  if (!isSpot(node)) return [step('repair', `Bring ${name} back, and the pod goes by itself.`), fenceStep(name)];
  const id = node.spec?.providerID ? ` (${node.spec.providerID})` : '';
  return [
    fenceStep(name, `${name} is a spot machine. Check in the cloud that it is gone${id}, and only then fence it`),
  ];
}

export function listWebhooksCommand(): string {
  return kubectl(
    undefined,
    'get',
    'validatingwebhookconfigurations,mutatingwebhookconfigurations',
    '-o',
    'custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name,SERVICE:.webhooks[*].clientConfig.service.name',
  );
}
