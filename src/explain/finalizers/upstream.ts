// A server or an object that the controller needs for its cleanup, and that does not work.

import { leadingError } from '../../diagnosis/errors.ts';
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { Server, UnreadyObject } from '../../evidence/finalizers/upstream.ts';
import { describeObject, labelOfObject } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { evidenceAbout, quoteErrors } from '../phrases.ts';
import { serverFaultEvidence, serverFaultSteps } from '../server-fault.ts';
import { describeBackend, describeServiceCommand, explainAdmission, webhookEvidence } from './admission.ts';
import { nameOfController } from './controller.ts';

export function upstreamEvidence({ server, awaited }: FinalizerBlocker, { upstream }: Cleanup): Evidence[] {
  const unready = awaited ?? upstream.unready[0];
  const state = server && describeBackend(server);
  return [
    ...(state ? [{ source: `Service/${server.service?.name}`, text: state }] : []),
    ...serverFaultEvidence(server?.fault),
    ...(unready
      ? [
          evidenceAbout(unready.object, `This object refers to ${describeObject(unready.object)}, which is not ready.`),
          ...quoteErrors(unready.errors, 1, `${labelOfObject(unready.object)} has `),
          ...(unready.refused ? webhookEvidence(unready.refused) : []),
        ]
      : []),
  ];
}

function serverSteps(server: Server, who: string): Step[] {
  const name = `Service ${server.service?.namespace}/${server.service?.name}`;
  if (server.state === 'down') {
    const text =
      `Start the pods behind ${name}. If they never ran, or hold nothing that needs cleaning up, ` +
      `upgrade ${who} or skip its cleanup. To check the Service`;
    return [step('repair', text, describeServiceCommand(server)), ...serverFaultSteps(server.fault)];
  }
  if (server.state !== 'gone') return [];
  const text =
    `If ${name} was renamed, give ${who} the new address. If its server was deleted by mistake, restore it. ` +
    'If it was deleted on purpose, the controller can never finish. Next time, delete this object first.';
  return [step('repair', text)];
}

function awaitedSteps({ object, errors, refused }: UnreadyObject): Step[] {
  const label = labelOfObject(object);
  if (refused) return [...(explainAdmission(refused, `updates of ${label}`).steps ?? [])];
  const error = leadingError(errors);
  const describe = kubectl(object.metadata.namespace, 'describe', label);
  const isRemote = errors.some(({ heading, message }) => /offline|reachable/i.test(`${heading} ${message}`));
  const orGone = isRemote ? ' Only if what it stands for is gone for good, unregister that instead.' : '';
  return [
    step(
      'repair',
      `Get ${describeObject(object)} ready, and the controller goes on.${orGone} To see its state`,
      describe,
    ),
    ...(error && error.class !== 'already-gone' ? errorSteps(error, `the controller of ${label}`) : []),
  ];
}

/** These take the place of the steps for the error's class, which could only say to look for the same. */
export function upstreamSteps({ error, server, awaited }: FinalizerBlocker, cleanup: Cleanup): Step[] {
  const who = nameOfController(cleanup.finalizer, cleanup.controller);
  const { servedAs } = cleanup.upstream;
  if (error?.sign === 'kind-missing' && servedAs) {
    const text =
      `The cluster serves ${error.object?.name} as ${servedAs}, and ${who} asks for another version. ` +
      "If this object's spec gives that version, correct it, or remove the finalizer if the spec cannot change and nothing was created. " +
      'Otherwise upgrade whichever is older: the controller, or the CRD.';
    return [step('repair', text)];
  }
  return [...(awaited ? awaitedSteps(awaited) : []), ...(server ? serverSteps(server, who) : [])];
}
