// The writes that can lose data. Each depends on the UID, so it never reaches another object of the same name.
import { Api } from '../cluster/client/api.ts';
import { pathOf } from '../cluster/client/paths.ts';
import { type KubeObject, nameOf, type Pod, type TypeRef } from '../kube/kinds.ts';

function versionOf({ metadata: { uid, resourceVersion } }: KubeObject): { uid: string; resourceVersion: string } {
  if (!uid || !resourceVersion) throw new Error('the object has no UID or resourceVersion for a precondition');
  return { uid, resourceVersion };
}

function pathTo(type: TypeRef, object: KubeObject): string {
  return pathOf(type, object.metadata.namespace, nameOf(object));
}

/** Deletes exactly this version of this pod, with no grace period. */
export async function forceDelete(api: Api, pod: Pod, dryRun: boolean): Promise<void> {
  const [path, options] = [pathTo('Pod', pod), { gracePeriodSeconds: 0, preconditions: versionOf(pod) }];
  await (dryRun ? api.dryRunDelete(path, options) : Api.delete(api, path, options));
}

/** What `kubectl delete` sends. A pod keeps its own grace period. */
export async function plainDelete(api: Api, type: TypeRef, object: KubeObject): Promise<void> {
  const preconditions = { uid: versionOf(object).uid };
  await Api.delete(api, pathTo(type, object), { propagationPolicy: 'Background', preconditions });
}

export interface Change {
  readonly metadata?: object;
  readonly spec?: object | undefined;
  readonly subresource?: 'scale';
}

/** Changes exactly this version of this object. */
export async function patchVersion(api: Api, type: TypeRef, object: KubeObject, change: Change): Promise<void> {
  const { metadata, spec, subresource } = change;
  const path = `${pathTo(type, object)}${subresource ? `/${subresource}` : ''}`;
  await api.send({ method: 'PATCH', path, body: { metadata: { ...metadata, ...versionOf(object) }, spec } });
}
