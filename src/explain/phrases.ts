import type { ReportedError } from '../evidence/objects/reported-errors.ts';
import { controllerOf, type KubeObject, type Node, nameOf } from '../kube/kinds.ts';
import { kubectl, patchCommand, recoverCommand } from '../kube/kubectl.ts';
import { fenceCommand, liftCommand } from '../kube/nodes/node.ts';
import { isSpot, isVirtual } from '../kube/nodes/platform.ts';
import type { ListLookup, Lookup } from '../kube/view.ts';
import { unique } from '../util/collections.ts';
import { listNames, withoutMiddle } from '../util/text.ts';
import { formatDuration } from '../util/time.ts';
import { managerOf } from '../vendors/managers.ts';
import { type Evidence, type Explanation, type Step, step } from './explanation.ts';

export function timeAgo(time: number, now: number): string {
  return `${formatDuration(now - time)} ago`;
}

export function errorEvidence({ source, heading, message }: ReportedError, prefix = ''): Evidence {
  return { source, text: `${prefix}${heading}${message ? `: ${withoutMiddle(message, 600)}` : ''}` };
}

export function quoteErrors(errors: readonly ReportedError[], most: number, prefix = ''): Evidence[] {
  return errors.slice(0, most).map((each) => errorEvidence(each, prefix));
}

export function evidenceAbout(object: KubeObject, text: string): Evidence {
  return { source: `${object.kind}/${nameOf(object)}`, text };
}

export function gapEvidence(what: string, lookup: Lookup<unknown> | ListLookup<unknown>, consequence = ''): Evidence[] {
  return lookup.state === 'unknown'
    ? [{ source: 'lookup', text: `Could not read ${what} (${lookup.reason})${consequence}.` }]
    : [];
}

export function fenceStep(
  nodeName: string,
  text = `Or power ${nodeName} off and make sure that it is off. Then add the out-of-service taint`,
): Step {
  return { code: 'fence', text, command: fenceCommand(nodeName), operation: recoverCommand(nodeName) };
}

export function liftFenceStep(nodeName: string, text: string): Step {
  return { code: 'repair', text, command: liftCommand(nodeName), operation: recoverCommand(nodeName, '--lift') };
}

export function bringBackStep(nodeName: string, outcome = ''): Step {
  return step('repair', `Bring ${nodeName} back online.${outcome && ` ${outcome}`}`);
}

export function unreachableNodeSteps(node: Node, outcome = ''): Step[] {
  const name = nameOf(node);
  if (isVirtual(node)) {
    const otherwise = 'To remove its pods instead, stop them at the provider and then delete the Node.';
    return [step('repair', `Restart the provider of virtual node ${name}. ${otherwise}`)];
  }
  if (!isSpot(node)) return [bringBackStep(name, outcome), fenceStep(name)];
  const id = node.spec?.providerID ? ` (${node.spec.providerID})` : '';
  const check = `${name} is a spot instance${id}. Check in your cloud that it is gone.`;
  return [fenceStep(name, `${check} Only then add the out-of-service taint`)];
}

/** A patch that says where the change must also be made, if something would undo it. */
export function patchStep(text: string, object: KubeObject, patch: object): Step {
  return step('repair', `${text}${describeUndoing(object)}`, patchCommand(object, patch));
}

/** A further sentence for a step that changes the object. Empty if nothing is known to undo the change. */
export function describeUndoing(object: KubeObject): string {
  const [owner, manager] = [controllerOf(object), managerOf(object)];
  if (owner) return `. ${owner.kind} ${owner.name} owns it and may undo this, so make the change there too`;
  return manager ? `. ${manager.name} manages it, so make the change in ${manager.source} too` : '';
}

export function forcedDrainCommand(nodeName: string): string {
  return kubectl(undefined, 'drain', nodeName, '--ignore-daemonsets', '--skip-wait-for-delete-timeout=60');
}

export function listPodsCommand(nodeName: string): string {
  return kubectl(undefined, 'get', 'pods', '-A', '-o', 'wide', '--field-selector', `spec.nodeName=${nodeName}`);
}

export function listWebhooksCommand(): string {
  const columns = 'KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name';
  return kubectl(
    undefined,
    'get',
    'validatingwebhookconfigurations,mutatingwebhookconfigurations',
    '-o',
    `custom-columns=${columns},SERVICE:.webhooks[*].clientConfig.service.name`,
  );
}

/** For the cause `cannot-tell`. `resources` are plural names, such as `pods`. */
export function explainUnread(resources: readonly string[]): Explanation {
  return {
    state: 'could not be fully checked',
    summary: `Could not read ${listNames(unique(resources))}, so something may still block it.`,
    steps: [step('inspect', 'Run this command again. If the read was forbidden, use an account whose RBAC allows it.')],
  };
}
