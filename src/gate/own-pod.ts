import { Api } from '../cluster/client/api.ts';
import { pathOf } from '../cluster/client/paths.ts';
import { nameOf, type Pod } from '../kube/kinds.ts';

interface OwnPod {
  readonly pod: Pod;
  remove(): Promise<unknown>;
}

/** Creates a pod, and returns a function that deletes that pod and no other. */
export async function createOwnPod(api: Api, namespace: string, body: object): Promise<OwnPod> {
  const pod = await api.send<Pod>({ method: 'POST', path: pathOf('Pod', namespace), body });
  const [path, preconditions] = [pathOf('Pod', namespace, nameOf(pod)), { uid: pod.metadata.uid }];
  return { pod, remove: () => Api.delete(api, path, { preconditions }) };
}
