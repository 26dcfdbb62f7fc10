// Turns a case into the request that the API server would send, and the cluster in which it is sent.
import { A_PERSON, creationOf, removalOf } from '../../admission/simulated.ts';
import type { Path } from '../../files/document.ts';
import { type SourceObject, visitObjects } from '../../files/objects.ts';
import { sourcesIn } from '../../files/sources.ts';
import { refuseUnreadableTimes } from '../../files/times.ts';
import type { Request } from '../../kube/admission/request.ts';
import { identityOf, type KubeObject, nameOf } from '../../kube/kinds.ts';
import { ABSENT, around, type ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { uniqueBy } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { A_TIME, isRecord } from '../../util/prune.ts';
import { parseTime } from '../../util/time.ts';
import { asNew, withDefaults } from '../check/defaults.ts';
import { typeOfManifest } from '../check/manifest-type.ts';
import { State } from '../check/state.ts';
import { type Case, mistakeAt, pathFrom, type Suite } from './suite.ts';

export interface Scene {
  readonly request: Request;
  readonly view: ClusterView;
}

async function objectsInFiles(path: string): Promise<SourceObject[]> {
  const objects: SourceObject[] = [];
  const onObject = (object: SourceObject): number => objects.push(object);
  for await (const { file, read } of sourcesIn(path))
    visitObjects(await read(), file, { onObject, onKindless: onObject });
  if (objects.length === 0) throw new UserError(`${path} has no Kubernetes object.`);
  return objects;
}

/** The objects that one value of a case stands for. */
async function objectsAt(suite: Suite, at: Path, given: unknown): Promise<Record<string, unknown>[]> {
  const lineOf = (path: Path): number => suite.lineOf([...at, ...path]);
  try {
    if (!isRecord(given) && (typeof given !== 'string' || given === ''))
      throw new UserError('must be a path, or the object itself.');
    const sources = isRecord(given)
      ? [{ value: given, file: suite.file, lineOf }]
      : await objectsInFiles(pathFrom(suite, given));
    return sources.map((source) => {
      const { apiVersion, kind, metadata } = source.value;
      const name = isRecord(metadata) && (metadata.name ?? metadata.generateName);
      if ([apiVersion, kind, name].some((text) => typeof text !== 'string' || text === ''))
        throw new UserError('each object needs apiVersion, kind and metadata.name.');
      // The API server would refuse the object, and a rule that skipped the field could pass it.
      const mistyped = refuseUnreadableTimes(source);
      if (mistyped) throw new UserError(mistyped);
      return source.value;
    });
  } catch (error) {
    throw error instanceof UserError ? mistakeAt(suite, at, error.message) : error;
  }
}

/** The state is the whole cluster: what it does not have does not exist. Only its namespaces are implied. */
function viewOf(objects: readonly KubeObject[], target: KubeObject, policy: Policy, now: number): ClusterView {
  const namespaces = [target, ...objects].flatMap(({ metadata: { namespace: name } }) =>
    name ? withDefaults('Namespace', { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }, '') : [],
  );
  const state = new State(policy);
  for (const object of uniqueBy([...objects, ...namespaces], identityOf)) state.add({ ...object });
  return around(state.view(now, { complete: true }), async (_, ask) => {
    const answer = await ask();
    return answer.state === 'absent' ? ABSENT : answer;
  });
}

export async function sceneOf(suite: Suite, index: number, policy: Policy, clockTime: number): Promise<Scene> {
  const { operation, force, state = [], user, groups = [], ...given } = suite.cases[index] as Case;
  const refuse = (key: keyof Case, problem: string): never => {
    throw mistakeAt(suite, ['cases', index, key], problem);
  };
  if (force !== undefined && operation !== 'DELETE') refuse('force', 'is only for DELETE.');
  if ((operation === 'UPDATE') !== 'oldObject' in given)
    refuse('oldObject', 'UPDATE needs it, and no other operation.');
  const now = given.now === undefined ? clockTime : (parseTime(given.now) ?? refuse('now', `must be ${A_TIME}.`));

  const others: Record<string, unknown>[][] = [];
  for (const [place, each] of state.entries())
    others.push(await objectsAt(suite, ['cases', index, 'state', place], each));
  const stored = (raw: Record<string, unknown>): KubeObject =>
    withDefaults(typeOfManifest(raw, policy), raw, 'default');
  const only = async (key: 'object' | 'oldObject'): Promise<KubeObject> => {
    const [first, ...rest] = await objectsAt(suite, ['cases', index, key], given[key]);
    return first && rest.length === 0 ? stored(first) : refuse(key, 'the file must have exactly one object.');
  };
  const object = await only('object');
  const oldObject = operation === 'UPDATE' ? await only('oldObject') : object;
  if (identityOf(oldObject) !== identityOf(object))
    refuse('oldObject', `must have the kind, namespace and name of the object, ${nameOf(object)}.`);

  const type = typeOfManifest({ ...object }, policy);
  const caller = { username: user ?? A_PERSON.username, groups: [...A_PERSON.groups, ...groups] };
  const requests = {
    CREATE: (): Request => creationOf(type, asNew(object), caller),
    UPDATE: (): Request => ({ ...creationOf(type, object, caller), operation, oldObject }),
    DELETE: (): Request => removalOf(type, object, caller, force),
  };
  const existing = [...(operation === 'CREATE' ? [] : [oldObject]), ...others.flat().map(stored)];
  return { request: requests[operation](), view: viewOf(existing, object, policy, now) };
}
