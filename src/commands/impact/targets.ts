// The objects that `impact` is asked about. A name that matches nothing is an error, since "no disk goes" would be read
// as an answer about the object that was meant.

import { type KubeObject, nameOf, namespacesOf, type ResourceType, typeNameOf } from '../../kube/kinds.ts';
import { type ClusterView, hasFailed, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { mapAsync } from '../../util/concurrent.ts';
import { UserError } from '../../util/errors.ts';
import { didYouMean } from '../../util/nearest.ts';
import { listNames } from '../../util/text.ts';
import { certain } from '../operation/plan.ts';
import { parseTargets, typesFor } from '../why/targets.ts';

export interface TypedName {
  /** As it was typed. */
  readonly type: string;
  readonly name: string;
  readonly namespace?: string | undefined;
}

export interface Source {
  readonly view: ClusterView;
  /** Undefined for files that are read without -n. The name must then be unique in them. */
  readonly namespace: string | undefined;
  readonly fromFiles: boolean;
}

/** What `parseTargets` takes except a bare name, and `NAMESPACE/TYPE/NAME`. */
export function typedNamesIn(args: readonly string[]): TypedName[] {
  const hasNamespace = (arg: string): boolean => /^[^/]+\/[^/]+\/[^/]+$/.test(arg);
  const plain = parseTargets(args.filter((arg) => !hasNamespace(arg))).map(({ type, name }) => {
    if (!type) throw new UserError(`"${name}" is not TYPE/NAME, such as namespace/${name} or statefulset/${name}.`);
    return { type, name };
  });
  const qualified = args.filter(hasNamespace).map((arg) => {
    const [namespace, type = '', name = ''] = arg.split('/');
    return { namespace, type, name };
  });
  return [...plain, ...qualified];
}

/** Also `TYPE NAME...` for any type, as `kubectl delete` takes it. */
export function parseDeleteArguments(args: readonly string[]): TypedName[] {
  const [type = '', ...names] = args;
  const sharesType = names.length > 0 && args.every((arg) => arg && !arg.includes('/'));
  return sharesType ? names.map((name) => ({ type, name })) : args.flatMap((arg) => typedNamesIn([arg]));
}

async function namespacesThatHave(type: ResourceType, name: string, view: ClusterView): Promise<string[]> {
  const matches = await view.list(type, { fields: { 'metadata.name': name } });
  return namespacesOf(itemsIn(matches));
}

/** The lookups here only improve the error, so one that fails leaves out its hint. */
async function whyNotFound(type: ResourceType, name: string, { view, namespace, fromFiles }: Source): Promise<string> {
  const verdict = fromFiles ? 'is not in the files' : 'was not found';
  const [siblings, elsewhere, home] = await Promise.all([
    view.list(type, { namespace }),
    namespace ? namespacesThatHave(type, name, view) : [],
    namespace ? view.get('Namespace', namespace) : undefined,
  ]);
  const label = `${typeNameOf(type)}/${name}`;
  const hint =
    elsewhere.length > 0 ? ` There is a ${label} in namespace ${listNames(elsewhere)}. Choose it with -n.` : '';
  if (namespace && home?.state === 'absent' && itemsIn(siblings).length === 0) {
    const near = didYouMean(namespace, itemsIn(await view.list('Namespace')).map(nameOf));
    return `namespace ${namespace} ${verdict}${near || `.${hint}`}`;
  }
  const near = didYouMean(name, itemsIn(siblings).map(nameOf));
  return `${label}${namespace ? ` in namespace ${namespace}` : ''} ${verdict}${near || '.'}${hint}`;
}

async function findOne({ type: typed, name }: TypedName, source: Source): Promise<KubeObject> {
  const { view } = source;
  // Where several groups have a kind of that name, kubectl deletes from the first.
  const [type] = (await typesFor(typed, view)) as [ResourceType];
  const label = `${typeNameOf(type)}/${name}`;
  const given = source.namespace === undefined ? undefined : [source.namespace];
  const homes = type.namespaced ? (given ?? (await namespacesThatHave(type, name, view))) : [];
  if (homes.length > 1)
    throw new UserError(`${label} is in several namespaces (${listNames(homes)}). Choose one with -n.`);
  const [namespace] = homes;
  const lookup = await view.get(type, name, namespace);
  if (lookup.state === 'found') return lookup.value;
  if (hasFailed(lookup)) certain(lookup, `${label}${namespace ? ` in namespace ${namespace}` : ''}`);
  throw new UserError(await whyNotFound(type, name, { ...source, namespace }));
}

/** Reports every name that cannot be found, and not only the first. */
export async function findNamed(names: readonly TypedName[], source: Source): Promise<KubeObject[]> {
  const attempt = (name: TypedName): Promise<KubeObject | UserError> =>
    findOne(name, { ...source, namespace: name.namespace ?? source.namespace }).catch((error: unknown) =>
      error instanceof UserError ? error : Promise.reject(error),
    );
  const results = await mapAsync(names, attempt);
  const errors = results.filter((result) => result instanceof UserError);
  if (errors.length > 0) throw new UserError(unique(errors.map(({ message }) => message)).join('\n'));
  return results as KubeObject[];
}
