import type { Api } from '../cluster/client/api.ts';
import { isNamespaceClosed, ownerOf, referenceTo } from '../cluster/client/event-subjects.ts';
import { type EventDraft, writeEventPersistently } from '../cluster/client/events.ts';
import { fullName } from '../kube/kinds.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { type Actor, justification, type RemovalInput } from './decisions/pod.ts';

export function removalFields(facts: RemovalInput): object {
  const { namespace, name, uid, node, cause, proof = 'replaceable', exclusive, evidence } = facts.diagnosis;
  return { namespace, name, uid, node, cause, proof, exclusive, grounds: justification(facts), evidence };
}

/** Writes the evidence on the pod, and on its owner, where people will look once the pod is gone. */
export async function recordRemoval(api: Api, facts: RemovalInput, actor: Actor, log: Logger): Promise<void> {
  const { pod, diagnosis } = facts;
  const message = [
    `${actor === 'person' ? 'graceguard resolve' : 'The watchdog'} removed pod ${fullName(pod)} (${diagnosis.cause}).`,
    justification(facts),
    ...diagnosis.evidence.map(({ source, text }) => `[${source}] ${text}`),
  ].join(' ');
  const write = (about: EventDraft['about']): Promise<void> =>
    writeEventPersistently(api, { about, reason: 'StuckPodRemoved', message, topic: diagnosis.uid ?? '' });
  const owner = ownerOf(pod);
  try {
    await Promise.all([write(referenceTo(pod)), owner && write(owner)]).catch((error: unknown) => {
      if (!isNamespaceClosed(error)) throw error;
      return write({ apiVersion: 'v1', kind: 'Namespace', name: diagnosis.namespace });
    });
  } catch (error) {
    log.error({ pod: fullName(pod), error: messageOf(error) }, 'could not record the removal in an Event');
  }
}
