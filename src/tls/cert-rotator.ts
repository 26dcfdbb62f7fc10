// Self-managed certificates. There is no leader: every replica takes the same steps, and the API server's
// resourceVersion check lets only one of them take each.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, statusOf } from '../cluster/client/api.ts';
import {
  type Configuration,
  hostOf,
  publishBundle,
  publishedBundles,
  readConfigurations,
  type ServiceName,
} from '../cluster/client/webhook-configurations.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { Clock } from '../util/clock.ts';
import { messageOf, UserError } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { SECOND } from '../util/time.ts';
import {
  bundleOf,
  type CertificateSet,
  certificateSetIn,
  entriesOf,
  nextStep,
  type RotationStep,
  restoreStep,
} from './certificate-set.ts';
import type { CertificateListener, CertificateSource, KeyPair } from './certificates.ts';
import { changeSecret, readSecret, type Secret } from './secret.ts';

const LONGEST_INTERVAL = 5 * SECOND;
/** A replica looks at least this often within one overlap, so that it misses no step of a rotation. */
const LOOKS_PER_OVERLAP = 5;
/** Long enough for every other replica to look. */
const HEAD_START = 2 * LONGEST_INTERVAL;
const MAX_ROUNDS = 8;
/** An install may start the pod before its RBAC and its Secret exist. */
const STARTUP_TIMEOUT = 15 * SECOND;

interface ManagedOptions {
  readonly api: Api;
  readonly service: ServiceName;
  /** In the Service's namespace. */
  readonly secret: string;
  /** How long each step of a CA rotation is left to spread, in milliseconds. */
  readonly overlap: number;
  readonly log: Logger;
}

function intervalFor(overlap: number): number {
  return Math.min(LONGEST_INTERVAL, overlap / LOOKS_PER_OVERLAP);
}

class CertRotator {
  /** The newest leaf whose CA is known to be published. */
  leaf: KeyPair | undefined;
  readonly #options: ManagedOptions;
  #published: { readonly certificates: CertificateSet; readonly since: number; readonly seen: number } | undefined;

  constructor(options: ManagedOptions) {
    this.#options = options;
  }

