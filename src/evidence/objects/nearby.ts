// The objects around a stuck object, indexed by owner, by name, and by the names that they refer to.

import pMap from 'p-map';
import {
  type CustomObject,
  groupOf,
  isTerminating,
  type KubeObject,
  kindKey,
  kindOf,
  nameOf,
  ofKind,
  type ResourceType,
  type Workload,
} from '../../kube/kinds.ts';
import { type ClusterView, hasFailed, itemsIn, type Unknown } from '../../kube/view.ts';
import { groupBy, indexBy, unique } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';
import { isBuiltInGroup } from '../controllers/clues.ts';
import { familyOf, knownTypes } from './references.ts';

/** Pods are listed by owner or by PVC. The other kinds are numerous, and never block a deletion. */
const SKIPPED_KIND = /^(Pod|Event|EndpointSlice|Lease|APIResource|Endpoints\.|ComponentStatus\.)$/;
const SKIPPED_GROUP = /^\w+\.(metrics\.k8s\.io|packages\.operators\.coreos\.com)$/;

const MAX_KINDS = 2;
const PARENT_LABEL = /(instance|cluster|owner|parent)(-?name)?$/i;

export interface ObjectIndex {
  readonly all: readonly KubeObject[];
  readonly byOwner: ReadonlyMap<string, readonly KubeObject[]>;
  readonly byName: ReadonlyMap<string, readonly KubeObject[]>;
  /** By namespace, and then by kind. */
  readonly byPlace: ReadonlyMap<string, ReadonlyMap<string, readonly KubeObject[]>>;
  readonly byUid: ReadonlyMap<string, readonly KubeObject[]>;
  readonly byReferredName: ReadonlyMap<string, readonly CustomObject[]>;
  /** By `kindKey`, those that are not Terminating. */
  readonly liveByKind: ReadonlyMap<string, readonly CustomObject[]>;
  readonly liveByDigest: ReadonlyMap<string, readonly CustomObject[]>;
  /** Those that a finalizer keeps. */
  readonly terminating: readonly KubeObject[];
  /** Those of `terminating`, by the values of the labels that usually name a parent. */
  readonly terminatingByParent: ReadonlyMap<string, readonly KubeObject[]>;
  /** Custom objects, by `subnet/NAME` for a label such as `example.com/subnet-name: NAME`. */
  readonly byKindLabel: ReadonlyMap<string, readonly KubeObject[]>;
  /** The clusters that a hub manages. */
  readonly clusters: readonly KubeObject[];
  /** Those that have not succeeded. */
  readonly jobs: readonly KubeObject[];
  /** By the kind that a selector's field names, in lower case. */
  readonly bySelectedKind: ReadonlyMap<string, readonly CustomObject[]>;
  /** What could not be listed, with why. */
  readonly unread: readonly { readonly type: ResourceType; readonly failure: Unknown<readonly KubeObject[]> }[];
}

/** `namespace` for `spec.namespaceSelector`. Empty for a plain `selector`. */
export function selectedKindOf({ field = '' }: { readonly field?: string }): string {
  return /\.(\w*)selectors?$/i.exec(field)?.[1]?.toLowerCase() ?? '';
}

export function hasEnded({ status }: Workload, as: 'Complete' | 'Failed'): boolean {
  return status?.conditions?.some((condition) => condition.type === as && condition.status === 'True') ?? false;
}

export function parentsNamedBy({ metadata: { labels = {} } }: KubeObject): string[] {
  return unique(Object.entries(labels).flatMap(([key, value]) => (PARENT_LABEL.test(key) ? value : [])));
}

function kindLabelsOf(object: KubeObject): string[] {
  const labels = kindOf(object) ? [] : Object.entries(object.metadata.labels ?? {});
  return labels.map(([key, value]) => `${key.replace(/^.*\/|[-_.]?name$|[-_.]/gi, '').toLowerCase()}/${value}`);
}

