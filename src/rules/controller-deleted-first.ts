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
import { listNames, plural } from '../util/text.ts';
import type { Problems, Rule } from './rule.ts';
import { deletesOf, isFirstDelete } from './shared/deletes.ts';
import { orTeardown } from './shared/wording.ts';

function dependentsProblem(lead: string, needed: string, objects: readonly KubeObject[], operation?: string): Problems {
  if (objects.length === 0) return [];
  return {
    message: (aside) =>
      `${lead} ${plural(objects.length, 'object')}${aside(objects.map(fullName))}. ` +
      `Without the ${needed}, such objects hang when deleted.`,
    fix: `Keep or reinstall it until every ${listNames(unique(objects.map(typeNameOf)), 2)} is gone.`,
    operation,
  };
}

async function checkWorkloads(request: Request, view: ClusterView): Promise<Problems> {
  const { kind, name, oldObject } = request;
  const isNamespace = kind === 'Namespace';
  const lists = isNamespace
    ? await Promise.all([view.list('Deployment', { namespace: name }), view.list('StatefulSet', { namespace: name })])
    : [];
  const workloads = isNamespace
    ? lists.flatMap((list) => itemsIn<Workload>(list))
    : [readObject(kind as 'Deployment', oldObject)];
  const finalized = await objectsFinalizedBy(workloads, view);
  const objects = unique(finalized.flatMap((each) => each.objects));
  if (!isNamespace)
    return dependentsProblem(`${kind} ${targetOf(request)} manages the finalizers of`, 'controller', objects);
  const controllers = listNames(
    finalized.map(({ controller }) => labelOfObject(controller)),
    1,
  );
  const allInside = objects.every(({ metadata }) => metadata.namespace === name);
  return dependentsProblem(
    `Namespace ${name} runs ${controllers}, which manages the finalizers of`,
    'controller',
    objects,
    allInside ? orTeardown(undefined, `namespace/${name}`) : undefined,
  );
}

/** Removing a finalizer is an update, so it fails while a fail-closed webhook for updates is down. */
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
  const webhook = nameOf(webhooks[0]?.configuration as KubeObject);
  const lead = `Service ${targetOf(request)} serves webhook ${webhook} for`;
  return dependentsProblem(lead, 'webhook', await finalizedInstances(isSent, view));
}

export const controllerDeletedFirst: Rule = {
  id: 'controller-deleted-first',
  summary: 'An object with a finalizer hangs in Terminating once its controller or webhook is gone.',
  action: 'warn',
  triggers: [deletesOf('apps', 'deployments', 'statefulsets'), deletesOf('', 'namespaces', 'services')],

  check(request, { view }) {
    if (!isFirstDelete(request)) return [];
    if (request.kind === 'Service') return checkService(request, view);
    return orphansDependents(request) ? [] : checkWorkloads(request, view);
  },
};
