// The objects that a teardown was asked for, by name or in files, as the cluster has them.

import { type SourceObject, visitObjects } from '../../files/objects.ts';
import { sourcesIn } from '../../files/sources.ts';
import { labelOf } from '../../files/text.ts';
import { typeFinder } from '../../impact/catalog.ts';
import {
  fullName,
  identityOf,
  type KubeObject,
  labelOfObject,
  nameOf,
  namespacesOf,
  ofKind,
  type TypeRef,
  typeNameOf,
} from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { flatMapAsync, mapAsync } from '../../util/concurrent.ts';
import { UserError } from '../../util/errors.ts';
import { nearest } from '../../util/nearest.ts';
import { isRecord } from '../../util/prune.ts';
import { listNames } from '../../util/text.ts';
import { isKeptByHelm } from '../../vendors/cleanups.ts';
import type { TypedName } from '../impact/targets.ts';
import type { TypeOf } from '../operation/current.ts';
import { certain } from '../operation/plan.ts';
import { kindNamed, typesFor } from '../why/targets.ts';

export interface Named {
  readonly present: readonly KubeObject[];
  /** Only their kind and name are known. */
  readonly gone: readonly KubeObject[];
  /** Those that a chart tells Helm to keep. */
  readonly kept: readonly KubeObject[];
  /** Whether an object was named on the command line, and not only in a file. */
  readonly isTyped: (object: KubeObject) => boolean;
}

type State = 'present' | 'gone' | 'kept';

/** As in kubectl, a namespace that contradicts `-n` is an error. */
function identityIn({ value, file, lineOf }: SourceObject, namespaceFlag: string | undefined): KubeObject {
  const refuse = (problem: string, ...path: string[]): never => {
    throw new UserError(`${labelOf(file)}:${lineOf(path)}: ${problem}`);
  };
  const { apiVersion, kind, metadata } = value;
  const { name, namespace, annotations }: Record<string, unknown> = isRecord(metadata) ? metadata : {};
  if (kind === 'Kustomization' && String(apiVersion).startsWith('kustomize.config.'))
    refuse(
      `kustomize may change names. Pipe its output to: ${pluginCommand(namespaceFlag, 'teardown', '-f', '-')}`,
      'kind',
    );
  if ([apiVersion, kind, name, namespace ?? ''].some((field) => typeof field !== 'string'))
    refuse('an object needs an apiVersion, a kind and a name. These and its namespace must be strings.');
  if (namespace && namespaceFlag && namespace !== namespaceFlag)
    refuse(
      `the object is in namespace ${namespace}, but -n says ${namespaceFlag}. To allow that, pass --other-namespaces.`,
      'metadata',
      'namespace',
    );
  return { apiVersion, kind, metadata: { name, namespace: namespace || undefined, annotations } } as KubeObject;
}

export async function identitiesIn(paths: readonly string[], namespaceFlag: string | undefined): Promise<KubeObject[]> {
  const identities: KubeObject[] = [];
  const onObject = (object: SourceObject): number => identities.push(identityIn(object, namespaceFlag));
  for (const path of paths) {
    const before = identities.length;
    for await (const { file, read } of sourcesIn(path))
      visitObjects(await read(), file, { onObject, onKindless: onObject });
    if (identities.length === before) throw new UserError(`${labelOf(path)} contains no Kubernetes object.`);
  }
  return identities;
}

/**
 * Where several groups have a kind of that name, kubectl takes the first. A kind goes with its CRD, so with
 * `ignoreNotFound` it may be unknown if its CRD is named too.
 */
export async function identitiesOf(
  targets: readonly TypedName[],
  { listed, ignoreNotFound }: { readonly listed: readonly KubeObject[]; readonly ignoreNotFound: boolean },
  view: ClusterView,
): Promise<KubeObject[]> {
  const crds = [
    ...targets.filter(({ type }) => kindNamed(type) === 'CustomResourceDefinition').map(({ name }) => name),
    ...ofKind(listed, 'CustomResourceDefinition').map(nameOf),
  ];
  const wasDeleted = async (type: string): Promise<boolean> => {
    const stem = type.toLowerCase().split('.')[0]?.slice(0, -1) ?? '';
    const lookups = crds
      .filter((name) => name.startsWith(stem))
      .map((name) => view.get('CustomResourceDefinition', name));
    return (await Promise.all(lookups)).some(({ state }) => state === 'absent');
  };
  return flatMapAsync(targets, async ({ namespace, type, name }) => {
    const [first] = await typesFor(type, view).catch(async (error: unknown) =>
      ignoreNotFound && (await wasDeleted(type)) ? [] : Promise.reject(error),
    );
    return first ? [{ apiVersion: first.apiVersion, kind: first.kind, metadata: { namespace, name } }] : [];
  });
}

