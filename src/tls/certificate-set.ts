// What replicas share through their Secret, and the steps by which it is rotated.
import { createPrivateKey, randomBytes, X509Certificate } from 'node:crypto';
import { unlessThrown } from '../util/errors.ts';
import { DAY } from '../util/time.ts';
import type { KeyPair } from './certificates.ts';
import { issueCertificate } from './x509.ts';

const CA_LIFETIME = 3 * 365 * DAY;
const LEAF_LIFETIME = 90 * DAY;

export interface CertificateSet {
  readonly ca: KeyPair;
  /** Signed by `ca`. Undefined where the stored one is damaged. */
  readonly leaf: KeyPair | undefined;
  /** Trusted already, but it has signed nothing yet. */
  readonly nextCa?: KeyPair | undefined;
  /** The certificate of the CA before, still trusted while replicas move off the leaf that it signed. */
  readonly previousCa?: string | undefined;
}

interface RotationInput {
  /** The name by which the API server calls us. */
  readonly host: string;
  readonly now: number;
  /** The CA bundle has been published for long enough that every API server and replica has seen it. */
  readonly settled: boolean;
  /** An operator has asked for a new CA and leaf. */
  readonly forced: boolean;
}

export interface RotationStep {
  readonly name: 'created' | 'restored' | 'leaf renewed' | 'next CA added' | 'next CA in use' | 'previous CA dropped';
  readonly certificates: CertificateSet;
  /** This step satisfies a request for a new CA. */
  readonly beginsRotation?: boolean;
}

/** Every CA that the API server must trust. */
export function bundleOf({ ca, nextCa, previousCa }: CertificateSet): string {
  return [ca.cert, nextCa?.cert, previousCa].join('');
}

export function entriesOf({ ca, leaf, nextCa, previousCa }: CertificateSet): Record<string, string | undefined> {
  return {
    'ca.crt': ca.cert,
    'ca.key': ca.key,
    'tls.crt': leaf?.cert,
    'tls.key': leaf?.key,
    'next-ca.crt': nextCa?.cert,
    'next-ca.key': nextCa?.key,
    'previous-ca.crt': previousCa,
  };
}

/** A damaged entry is omitted, and so is issued again. */
export function certificateSetIn(entries: Readonly<Record<string, string>>): CertificateSet | undefined {
  const pair = (stem: string): KeyPair | undefined => {
    const { [`${stem}.crt`]: cert = '', [`${stem}.key`]: key = '' } = entries;
    const fits = unlessThrown(() => new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)));
    return fits ? { cert, key } : undefined;
  };
  const [ca, leaf, previous = ''] = [pair('ca'), pair('tls'), entries['previous-ca.crt']];
  if (!ca) return undefined;
  return {
    ca,
    leaf: leaf && new X509Certificate(leaf.cert).verify(new X509Certificate(ca.cert).publicKey) ? leaf : undefined,
    nextCa: pair('next-ca'),
    previousCa: unlessThrown(() => new X509Certificate(previous)) ? previous : undefined,
  };
}

/**
 * Puts a remembered set back, without any CA that the published bundles have dropped since: its key may have leaked.
 * Where nothing is published, memory is all there is to go by.
 */
export function restoreStep(remembered: CertificateSet, bundles: readonly string[]): RotationStep | undefined {
  const trusted = (cert: string | undefined): boolean =>
    cert !== undefined && (bundles.length === 0 || bundles.some((bundle) => bundle.includes(cert)));
  const { ca, leaf, nextCa, previousCa } = remembered;
  const next = trusted(nextCa?.cert) ? nextCa : undefined;
  const certificates = trusted(ca.cert)
    ? { ca, leaf, nextCa: next, previousCa: trusted(previousCa) ? previousCa : undefined }
    : next && { ca: next, leaf: undefined };
  return certificates && { name: 'restored', certificates };
}

/** The share of its life that a certificate has left: 0 or less if it is not valid now. */
function lifeLeft({ cert }: KeyPair, now: number): number {
  const { validFrom, validTo } = new X509Certificate(cert);
  const [from, to] = [Date.parse(validFrom), Date.parse(validTo)];
  return now < from ? 0 : (to - now) / (to - from);
}

/** With a third of its life left a CA outlasts any leaf, so a valid leaf never has an expired CA. */
function isDue(pair: KeyPair, now: number): boolean {
  return lifeLeft(pair, now) < 1 / 3;
}

/** The one change that is due, if any. A CA is trusted before it signs, and until nothing that it signed is served. */
export async function nextStep(
  certificates: CertificateSet | undefined,
  { host, now, settled, forced }: RotationInput,
): Promise<RotationStep | undefined> {
  const newCa = (): Promise<KeyPair> =>
    issueCertificate({ commonName: `graceguard CA ${randomBytes(4).toString('hex')}`, now, lifetime: CA_LIFETIME });
  const signedBy = async (ca: KeyPair): Promise<CertificateSet> => ({
    ca,
    leaf: await issueCertificate({ commonName: 'graceguard', hosts: [host], issuer: ca, now, lifetime: LEAF_LIFETIME }),
  });

  if (!certificates || lifeLeft(certificates.ca, now) <= 0)
    return { name: 'created', certificates: await signedBy(await newCa()) };
  const { ca, leaf, nextCa, previousCa } = certificates;
  if (!leaf || isDue(leaf, now) || !new X509Certificate(leaf.cert).checkHost(host))
    return { name: 'leaf renewed', certificates: { ...certificates, ...(await signedBy(ca)) } };
  if (!nextCa && !previousCa)
    return forced || isDue(ca, now)
      ? { name: 'next CA added', certificates: { ...certificates, nextCa: await newCa() }, beginsRotation: true }
      : undefined;
  if (!settled) return undefined;
  return nextCa
    ? { name: 'next CA in use', certificates: { ...(await signedBy(nextCa)), previousCa: ca.cert } }
    : { name: 'previous CA dropped', certificates: { ca, leaf } };
}
