import { apiResourceIn, apiResourceOf } from '../../kube/discovery.ts';
import { guessType, isKind, type KubeObject, kindKey, nameOf, type ObjectOf, type TypeRef } from '../../kube/kinds.ts';
import {
  ABSENT,
  type AdmissionRefusal,
  type ClusterView,
  FORBIDDEN,
  failed,
  found,
  type ListLookup,
  type Lookup,
  lookupKey,
  omitted,
  type Probe,
  type Query,
  type Unknown,
} from '../../kube/view.ts';
import { ObjectIndex } from '../views/object-index.ts';
import type { DumpContents } from './contents.ts';
import { probeKey } from './format.ts';

/** The lookups that `dump` recorded as failed or absent, by key. */
function gapsIn({ notes }: DumpContents): { failures: Map<string | undefined, Unknown>; absent: Set<string> } {
  const failures = notes
    .flatMap((each) => each.failed ?? [])
    .map(({ key, reason = 'failed' }) => [key, reason === FORBIDDEN.reason ? FORBIDDEN : failed(reason)] as const);
  return { failures: new Map(failures), absent: new Set(notes.flatMap((each) => each.absent ?? [])) };
}

/** Files have no discovery, so their CRDs and the kinds that they hold stand in for it. */
function withDiscovery({ objects }: DumpContents): Map<string, ObjectIndex<KubeObject>> {
  const seen = [...objects.values()].flatMap((ofKind) =>
    [...ofKind.values()].slice(0, 1).map((object) => apiResourceOf(guessType(object))),
  );
  const crds = [...(objects.get('CustomResourceDefinition')?.values() ?? [])];
  const defined = crds.flatMap((crd) => (isKind(crd, 'CustomResourceDefinition') && apiResourceIn(crd)) || []);
  const types = new Map(
    [...seen, ...defined, ...(objects.get('APIResource')?.values() ?? [])].map((type) => [nameOf(type), type]),
  );
  return new Map(
    [...objects, ['APIResource', types] as const].map(([key, all]) => [key, new ObjectIndex(all.values())]),
  );
}

/** A view of saved objects, at a fixed time. */
export function dumpView(contents: DumpContents, now: number): ClusterView {
  const indexes = withDiscovery(contents);
  const indexOf = <T extends TypeRef>(type: T): ObjectIndex<ObjectOf<T>> | undefined =>
    indexes.get(kindKey(type)) as ObjectIndex<ObjectOf<T>> | undefined;
  const complete = new Set(contents.notes.flatMap((notes) => notes.complete ?? []));
  const { failures, absent } = gapsIn(contents);

  async function get<T extends TypeRef>(type: T, name: string, namespace?: string): Promise<Lookup<ObjectOf<T>>> {
    const key = lookupKey(type, { name, namespace });
    const object = indexOf(type)?.get(name, namespace);
    if (failures.has(key) || object) return failures.get(key) ?? found(object as ObjectOf<T>);
    if (absent.has(key) || complete.has(lookupKey(type, { namespace }))) return ABSENT;
    return indexOf(type) ? { state: 'absent', proven: false } : omitted('not in the file');
  }

  async function list<T extends TypeRef>(type: T, query: Query = {}): Promise<ListLookup<ObjectOf<T>>> {
    const items = indexOf(type)?.select(query);
    const keys = [lookupKey(type, query), lookupKey(type, { namespace: query.namespace }), lookupKey(type, {})];
    const decisive = keys.find((key) => failures.has(key) || complete.has(key)) ?? '';
    const failure = failures.get(decisive);
    if (failure) return { ...failure, partial: items ?? [] };
    return items || decisive ? found(items ?? []) : omitted('not in the file');
  }

  return { get, list, now: () => now };
}

/** The dry runs that `dump` recorded. */
export function dumpProbe(contents: DumpContents): Probe {
  const { failures, absent } = gapsIn(contents);
  const refusals = new Map(contents.notes.flatMap((notes) => notes.refusals ?? []).map((each) => [each.key, each]));
  return async (object, asked) => {
    const key = probeKey(object, asked);
    const { step, by, name, message = '' } = refusals.get(key) ?? {};
    if (name) return found({ step, by, name, message } as AdmissionRefusal);
    return absent.has(key) ? ABSENT : (failures.get(key) ?? omitted('a file cannot show it'));
  };
}
