// Lets someone try `serve` with nothing set up.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { REVIEW_VERSION } from '../../admission/review.ts';
import type { CertificateSource } from '../../tls/certificates.ts';
import { systemClock } from '../../util/clock.ts';
import { unique } from '../../util/collections.ts';
import { quote } from '../../util/text.ts';
import { DAY } from '../../util/time.ts';

const FIRST_REVIEW = {
  apiVersion: REVIEW_VERSION,
  kind: 'AdmissionReview',
  request: {
    uid: '1',
    operation: 'DELETE',
    resource: { group: 'apps', resource: 'statefulsets' },
    namespace: 'shop',
    name: 'db',
    oldObject: { spec: { replicas: 3 } },
  },
};

function reachable(host: string): string {
  return host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
}

/** The key stays in memory. The certificate goes in a file, for curl and `webhook-config`, until the process exits. */
export async function selfSigned(host: string): Promise<CertificateSource> {
  const { issueCertificate } = await import('../../tls/x509.ts');
  const hosts = unique(['localhost', '127.0.0.1', '::1', reachable(host)]);
  const initial = await issueCertificate({
    commonName: 'graceguard',
    hosts,
    now: systemClock.now(),
    lifetime: 365 * DAY,
  });
  const folder = mkdtempSync(join(tmpdir(), 'graceguard-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const caFile = join(folder, 'ca.crt');
  writeFileSync(caFile, initial.cert);
  return { initial, caFile, follow: () => () => undefined };
}

export function firstReviewHint(host: string, port: number, caFile: string): string {
  const url = `https://${isIPv6(reachable(host)) ? `[${host}]` : reachable(host)}:${port}`;
  return [
    '',
    `graceguard is serving on ${url} with a self-signed certificate.`,
    'To ask it about deleting a StatefulSet that has 3 replicas, run this in another terminal:',
    '',
    `  curl --cacert ${quote(caFile)} ${url}/validate -H 'content-type: application/json' \\`,
    `    -d '${JSON.stringify(FIRST_REVIEW)}'`,
    '',
  ].join('\n');
}
