import { allWebhooks } from '../evidence/admission/webhooks.ts';
import { finalizedInstances, objectsFinalizedBy } from '../evidence/controllers/finalized.ts';
import { orphansDependents, type Request, targetOf } from '../kube/admission/request.ts';
import {
  fullName,
  groupOf,
  isTerminating,
  type KubeObject,
  labelOfObject,
  nameOf,
  type ResourceType,
  readObject,
  typeNameOf,
  type Workload,
} from '../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../kube/view.ts';
import { unique } from '../util/collections.ts';
import { plural, some } from '../util/text.ts';
import type { Aside, Problems, Rule } from './rule.ts';
import { orTeardown } from './shared/wording.ts';

function stranding(lead: string, objects: readonly KubeObject[], operation?: string): Problems {
  if (objects.length === 0) return [];
  const types = some(unique(objects.map(typeNameOf)), 2);
  return {
    message: (aside: Aside) =>
      `${lead} ${plural(objects.length, 'object')}${aside(objects.map(fullName))}; without it they hang when deleted.`,
    fix: `Before you stop or delete it, delete each ${types} and wait for it to go.`,
    operation,
  };
}

async function checkWorkloads(request: Request, view: ClusterView): Promise<Problems> {
  const { kind, name, oldObject } = request;
  const isNamespace = kind === 'Namespace';
  const lists = isNamespace
    ? await Promise.all([view.list('Deployment', { namespace: name }), view.list('StatefulSet', { namespace: name })])
    : [];
  const going = isNamespace
    ? lists.flatMap((list) => itemsIn<Workload>(list))
    : [readObject(kind as 'Deployment', oldObject)];
  const charges = await objectsFinalizedBy(going, view);
  const objects = unique(charges.flatMap((charge) => charge.objects));
  if (!isNamespace) return stranding(`${kind} ${targetOf(request)} removes the finalizers of`, objects);
  const controllers = some(
    charges.map(({ controller }) => labelOfObject(controller)),
    1,
  );
  const allInside = objects.every(({ metadata }) => metadata.namespace === name);
  return stranding(
    `${name} runs ${controllers}, which removes the finalizers of`,
    objects,
    allInside ? orTeardown(undefined, `namespace/${name}`) : undefined,
  );
}

/** A webhook that fails closed, and that gets updates, must answer for a finalizer to come off. */
async function checkService(request: Request, view: ClusterView): Promise<Problems> {
  const webhooks = (await allWebhooks(view)).filter(
    ({ clientConfig: { service } = {}, failurePolicy, configuration }) =>
      service?.namespace === request.namespace &&
      service?.name === request.name &&
      failurePolicy !== 'Ignore' &&
      !isTerminating(configuration),
  );
  const rules = webhooks
    .flatMap((webhook) => webhook.rules ?? [])
    .filter(({ operations }) => operations?.some((each) => each !== 'CREATE' && each !== 'CONNECT'));
  if (rules.length === 0) return [];
  const isSent = ({ apiVersion, resource }: ResourceType): boolean =>
    rules.some(
      ({ apiGroups, resources }) =>
        apiGroups?.includes(groupOf(apiVersion)) && resources?.some((each) => [resource, '*', '*/*'].includes(each)),
    );
  const lead = `Service ${targetOf(request)} answers for ${nameOf(webhooks[0]?.configuration as KubeObject)}, the webhook of`;
  return stranding(lead, await finalizedInstances(isSent, view));
}

export const controllerDeletedFirst: Rule = {
  id: 'controller-deleted-first',
  summary: 'Objects that carry the finalizers of a controller can never finish once it, or its webhook, is gone.',
  action: 'warn',
  triggers: [
    { group: 'apps', resources: ['deployments', 'statefulsets'], operations: ['DELETE'] },
    { group: '', resources: ['namespaces', 'services'], operations: ['DELETE'] },
  ],

  check(request, { view }) {
    if (!request.oldObject || isTerminating(request.oldObject)) return [];
    if (request.kind === 'Service') return checkService(request, view);
    return orphansDependents(request) ? [] : checkWorkloads(request, view);
  },
};
