import { apiResourceIn, apiResourceOf } from '../../kube/discovery.ts';
import { guessType, isKind, type KubeObject, kindKey, nameOf } from '../../kube/kinds.ts';
import {
  ABSENT,
  type AdmissionRefusal,
  type AnyLookup,
  type ClusterView,
  FORBIDDEN,
  failed,
  found,
  type Lookup,
  lookupKey,
  omitted,
  type Probe,
  probeKey,
  type Question,
  viewOf,
} from '../../kube/view.ts';
import { ObjectIndex } from '../views/object-index.ts';
import type { DumpContents } from './contents.ts';

/** The answers that `dump` recorded and that its objects cannot show, by key. A failure outranks the rest. */
function recordedIn({ notes }: DumpContents): Map<string | undefined, Lookup<unknown>> {
  const recorded = new Map<string | undefined, Lookup<unknown>>();
  for (const { complete = [], absent = [], refusals = [] } of notes) {
    for (const key of complete) recorded.set(key, found([]));
    for (const key of absent) recorded.set(key, ABSENT);
    for (const { key, ...refusal } of refusals) recorded.set(key, found({ message: '', ...refusal }));
  }
  for (const { key, reason = 'failed' } of notes.flatMap((each) => each.failed ?? []))
    recorded.set(key, reason === FORBIDDEN.reason ? FORBIDDEN : failed(reason));
  return recorded;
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

export function dumpView(contents: DumpContents, now: number): ClusterView {
  const [indexes, recorded] = [withDiscovery(contents), recordedIn(contents)];

  async function get({ type, name = '', namespace }: Question): Promise<AnyLookup> {
    const [index, own] = [indexes.get(kindKey(type)), recorded.get(lookupKey(type, { name, namespace }))];
    if (own?.state === 'unknown') return own;
    const object = index?.get(name, namespace);
    if (object) return found(object);
    if (own || recorded.get(lookupKey(type, { namespace }))?.state === 'found') return ABSENT;
    return index ? { state: 'absent', proven: false } : omitted('not in the file');
  }

  async function list({ type, ...query }: Question): Promise<AnyLookup> {
    const items = indexes.get(kindKey(type))?.select(query);
    const decisive = [query, { namespace: query.namespace }, {}]
      .map((each) => recorded.get(lookupKey(type, each)))
      .find(Boolean);
    if (decisive?.state === 'unknown') return { ...decisive, partial: items ?? [] };
    return items || decisive ? found(items ?? []) : omitted('not in the file');
  }

  return viewOf(
    () => now,
    (question) => (question.name === undefined ? list : get)(question),
  );
}

export function dumpProbe(contents: DumpContents): Probe {
  const recorded = recordedIn(contents) as Map<string, Lookup<AdmissionRefusal>>;
  return async (object, step) => recorded.get(probeKey(object, step)) ?? omitted('a file cannot show it');
}