  /** Takes every step that is due. */
  async sync(): Promise<void> {
    for (let round = 1; round <= MAX_ROUNDS; round++) {
      try {
        if (!(await this.#round())) return;
      } catch (error) {
        // A conflict means that another replica took the step first.
        if (statusOf(error) !== 409) throw error;
      }
    }
    throw new Error('something else keeps changing the Secret or the caBundle');
  }

  /** Returns whether the Secret changed. */
  async #round(): Promise<boolean> {
    const { api, service, overlap, log } = this.#options;
    // In this order, so that a bundle from an old Secret can never replace a newer one: that write would conflict.
    const configurations = await readConfigurations(api);
    const secret = await this.#readSecret();
    const certificates = certificateSetIn(secret.entries);
    let restored: RotationStep | undefined;
    if (certificates) {
      await this.#publish(certificates, configurations);
    } else {
      // An upgrade may replace the Secret with the chart's empty one. It then gets back the CA that is trusted.
      const bundles = publishedBundles(configurations, service);
      if (this.#isBehind(bundles) && (await this.#changesSoon(secret))) return true;
      restored = this.#published && restoreStep(this.#published.certificates, bundles);
    }

    const forced = secret.metadata.annotations?.[ANNOTATIONS.rotate] !== undefined;
    const settled = this.#published !== undefined && api.clock.monotonic() - this.#published.since >= overlap;
    const step =
      restored ?? (await nextStep(certificates, { host: hostOf(service), now: api.clock.now(), settled, forced }));
    if (!step) return false;
    await changeSecret(api, secret, entriesOf(step.certificates), {
      [ANNOTATIONS.selfManaged]: 'true',
      ...(step.beginsRotation && { [ANNOTATIONS.rotate]: undefined }),
    });
    log.info({ step: step.name, secret: secret.metadata.name }, 'certificates changed');
    return true;
  }

  async #publish(certificates: CertificateSet, configurations: readonly Configuration[]): Promise<void> {
    const { api, service } = this.#options;
    const bundle = bundleOf(certificates);
    const before = this.#published;
    // Restart the overlap first, so that it stays restarted if a write below fails.
    if (before) this.#published = { ...before, since: api.clock.monotonic() };
    const written = await Promise.all(configurations.map((one) => publishBundle(api, one, service, bundle)));
    const seen = api.clock.monotonic();
    const unchanged = before && bundleOf(before.certificates) === bundle && !written.includes(true);
    this.#published = { certificates, since: unchanged ? before.since : seen, seen };
    this.leaf = certificates.leaf ?? this.leaf;
  }

  /** Whether another replica may know newer certificates than this one does. */
  #isBehind(bundles: readonly string[]): boolean {
    if (!this.#published) return bundles.length > 0;
    const { api, overlap } = this.#options;
    const { certificates, seen } = this.#published;
    const missedALook = api.clock.monotonic() - seen > 2 * intervalFor(overlap);
    return missedALook || bundles.some((bundle) => bundle !== bundleOf(certificates));
  }

  /** Gives the other replicas a head start, and says whether one of them changed the Secret. */
  async #changesSoon({ metadata }: Secret): Promise<boolean> {
    const { api, overlap } = this.#options;
    const deadline = api.clock.monotonic() + HEAD_START;
    while (api.clock.monotonic() < deadline) {
      await sleep(Math.min(SECOND, intervalFor(overlap)));
      if ((await this.#readSecret()).metadata.resourceVersion !== metadata.resourceVersion) return true;
    }
    return false;
  }

  async #readSecret(): Promise<Secret> {
    const { api, service, secret: name } = this.#options;
    const where = `Secret ${service.namespace}/${name}`;
    const secret = await readSecret(api, service.namespace, name).catch((error: unknown) => {
      throw statusOf(error) === 404 ? new Error(`${where} does not exist. Create it empty, as the chart does.`) : error;
    });
    if (Object.keys(secret.entries).length > 0 && !secret.metadata.annotations?.[ANNOTATIONS.selfManaged])
      throw new UserError(
        `${where} has data that graceguard did not write. To use it, mount it and pass --tls-cert and --tls-key.`,
      );
    return secret;
  }
}

/** A leaf that is already trusted is enough to start with, even if a renewal that is due cannot be written. */
async function firstLeaf(rotator: CertRotator, clock: Clock): Promise<KeyPair> {
  const deadline = clock.monotonic() + STARTUP_TIMEOUT;
  for (;;) {
    const failure = await rotator.sync().catch((error: unknown) => error);
    if (rotator.leaf) return rotator.leaf;
    if (failure instanceof UserError) throw failure;
    if (clock.monotonic() > deadline) throw new UserError(`cannot set up certificates: ${messageOf(failure)}`);
    await sleep(SECOND);
  }
}

export async function managedCertificate(options: ManagedOptions): Promise<CertificateSource> {
  const rotator = new CertRotator(options);
  const initial = await firstLeaf(rotator, options.api.clock);

  async function keep({ onChange, onError }: CertificateListener, stopped: AbortSignal): Promise<void> {
    let served = initial;
    let lastFailure: string | undefined;
    while (await sleep(intervalFor(options.overlap), true, { signal: stopped }).catch(() => false)) {
      const failure = await rotator.sync().then(() => undefined, messageOf);
      const { leaf = served } = rotator;
      const changed = leaf.cert !== served.cert;
      if (changed || (lastFailure && !failure)) onChange(leaf);
      if (failure && (changed || failure !== lastFailure)) onError(new Error(failure));
      [served, lastFailure] = [leaf, failure];
    }
  }

  return {
    initial,
    failure: 'certificate not kept current',
    follow(listener) {
      const stop = new AbortController();
      void keep(listener, stop.signal);
      return () => stop.abort();
    },
  };
}
