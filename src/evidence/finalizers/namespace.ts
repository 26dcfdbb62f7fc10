import {
  type Claim,
  isTerminating,
  type KubeObject,
  type Namespace,
  nameOf,
  type ObjectOf,
  type Pod,
} from '../../kube/kinds.ts';
import { namespaceConditionMessage } from '../../kube/namespace.ts';
import { type ClusterView, type ListLookup, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { gatherRefusalNamedIn, type RefusedWrite } from '../admission/refusals.ts';
import { type Backend, backendOf } from '../admission/webhooks.ts';
import { contentOf, type ObjectIndex } from '../objects/nearby.ts';
import type { Reader } from '../reader.ts';
import { type FinalizerFacts, gatherFinalizerFacts } from './facts.ts';

export interface UnavailableApi {
  readonly name: string;
  readonly apiService?: ObjectOf<'APIService'> | undefined;
  readonly backend: Backend;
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
  /** The APIServices that `discoveryError` names, and the details of the first few. */
  readonly apiNames?: readonly string[];
  readonly apis?: readonly UnavailableApi[];
  readonly refusedDelete?: RefusedWrite | undefined;
  /** For its own `metadata.finalizers`. */
  readonly own?: FinalizerFacts | undefined;
}

const MAX_APIS = 5;

async function gatherApi(name: string, view: ClusterView): Promise<UnavailableApi> {
  const apiService = objectIn(await view.get('APIService', name));
  return { name, apiService, backend: await backendOf(apiService?.spec?.service, view) };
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
  const apiNames = unique([...groupVersions].map(([, group, version]) => `${version}.${group}`));
  const [{ all, unread }, apis, refusedDelete, own] = await Promise.all([
    contentOf(query.namespace, view),
    Promise.all(apiNames.slice(0, MAX_APIS).map((name) => gatherApi(name, view))),
    gatherRefusalNamedIn([deleteError ?? ''], view),
    namespace.metadata.finalizers?.length ? gatherFinalizerFacts(namespace, reader) : undefined,
  ]);
  const content = all.filter((each) => isTerminating(each) && each.metadata.finalizers?.length);
  return { namespace, pods, pvcs, content, unread, discoveryError, deleteError, apiNames, apis, refusedDelete, own };
}
