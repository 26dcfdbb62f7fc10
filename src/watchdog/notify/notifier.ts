import { groupBy } from '../../util/collections.ts';
import { type Aftermath, createAftermath } from '../aftermath.ts';
import type { Context } from '../context.ts';
import { incidentKeyOf, type Stuck } from '../stuck.ts';
import { type Destination, readIncidentState, writeIncidentState } from './incident-state.ts';
import { Receiver } from './receiver.ts';

function keyOf({ urlFromEnv, format }: { urlFromEnv: string | undefined; format: string }, dryRun: boolean): string {
  return `${urlFromEnv}/${format}/${dryRun}`;
}

/** Step 2: hands what is stuck to the receiver that its policy names, and keeps the incident state on the Lease. */
export class Notifier {
  readonly #context: Context;
  readonly #aftermath: Aftermath;
  readonly #receivers = new Map<string, Receiver>();

  constructor(context: Context) {
    this.#context = context;
    this.#aftermath = createAftermath(context);
    const { state, asOf } = context.term.inherited;
    const entries = state === undefined ? [] : readIncidentState(state);
    if (!entries) context.log.warn({}, 'the incidents on the Lease cannot be read; open ones will be announced again');
    for (const entry of entries ?? []) this.#receiverFor(entry, false).inherit(entry, asOf);
  }

  get running(): (Promise<void> | undefined)[] {
    return [...this.#receivers.values()].map(({ flight }) => flight.running);
  }

  update(stuck: readonly Stuck[], complete: boolean): void {
    const routed = groupBy(stuck, ({ settings, dryRun }) => keyOf(settings.notify, dryRun));
    for (const { settings, dryRun } of stuck) {
      const { urlFromEnv, format } = settings.notify;
      if (urlFromEnv) this.#receiverFor({ urlFromEnv, format }, dryRun);
    }
    const silenced = (subject: string): boolean =>
      this.#context.policy().isAllDryRun() ||
      stuck.some(({ dryRun, root }) => dryRun && incidentKeyOf(root) === subject);
    for (const [key, receiver] of this.#receivers)
      receiver.flight.startIfIdle(() =>
        receiver.update({ stuck: routed.get(key) ?? [], complete, silenced, aftermath: this.#aftermath }),
      );
  }

  #receiverFor(destination: Destination, dryRun: boolean): Receiver {
    const key = keyOf(destination, dryRun);
    const receiver = this.#receivers.get(key) ?? new Receiver(this.#context, destination, dryRun, () => this.#save());
    this.#receivers.set(key, receiver);
    return receiver;
  }

  #save(): Promise<void> {
    return this.#context.term.save(
      writeIncidentState([...this.#receivers.values()].flatMap(({ announced }) => announced)),
    );
  }
}
