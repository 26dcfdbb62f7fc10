import { valueAt } from '../../util/prune.ts';
import type { Kind, KubeObject, PodSpec, Workload } from '../kinds.ts';

export const TEMPLATE_KINDS = [
  'StatefulSet',
  'Deployment',
  'DaemonSet',
  'ReplicaSet',
  'ReplicationController',
  'Job',
  'CronJob',
  'PodTemplate',
] as const satisfies readonly Kind[];

export function podSpecPath(kind: string): string {
  if (kind === 'Pod') return 'spec';
  if (kind === 'PodTemplate') return 'template.spec';
  return kind === 'CronJob' ? 'spec.jobTemplate.spec.template.spec' : 'spec.template.spec';
}

export function podSpecOf(kind: string, object: KubeObject | undefined): PodSpec | undefined {
  return valueAt(object, podSpecPath(kind)) as PodSpec | undefined;
}

/** Why this workload never lets a replacement pod overlap the old one, if it does not. */
export function oneAtATime(kind: string, { spec }: Workload): string | undefined {
  if (kind === 'StatefulSet') return 'a StatefulSet';
  if (kind === 'Deployment') return spec?.strategy?.type === 'Recreate' ? 'a Recreate Deployment' : undefined;
  const job = kind === 'CronJob' ? spec?.jobTemplate?.spec : spec;
  // A pod failure policy makes `Failed` the default replacement policy.
  const waits = job?.podReplacementPolicy === 'Failed' || (!job?.podReplacementPolicy && job?.podFailurePolicy);
  return waits ? 'a Job that replaces only failed pods' : undefined;
}

/** Undefined for a workload that has no status, as in a manifest. */
export function readinessOf({ kind, spec, status }: Workload): { ready: number; wanted: number } | undefined {
  if (!status) return undefined;
  if (kind === 'DaemonSet') return { ready: status.numberReady ?? 0, wanted: status.desiredNumberScheduled ?? 0 };
  return { ready: status.readyReplicas ?? 0, wanted: spec?.replicas ?? 1 };
}