async function read(
  chosen: (type: ResourceType) => boolean,
  view: ClusterView,
  namespace?: string,
): Promise<ObjectIndex> {
  const wanted = (await knownTypes(view)).filter(
    (type) => chosen(type) && ![SKIPPED_KIND, SKIPPED_GROUP].some((skipped) => skipped.test(kindKey(type))),
  );
  const lists = await pMap(wanted, async (type) => ({ type, list: await view.list(type, { namespace }) }), {
    concurrency: 16,
  });
  const all: CustomObject[] = lists.flatMap(({ list }) => itemsIn(list));
  const live = all.filter((each) => !isTerminating(each));
  const terminating = all.filter((each) => isTerminating(each) && each.metadata.finalizers?.length);
  return {
    all,
    liveByKind: groupBy(live, kindKey),
    liveByDigest: indexBy(live, ({ resourceDigests = [] }) => resourceDigests),
    terminating,
    terminatingByParent: indexBy(terminating, parentsNamedBy),
    byKindLabel: indexBy(all, kindLabelsOf),
    clusters: all.filter(({ kind, metadata }) => kind?.endsWith('Cluster') && !metadata.namespace),
    byOwner: indexBy(all, ({ metadata }) => metadata.ownerReferences?.flatMap(({ uid }) => uid ?? []) ?? []),
    byName: groupBy(all, nameOf),
    byPlace: new Map(
      [...groupBy(all, ({ metadata }) => metadata.namespace ?? '')].map(([namespace, objects]) => [
        namespace,
        groupBy(objects, ({ kind = '' }) => kind),
      ]),
    ),
    byUid: groupBy(all, ({ metadata }) => metadata.uid ?? ''),
    byReferredName: indexBy(all, ({ references = [] }) => unique(references.flatMap(({ name }) => name ?? []))),
    jobs: ofKind(all, 'Job').filter((job) => !hasEnded(job, 'Complete')),
    bySelectedKind: indexBy(all, ({ selectors = [] }) => unique(selectors.map(selectedKindOf))),
    unread: lists.flatMap(({ type, list }) =>
      list.state === 'unknown' && hasFailed(list) ? [{ type, failure: list }] : [],
    ),
  };
}

export function contentOf(namespace: string, view: ClusterView): Promise<ObjectIndex> {
  return onceFor(view, `content ${namespace}`, () => read(({ namespaced }) => namespaced, view, namespace));
}

/** The objects of the custom kinds that a controller names, which may belong to another project. */
export async function objectsOfKinds(
  words: ReadonlySet<string>,
  object: KubeObject,
  view: ClusterView,
): Promise<ObjectIndex[]> {
  const named = (await knownTypes(view)).filter(
    (type) =>
      words.has(type.kind) &&
      !isBuiltInGroup(groupOf(type.apiVersion)) &&
      familyOf(type.apiVersion) !== familyOf(object.apiVersion),
  );
  const keys = named.slice(0, MAX_KINDS).map(kindKey);
  return Promise.all(
    keys.map((key) => onceFor(view, `kind ${key}`, () => read((type) => kindKey(type) === key, view))),
  );
}

/** Everything in the object's namespace, and all objects of its project and of its finalizers' projects. */
export async function objectsAround(object: KubeObject, view: ClusterView): Promise<ObjectIndex[]> {
  const { namespace, finalizers = [] } = object.metadata;
  const families = unique(
    [object.apiVersion, ...finalizers.map((name) => `${name.split('/')[0]}/`)].map((group) =>
      familyOf(group?.replace('kubernetes.io', 'k8s.io')),
    ),
  );
  const related = families
    .filter(Boolean)
    .map((family) =>
      onceFor(view, `family ${family}`, () => read(({ apiVersion }) => familyOf(apiVersion) === family, view)),
    );
  // What the garbage collector waits for can be of any kind, and under a cluster-wide owner in any namespace.
  const everywhere = !namespace && finalizers.includes('foregroundDeletion');
  const wide = everywhere ? [onceFor(view, 'everything', () => read(() => true, view))] : [];
  return Promise.all([...(namespace ? [contentOf(namespace, view)] : wide), ...related]);
}
