// The CAs to trust, chosen as Go chooses them.

import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import tls from 'node:tls';
import { unlessThrown } from '../../util/errors.ts';

/** Where Linux distributions keep their CAs. Node reads the system's store itself only from 22.15. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** Like Go, this skips what cannot be read. */
function systemCertificates(): string[] {
  const { SSL_CERT_FILE: file, SSL_CERT_DIR: folders = '', NODE_EXTRA_CA_CERTS: extra = [] } = process.env;
  const inFolders = folders
    .split(delimiter)
    .flatMap((folder) => unlessThrown(() => readdirSync(folder).map((name) => join(folder, name))) ?? []);
  const texts = [file || BUNDLES, inFolders, extra]
    .flat()
    .flatMap((path) => unlessThrown(() => readFileSync(path, 'utf8')) ?? []);
  const { getCACertificates } = tls as { getCACertificates?: (store: 'system') => string[] };
  return [...new Set([...texts, ...(getCACertificates?.('system') ?? []), ...tls.rootCertificates])];
}

/** Any certificate in `ca` is an anchor, an intermediate too. With no `ca`, the system's are. */
export function trusting(ca: tls.SecureContextOptions['ca']): tls.SecureContextOptions {
  return { ca: ca ?? systemCertificates(), allowPartialTrustChain: true };
}
