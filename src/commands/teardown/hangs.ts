// What would hang in a teardown, or be created again.

import { deadWebhookOn } from '../../evidence/admission/webhooks.ts';
import { lookUpAnyOwner } from '../../evidence/objects/references.ts';
import {
  controllerOf,
  describeObject,
  fullName,
  isKind,
  isTerminating,
  type KubeObject,
  labelOfObject,
  nameOf,
  ofKind,
} from '../../kube/kinds.ts';
import { kubectl, recoverCommand, whyCommand } from '../../kube/kubectl.ts';
import { drainCommand } from '../../kube/nodes/node.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { listNames, plural } from '../../util/text.ts';
import { forecast } from '../../walker/forecast.ts';
import { explainAll } from '../why/explain-all.ts';
import type { Family } from './order.ts';
import { isManaged, type Scope } from './scope.ts';
import type { Teardown } from './teardown.ts';

/** The API server refuses to delete these, and would do so only after their content had gone. */
const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

export function notForTeardown(named: readonly KubeObject[]): Refusal[] {
  const [nodes, namespaces] = [ofKind(named, 'Node').map(nameOf), ofKind(named, 'Namespace').map(nameOf)];
  return [
    ...nodes.map((name) => ({
      text: `teardown does not delete a Node. To drain ${name}:`,
      command: drainCommand(name),
    })),
    ...namespaces
      .filter((name) => SYSTEM_NAMESPACES.includes(name))
      .map((name) => ({ text: `Namespace ${name} belongs to Kubernetes. Name the objects in it instead.` })),
  ].map((refusal) => ({ code: 'not-deletable', ...refusal }));
}

/** The webhook configurations that would refuse a delete, or the update that removes a finalizer. */
export async function deadWebhooksIn({ objects }: Scope, view: ClusterView): Promise<KubeObject[]> {
  const find = async (object: KubeObject): Promise<KubeObject[]> => {
    const dead =
      (await deadWebhookOn(object, 'DELETE', view)) ??
      (object.metadata.finalizers?.length ? await deadWebhookOn(object, 'UPDATE', view) : undefined);
    return dead ? [dead.configuration] : [];
  };
  return uniqueBy(await flatMapAsync(objects, find), labelOfObject);
}

async function byPods({ scope, endingPods, view, policy }: Teardown): Promise<Refusal[]> {
  const all = [...scope.pods, ...endingPods];
  const hangs = await forecast(all, { view, diagnosis: policy.base.watchdog });
  const foreseen = new Set(hangs.flatMap(({ pods }) => pods));
  const ending = all.filter((pod) => isTerminating(pod) && !foreseen.has(pod));
  const chains = await explainAll(ending, { view, policy, onProgress: () => undefined });
  return [
    ...hangs.map(({ pods, cause, because, fix }): Refusal => {
      const text = `${plural(pods.length, 'pod')} (${listNames(pods.map(fullName))}) would hang: ${because}.`;
      if (cause !== 'node-unreachable') return { code: cause, text: `${text} ${fix}` };
      const command = recoverCommand(pods[0]?.spec?.nodeName ?? '');
      return { code: cause, text: `${text} Bring the node back, or power it off and run:`, command };
    }),
    ...chains
      .filter(({ diagnosis }) => diagnosis.stuck)
      .map(({ diagnosis: { cause, headline, namespace, name } }) => ({
        code: cause,
        text: `In ${namespace}, ${headline}: ${cause}.`,
        command: whyCommand(namespace, `pod/${name}`),
      })),
  ];
}

async function byRegistrations({ scope, deadWebhooks, registrations, view }: Teardown): Promise<Refusal[]> {
  const discovery = await view.list('APIResource');
  const down = scope.namespaces.length > 0 && discovery.state === 'unknown' ? [discovery.reason] : [];
  const orphaned = registrations.all.filter(
    ({ object, vital }) => !scope.has(object) && vital.some((each) => scope.has(each)),
  );
  // Without RBAC for these, the user could never tear anything down. Any other failure is temporary.
  const hasService = scope.objects.some((object) => isKind(object, 'Service'));
  const unread = registrations.unread.filter(({ forbidden }) => hasService && !forbidden);
  return [
    ...unread.map(({ resource, reason }) => ({
      code: 'cannot-see',
      text: `Could not list ${resource} (${reason}). One of them may depend on a Service that would be deleted.`,
    })),
    ...down.map((reason) => ({
      code: 'api-unavailable',
      text: `No namespace can be deleted while an API is down (${reason}). Fix or delete its APIService first:`,
      command: kubectl(undefined, 'get', 'apiservices'),
    })),
    ...deadWebhooks
      .filter((configuration) => !scope.has(configuration))
      .map((configuration) => ({
        code: 'admission-blocked',
        text: `${labelOfObject(configuration)} is down, and would refuse the delete. Fix it, or add it to the command.`,
      })),
    ...orphaned.map(({ object }) => ({
      code: 'registration-left',
      text: `${labelOfObject(object)} would lose its Service and fail every request. Add it to the command.`,
    })),
  ];
}

/** A controller that stays would only make the object again. */
function byOwners({ scope, view }: Teardown, families: readonly Family[]): Promise<Refusal[]> {
  return flatMapAsync(families, async ({ root, members }) => {
    const owner = controllerOf(root);
    if (!owner || isTerminating(root) || !members.some(isManaged)) return [];
    const lookup = await lookUpAnyOwner(root, owner, view);
    if (lookup.state !== 'found' || isTerminating(lookup.value) || scope.has(lookup.value)) return [];
    const advice = `Add ${labelOfObject(lookup.value)} to the command.`;
    return [{ code: 'put-back', text: `${describeObject(root)} would be created again by its owner. ${advice}` }];
  });
}

export async function hangRefusals(teardown: Teardown, families: readonly Family[]): Promise<Refusal[]> {
  return (await Promise.all([byPods(teardown), byRegistrations(teardown), byOwners(teardown, families)])).flat();
}
