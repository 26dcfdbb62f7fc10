import { groupBy } from '../../util/collections.ts';
import { createAftermath } from '../aftermath.ts';
import type { Context } from '../context.ts';
import { incidentKeyOf, type Stuck } from '../stuck.ts';
import { type Destination, readIncidentState, writeIncidentState } from './incident-state.ts';
import { createReceiver, type Receiver } from './receiver.ts';

function keyOf({ urlFromEnv, format }: { urlFromEnv: string | undefined; format: string }, dryRun: boolean): string {
  return `${urlFromEnv}/${format}/${dryRun}`;
}

interface Notifier {
  update(stuck: readonly Stuck[], complete: boolean): void;
  /** Resolves when the messages that are under way have been sent. */
  idle(): Promise<unknown>;
}

/** Step 2: hands what is stuck to the receiver that its policy names, and keeps the incident state on the Lease. */
export function createNotifier(context: Context): Notifier {
  const { term, policy, log } = context;
  const aftermath = createAftermath(context);
  const receivers = new Map<string, Receiver>();
  const save = (): Promise<void> =>
    term.save(writeIncidentState([...receivers.values()].flatMap(({ announced }) => announced())));

  function receiverFor(destination: Destination, dryRun: boolean): Receiver {
    const key = keyOf(destination, dryRun);
    const receiver = receivers.get(key) ?? createReceiver(context, destination, dryRun, save);
    receivers.set(key, receiver);
    return receiver;
  }

  const { state, asOf } = term.inherited;
  const entries = state === undefined ? [] : readIncidentState(state);
  if (!entries) log.warn({}, 'the incidents on the Lease cannot be read; open ones will be announced again');
  for (const entry of entries ?? []) receiverFor(entry, false).inherit(entry, asOf);

  return {
    update(stuck, complete) {
      for (const { settings, dryRun } of stuck) {
        const { urlFromEnv, format } = settings.notify;
        if (urlFromEnv) receiverFor({ urlFromEnv, format }, dryRun);
      }
      const routed = groupBy(stuck, ({ settings, dryRun }) => keyOf(settings.notify, dryRun));
      const silenced = (subject: string): boolean =>
        policy().isAllDryRun() || stuck.some(({ dryRun, root }) => dryRun && incidentKeyOf(root) === subject);
      for (const [key, receiver] of receivers)
        receiver.update({ stuck: routed.get(key) ?? [], complete, silenced, aftermath });
    },
    idle: () => Promise.all([...receivers.values()].map(({ flight }) => flight.running)),
  };
}
