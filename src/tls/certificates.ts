import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { pollFiles } from '../files/poll.ts';
import { readTextSync } from '../files/text.ts';
import { messageOf, UserError, unlessThrown } from '../util/errors.ts';

/** Both in PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateListener {
  readonly onChange: (keyPair: KeyPair) => void;
  /** The pair in service stays. */
  readonly onError: (error: unknown) => void;
}

export interface CertificateSource {
  readonly initial: KeyPair;
  readonly caFile?: string;
  /** What an error from `follow` means, for the log, if not that a new certificate was rejected. */
  readonly failure?: string;
  /** Reports later pairs, until the function that it returns is called. */
  follow(listener: CertificateListener): () => void;
}

/** Only the certificates, since a file may hold a key beside them. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => unlessThrown(() => new X509Certificate(block)) ?? []);
}

export function expiryOf({ cert }: KeyPair): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

export function certificateFiles(certFile: string, keyFile: string): CertificateSource {
  const read = (): KeyPair => ({ cert: readTextSync(certFile), key: readTextSync(keyFile) });
  const checked = (keyPair: KeyPair): KeyPair => {
    try {
      // TLS would accept an empty certificate or key, and then fail every handshake.
      if (!keyPair.cert.trim() || !keyPair.key.trim()) throw new Error('one of them is empty');
      createSecureContext(keyPair);
      return keyPair;
    } catch (error) {
      const reason = messageOf(error).replace(/^error:.*::/, '');
      throw new UserError(`${certFile} and ${keyFile} are not a PEM certificate and its key: ${reason}`);
    }
  };
  const initial = checked(read());
  return {
    initial,
    follow: ({ onChange, onError }) =>
      pollFiles({ initial, read, onChange: (keyPair) => onChange(checked(keyPair)), onError }),
  };
}
