import { backendOf } from '../../evidence/admission/webhooks.ts';
import { contentOf } from '../../evidence/objects/neighbours.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { isTerminating, type KubeObject, labelOfObject, type Namespace, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { namespaceComplaint, remainingResources } from '../../kube/namespace.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, objectIn, type Unknown } from '../../kube/view.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { plural, some, truncate } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { deleteStep } from '../delete-steps.ts';
import { about, gap } from '../phrases.ts';
import { type Chain, type Evidence, type Step, step } from '../types.ts';
import { holdNamedIn } from './admission.ts';
import { holdByFinalizers } from './finalizers.ts';
import { type Hold, NOT_HELD, type Tracer, withEvidence, withoutNested } from './hold.ts';

/** Each pod is shown under the claims that it holds, if it holds any. */
async function byPods(namespace: Namespace, tracer: Tracer): Promise<Hold | undefined> {
  const query = { namespace: nameOf(namespace) };
  const [pods, claims] = await Promise.all([
    tracer.view.list('Pod', query),
    tracer.view.list('PersistentVolumeClaim', query),
  ]);
  const holders = itemsIn(pods).filter((pod) => isTerminating(namespace) || isTerminating(pod));
  if (holders.length === 0) {
    if (pods.state === 'found' || !remainingResources(namespace).includes('pods')) return undefined;
    const steps = [step('inspect', 'Ask about them', kubectl(undefined, 'graceguard', 'why', '-n', query.namespace))];
    return { cause: 'held-by-pod', summary: 'Pods remain in it.', evidence: gap('its pods', pods), steps };
  }
  const used = new Set(holders.filter(isTerminating).flatMap(claimNamesOf));
  const viaClaims = (await tracer.follow(itemsIn(claims).filter((claim) => used.has(nameOf(claim))))).filter(
    ({ heldBy }) => heldBy.length > 0,
  );
  const shown = new Set(viaClaims.flatMap(({ heldBy }) => heldBy.map(({ diagnosis }) => diagnosis.name)));
  const direct = await tracer.follow(holders.filter((pod) => !shown.has(nameOf(pod))));
  const summary = `It waits for ${plural(holders.length, 'pod')}: ${some(holders.map(nameOf))}.`;
  return {
    cause: 'held-by-pod',
    summary,
    evidence: gap('its claims', claims),
    heldBy: [...viaClaims, ...direct],
    onlyWaits: true,
  };
}

async function byContent(namespace: Namespace, shown: readonly Chain[], tracer: Tracer): Promise<Hold | undefined> {
  const name = nameOf(namespace);
  const { all, unread } = await contentOf(name, tracer.view);
  const claims = new Set(shown.map(({ diagnosis }) => `${diagnosis.kind}/${diagnosis.name}`));
  const held = all.filter(
    (each) => isTerminating(each) && each.metadata.finalizers?.length && !claims.has(`${each.kind}/${nameOf(each)}`),
  );
  const resources = remainingResources(namespace).filter((resource) => resource !== 'pods');
  const said = namespaceComplaint(namespace, 'NamespaceFinalizersRemaining');
  const missed = unread.filter(({ type }) => resources.length === 0 || resources.includes(qualifiedResource(type)));
  const gaps = missed.slice(0, 2).flatMap(({ type, failure }) => gap(qualifiedResource(type), failure as Unknown));
  if (held.length === 0) {
    if (!said || shown.length > 0) return undefined;
    const columns = 'custom-columns=KIND:.kind,NAME:.metadata.name,FINALIZERS:.metadata.finalizers';
    const remaining = namespaceComplaint(namespace, 'NamespaceContentRemaining') ?? [];
    return {
      cause: 'content-finalizer',
      summary: 'Objects in it still have finalizers.',
      evidence: [...[said, remaining].flat().map((text) => about(namespace, truncate(text, 500))), ...gaps],
      steps: [step('inspect', 'See which objects', kubectl(name, 'get', resources.join(',') || 'all', '-o', columns))],
    };
  }
  const describe = (each: KubeObject): string => `${labelOfObject(each)} (${some(each.metadata.finalizers ?? [])})`;
  const amounts = [...groupBy(held, typeNameOf)].map(([type, alike]) => `${alike.length} ${type}`);
  const what = held.length <= 2 ? some(held.map(describe)) : `${held.length} objects: ${some(amounts, 12)}`;
  return {
    cause: 'content-finalizer',
    summary: `Finalizers keep ${what}.`,
    evidence: gaps,
    heldBy: withoutNested(await tracer.follow(held)),
  };
}

