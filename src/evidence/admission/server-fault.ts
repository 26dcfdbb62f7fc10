// Why nothing answers behind a Service.
import { isTerminating, type Pod } from '../../kube/kinds.ts';
import { itemsIn, objectIn } from '../../kube/view.ts';
import { onceFor } from '../cache.ts';
import { problemOf } from '../controllers/runners.ts';
import { loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import type { Backend } from './webhooks.ts';

export interface ServerFault {
  /** A pod of the Service that is not ready. */
  readonly pod: Pod;
  /** The last error in its log. */
  readonly error: ReportedError | undefined;
}

/** Undefined unless the Service has no ready endpoint, and selects a pod. */
export async function gatherServerFault(
  backend: Backend | undefined,
  { view, logs }: Pick<Reader, 'view' | 'logs'>,
): Promise<ServerFault | undefined> {
  if (backend?.state !== 'down' || !backend.service) return undefined;
  const { namespace, name } = backend.service;
  return onceFor(view, `fault ${namespace}/${name}`, async () => {
    const labels = objectIn(await view.get('Service', name, namespace))?.spec?.selector;
    if (!labels || Object.keys(labels).length === 0) return undefined;
    const pods = itemsIn(await view.list('Pod', { namespace, labels })).filter((each) => !isTerminating(each));
    const pod = pods.find(problemOf) ?? pods[0];
    const hasRun = pod !== undefined && pod.status?.phase !== 'Pending';
    const logged = hasRun ? (await logs?.({ object: pod, writers: [pod] }))?.error : undefined;
    return pod && { pod, error: logged?.level === 'error' ? loggedErrorIn(logged, view.now()) : undefined };
  });
}
