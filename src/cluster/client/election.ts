import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Lease } from '../../kube/kinds.ts';
import { ANNOTATIONS, WATCHDOG_LEASE } from '../../kube/names.ts';
import { messageOf } from '../../util/errors.ts';
import type { Logger } from '../../util/logger.ts';
import { Repeats } from '../../util/repeats.ts';
import { parseTime, SECOND } from '../../util/time.ts';
import { type Api, type Call, statusOf } from './api.ts';
import { pathOf } from './paths.ts';

/** A leader acts for this share of the Lease's duration. The rest lets calls in flight finish. */
const ACTING_SHARE = 2 / 3;
const ATTEMPTS_PER_DURATION = 5;
const NO_LEASE = 'cannot hold the Lease; nothing is reported or removed without it';

/** One continuous period in which this replica is the leader. */
export interface Term {
  /** What the last leader left on the Lease, and when it last renewed. */
  readonly inherited: { readonly state: string | undefined; readonly asOf: number | undefined };
  /** This replica waited to become leader, so the cluster may have been restored meanwhile. */
  readonly afterWaiting: boolean;
  /** False from the moment that a renewal is overdue, which is before anyone else can take over. */
  mayAct(): boolean;
  /** Leaves state for the next leader. It is written now or, failing that, with the next renewal. */
  save(state: string): Promise<void>;
}

interface ElectionOptions {
  readonly namespace: string;
  /** Milliseconds. */
  readonly duration: number;
  readonly log: Logger;
}

/** As the API server sent it, so that a replace keeps the fields that we do not read. */
type RawLease = Lease & { readonly spec?: { readonly leaseTransitions?: number } };

/** A restored etcd gives out the same resourceVersions again. */
function versionOf(lease: RawLease | undefined): string {
  return [lease?.metadata.resourceVersion, lease?.spec?.renewTime].join();
}

/**
 * Leader election on a Lease. Expiry is measured on this process's monotonic clock, from when it saw the Lease change,
 * so no two clocks are ever compared. Give it an `Api` with no rate limit.
 */
export class Election {
  readonly identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
  term: Term | undefined;
  readonly #api: Api;
  readonly #options: ElectionOptions;
  /** The Lease as we last wrote it. */
  #held: RawLease | undefined;
  #seen: { readonly version: string; readonly freeAt: number } | undefined;
  #actUntil = 0;
  #state: string | undefined;
  /** When `#state` was last known to be the leader's. */
  #stateAsOf: number | undefined;
  /** The Lease's `renewTime`, as last read or written. */
  #renewedAt: number | undefined;
  #waited = false;
  #queue: Promise<void> = Promise.resolve();
  readonly #repeats = new Repeats();

  constructor(api: Api, options: ElectionOptions) {
    this.#api = api;
    this.#options = options;
  }

