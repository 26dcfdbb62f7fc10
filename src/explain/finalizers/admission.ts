import { rootErrorOf } from '../../diagnosis/errors.ts';
import type { RefusedWrite } from '../../evidence/admission/refusals.ts';
import type { Backend, RegisteredWebhook } from '../../evidence/admission/webhooks.ts';
import { labelOfObject, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { unique } from '../../util/collections.ts';
import { listNames, truncate } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { evidenceAbout, listWebhooksCommand } from '../phrases.ts';

export const FINALIZER_REMOVAL = 'the removal of finalizers';
const SKIP_TERMINATING = 'skip objects that are being deleted';

/** A sentence, or nothing if the state is unknown. */
export function describeBackend({ state, service, proven }: Backend = { state: 'unknown' }): string {
  if (state === 'unknown') return '';
  const gone = proven ? 'does not exist' : 'is not in the file, so check whether it exists';
  const fact = { gone, up: 'has a ready endpoint', down: 'has no ready endpoint' }[state];
  return `Service ${service?.namespace}/${service?.name} ${fact}.`;
}

export function describeServiceCommand({ state, service }: Backend = { state: 'unknown' }): string | undefined {
  return service && state !== 'gone' ? kubectl(service.namespace, 'describe', 'service', service.name) : undefined;
}

export function dryRunEvidence(
  write: string,
  { name, message = '' }: Pick<RefusedWrite, 'name' | 'message'>,
): Evidence {
  return { source: `Admission/${name}`, text: `A dry run of ${write} got: ${truncate(message, 500)}` };
}

export function webhookEvidence({ by, name, configuration, backend }: RefusedWrite): Evidence[] {
  if (!configuration) return [];
  const place = by === 'conversion' ? '' : `Webhook ${name} is in ${labelOfObject(configuration)}.`;
  const text = `${place} ${describeBackend(backend)}`.trim();
  return text ? [evidenceAbout(configuration, text)] : [];
}

export function editCommand({ configuration }: Pick<RegisteredWebhook, 'configuration'>): string {
  return kubectl(undefined, 'edit', typeNameOf(configuration), nameOf(configuration));
}

export function namesOfWebhooks(webhooks: readonly RegisteredWebhook[]): string {
  return listNames(unique(webhooks.map(({ name = '' }) => name)));
}

export function explainMutations(webhooks: readonly RegisteredWebhook[]): { evidence: Evidence[]; steps: Step[] } {
  const configuration = webhooks[0]?.configuration;
  if (!configuration) return { evidence: [], steps: [] };
  const names = namesOfWebhooks(webhooks);
  const text =
    `Mutating webhook ${names} receives updates of this object. ` +
    'If a webhook changes an immutable field, the API server rejects the removal of a finalizer.';
  const fix = `If ${names} changes or rejects the object on UPDATE, limit it to CREATE, or exclude this object. If a policy engine or an operator manages that webhook, change its policy or upgrade it instead`;
  return {
    evidence: [evidenceAbout(configuration, text)],
    steps: [step('repair', fix, editCommand({ configuration }))],
  };
}

/** A webhook that works may deny a write only because of something else that is wrong. */
function denialSteps({ name, message, said }: RefusedWrite, closedNamespace: string | undefined): Step[] {
  const reason = (message ?? said)?.split('denied the request:')[1];
  if (!reason) return [];
  const error = rootErrorOf({ source: `Admission/${name}`, message: reason });
  if (error.sign === 'object-missing' && error.object)
    return closedNamespace && error.object.namespace === closedNamespace ? [] : errorSteps(error, name);
  if (/unauthori[sz]ed|not authori[sz]ed|permission/i.test(reason))
    return [
      step(
        'repair',
        `Webhook ${name} checks the caller's rights. Give the controller's ServiceAccount the one that it asks for, which its documentation names.`,
      ),
    ];
  const isAboutAnother = /not (found|exist)|is (disabled|missing|not ready)/.test(reason);
  return isAboutAnother
    ? [
        step(
          'repair',
          'Put back what the denial names, at least until the deletion is done. Or upgrade the webhook: it should not check an object that is being deleted.',
        ),
      ]
    : [];
}

/** For a webhook whose Service has a ready endpoint. */
function serverStep({ name, message, said, backend }: RefusedWrite): Step {
  const text = message ?? said ?? '';
  const server = `the program behind Service ${backend?.service?.namespace}/${backend?.service?.name}`;
  if (/failed calling webhook.*(: EOF|stream error|panic)/s.test(text))
    return step(
      'repair',
      `Webhook ${name} drops this request, so it probably crashes on it. Read the log of ${server}, and upgrade it.`,
    );
  if (/x509:|tls: /.test(text))
    return step(
      'repair',
      `Renew the certificate of ${server}, or correct the caBundle of ${name}. A restart often does both.`,
    );
  if (/failed calling webhook/.test(text))
    return step('repair', `Check that the control plane can reach ${server} on its port, and that it answers in time.`);
  const change = `change the policy or setting that makes ${server} deny this, or upgrade it`;
  return step('repair', `Do what the denial asks. If a deletion should not be subject to that, ${change}.`);
}

function admissionSteps(refused: RefusedWrite, closedNamespace: string | undefined): Step[] {
  const { by, name, configuration, backend, siblings = [] } = refused;
  if (by === 'policy') {
    const show = kubectl(undefined, 'get', 'validatingadmissionpolicy', name, '-o', 'yaml');
    return [step('repair', `Do what the policy asks, or make it ${SKIP_TERMINATING}. To read the policy`, show)];
  }
  if (!configuration)
    return [step('repair', `Fix ${name}, or make it ${SKIP_TERMINATING}. To find the webhook`, listWebhooksCommand())];
  if (backend?.state === 'up') {
    const skip = `Only if you cannot do that, make ${name} ${SKIP_TERMINATING}, with a match condition. An operator may undo the edit`;
    const repairs = denialSteps(refused, closedNamespace);
    return [
      ...(repairs.length > 0 ? repairs : [serverStep(refused)]),
      step('repair', skip, editCommand({ configuration })),
    ];
  }
  const all = [configuration, ...siblings];
  const remove = `${siblings.length > 0 ? 'the configurations that call its Service' : 'its configuration'}. This turns off every check in ${siblings.length > 0 ? 'them' : 'it'}`;
  if (closedNamespace && backend?.service?.namespace === closedNamespace) {
    const lost = `Webhook ${name} ran in ${closedNamespace}, which is Terminating, so it cannot be started again.`;
    return [deleteStep(`${lost} Delete ${remove}`, all)];
  }
  const start = `Start the pods that serve webhook ${name}, at least until the deletion is done`;
  const check = describeServiceCommand(backend);
  // An uninstall takes the Service. A fault leaves it.
  if (backend?.state === 'gone')
    return [
      deleteStep(`If the webhook was uninstalled, delete ${remove}`, all),
      step('repair', `If it is still wanted, restore its Service. ${start}.`),
    ];
  return [
    step('repair', `${start}.${check ? ' To check its Service' : ''}`, check),
    deleteStep(`Or, if the webhook was uninstalled, delete ${remove}`, all),
  ];
}

function moveSteps({ movedTo, configuration, backend }: RefusedWrite): Step[] {
  if (!movedTo || !configuration) return [];
  const text =
    `Namespace ${movedTo} has a Service ${backend?.service?.name}. If that serves this webhook, ` +
    'correct the namespace in clientConfig.service, and in any annotation that injects its CA';
  return [step('repair', text, editCommand({ configuration }))];
}

function conversionSteps({ name, backend, said }: RefusedWrite, closedNamespace: string | undefined): Step[] {
  const patch = JSON.stringify({ spec: { conversion: { strategy: 'None', webhook: null } } });
  const turnOff = (lead: string): Step =>
    step(
      'repair',
      `${lead} you want to delete every object of this kind, turn conversion off. Objects stored at another version may lose fields`,
      kubectl(undefined, 'patch', 'crd', name, '--type=merge', '-p', patch),
    );
  if (closedNamespace && backend?.service?.namespace === closedNamespace)
    return [
      turnOff(`The webhook ran in ${closedNamespace}, which is Terminating, so it cannot be started there again. If`),
    ];
  if (said && !backend) {
    const edit = kubectl(undefined, 'edit', 'crd', name);
    const text = 'The caBundle of the conversion webhook is not a certificate. Correct or remove it';
    return [step('repair', text, edit), turnOff('Or, if the operator was uninstalled and')];
  }
  return [
    step('repair', 'Start the operator that serves the conversion webhook, at least until the deletion is done.'),
    turnOff('Or, if the operator was uninstalled and'),
  ];
}

function correctionSteps({ invalid, mutating }: RefusedWrite): Step[] {
  // A pod's spec cannot be edited, so there the fault can only be a webhook's.
  if (mutating?.length && (!invalid || invalid.object.kind === 'Pod')) return [];
  if (!invalid)
    return [step('repair', 'Correct the field that the error names, or the schema that rejects the field.')];
  const { object, field } = invalid;
  const text =
    `Give ${field} a valid value. Until then every update fails, even your own removal of the finalizer. ` +
    'If the field cannot be changed, relax its rule in the CRD, but do not delete the CRD. To edit the object';
  return [step('repair', text, kubectl(object.metadata.namespace, 'edit', labelOfObject(object)))];
}

/** `write` completes "refuses ...". `closedNamespace` is Terminating, so nothing can be created in it. */
export function explainAdmission(refused: RefusedWrite, write: string, closedNamespace?: string): Explanation {
  const { by, name, message, mutating } = refused;
  const evidence = [...(message === undefined ? [] : [dryRunEvidence(write, refused)]), ...webhookEvidence(refused)];
  if (by === 'invalid') {
    const mutations = explainMutations(mutating ?? []);
    const unread = step(
      'repair',
      'A mutating webhook may change the object on each update. To find it',
      listWebhooksCommand(),
    );
    return {
      summary: `The API server rejects ${write} as invalid.`,
      evidence: [...evidence, ...mutations.evidence],
      steps: mutating ? [...mutations.steps, ...correctionSteps(refused)] : [unread],
      signature: refused.invalid ? undefined : by,
    };
  }
  const summary =
    by === 'conversion'
      ? `The conversion webhook of CRD ${name} is down, so its objects cannot be listed or deleted.`
      : `Admission ${by} ${name} refuses ${write}.`;
  return {
    summary,
    evidence,
    steps: [
      ...moveSteps(refused),
      ...(by === 'conversion' ? conversionSteps(refused, closedNamespace) : admissionSteps(refused, closedNamespace)),
    ],
    signature: name,
  };
}
