import { isIP } from 'node:net';
import { connect } from 'node:tls';
import { trusting } from '../../../cluster/kubeconfig/trust.ts';
import { hostIn } from '../../../util/proxy/proxy.ts';
import { SECOND } from '../../../util/time.ts';

const TIMEOUT = 5 * SECOND;

interface Peer {
  readonly cert: string;
  /** Why the handshake would be refused, if it would. */
  readonly distrust: string | undefined;
}

/** Does a TLS handshake with a webhook that is registered by URL, and sends nothing. */
export function peerAt(url: string, ca: string | undefined): Promise<Peer> {
  const address = new URL(url);
  const host = hostIn(address);
  const servername = isIP(host) ? undefined : host;
  return new Promise((resolve, reject) => {
    const socket = connect(
      { host, port: Number(address.port || 443), servername, ...trusting(ca), rejectUnauthorized: false },
      () => {
        const distrust = socket.authorized ? undefined : String(socket.authorizationError);
        resolve({ cert: String(socket.getPeerX509Certificate()), distrust });
        socket.destroy();
      },
    );
    socket.on('error', reject).setTimeout(TIMEOUT, () => socket.destroy(new Error(`${url} did not answer in time`)));
  });
}