async function aboutApi(name: string, view: ClusterView): Promise<{ evidence: Evidence[]; steps: Step[] }> {
  const api = objectIn(await view.get('APIService', name));
  const available = api?.status?.conditions?.find(({ type }) => type === 'Available');
  const service = api?.spec?.service;
  const backend = await backendOf(service, view);
  const inspect =
    service?.name && backend.state !== 'gone'
      ? kubectl(service.namespace, 'describe', 'service', service.name)
      : kubectl(undefined, 'get', 'apiservice', name);
  const said = `${truncate(available?.message ?? '', 300)} ${backend.text}`.trim();
  return {
    evidence: api && said ? [about(api, `APIService ${name}: ${said}`)] : [],
    steps: [
      step('repair', `Repair the server behind APIService ${name}`, inspect),
      deleteStep(
        'Or, if it has been uninstalled for good, remove its registration; objects that it stores are then left behind',
        [api ?? { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', metadata: { name } }],
      ),
    ],
  };
}

async function byApis(namespace: Namespace, { view }: Tracer): Promise<Hold | undefined> {
  const said =
    namespaceComplaint(namespace, 'NamespaceDeletionDiscoveryFailure') ??
    namespaceComplaint(namespace, 'NamespaceDeletionGroupVersionParsingFailure');
  if (!said) return undefined;
  const names = unique(
    [...said.matchAll(/(?:: |, )([a-z0-9][a-z0-9.-]*)\/(v\d\w*):/g)].map(([, group, version]) => `${version}.${group}`),
  );
  const details = await Promise.all(names.slice(0, 5).map((name) => aboutApi(name, view)));
  const findIt = step('inspect', 'Find the one that is not available', kubectl(undefined, 'get', 'apiservices'));
  return {
    cause: 'api-unavailable',
    summary: `The namespace controller cannot tell that it is empty, because ${names.length > 0 ? `APIService ${some(names)}` : 'an API'} does not answer.`,
    evidence: [about(namespace, truncate(said, 500)), ...details.flatMap(({ evidence }) => evidence)],
    steps: names.length > 0 ? details.flatMap(({ steps }) => steps) : [findIt],
  };
}

/** The namespace controller could not list or delete some of the content. */
async function byFailedDeletes(namespace: Namespace, { view }: Tracer): Promise<Hold | undefined> {
  const said = namespaceComplaint(namespace, 'NamespaceDeletionContentFailure');
  if (!said) return undefined;
  const hold = (await holdNamedIn([said], 'the deletion of its content', view)) ?? {
    cause: 'content-finalizer',
    summary: 'The namespace controller fails to delete some of its content.',
    steps: [step('repair', 'Mend what the message names. The controller tries again by itself.')],
  };
  // While pods remain, the controller reports just that as a failure.
  if (hold.cause === 'content-finalizer' && /unexpected items still remain/.test(said)) return undefined;
  return withEvidence(hold, [], { evidence: [about(namespace, truncate(said, 500))] });
}

function byOwnFinalizer(namespace: Namespace): Hold {
  const finalizers = namespace.spec?.finalizers ?? ['kubernetes'];
  const foreign = finalizers.find((name) => name !== 'kubernetes');
  const said = namespaceComplaint(namespace, 'NamespaceContentRemaining');
  return {
    cause: 'content-finalizer',
    summary: `It waits for its own finalizer: ${some(finalizers)}.`,
    evidence: said ? [about(namespace, truncate(said, 500))] : [],
    steps: [
      step(
        'inspect',
        `Check that ${foreign ? ownerOfFinalizer(foreign) : 'the controller manager'} is running, and read its log.`,
      ),
    ],
  };
}

export async function holdOnNamespace(namespace: Namespace, tracer: Tracer): Promise<Hold> {
  const pods = await byPods(namespace, tracer);
  if (!isTerminating(namespace)) return pods ?? NOT_HELD;
  const [content, apis, deletes] = await Promise.all([
    byContent(namespace, pods?.heldBy ?? [], tracer),
    byApis(namespace, tracer),
    byFailedDeletes(namespace, tracer),
  ]);
  const podsWillGo = pods?.heldBy?.every(({ diagnosis }) => !diagnosis.stuck && diagnosis.cause !== 'not-terminating');
  const holds = (podsWillGo ? [deletes, content, apis, pods] : [deletes, pods, content, apis]).filter(
    (hold) => hold !== undefined,
  );
  const own = namespace.metadata.finalizers?.length ? await holdByFinalizers(namespace, tracer) : undefined;
  const [first, ...rest] = own && (holds.length === 0 || !namespace.spec?.finalizers?.length) ? [own, ...holds] : holds;
  if (!first) return byOwnFinalizer(namespace);
  const all = [first, ...rest];
  return {
    ...first,
    summary: all.map(({ summary }) => summary).join(' '),
    onlyWaits: all.every(({ onlyWaits }) => onlyWaits),
    evidence: all.flatMap(({ evidence = [] }) => evidence),
    steps: all.flatMap(({ steps = [] }) => steps),
    heldBy: withoutNested(all.flatMap(({ heldBy = [] }) => heldBy)),
  };
}
