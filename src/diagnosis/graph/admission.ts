// Writes that admission, or a conversion webhook, does not let through.

import {
  allWebhooks,
  type Backend,
  backendOf,
  deadWebhookOn,
  type RegisteredWebhook,
  webhooksOn,
} from '../../evidence/admission/webhooks.ts';
import { knownTypes } from '../../evidence/objects/references.ts';
import { admissionNamedIn, conversionFailedIn } from '../../kube/admission/admission-errors.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { isKind, type KubeObject, kindKey, labelOfObject, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { type AdmissionRefusal, type ClusterView, type Lookup, objectIn } from '../../kube/view.ts';
import { some, truncate } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { about, listWebhooksCommand } from '../phrases.ts';
import { type Evidence, type Step, step } from '../types.ts';
import { type Hold, withEvidence } from './hold.ts';

function webhookSteps({ name, configuration, clientConfig }: RegisteredWebhook, backend: Backend): Step[] {
  const type = typeNameOf(configuration);
  const { namespace, name: service } = clientConfig?.service ?? {};
  if (backend.state === 'up') {
    const edit = kubectl(undefined, 'edit', type, nameOf(configuration));
    return [
      step(
        'repair',
        `Meet its objection, repair its server, or make ${name} skip objects that are being deleted`,
        edit,
      ),
    ];
  }
  return [
    step(
      'repair',
      `Get the server behind ${name} running again, if only until the deletion is done`,
      service && backend.state !== 'gone' ? kubectl(namespace, 'describe', 'service', service) : undefined,
    ),
    deleteStep('Or, if it has been uninstalled for good, delete its configuration, which turns off every check in it', [
      configuration,
    ]),
  ];
}

/** `write` completes "refuses ...". */
export async function holdByAdmission(
  { by, name }: Pick<AdmissionRefusal, 'by' | 'name'>,
  write: string,
  view: ClusterView,
): Promise<Hold> {
  const hold = {
    cause: 'admission-blocked',
    summary: `Admission ${by} ${name} refuses ${write}.`,
    signature: name,
  } as const;
  if (by === 'policy')
    return {
      ...hold,
      steps: [
        step(
          'repair',
          `Meet the policy's demand, or make it skip objects that are being deleted`,
          kubectl(undefined, 'get', 'validatingadmissionpolicy', name, '-o', 'yaml'),
        ),
      ],
    };
  const webhook = (await allWebhooks(view)).find((each) => each.name === name);
  if (!webhook)
    return {
      ...hold,
      steps: [
        step(
          'repair',
          `Repair ${name}, or make it skip objects that are being deleted. Find it with`,
          listWebhooksCommand(),
        ),
      ],
    };
  const backend = await backendOf(webhook.clientConfig?.service, view);
  const text = `${name} is in ${labelOfObject(webhook.configuration)}. ${backend.text}`.trim();
  return { ...hold, evidence: [about(webhook.configuration, text)], steps: webhookSteps(webhook, backend) };
}

/** Undefined unless a webhook that fails closed, and has nothing behind it, is sent that write. */
export async function holdByDeadWebhook(
  object: KubeObject,
  { operation, subresource, write }: { operation: string; subresource?: string; write: string },
  view: ClusterView,
): Promise<(Hold & { readonly configuration: KubeObject }) | undefined> {
  const dead = await deadWebhookOn(object, operation, view, subresource);
  if (!dead) return undefined;
  const hold = await holdByAdmission({ by: 'webhook', name: dead.name ?? '' }, write, view);
  return { ...hold, configuration: dead.configuration };
}

export function aboutDryRun(write: string, { name, message }: AdmissionRefusal): Evidence {
  return {
    source: `Admission/${name}`,
    text: `A dry run of ${write} got: ${truncate(message, 500)}`,
  };
}

