// What a controller needs for its cleanup, and that is there but does not work: a server in the cluster, or an object.

import {
  type CustomObject,
  identityOf,
  isTerminating,
  type KubeObject,
  kindOf,
  nameOf,
  ownersOf,
} from '../../kube/kinds.ts';
import { type ClusterView, hasFailed, itemsIn, objectIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { gatherDeadWebhook, type RefusedWrite } from '../admission/refusals.ts';
import { gatherServerFault, type ServerFault } from '../admission/server-fault.ts';
import { type Backend, backendOf } from '../admission/webhooks.ts';
import { familyOf, knownTypes, type Referent } from '../objects/references.ts';
import { type ReportedError, sharedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { kindWordsIn, nameWordsIn, type Said } from './said.ts';

export interface Server extends Backend {
  /** As the error gives it. */
  readonly endpoint: string;
  /** Its namespace is Terminating, so it cannot be started again. */
  readonly isLost: boolean;
  readonly fault?: ServerFault | undefined;
}

export interface UnreadyObject {
  readonly object: KubeObject;
  readonly errors: readonly ReportedError[];
  /** The controller's own words name it, or its kind. */
  readonly isAwaited: boolean;
  /** A webhook that is down, and so refuses every update of it. */
  readonly refused: RefusedWrite | undefined;
}

export interface Upstream {
  readonly servers: readonly Server[];
  readonly unready: readonly UnreadyObject[];
  /** The kinds that the controller says it waits for, if no object of any of them was found. */
  readonly absentKinds: readonly string[];
  /** RBAC refuses the controller in this namespace, which no longer exists. */
  readonly goneNamespace: string | undefined;
  /** For a kind that an error calls unknown: the version at which it is served. */
  readonly servedAs: string | undefined;
}

const MAX_FOLLOWED = 2;
/** `NAME.NAMESPACE.svc`, perhaps after a pod's name and before the cluster's domain. */
const SERVICE_HOST = /(?:^|[./])([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b/;

/** `NAME.NAMESPACE:PORT`, which looks like any other host, so it counts only if that namespace exists. */
const SHORT_HOST = /^(?:https?:\/\/)?([a-z0-9-]+)\.([a-z0-9-]+):\d+$/;

async function serverAt(endpoint: string, reader: Reader): Promise<Server[]> {
  const { view } = reader;
  const full = SERVICE_HOST.exec(endpoint);
  const [, name, namespace] = full ?? SHORT_HOST.exec(endpoint) ?? [];
  if (!namespace) return [];
  const [backend, home] = await Promise.all([backendOf({ namespace, name }, view), view.get('Namespace', namespace)]);
  if (!full && home.state !== 'found') return [];
  if (home.state === 'absent') return [{ ...backend, state: 'gone', proven: home.proven, endpoint, isLost: false }];
  const isLost = backend.state !== 'up' && home.state === 'found' && isTerminating(home.value);
  return [{ ...backend, endpoint, isLost, fault: await gatherServerFault(backend, reader) }];
}

export function isUnready(object: CustomObject): boolean {
  const isBad = ({ type, status }: { type?: string; status?: string }): boolean =>
    /^(\w*(Ready|Available|Healthy|Synced) (False|Unknown)|(Offline|Failed|Stalled) True)$/.test(`${type} ${status}`);
  return Boolean(object.status?.conditions?.some(isBad) || object.errors?.some((each) => /fail|error/i.test(each)));
}

async function unreadyAmong(
  referents: readonly Referent[],
  said: readonly Said[],
  view: ClusterView,
): Promise<UnreadyObject[]> {
  const waits = said.filter((each) => /^(waiting|other|unreachable)$/.test(each.class));
  const words = nameWordsIn(waits.map((each) => ({ ...each, text: each.text.toLowerCase() })));
  const isAwaited = (object: KubeObject): boolean =>
    words.has(nameOf(object)) || words.has(`${object.kind}`.toLowerCase());
  const needed = referents
    .flatMap(({ lookup, reference }) => (reference.field?.startsWith('status') ? [] : (objectIn(lookup) ?? [])))
    .filter((each) => !kindOf(each) && !isTerminating(each) && isUnready(each));
  const chosen = uniqueBy([...needed.filter(isAwaited), ...needed], identityOf).slice(0, MAX_FOLLOWED);
  return Promise.all(
    chosen.map(async (object) => ({
      object,
      errors: await sharedErrorsOf(object, view),
      isAwaited: isAwaited(object),
      refused: await gatherDeadWebhook(object, 'UPDATE', view),
    })),
  );
}

async function versionServed(said: readonly Said[], view: ClusterView): Promise<string | undefined> {
  const asked = said.map(({ text }) => /for kind \W{1,4}(\w+)\W{1,4} in version \W{1,4}([\w.-]+)\/(\w+)/.exec(text));
  const [, kind, group, version] = asked.find(Boolean) ?? [];
  if (!kind) return undefined;
  const type = (await knownTypes(view)).find((each) => each.kind === kind && each.apiVersion.startsWith(`${group}/`));
  return type?.apiVersion === `${group}/${version}` ? undefined : type?.apiVersion;
}

function clusterOf({ metadata: { labels = {} } }: KubeObject): string | undefined {
  return Object.entries(labels).find(([key]) => key.endsWith('/cluster-name'))?.[1];
}

async function absentKindsIn(object: KubeObject, said: readonly Said[], view: ClusterView): Promise<string[]> {
  const words = kindWordsIn(
    said.filter(({ sign, text }) => sign === 'waiting' && /ready|available|waiting for \w+$/i.test(text)),
  );
  const types = (await knownTypes(view)).filter(
    ({ kind, apiVersion }) =>
      words.has(kind) && kind !== object.kind && familyOf(apiVersion) === familyOf(object.apiVersion),
  );
  const { namespace } = object.metadata;
  const lists = await Promise.all(types.map((type) => view.list(type, type.namespaced ? { namespace } : {})));
  // Where objects are labelled with their cluster, one that belongs to another cluster does not count.
  const cluster = clusterOf(object);
  const couldBeIt = (each: KubeObject): boolean => {
    const own = clusterOf(each) ?? ownersOf(each).find(({ kind }) => kind === 'Cluster')?.name;
    return !cluster || !own || own === cluster;
  };
  return lists.some((list) => hasFailed(list) || itemsIn(list).some(couldBeIt)) ? [] : types.map(({ kind }) => kind);
}

async function goneNamespaceIn(said: readonly Said[], view: ClusterView): Promise<string | undefined> {
  const name = said.map(({ rule }) => rule?.namespace).find(Boolean);
  return name && (await view.get('Namespace', name)).state === 'absent' ? name : undefined;
}

export async function gatherUpstream(
  object: KubeObject,
  referents: readonly Referent[],
  said: readonly Said[],
  reader: Reader,
): Promise<Upstream> {
  const { view } = reader;
  const endpoints = new Set(said.flatMap(({ endpoint }) => endpoint ?? []));
  const [servers, unready, absentKinds, goneNamespace, servedAs] = await Promise.all([
    Promise.all([...endpoints].slice(0, MAX_FOLLOWED).map((each) => serverAt(each, reader))),
    unreadyAmong(referents, said, view),
    absentKindsIn(object, said, view),
    goneNamespaceIn(said, view),
    versionServed(said, view),
  ]);
  return { servers: servers.flat(), unready, absentKinds, goneNamespace, servedAs };
}
