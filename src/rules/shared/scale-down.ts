import type { Action } from '../../impact/types.ts';
import { actsOnParent, type Request } from '../../kube/admission/request.ts';
import { readObject, type Workload } from '../../kube/kinds.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import type { Trigger } from '../rule.ts';

interface ScaleDown {
  readonly from: number;
  readonly to: number;
  /** As it will be, apart from its replicas where the request is a Scale. */
  readonly workload: Workload;
}

export function scaleDowns(resources: readonly string[]): Trigger {
  const replicas = (object: string): string =>
    `(has(${object}.spec) && has(${object}.spec.replicas) ? ${object}.spec.replicas : 0)`;
  return {
    group: 'apps',
    resources: resources.flatMap((resource) => [resource, `${resource}/scale`]),
    operations: ['UPDATE'],
    when: `${replicas('object')} < ${replicas('oldObject')}`,
  };
}

/** Undefined if the request scales nothing down, or if it is a Scale whose parent cannot be read. */
export async function scaleDownIn(request: Request, view: ClusterView): Promise<ScaleDown | undefined> {
  const isScale = actsOnParent(request);
  // A Scale leaves out replicas at 0.
  const [to = 0, from = 0] = [request.object, request.oldObject].map(
    (object) => (object as Workload | undefined)?.spec?.replicas ?? (isScale ? 0 : 1),
  );
  if (to >= from) return undefined;
  const workload = isScale
    ? objectIn(await view.get(request.kind as 'StatefulSet', request.name, request.namespace))
    : request.object;
  return workload && { from, to, workload };
}

export function firstOrdinalLost({ to, workload }: ScaleDown): number {
  return (workload.spec?.ordinals?.start ?? 0) + to;
}

/** For the impact model, which needs the StatefulSet as it was. */
export function scalingOf({ from, to, workload }: ScaleDown): Action {
  const object = readObject('StatefulSet', { ...workload, spec: { ...workload.spec, replicas: from } });
  return { type: 'scale', object, replicas: to };
}
