// The forecast of a teardown: what would hang, or be put back. With any of it, nothing starts.

import pMap from 'p-map';
import type { Registrations } from '../../evidence/admission/registrations.ts';
import { deadWebhookOn, type RegisteredWebhook } from '../../evidence/admission/webhooks.ts';
import { lookUpAnyOwner } from '../../evidence/objects/references.ts';
import {
  controllerOf,
  fullName,
  isKind,
  isTerminating,
  type KubeObject,
  labelOfObject,
  nameOf,
  type Pod,
} from '../../kube/kinds.ts';
import { kubectl, recoverCommand, whyCommand } from '../../kube/kubectl.ts';
import { drainCommand } from '../../kube/nodes/node.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { uniqueBy } from '../../util/collections.ts';
import { plural, some } from '../../util/text.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { forecast } from '../../walker/forecast.ts';
import { explainAll } from '../why/explain-all.ts';
import type { Family } from './order.ts';
import { describe, isWorkload, type Scope } from './scope.ts';

export interface Situation {
  readonly scope: Scope;
  readonly families: readonly Family[];
  readonly deadWebhooks: readonly KubeObject[];
  readonly registrations: Registrations;
  /** Pods outside the scope that the teardown waits for. */
  readonly endingPods: readonly Pod[];
}

/** The API server refuses to delete these, and would do so only after their content had gone. */
const LASTING_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];
const CONCURRENCY = { concurrency: 16 };

export function notForTeardown(named: readonly KubeObject[]): Refusal[] {
  return named.flatMap((object): Refusal[] => {
    const name = nameOf(object);
    if (isKind(object, 'Node'))
      return [
        { code: 'not-deletable', text: `teardown deletes no Node. To empty ${name}:`, command: drainCommand(name) },
      ];
    const lasts = isKind(object, 'Namespace') && LASTING_NAMESPACES.includes(name);
    return lasts
      ? [{ code: 'not-deletable', text: `Namespace ${name} belongs to Kubernetes. Name the objects in it instead.` }]
      : [];
  });
}

/** The webhook configurations that would refuse a delete, or the update that takes a finalizer off. */
export async function deadWebhooksIn({ objects }: Scope, view: ClusterView): Promise<KubeObject[]> {
  const find = async (object: KubeObject): Promise<RegisteredWebhook | undefined> =>
    (await deadWebhookOn(object, 'DELETE', view)) ??
    (object.metadata.finalizers?.length ? deadWebhookOn(object, 'UPDATE', view) : undefined);
  const dead = (await pMap(objects, find, CONCURRENCY)).filter((webhook) => webhook !== undefined);
  return uniqueBy(
    dead.map(({ configuration }) => configuration),
    labelOfObject,
  );
}

async function byPods(all: readonly Pod[], view: ClusterView, policy: Policy): Promise<Refusal[]> {
  const hangs = await forecast(all, { view, diagnosis: policy.base.watchdog });
  const foreseen = new Set(hangs.flatMap(({ pods }) => pods));
  const ending = all.filter((pod) => isTerminating(pod) && !foreseen.has(pod));
  const chains = await explainAll(ending, { view, policy, onProgress: () => undefined });
  return [
    ...hangs.map(({ pods, cause, because, fix }): Refusal => {
      const text = `${plural(pods.length, 'pod')} (${some(pods.map(fullName))}) would hang: ${because}.`;
      if (cause !== 'node-unreachable') return { code: cause, text: `${text} ${fix}` };
      return {
        code: cause,
        text: `${text} Bring it back, or power it off and run:`,
        command: recoverCommand(pods[0]?.spec?.nodeName ?? ''),
      };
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

async function byRegistrations(
  { scope, deadWebhooks, registrations }: Situation,
  view: ClusterView,
): Promise<Refusal[]> {
  const discovery = await view.list('APIResource');
  const down = scope.namespaces.length > 0 && discovery.state === 'unknown' ? [discovery.reason] : [];
  const orphaned = registrations.all.filter(
    ({ object, vital }) => !scope.has(object) && vital.some((each) => scope.has(each)),
  );
  // Without RBAC for these, a person could never tear anything down. Any other failure will pass.
  const hasService = scope.objects.some((object) => isKind(object, 'Service'));
  const unread = registrations.unread.filter(({ forbidden }) => hasService && !forbidden);
  return [
    ...unread.map(({ resource, reason }) => ({
      code: 'cannot-see',
      text: `Could not list ${resource} (${reason}). One may depend on a Service that would be deleted.`,
    })),
    ...down.map((reason) => ({
      code: 'api-unavailable',
      text: `No namespace can finish while an API is down (${reason}). Repair or delete its APIService first:`,
      command: kubectl(undefined, 'get', 'apiservices'),
    })),
    ...deadWebhooks
      .filter((configuration) => !scope.has(configuration))
      .map((configuration) => ({
        code: 'admission-blocked',
        text: `${labelOfObject(configuration)} is down, and would refuse the delete. Fix it, or name it too.`,
      })),
    ...orphaned.map(({ object }) => ({
      code: 'registration-left',
      text: `${labelOfObject(object)} would lose its Service, and then fail every request that it gets. Name it too.`,
    })),
  ];
}

/** A controller that stays would only make the object again. */
async function byOwners({ scope, families }: Situation, view: ClusterView): Promise<Refusal[]> {
  const judge = async ({ root, members }: Family): Promise<Refusal[]> => {
    const owner = controllerOf(root);
    if (
      !owner ||
      isTerminating(root) ||
      !members.some((each) => isWorkload(each) || foreignFinalizersOf(each).length > 0)
    )
      return [];
    const lookup = await lookUpAnyOwner(root, owner, view);
    if (lookup.state !== 'found' || isTerminating(lookup.value) || scope.has(lookup.value)) return [];
    return [
      {
        code: 'put-back',
        text: `${describe(root)} would be put back by its owner. Name ${labelOfObject(lookup.value)} too.`,
      },
    ];
  };
  return (await pMap(families, judge, CONCURRENCY)).flat();
}

export async function obstaclesTo(situation: Situation, view: ClusterView, policy: Policy): Promise<Refusal[]> {
  const reasons = await Promise.all([
    byPods([...situation.scope.pods, ...situation.endingPods], view, policy),
    byRegistrations(situation, view),
    byOwners(situation, view),
  ]);
  return reasons.flat();
}
