// Whether a restored workload would start beside a pod that still writes to its PVCs. It reads nothing.

import type { ClaimUsers } from '../../evidence/restore.ts';
import type { RestoreProblem } from '../../explain/restore.ts';
import {
  fullName,
  identityOf,
  isTerminating,
  type Kind,
  kindOf,
  nameOf,
  type Pod,
  type PodSpec,
  readObject,
  type Workload,
} from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import type { WholeObject } from '../../kube/schema/whole-object.ts';
import { selects } from '../../kube/selector.ts';
import { isHarmless } from '../../kube/storage/volumes.ts';
import { indexBy } from '../../util/collections.ts';
import { isFinishedJob } from './manifest.ts';

const APPS: readonly Kind[] = ['StatefulSet', 'Deployment', 'DaemonSet', 'ReplicaSet'];

function writtenClaims(spec: PodSpec | undefined): string[] {
  const written = (spec?.volumes ?? []).filter((volume) => !isHarmless(volume, spec));
  return written.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
}

/** A StatefulSet's PVCs are named TEMPLATE-SET-ORDINAL. `*` stands for the ordinal. */
export function claimsWrittenBy(saved: WholeObject): string[] {
  const kind = kindOf(saved);
  if (kind === 'Pod') return writtenClaims(readObject(kind, saved).spec);
  if (!kind || kind === 'CronJob' || isFinishedJob(saved)) return [];
  const { spec } = readObject(kind, saved) as Workload;
  if (spec?.replicas === 0) return [];
  const templates = spec?.volumeClaimTemplates ?? [];
  return [
    ...writtenClaims(spec?.template?.spec),
    ...templates.map(({ metadata }) => `${metadata?.name}-${nameOf(saved)}-*`),
  ];
}

/** A StatefulSet makes no pod while an old one has the name. */
function holdsItsName(pod: Pod, saved: WholeObject): boolean {
  return kindOf(saved) === 'StatefulSet' && nameOf(pod).replace(/-\d+$/, '') === nameOf(saved);
}

/** `missing` are the workloads to be created, and `saved` is the whole backup. */
export function secondCopies(
  missing: readonly WholeObject[],
  saved: readonly WholeObject[],
  { pods, claims }: ClaimUsers,
): RestoreProblem[] {
  const shared = new Set(claims.filter(({ spec }) => spec?.accessModes?.includes('ReadWriteMany')).map(fullName));
  const savedNames = new Set(saved.map(identityOf));
  const selectors = saved.flatMap((object) => {
    const kind = kindOf(object);
    const selector = kind && APPS.includes(kind) && (readObject(kind, object) as Workload).spec?.selector;
    return selector ? [{ namespace: object.metadata.namespace, selector }] : [];
  });
  // The backup's own workloads ran side by side before, and each counts the pods that it selects as its replicas.
  const isOwn = (pod: Pod): boolean =>
    savedNames.has(identityOf(pod)) ||
    selectors.some(
      ({ namespace, selector }) => namespace === pod.metadata.namespace && selects(selector, pod.metadata.labels),
    );
  const keysOf = (pod: Pod): string[] => {
    const written = writtenClaims(pod.spec).map((name) => `${pod.metadata.namespace}/${name}`);
    // A Terminating pod may be the old copy, on a node that is unreachable but still running.
    const exclusive = isTerminating(pod) ? written : written.filter((name) => !shared.has(name) && !isOwn(pod));
    return exclusive.flatMap((name) => [name, name.replace(/-\d+$/, '-*')]);
  };
  const writers = indexBy(
    pods.filter((pod) => !isFinished(pod)),
    keysOf,
  );
  return missing.flatMap((object): RestoreProblem[] => {
    const pod = claimsWrittenBy(object)
      .flatMap((claim) => writers.get(`${object.metadata.namespace}/${claim}`) ?? [])
      .find((each) => !holdsItsName(each, object));
    return pod ? [{ code: 'second-copy', object, pod }] : [];
  });
}
