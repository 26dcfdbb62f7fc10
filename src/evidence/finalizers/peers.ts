// How a Terminating object differs from the live objects of its kind.

import { type CustomObject, groupOf, type KubeObject, kindKey, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { isBuiltInGroup } from '../controllers/clues.ts';
import type { ObjectIndex } from '../objects/nearby.ts';
import { familyOf } from '../objects/references.ts';

export interface Peers {
  /** A live object whose spec names its resource, and has the same text, so the two probably share that resource. */
  readonly twin?: CustomObject | undefined;
  /** The field in which every peer has its resource's ID. This object has no ID. */
  readonly lackedId?: string | undefined;
  /** The class of this object, and that of every peer that has the finalizer. */
  readonly classes?: { readonly own: string; readonly usual: string } | undefined;
  /** A built-in object lacks this label or annotation of the finalizer's project, and every other bearer has it. */
  readonly lackedKey?: string | undefined;
  /** Each node adds a finalizer with its name. This one has the name of a node that was not found. */
  readonly lostNode?: string | undefined;
  /** The finalizers that come with this one on every peer, and that have been removed from this object. */
  readonly removed: readonly string[];
  /** The kind is a custom one, and none of its live objects has the finalizer. */
  readonly isOnlyBearer: boolean;
}

const MAX_PEERS = 100;

export function peersOf(object: KubeObject, around: readonly ObjectIndex[]): CustomObject[] {
  return around.flatMap(({ liveByKind }) => liveByKind.get(kindKey(object))?.slice(0, MAX_PEERS) ?? []);
}

function twinOf(object: CustomObject, around: readonly ObjectIndex[]): CustomObject | undefined {
  const { resourceDigests: [digest] = [], references = [], metadata } = object;
  // Without a reference, nothing shows that the two are on the same server.
  if (!digest || !references.some(({ field }) => field?.startsWith('spec'))) return undefined;
  return around
    .flatMap(({ liveByDigest }) => liveByDigest.get(digest)?.slice(0, MAX_PEERS) ?? [])
    .find((each) => kindKey(each) === kindKey(object) && each.metadata.namespace === metadata.namespace);
}

function classOf({ references = [] }: CustomObject): string | undefined {
  return references.find(({ kind = '' }) => /^(ingress|gateway|loadBalancer)?class$/i.test(kind))?.name;
}

function classesOf(object: CustomObject, bearers: readonly CustomObject[]): Peers['classes'] {
  const [own, [usual, another]] = [classOf(object), unique(bearers.map(classOf))];
  return own && usual && !another && own !== usual ? { own, usual } : undefined;
}

/** `worker-#` for `worker-3`. */
function shapeOf(name: string): string {
  return name.replace(/[a-z0-9]+/g, (part) => (part.length === 1 || /\d/.test(part) ? '#' : part));
}

/** With a finalizer for each node, a peer has several, which show where the name stands. Or the finalizer says "node". */
async function lostNodeIn(
  finalizer: string,
  others: readonly string[],
  view: ClusterView,
): Promise<string | undefined> {
  const suffix = /\bnodes?\b.*\/(.+)$/.exec(finalizer)?.[1];
  if (others.length === 0 && !suffix) return undefined;
  const nodes = itemsIn(await view.list('Node')).map(nameOf);
  const byPeers = others.flatMap((other) => {
    const [before = '', after] = other.split(nodes.find((name) => other.includes(name)) ?? '\n');
    const fits = after !== undefined && finalizer.startsWith(before) && finalizer.endsWith(after);
    return fits ? finalizer.slice(before.length, finalizer.length - after.length) : [];
  });
  const isLikeNode = (name: string): boolean =>
    name !== shapeOf(name) && nodes.some((node) => shapeOf(node) === shapeOf(name));
  const [name = suffix && isLikeNode(suffix) ? suffix : ''] = byPeers;
  return nodes.some((node) => node.startsWith(name)) || !name ? undefined : name;
}

/** A controller's own marks, such as a hash or a status, say nothing of what it selects. */
function selectingKeysOf({ metadata }: KubeObject, finalizer: string): string[] {
  const family = familyOf(`${finalizer.split('/')[0]}/`);
  return Object.keys({ ...metadata.labels, ...metadata.annotations }).filter(
    (key) => key.includes('/') && familyOf(key) === family && !/k8s\.io|kubernetes\.io|hash|status|last|time/.test(key),
  );
}

/** A machine may exist and never have joined the cluster, and a deletion may clear a flag or a list. */
function isSetAtCreation(field: string): boolean {
  return /(id|arn|selfLink)$/i.test(field);
}

function sharedBy(lists: readonly (readonly string[])[]): string[] {
  return (lists[0] ?? []).filter((item) => lists.every((list) => list.includes(item)));
}

export async function gatherPeers(
  object: CustomObject,
  finalizer: string,
  around: readonly ObjectIndex[],
  view: ClusterView,
): Promise<Peers> {
  const peers = peersOf(object, around);
  const bearers = peers.filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
  const removed = sharedBy(bearers.map(({ metadata }) => metadata.finalizers ?? [])).filter(
    (each) => !object.metadata.finalizers?.includes(each),
  );
  return {
    twin: twinOf(object, around),
    lackedId: object.identifiers
      ? undefined
      : sharedBy(peers.map(({ identifiers = [] }) => identifiers)).find(isSetAtCreation),
    classes: classesOf(object, bearers),
    lackedKey:
      isBuiltInGroup(groupOf(object.apiVersion ?? '')) && selectingKeysOf(object, finalizer).length === 0
        ? sharedBy(bearers.map((each) => selectingKeysOf(each, finalizer)))[0]
        : undefined,
    lostNode: await lostNodeIn(finalizer, removed, view),
    removed,
    isOnlyBearer: !isBuiltInGroup(groupOf(object.apiVersion ?? '')) && peers.length > 0 && bearers.length === 0,
  };
}