/** `typed` was named on the command line, and `listed` in files. `namespace` is for those that name none. */
export async function lookUpNamed(
  { typed, listed }: Readonly<Record<'typed' | 'listed', readonly KubeObject[]>>,
  namespace: string,
  view: ClusterView,
): Promise<Named> {
  const findType = typeFinder(await view.list('APIResource'));
  const look = async (given: KubeObject): Promise<{ object: KubeObject; state: State }> => {
    const type = certain(findType(given), `the kinds of ${given.apiVersion}`);
    // A custom kind goes with its CRD.
    if (!type && !given.apiVersion?.includes('.'))
      throw new UserError(`${given.apiVersion} has no kind ${given.kind}, so ${nameOf(given)} cannot be found.`);
    const home = type?.namespaced === false ? undefined : (given.metadata.namespace ?? namespace);
    const identity = { ...given, metadata: { name: nameOf(given), namespace: home } };
    const object =
      type && certain(await view.get(type, nameOf(given), home), `${typeNameOf(given)} ${fullName(identity)}`);
    if (!object) return { object: identity, state: 'gone' };
    return { object, state: isKeptByHelm(given) || isKeptByHelm(object) ? 'kept' : 'present' };
  };
  const results = await mapAsync([...typed, ...listed], look);
  const typedNames = new Set(results.slice(0, typed.length).map(({ object }) => identityOf(object)));
  const states: Record<State, KubeObject[]> = { present: [], gone: [], kept: [] };
  for (const { object, state } of uniqueBy(results, ({ object }) => identityOf(object))) states[state].push(object);
  return { ...states, isTyped: (object) => typedNames.has(identityOf(object)) };
}

async function notFoundRefusal(missing: KubeObject, type: TypeRef, view: ClusterView): Promise<Refusal> {
  const { namespace } = missing.metadata;
  const meant = nearest(nameOf(missing), itemsIn(await view.list(type, { namespace })).map(nameOf));
  const where = namespace ? ` in namespace ${namespace}` : '';
  const hint = meant ? ` Did you mean ${typeNameOf(missing)}/${meant}?` : '';
  const text = `${labelOfObject(missing)} was not found${where}.${hint} If it is already gone, pass --ignore-not-found.`;
  return { code: 'not-found', text };
}

/** Refuses if `namespace` has none of the named objects, while the files have others that would be deleted. */
function wrongNamespaceRefusals({ present, gone, kept, isTyped }: Named, namespace: string): Refusal[] {
  const isInside = ({ metadata }: KubeObject): boolean => metadata.namespace === namespace;
  const missing = gone.filter((object) => isInside(object) && !isTyped(object));
  const outside = present.filter((object) => !isTyped(object));
  if (missing.length === 0 || outside.length === 0 || [...present, ...kept].some(isInside)) return [];
  const text = [
    `Namespace ${namespace} has none of the objects in the files: ${listNames(missing.map(labelOfObject))}.`,
    `Check -n, because ${listNames(outside.map(labelOfObject))} would still be deleted.`,
    'If the missing objects are already gone, pass --ignore-not-found.',
  ].join(' ');
  return [{ code: 'not-found', text }];
}

/**
 * A typed name that does not exist is probably a typo. So is a `namespace` that is missing, or that has none of a
 * file's objects. The file's CRDs and ClusterRoles would be deleted while the real application uses them.
 */
export async function notFoundRefusals(
  named: Named,
  namespace: string,
  view: ClusterView,
  typeOf: TypeOf,
): Promise<Refusal[]> {
  const { present, gone, isTyped } = named;
  const missing = gone.filter(isTyped);
  const namedNamespaces = ofKind([...present, ...gone], 'Namespace').map(nameOf);
  const suspects = [...missing, ...gone.filter(({ metadata }) => metadata.namespace === namespace)];
  const homes = namespacesOf(suspects);
  const candidates = homes.filter((name) => !namedNamespaces.includes(name));
  const lookups = await mapAsync(candidates, (name) => view.get('Namespace', name));
  const absent = candidates.filter((_, index) => lookups[index]?.state === 'absent');
  const unexplained = missing.filter(({ metadata }) => !absent.includes(metadata.namespace ?? ''));
  const namespaces = absent.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));

  const refusals = await mapAsync([...namespaces, ...unexplained], (each) => notFoundRefusal(each, typeOf(each), view));
  const mayBeWrong = candidates.includes(namespace) && !absent.includes(namespace);
  return mayBeWrong ? [...refusals, ...wrongNamespaceRefusals(named, namespace)] : refusals;
}