  /** Competes for the Lease until the signal is aborted, and then releases it. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#inTurn(() => this.#attempt());
      await this.#api.clock.sleep(this.#options.duration / ATTEMPTS_PER_DURATION, signal);
    }
    await this.#inTurn(() => this.#release());
  }

  /** Two writes at once would conflict with each other. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#queue = this.#queue.then(work).catch((error: unknown) => {
      const message = messageOf(error);
      // A conflict is an election lost, or a Lease that someone edited or deleted.
      if (statusOf(error) === 409) this.#actUntil = 0;
      else this.#options.log[this.#repeats.levelFor(message, 'error')]({ error: message }, NO_LEASE);
      this.#held = undefined;
    });
    return this.#queue;
  }

  async #attempt(): Promise<void> {
    const lease = await this.#read();
    const renewedAt = parseTime(lease?.spec?.renewTime);
    // Only a restore of etcd brings an older Lease back. Whoever it names, another replica may still be acting.
    const restored = renewedAt !== undefined && renewedAt < (this.#renewedAt ?? renewedAt);
    this.#renewedAt = renewedAt;
    if (restored) this.#options.log.warn({}, 'the Lease went back in time, as in an etcd restore');
    if (this.term && (restored || lease?.spec?.holderIdentity !== this.identity)) {
      this.term = undefined;
      this.#options.log.warn({ holder: lease?.spec?.holderIdentity }, 'no longer leading');
    }
    if (!this.term) {
      // Receivers are not restored with etcd, so the newest state that we have seen is the true one.
      if (lease && (renewedAt === undefined || renewedAt >= (this.#stateAsOf ?? renewedAt)))
        [this.#state, this.#stateAsOf] = [lease.metadata.annotations?.[ANNOTATIONS.incidents], renewedAt];
      if (!this.#isFree(lease, restored)) {
        this.#waited = true;
        return;
      }
    }
    const sentAt = this.#api.clock.monotonic();
    this.#held = await this.#write(lease, this.identity);
    this.#actUntil = sentAt + this.#options.duration * ACTING_SHARE;
    this.#repeats.clear();
    this.term ??= this.#begin();
    this.#renewedAt = this.#stateAsOf = parseTime(this.#held.spec?.renewTime);
    this.#seen = { version: versionOf(this.#held), freeAt: sentAt + this.#options.duration };
  }

  #isFree(lease: RawLease | undefined, restored: boolean): boolean {
    const version = versionOf(lease);
    if (this.#seen?.version !== version) {
      const seconds = lease?.spec?.leaseDurationSeconds;
      // If the Lease was deleted, its holder does not know that yet.
      const held = restored || (lease ? lease.spec?.holderIdentity : this.#seen);
      const wait = held ? (seconds ? seconds * SECOND : this.#options.duration) : 0;
      this.#seen = { version, freeAt: this.#api.clock.monotonic() + wait };
    }
    return this.#api.clock.monotonic() >= this.#seen.freeAt;
  }

  #begin(): Term {
    this.#options.log.info({ identity: this.identity }, 'leading');
    const term: Term = {
      inherited: { state: this.#state, asOf: this.#stateAsOf },
      afterWaiting: this.#waited,
      mayAct: () => this.term === term && this.#api.clock.monotonic() < this.#actUntil,
      save: async (state) => {
        if (this.term !== term || state === this.#state) return;
        this.#state = state;
        await this.#inTurn(async () => (this.term === term ? this.#attempt() : undefined));
      },
    };
    return term;
  }

  async #release(): Promise<void> {
    if (!this.term) return;
    this.term = undefined;
    const lease = await this.#read();
    if (lease?.spec?.holderIdentity !== this.identity) return;
    await this.#write(lease, '');
    this.#options.log.info({ identity: this.identity }, 'released the Lease');
  }

  #call(name?: string): Call {
    const { namespace, duration } = this.#options;
    return { path: pathOf('Lease', namespace, name), signal: AbortSignal.timeout(Math.round(duration * ACTING_SHARE)) };
  }

  async #read(): Promise<RawLease | undefined> {
    return this.#held ?? this.#api.find(this.#call(WATCHDOG_LEASE));
  }

  /** The resourceVersion in `lease` makes the write fail if anyone else has written since. */
  #write(lease: RawLease | undefined, holderIdentity: string): Promise<RawLease> {
    // A MicroTime must have six decimal places.
    const now = new Date(this.#api.clock.now()).toISOString().replace('Z', '000Z');
    const taking = lease?.spec?.holderIdentity !== this.identity;
    const annotations = { ...lease?.metadata.annotations, [ANNOTATIONS.incidents]: this.#state };
    const body = {
      metadata: { ...lease?.metadata, name: WATCHDOG_LEASE, annotations },
      spec: {
        ...lease?.spec,
        holderIdentity,
        leaseDurationSeconds: Math.ceil(this.#options.duration / SECOND),
        renewTime: now,
        ...(taking && { acquireTime: now, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 }),
      },
    };
    return this.#api.send({ ...this.#call(lease && WATCHDOG_LEASE), method: lease ? 'PUT' : 'POST', body });
  }
}
