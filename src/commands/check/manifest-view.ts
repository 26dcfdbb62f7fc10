import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { memoized } from '../../cluster/views/memo.ts';
import { identityOf, type KubeObject, nameOf, readObject, type TypeRef } from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import { valueAt } from '../../kube/pods/workload-table.ts';
import { around, type ClusterView, found, itemsIn, type ListLookup, lookupKey } from '../../kube/view.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { declaredIn } from './declared.ts';
import type { Inputs, Manifest } from './inputs.ts';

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

/**
 * The cluster and the manifests, as seen from one file. Manifests never complete a list or prove an absence, since
 * the cluster may have more objects. `applied` says that they are about to be written.
 */
export function withManifests(cluster: ClusterView, inputs: Inputs, applied: boolean): (file: string) => ClusterView {
  const manifests = inputs.manifests.filter(({ kind }) => DESCRIBED.includes(kind));
  const copies = groupBy(manifests, ({ kind, object }) =>
    lookupKey(kind, { name: nameOf(object), namespace: object.metadata.namespace }),
  );
  const byKey = new Map([...copies].map(([key, alike]) => [key, copyChooser(alike)]));
  let declared: ReturnType<typeof declaredIn> | undefined;
  let last: { readonly folder: string; readonly view: ClusterView } | undefined;

  const viewFrom = (folder: string): ClusterView =>
    around(cluster, async (question, ask) => {
      if (question.name === undefined && applied) {
        declared ??= declaredIn(inputs);
        const stored = (await ask()) as ListLookup<KubeObject>;
        const all = uniqueBy([...declared(question, folder), ...itemsIn(stored)], identityOf);
        return stored.state === 'found' ? found(all) : { ...stored, partial: all };
      }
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
