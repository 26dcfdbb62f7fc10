// Self-managed certificates. There is no leader: every replica takes the same steps, and the API server's
// resourceVersion check lets only one of them take each.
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

export async function managedCertificate(options: ManagedOptions): Promise<CertificateSource> {
  const { api, service, secret: name, overlap, log } = options;
  const { clock } = api;
  const interval = Math.min(LONGEST_INTERVAL, overlap / LOOKS_PER_OVERLAP);
  /** The newest leaf whose CA is known to be published. */
  let leaf: KeyPair | undefined;
  let published: { readonly certificates: CertificateSet; readonly since: number; readonly seen: number } | undefined;

  /** Takes every step that is due. */
  async function sync(): Promise<void> {
    for (let round = 1; round <= MAX_ROUNDS; round++) {
      try {
        if (!(await takeStep())) return;
      } catch (error) {
        // A conflict means that another replica took the step first.
        if (statusOf(error) !== 409) throw error;
      }
    }
    throw new Error('something else keeps changing the Secret or the caBundle');
  }

  /** Returns whether the Secret changed. */
  async function takeStep(): Promise<boolean> {
    // In this order, so that a bundle from an old Secret can never replace a newer one: that write would conflict.
    const configurations = await readConfigurations(api);
    const secret = await readOwnSecret();
    const certificates = certificateSetIn(secret.entries);
    let restored: RotationStep | undefined;
    if (certificates) {
      await publish(certificates, configurations);
    } else {
      // An upgrade may replace the Secret with the chart's empty one. It then gets back the CA that is trusted.
      const bundles = publishedBundles(configurations, service);
      if (isBehind(bundles) && (await changesSoon(secret))) return true;
      restored = published && restoreStep(published.certificates, bundles);
    }

    const forced = secret.metadata.annotations?.[ANNOTATIONS.rotate] !== undefined;
    const settled = published !== undefined && clock.monotonic() - published.since >= overlap;
    const step =
      restored ?? (await nextStep(certificates, { host: hostOf(service), now: clock.now(), settled, forced }));
    if (!step) return false;
    await changeSecret(api, secret, entriesOf(step.certificates), {
      [ANNOTATIONS.selfManaged]: 'true',
      ...(step.beginsRotation && { [ANNOTATIONS.rotate]: undefined }),
    });
    log.info({ step: step.name, secret: name }, 'certificates changed');
    return true;
  }

  async function publish(certificates: CertificateSet, configurations: readonly Configuration[]): Promise<void> {
    const bundle = bundleOf(certificates);
    const before = published;
    // Restart the overlap first, so that it stays restarted if a write below fails.
    if (before) published = { ...before, since: clock.monotonic() };
    const written = await Promise.all(configurations.map((one) => publishBundle(api, one, service, bundle)));
    const seen = clock.monotonic();
    const unchanged = before && bundleOf(before.certificates) === bundle && !written.includes(true);
    published = { certificates, since: unchanged ? before.since : seen, seen };
    leaf = certificates.leaf ?? leaf;
  }

  /** Whether another replica may know newer certificates than this one does. */
  function isBehind(bundles: readonly string[]): boolean {
    if (!published) return bundles.length > 0;
    const { certificates, seen } = published;
    const missedALook = clock.monotonic() - seen > 2 * interval;
    return missedALook || bundles.some((bundle) => bundle !== bundleOf(certificates));
  }

  /** Gives the other replicas a head start, and says whether one of them changed the Secret. */
  async function changesSoon({ metadata }: Secret): Promise<boolean> {
    const deadline = clock.monotonic() + HEAD_START;
    while (clock.monotonic() < deadline) {
      await clock.sleep(Math.min(SECOND, interval));
      if ((await readOwnSecret()).metadata.resourceVersion !== metadata.resourceVersion) return true;
    }
    return false;
  }

  async function readOwnSecret(): Promise<Secret> {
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

  /** A leaf that is already trusted is enough to start with, even if a renewal that is due cannot be written. */
  async function firstLeaf(deadline: number): Promise<KeyPair> {
    const failure = await sync().catch((error: unknown) => error);
    if (leaf) return leaf;
    if (failure instanceof UserError) throw failure;
    if (clock.monotonic() > deadline) throw new UserError(`cannot set up certificates: ${messageOf(failure)}`);
    await clock.sleep(SECOND);
    return firstLeaf(deadline);
  }

  async function keep({ onChange, onError }: CertificateListener, stopped: AbortSignal): Promise<void> {
    let lastFailure: string | undefined;
    while (await clock.sleep(interval, stopped).then(() => !stopped.aborted)) {
      const served = leaf;
      const failure = await sync().then(() => undefined, messageOf);
      const changed = leaf?.cert !== served?.cert;
      if (changed || (lastFailure && !failure)) onChange(leaf as KeyPair);
      if (failure && (changed || failure !== lastFailure)) onError(new Error(failure));
      lastFailure = failure;
    }
  }

  return {
    initial: await firstLeaf(clock.monotonic() + STARTUP_TIMEOUT),
    failure: 'certificate not kept current',
    follow(listener) {
      const stop = new AbortController();
      void keep(listener, stop.signal);
      return () => stop.abort();
    },
  };
}
