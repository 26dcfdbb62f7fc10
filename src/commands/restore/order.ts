// In which order objects are created. What a controller would replace with a new, empty one comes before its owner.
import { groupOf, isKind, type KubeObject, kindKey } from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import { indexBy } from '../../util/collections.ts';

/** In order. Each is also the code of its step. */
export const PHASES = [
  'create-definitions',
  'create-dependencies',
  'create-volumes',
  'create-claims',
  'create-custom',
  'create-workloads',
  'create-admission',
  'create-converted',
] as const;

export type Phase = (typeof PHASES)[number];

/** These would refuse the other creates until their server runs, or until the quota is counted. */
const ADMISSION = /\.admissionregistration\.k8s\.io$|WebhookConfiguration$|^APIService$|^ResourceQuota\.$/;
const BUILT_IN_GROUP = /^[^.]*$|^(rbac\.authorization|networking|storage|scheduling|node|discovery)\.k8s\.io$/;

/** `converted` has the kinds whose conversion webhook may be among the workloads. */
export function phaseOf(object: KubeObject, converted: ReadonlySet<string>): Phase {
  const key = kindKey(object);
  if (key === 'Namespace' || key === 'CustomResourceDefinition') return 'create-definitions';
  if (key === 'PersistentVolume') return 'create-volumes';
  if (key === 'PersistentVolumeClaim') return 'create-claims';
  if (key === 'Pod' || TEMPLATE_KINDS.some((kind) => isKind(object, kind))) return 'create-workloads';
  if (ADMISSION.test(key)) return 'create-admission';
  if (converted.has(key)) return 'create-converted';
  return BUILT_IN_GROUP.test(groupOf(object.apiVersion ?? '')) ? 'create-dependencies' : 'create-custom';
}

/** The keys that can wait for all their owners. One in a cycle of owners, or below one, cannot. */
export function outsideCycles(ownersOf: ReadonlyMap<string, readonly string[]>): Set<string> {
  const dependents = indexBy(ownersOf.keys(), (key) => ownersOf.get(key) ?? []);
  const waiting = new Map([...ownersOf].map(([key, owners]) => [key, owners.length]));
  const ready = new Set([...ownersOf.keys()].filter((key) => waiting.get(key) === 0));
  // A Set's loop also visits what is added during it.
  for (const owner of ready) {
    for (const key of dependents.get(owner) ?? []) {
      waiting.set(key, (waiting.get(key) ?? 0) - 1);
      if (waiting.get(key) === 0) ready.add(key);
    }
  }
  return ready;
}
