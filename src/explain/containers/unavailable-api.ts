// An APIService that does not answer, and so blocks every namespace's deletion.

import type { UnavailableApi } from '../../evidence/finalizers/containers.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { truncate } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { describeBackend, describeServiceCommand } from '../finalizers/admission.ts';
import { evidenceAbout } from '../phrases.ts';
import { serverFaultEvidence, serverFaultSteps } from '../server-fault.ts';

export function apiEvidence({ name, apiService, backend, fault }: UnavailableApi): Evidence[] {
  const available = apiService?.status?.conditions?.find(({ type }) => type === 'Available');
  const text = `${truncate(available?.message ?? '', 300)} ${describeBackend(backend)}`.trim();
  const state = apiService && text ? [evidenceAbout(apiService, `APIService ${name}: ${text}`)] : [];
  return [...state, ...serverFaultEvidence(fault)];
}

export function apiSteps({ name, apiService, backend, fault }: UnavailableApi): Step[] {
  const inspect = describeServiceCommand(backend) ?? kubectl(undefined, 'get', 'apiservice', name);
  const [repair = step('repair', `Fix the server of APIService ${name}. To see its state`, inspect)] =
    serverFaultSteps(fault);
  const conditions = apiService?.status?.conditions ?? [];
  // The API server serves it itself, always calls it available, and would only create it again.
  if (!apiService?.spec?.service && conditions.some(({ status }) => status === 'True')) {
    const text = `APIService ${name} is served by the API servers themselves. Check that they all run the same version, and finish an upgrade that is under way.`;
    return [step('repair', text)];
  }
  if (apiService && conditions.some(({ message = '' }) => /bad status from \S+ 404/.test(message))) {
    const check =
      `Its server answers, but does not serve this API. Check that APIService ${name} points to the right Service and port. ` +
      'If so, an upgrade has probably dropped the API';
    const remove =
      'Only if the API was dropped, delete this APIService, and no other of that server. Objects that it stores are left behind';
    return [step('inspect', check, inspect), deleteStep(remove, [apiService])];
  }
  // A server that has a pod is installed, and its API may be in use.
  if (fault) return [repair];
  if (backend?.state === 'up')
    return [
      repair,
      step('repair', 'Check that the control plane can reach its pods, and that its version supports this Kubernetes.'),
    ];
  return [
    repair,
    deleteStep('Or, if that server was uninstalled, delete the APIService. Objects that it stores are left behind', [
      apiService ?? { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', metadata: { name } },
    ]),
  ];
}