/** No object of the kind can be read or written. */
async function holdByConversion(key: string, view: ClusterView): Promise<Hold> {
  const type = (await knownTypes(view)).find((each) => kindKey(each) === key);
  const name = type ? qualifiedResource(type) : key;
  const crd = objectIn(await view.get('CustomResourceDefinition', name));
  const backend = await backendOf(crd?.spec?.conversion?.webhook?.clientConfig?.service, view);
  const none = JSON.stringify({ spec: { conversion: { strategy: 'None', webhook: null } } });
  return {
    cause: 'api-unavailable',
    summary: `The conversion webhook of ${name} does not answer, so its objects can be neither listed nor deleted.`,
    signature: key,
    evidence: crd && backend.text ? [about(crd, backend.text)] : [],
    steps: [
      step(
        'repair',
        'Get the operator that serves the conversion webhook running again, if only until the deletion is done.',
      ),
      step(
        'repair',
        'Or, if it is gone for good and every object of this kind is to go, turn conversion off. Objects stored at another version may lose fields',
        kubectl(undefined, 'patch', 'crd', name, '--type=merge', '-p', none),
      ),
    ],
  };
}

/** A webhook or policy that a controller's own error names. */
export async function holdNamedIn(
  messages: readonly string[],
  write: string,
  view: ClusterView,
): Promise<Hold | undefined> {
  const conversion = messages.map(conversionFailedIn).find(Boolean);
  if (conversion) return holdByConversion(conversion, view);
  const named = messages.map(admissionNamedIn).find(Boolean);
  return named && holdByAdmission(named, write, view);
}

/** A mutation that changes an immutable field makes every update invalid, and the error does not name it. */
export async function suspectMutations(
  object: KubeObject,
  view: ClusterView,
): Promise<Pick<Hold, 'evidence' | 'steps'>> {
  const mutating = (await webhooksOn(object, 'UPDATE', view)).filter(({ configuration }) =>
    isKind(configuration, 'MutatingWebhookConfiguration'),
  );
  const [first] = mutating;
  if (!first) return {};
  const names = some(mutating.map(({ name = '' }) => name));
  return {
    evidence: [
      about(
        first.configuration,
        `Mutating webhook ${names} is called on its updates. One that changes an immutable field makes the removal of a finalizer invalid.`,
      ),
    ],
    steps: [
      step(
        'repair',
        `If ${names} changes it on update, limit that mutation to CREATE, or exclude this object`,
        kubectl(undefined, 'edit', typeNameOf(first.configuration), nameOf(first.configuration)),
      ),
    ],
  };
}

/** Without a dry run, a webhook that answers may still refuse. */
export async function aboutUntriedWebhooks(object: KubeObject, view: ClusterView): Promise<Evidence[]> {
  const webhooks = await webhooksOn(object, 'UPDATE', view);
  const names = some(webhooks.map(({ name = '' }) => name));
  return webhooks
    .slice(0, 1)
    .map(({ configuration }) =>
      about(
        configuration,
        `Its updates pass through ${names}. No dry run has shown whether the removal of a finalizer does.`,
      ),
    );
}

const WRITE = 'the removal of its finalizers';

/** By our dry run where there is one, and otherwise by the webhooks' own state. */
export async function holdOnFinalizerRemoval(
  object: KubeObject,
  refusal: Lookup<AdmissionRefusal>,
  view: ClusterView,
): Promise<Hold | undefined> {
  if (refusal.state === 'absent') return undefined;
  if (refusal.state === 'unknown') return holdByDeadWebhook(object, { operation: 'UPDATE', write: WRITE }, view);
  const { by } = refusal.value;
  const said = [aboutDryRun(WRITE, refusal.value)];
  if (by !== 'invalid') return withEvidence(await holdByAdmission(refusal.value, WRITE, view), [], { evidence: said });
  const {
    evidence = [],
    steps = [step('repair', 'Correct the field that the message names, or the schema that rejects it.')],
  } = await suspectMutations(object, view);
  return {
    cause: 'admission-blocked',
    summary: `The API server finds ${WRITE} invalid.`,
    signature: by,
    evidence: [...said, ...evidence],
    steps,
  };
}
