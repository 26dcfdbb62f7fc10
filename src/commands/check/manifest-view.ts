import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { memoized } from '../../cluster/views/memo.ts';
import {
  identityOf,
  isWhole,
  type KubeObject,
  kindKey,
  nameOf,
  readObject,
  resourceTypeOf,
  type TypeRef,
} from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import {
  type AnyLookup,
  around,
  type ClusterView,
  found,
  itemsIn,
  type ListLookup,
  lookupKey,
  objectsIn,
  type Question,
} from '../../kube/view.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { valueAt } from '../../util/prune.ts';
import { declaredIn } from './declared.ts';
import type { Inputs, Manifest } from './inputs.ts';
import { indexedByKind } from './state.ts';

/** Kinds that a manifest describes in full. One of a Node, say, has no status, and would look like a dead node. */
const DESCRIBED: readonly TypeRef[] = ['Namespace', 'PersistentVolumeClaim', 'PersistentVolume', ...TEMPLATE_KINDS];

/** A repository may hold a copy for each environment. Where they disagree, only the one in the same folder counts. */
function copyChooser(copies: readonly Manifest[]): (folder: string) => KubeObject | undefined {
  const byFolder = new Map(copies.map(({ source, object }) => [dirname(source.file), object]));
  // A rule decides by a Namespace's labels, or by who may write to a PVC.
  const [first, ...others] = copies.map(({ kind, object }) =>
    valueAt(object, kind === 'Namespace' ? 'metadata.labels' : 'spec.accessModes'),
  );
  const agreed = others.every((other) => isDeepStrictEqual(other, first)) ? copies.at(-1)?.object : undefined;
  return (folder) => byFolder.get(folder) ?? agreed;
}

function choosersByKey(manifests: readonly Manifest[]): Map<string, ReturnType<typeof copyChooser>> {
  const copies = groupBy(
    manifests.filter(({ kind }) => DESCRIBED.includes(kind)),
    ({ kind, object }) => lookupKey(kind, { name: nameOf(object), namespace: object.metadata.namespace }),
  );
  return new Map([...copies].map(([key, alike]) => [key, copyChooser(alike)]));
}

/** A custom rule's lookup, as it will be answered once the manifests are written. */
function asApplied(stored: AnyLookup, manifests: ReturnType<typeof indexedByKind>, question: Question): AnyLookup {
  const { apiVersion, kind } = resourceTypeOf(question.type);
  const index = manifests.get(kindKey({ apiVersion, kind }));
  if (question.name !== undefined) {
    const manifest = index?.get(question.name, question.namespace);
    return manifest ? found(manifest) : stored;
  }
  if (stored.state !== 'found' || !index) return stored;
  const others = objectsIn(stored).filter((object) => !index.get(nameOf(object), object.metadata.namespace));
  return found([...index.select(question), ...others]);
}

/**
 * The cluster and the manifests, as seen from one file. Manifests never complete a list or prove an absence, since
 * the cluster may have more objects. `applied` says that they are about to be written.
 */
export function withManifests(cluster: ClusterView, inputs: Inputs, applied: boolean): (file: string) => ClusterView {
  let byKey: ReturnType<typeof choosersByKey> | undefined;
  let declared: ReturnType<typeof declaredIn> | undefined;
  let ofAnyKind: ReturnType<typeof indexedByKind> | undefined;
  let last: { readonly folder: string; readonly view: ClusterView } | undefined;

  const wholeAnswer = (stored: AnyLookup, question: Question): AnyLookup => {
    ofAnyKind ??= indexedByKind(
      inputs.manifests.filter((item) => !inputs.kustomize.isPatch(item)).map(({ object }) => object),
    );
    return asApplied(stored, ofAnyKind, question);
  };

  const listAnswer = (stored: ListLookup<KubeObject>, question: Question, folder: string): AnyLookup => {
    declared ??= declaredIn(inputs);
    const all = uniqueBy([...declared(question, folder), ...itemsIn(stored)], identityOf);
    return stored.state === 'found' ? found(all) : { ...stored, partial: all };
  };

  const viewFrom = (folder: string): ClusterView =>
    around(cluster, async (question, ask) => {
      if (applied && isWhole(question.type)) return wholeAnswer(await ask(), question);
      if (applied && question.name === undefined)
        return listAnswer((await ask()) as ListLookup<KubeObject>, question, folder);
      byKey ??= choosersByKey(inputs.manifests);
      const [stored, manifest] = [await ask(), byKey.get(lookupKey(question.type, question))?.(folder)];
      // A stored PVC has more than its manifest, such as its PV. A Namespace is read only for its labels.
      const outdated = applied && question.type === 'Namespace';
      return manifest && (stored.state !== 'found' || outdated) ? found(readObject(question.type, manifest)) : stored;
    });

  return (file) => {
    const folder = dirname(file);
    if (last?.folder !== folder) last = { folder, view: memoized(viewFrom(folder)) };
    return last.view;
  };
}
