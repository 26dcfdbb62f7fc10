// The order of the creates. An object comes before its owner if the owner's controller would make an empty one.
import { groupOf, isKind, type KubeObject, kindKey } from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import { indexBy } from '../../util/collections.ts';

export const PHASES = {
  'create-definitions': 'Create the namespaces and CRDs',
  'create-dependencies': 'Create what the workloads depend on',
  'create-volumes': 'Create the PVs',
  'create-claims': 'Create the PVCs',
  'create-custom': 'Create the custom resources',
  'create-workloads': 'Create the workloads',
  'create-admission': 'Create the webhooks, admission policies, APIServices and quotas',
  'create-converted': 'Create the custom resources that need a conversion webhook',
};

export type Phase = keyof typeof PHASES;
export const PHASE_ORDER = Object.keys(PHASES) as Phase[];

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

/** The keys that can wait for all their owners: those that are not in or below a cycle of owners. */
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
