// The pod behind a Service that does not answer.
import { rootErrorOf } from '../diagnosis/errors.ts';
import type { ServerFault } from '../evidence/admission/server-fault.ts';
import type { Controller } from '../evidence/controllers/controller.ts';
import { problemOf, troubleOf } from '../evidence/controllers/runners.ts';
import { fullName, nameOf } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { errorSteps } from './errors.ts';
import { type Evidence, type Step, step } from './explanation.ts';
import { errorEvidence, evidenceAbout } from './phrases.ts';

/** Each is followed by the name of a pod or a workload. */
export const POD_REPAIRS: Readonly<Record<NonNullable<Controller['trouble']>, string>> = {
  memory: 'Raise the memory limit of',
  image: 'Correct the image or the pull Secret of',
  settings: 'Restore the Secret or ConfigMap that is missing for',
  refused: 'Change the quota, the policy or the ServiceAccount that keeps Kubernetes from creating a pod for',
  unscheduled: 'Provide a node that can run',
};

export function serverFaultEvidence(fault: ServerFault | undefined): Evidence[] {
  if (!fault) return [];
  const { pod, error } = fault;
  const state = evidenceAbout(pod, `Pod ${fullName(pod)} of that Service ${problemOf(pod) ?? 'is not ready'}.`);
  return [state, ...(error ? [errorEvidence(error)] : [])];
}

/** Empty if nothing shows why the pod is not ready. */
export function serverFaultSteps(fault: ServerFault | undefined): Step[] {
  if (!fault) return [];
  const { pod, error } = fault;
  const [who, trouble] = [`pod ${nameOf(pod)}`, troubleOf(pod)];
  const describe = kubectl(pod.metadata.namespace, 'describe', 'pod', nameOf(pod));
  if (trouble) return [step('repair', `${POD_REPAIRS[trouble]} ${who}. To see its settings`, describe)];
  if (!error) return [];
  // The pod itself needs this, and not the deletion.
  const root = rootErrorOf({ ...error, general: true });
  if (root.sign === 'network') {
    const text =
      `Let ${who} reach ${root.endpoint ?? 'the server in its error'}: check NetworkPolicies, firewalls and its node. ` +
      'If it is older than a change to the network plugin, have its workload replace it. To see its age and node';
    return [step('repair', text, describe)];
  }
  return /^(forbidden|unreachable)$/.test(root.class)
    ? errorSteps(root, who)
    : [step('repair', `Fix the error in the log of ${who}, or upgrade or roll back its image.`)];
}
