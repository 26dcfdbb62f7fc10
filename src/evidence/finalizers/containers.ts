// Namespaces and CRDs, which go after their content.

import { apiResourceIn, typeIn } from '../../kube/discovery.ts';
import {
  type Claim,
  isTerminating,
  type KubeObject,
  type Namespace,
  nameOf,
  type ObjectOf,
  type Pod,
} from '../../kube/kinds.ts';
import { namespaceConditionMessage, remainingResources } from '../../kube/namespace.ts';
import { type ClusterView, itemsIn, type ListLookup, objectIn, omitted } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { gatherDeadWebhook, gatherRefusalNamedIn, type RefusedWrite } from '../admission/refusals.ts';
import { gatherServerFault, type ServerFault } from '../admission/server-fault.ts';
import {
  type Backend,
  backendOf,
  type Crd,
  type RegisteredWebhook,
  webhooksOn,
  webhooksOnAny,
} from '../admission/webhooks.ts';
import { contentOf, type ObjectIndex } from '../objects/nearby.ts';
import { failingConditions, loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { type FinalizerFacts, gatherFinalizerFacts } from './facts.ts';
import { controllerManagers } from './work.ts';

export interface UnavailableApi {
  readonly name: string;
  readonly apiService?: ObjectOf<'APIService'> | undefined;
  readonly backend: Backend;
  readonly fault?: ServerFault | undefined;
}

/** The optional facts are read only for a Terminating namespace. */
export interface NamespaceFacts {
  readonly namespace: Namespace;
  readonly pods: ListLookup<Pod>;
  readonly pvcs: ListLookup<Claim>;
  /** Its Terminating objects that have finalizers, other than pods. */
  readonly content?: readonly KubeObject[];
  readonly unread?: ObjectIndex['unread'];
  /** The namespace controller's errors. */
  readonly discoveryError?: string | undefined;
  readonly deleteError?: string | undefined;
  /** The APIServices that are not available, and the details of the first few. */
  readonly apiNames?: readonly string[];
  readonly apis?: readonly UnavailableApi[];
  readonly refusedDelete?: RefusedWrite | undefined;
  /** The namespace controller's error in its log. That is read only if the namespace looks empty. */
  readonly logged?: ReportedError;
  readonly refusedFinalize?: RefusedWrite;
  /** They may deny the namespace controller's updates, or the deletes that it sends even for a kind with no objects. */
  readonly suspects?: readonly RegisteredWebhook[];
  /** For its own `metadata.finalizers`. */
  readonly own?: FinalizerFacts | undefined;
}

const MAX_APIS = 5;

async function gatherApi(name: string, reader: Reader): Promise<UnavailableApi> {
  const apiService = objectIn(await reader.view.get('APIService', name));
  const backend = await backendOf(apiService?.spec?.service, reader.view);
  return { name, apiService, backend, fault: await gatherServerFault(backend, reader) };
}

async function unavailableApis(view: ClusterView): Promise<string[]> {
  return itemsIn(await view.list('APIService'))
    .filter(({ status }) => status?.conditions?.some(({ type, status }) => type === 'Available' && status === 'False'))
    .map(nameOf);
}

/** The last write to an empty namespace can be refused too, and no condition shows that. */
async function gatherFinalize(
  namespace: Namespace,
  { view, logs }: Reader,
): Promise<Pick<NamespaceFacts, 'logged' | 'refusedFinalize' | 'suspects'>> {
  const writers = logs ? await controllerManagers(view) : [];
  const error = writers.length > 0 ? (await logs?.({ object: namespace, writers }))?.error : undefined;
  const logged = error?.about === 'object' ? loggedErrorIn(error, view.now()) : undefined;
  const named = await gatherRefusalNamedIn([logged?.message ?? ''], view);
  const refusedFinalize = named ?? (await gatherDeadWebhook(namespace, 'UPDATE', view, 'finalize'));
  const onWrites = await Promise.all([
    ...['finalize', 'status'].map((subresource) => webhooksOn(namespace, 'UPDATE', view, subresource)),
    webhooksOn(namespace, 'UPDATE', view),
    webhooksOnAny('DELETE', view),
  ]);
  return { logged, refusedFinalize, suspects: onWrites.flat() };
}

export async function gatherNamespaceFacts(namespace: Namespace, reader: Reader): Promise<NamespaceFacts> {
  const { view } = reader;
  const query = { namespace: nameOf(namespace) };
  const [pods, pvcs] = await Promise.all([view.list('Pod', query), view.list('PersistentVolumeClaim', query)]);
  if (!isTerminating(namespace)) return { namespace, pods, pvcs };
  const deleteError = namespaceConditionMessage(namespace, 'NamespaceDeletionContentFailure');
  const discoveryError =
    namespaceConditionMessage(namespace, 'NamespaceDeletionDiscoveryFailure') ??
    namespaceConditionMessage(namespace, 'NamespaceDeletionGroupVersionParsingFailure');
  const groupVersions = discoveryError?.matchAll(/(?:: |, )([a-z0-9][a-z0-9.-]*)\/(v\d\w*):/g) ?? [];
  // Only a newer namespace controller writes conditions, and a file may leave them out.
  const apiNames = namespace.status?.conditions?.length
    ? unique([...groupVersions].map(([, group, version]) => `${version}.${group}`))
    : await unavailableApis(view);
  const [{ terminating: content, unread }, apis, refusedDelete, own] = await Promise.all([
    contentOf(query.namespace, view),
    Promise.all(apiNames.slice(0, MAX_APIS).map((name) => gatherApi(name, reader))),
    gatherRefusalNamedIn([deleteError ?? ''], view),
    namespace.metadata.finalizers?.length ? gatherFinalizerFacts(namespace, reader) : undefined,
  ]);
  const facts = {
    namespace,
    pods,
    pvcs,
    content,
    unread,
    discoveryError,
    deleteError,
    apiNames,
    apis,
    refusedDelete,
    own,
  };
  const isExplained =
    own || deleteError || discoveryError || apiNames.length + content.length + itemsIn(pods).length > 0;
  return isExplained || remainingResources(namespace).length > 0
    ? facts
    : { ...facts, ...(await gatherFinalize(namespace, reader)) };
}

export interface CrdFacts {
  readonly crd: Crd;
  readonly list: ListLookup<KubeObject>;
  /** The custom resources that are being deleted, or must be. */
  readonly instances: readonly KubeObject[];
  readonly refused?: RefusedWrite | undefined;
  /** Read only if nothing else blocks the CRD. */
  readonly own?: FinalizerFacts | undefined;
}

/** With a caBundle that is no certificate, the API server cannot even build the client that calls the webhook. */
function brokenCaBundleOf(crd: Crd, errors: readonly string[]): RefusedWrite | undefined {
  const said = errors.find((message) => /root certificates|PEM block/.test(message));
  return said ? { by: 'conversion', name: nameOf(crd), configuration: crd, said } : undefined;
}

export async function gatherCrdFacts(crd: Crd, reader: Reader): Promise<CrdFacts> {
  const { view } = reader;
  const resource = apiResourceIn(crd);
  const list = resource ? await view.list(typeIn(resource)) : omitted('the CRD serves no version');
  const instances = itemsIn(list).filter((each) => isTerminating(crd) || isTerminating(each));
  const undeleted = instances.find((each) => !isTerminating(each));
  const errors = [...failingConditions(crd).map(({ message }) => message), list.state === 'unknown' ? list.reason : ''];
  const refused = isTerminating(crd)
    ? ((undeleted && (await gatherDeadWebhook(undeleted, 'DELETE', view))) ??
      (await gatherRefusalNamedIn(errors, view)) ??
      brokenCaBundleOf(crd, errors))
    : undefined;
  const own = refused || instances.length > 0 ? undefined : await gatherFinalizerFacts(crd, reader);
  return { crd, list, instances, refused, own };
}
