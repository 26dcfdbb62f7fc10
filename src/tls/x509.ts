// @peculiar/x509 throws on import unless this comes first.
import 'reflect-metadata';

import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { HOUR } from '../util/time.ts';
import type { KeyPair } from './certificates.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** So that a caller whose clock is behind accepts a new certificate. */
const BACKDATE = HOUR;

interface CertificateRequest {
  readonly commonName: string;
  readonly hosts?: readonly string[];
  /** Without one the certificate signs itself, and can sign others. */
  readonly issuer?: KeyPair;
  readonly now: number;
  /** Milliseconds. */
  readonly lifetime: number;
}

function signingKeyOf({ key }: KeyPair): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(key).export({ type: 'pkcs8', format: 'der' });
  return webcrypto.subtle.importKey('pkcs8', der, ALGORITHM, false, ['sign']);
}

export async function issueCertificate(request: CertificateRequest): Promise<KeyPair> {
  const { commonName, hosts = [], issuer, now, lifetime } = request;
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const signer = issuer && new x509.X509Certificate(issuer.cert);
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const usage = x509.KeyUsageFlags.digitalSignature | (issuer ? 0 : x509.KeyUsageFlags.keyCertSign);
  const serverExtensions = (): x509.Extension[] => [
    new x509.SubjectAlternativeNameExtension(names),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
  ];
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject: `CN=${commonName}`,
    issuer: signer?.subject ?? `CN=${commonName}`,
    notBefore: new Date(now - BACKDATE),
    notAfter: new Date(now + lifetime),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: issuer ? await signingKeyOf(issuer) : keys.privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(!issuer, undefined, true),
      new x509.KeyUsagesExtension(usage, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(signer?.publicKey ?? keys.publicKey),
      ...(names.length > 0 ? serverExtensions() : []),
    ],
  });
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: String(KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' })),
  };
}
