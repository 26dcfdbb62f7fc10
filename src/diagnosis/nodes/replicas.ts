// The replica count that lets a PDB allow one eviction, and the object on which that count must be set.

import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import { covers, podsForOneEviction } from '../../evidence/pods/budgets.ts';
import {
  type Autoscaler,
  type CustomObject,
  controllerOf,
  type KubeObject,
  kindOf,
  ownerOf,
  type Pod,
  type PodDisruptionBudget,
} from '../../kube/kinds.ts';
import { claimNamesOf, writableDiskType } from '../../kube/storage/volumes.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';

export interface Scaling {
  /** `replica` is for a PDB that protects only a primary: the operator needs a replica to switch over to. */
  readonly by: 'workload' | 'autoscaler' | 'keda' | 'operator' | 'replica';
  readonly replicas: number;
  readonly target: KubeObject;
  /** The fields of `target` to set to `replicas`. */
  readonly paths: readonly string[];
}

function byAutoscaler(autoscaler: Autoscaler, replicas: number): Scaling {
  const owner = controllerOf(autoscaler);
  const count = (autoscaler.spec?.maxReplicas ?? replicas) < replicas ? 2 : 1;
  if (owner?.kind !== 'ScaledObject')
    return {
      by: 'autoscaler',
      replicas,
      target: autoscaler,
      paths: ['spec.minReplicas', 'spec.maxReplicas'].slice(0, count),
    };
  const metadata = { namespace: autoscaler.metadata.namespace, name: owner.name };
  const target = { apiVersion: owner.apiVersion, kind: owner.kind, metadata };
  return { by: 'keda', replicas, target, paths: ['spec.minReplicaCount', 'spec.maxReplicaCount'].slice(0, count) };
}

/** Only if one field has the current count. Of several, the wrong one could be raised. */
function byOperator(
  by: Scaling['by'],
  target: CustomObject | undefined,
  current: number,
  replicas: number,
): Scaling | undefined {
  const paths = (target?.settings ?? []).flatMap(({ path = '', value }) =>
    value === String(current) && !/pdb|budget/i.test(path) ? path : [],
  );
  return target && paths.length === 1 ? { by, replicas, target, paths } : undefined;
}

/** These keep their data in memory or in the container, if they have no volume. */
const DATA_STORE =
  /(^|\/)(postgres(ql)?|mysql|mariadb|mongo(db)?|redis|valkey|influxdb|etcd|rabbitmq|zookeeper|minio|clickhouse-server)$/;

export function hasDisk(pod: Pod): boolean {
  return claimNamesOf(pod).length > 0 || Boolean(pod.spec?.volumes?.some(writableDiskType));
}

export function keepsState({ pod, workload }: EvictionFacts): boolean {
  const hasClaim = workload?.spec?.template?.spec?.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim);
  const isStore = workload?.repositories?.some((each) => DATA_STORE.test(each));
  return Boolean(hasDisk(pod) || hasClaim || isStore) || (workload ?? controllerOf(pod))?.kind === 'StatefulSet';
}

function isSingle(budget: PodDisruptionBudget, { workload }: EvictionFacts): boolean {
  return (workload ? (workload.spec?.replicas ?? 1) : budget.status?.expectedPods) === 1;
}

/** Only a second pod, an autoscaler that may add one, or an operator that is known to replicate shows that it can. */
export function mayNotRunTwice(budget: PodDisruptionBudget, facts: EvictionFacts): boolean {
  return isSingle(budget, facts) && (facts.autoscaler?.spec?.maxReplicas ?? 1) < 2 && !evictionRowOf(facts.pod);
}

/**
 * Nothing shows that a second pod could work with the first. It would get its own empty disk behind the same Service,
 * share the first one's files, or break the promise of the Recreate strategy.
 */
export function mustRunAlone(budget: PodDisruptionBudget, facts: EvictionFacts): boolean {
  const { pod, workload } = facts;
  if (!isSingle(budget, facts) || evictionRowOf(pod) || workload?.kind === 'DaemonSet') return false;
  return keepsState(facts) || workload?.spec?.strategy?.type === 'Recreate';
}

/** Only its operator knows whether such an application can take another member, or give one up again. */
export function isOperatedState(budget: PodDisruptionBudget, facts: EvictionFacts): boolean {
  const owner = ownerOf(budget) ?? ownerOf(facts.workload ?? facts.pod);
  return keepsState(facts) && (facts.operated !== undefined || (owner !== undefined && !kindOf(owner)));
}

/** Undefined if more replicas would not help, or if it is not known where to ask for them. */
export function scalingFor(budget: PodDisruptionBudget, facts: EvictionFacts): Scaling | undefined {
  const { pod, workload, autoscaler, operated } = facts;
  const expected = budget.status?.expectedPods ?? 0;
  const missing = (podsForOneEviction(budget) ?? 0) - expected;
  const row = evictionRowOf(pod);
  if (row) return row.needsReplica ? byOperator('replica', operated, 1, 2) : undefined;
  // A PDB may select a label that only some pods get, such as that of a database's primary.
  const helps =
    !workload || (workload.kind !== 'DaemonSet' && covers(budget, workload.spec?.template?.metadata?.labels));
  if (missing <= 0 || !helps || mustRunAlone(budget, facts) || isOperatedState(budget, facts)) return undefined;
  const current = workload?.spec?.replicas ?? expected;
  const replicas = current + missing;
  if (autoscaler) return byAutoscaler(autoscaler, replicas);
  if (workload && !controllerOf(workload))
    return { by: 'workload', replicas, target: workload, paths: ['spec.replicas'] };
  return byOperator('operator', operated, current, replicas);
}
