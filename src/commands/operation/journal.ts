import type { Api } from '../../cluster/client/api.ts';
import { isNamespaceClosed, referenceTo } from '../../cluster/client/event-subjects.ts';
import { type EventDraft, writeEventPersistently } from '../../cluster/client/events.ts';
import { type Access, whoAmI } from '../../cluster/client/inspection.ts';
import { liveView } from '../../cluster/views/live.ts';
import { identityOf, isTerminating, type KubeObject } from '../../kube/kinds.ts';
import { objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { mapAsync } from '../../util/concurrent.ts';
import { messageOf } from '../../util/errors.ts';
import type { Plan } from './plan.ts';
import { rbacFor } from './rbac.ts';

/** Records each write of one run in an Event that names the user. */
export interface Journal {
  readonly user: string | undefined;
  readonly rbac: readonly Access[];
  /** Set once an Event could not be written. That does not stop the run. */
  warning?: string;
  record(object: KubeObject, text: string): Promise<void>;
}

/** Opening writes nothing. */
export async function openJournal(api: Api, plan: Plan): Promise<Journal> {
  const written = plan.steps.flatMap(({ write, objects = [] }) => (write ? objects : []));
  const namespaces = unique(written.map(({ metadata }) => metadata.namespace));
  // These accept no Event, or will not keep it.
  const closed = new Set(plan.deletesNamespaces);
  const check = async (name: string | undefined): Promise<void> => {
    const namespace = name && objectIn(await liveView(api).get('Namespace', name));
    if (namespace && isTerminating(namespace)) closed.add(name);
  };
  const [user] = await Promise.all([whoAmI(api), mapAsync(namespaces, check)]);
  const journal: Journal = {
    user,
    rbac: namespaces.flatMap((namespace) =>
      rbacFor(['create'], 'Event', { namespace: namespace && !closed.has(namespace) ? namespace : 'default' }),
    ),
    async record(object, text) {
      const { namespace } = object.metadata;
      const message = `graceguard ${plan.operation}, run by ${user ?? 'an unknown user'}, ${text}`;
      // The time keeps a later write to the same object from replacing this Event.
      const topic = `${identityOf(object)} ${api.clock.now()} ${text}`;
      const write = (about: EventDraft['about']): Promise<void> =>
        writeEventPersistently(api, { about, type: 'Normal', reason: plan.eventReason, message, topic });
      const onNamespace = (): Promise<void> => write({ apiVersion: 'v1', kind: 'Namespace', name: namespace });
      const onObject = (): Promise<void> =>
        write(referenceTo(object)).catch((error: unknown) =>
          namespace && isNamespaceClosed(error) ? onNamespace() : Promise.reject(error),
        );
      await (namespace && closed.has(namespace) ? onNamespace() : onObject()).catch((error: unknown) => {
        journal.warning ??= `Could not record every change in an Event: ${messageOf(error)}`;
      });
    },
  };
  return journal;
}
