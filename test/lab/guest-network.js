// The API server's way to the guest. As with Konnectivity, it calls kubelets and pods only through a tunnel, so none of the
// guest's addresses is ever dialled on the host.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { issueCertificate } from '#src/tls/x509.js';
import { freePorts, scratch } from '#test/support/process.js';

export class GuestNetwork {
  /** Who the API server is to the kubelet. */
  static CLIENT = 'kubelet-client';
  #dir = scratch();
  #tunnel;

  static async start() {
    const network = new GuestNetwork();
    await network.#up();
    return network;
  }

  async #up() {
    [this.proxyPort] = await freePorts(1);
    const udsName = join(this.#dir, 'tunnel.sock');
    this.#tunnel = createServer((caller) =>
      pipeline(caller, connect(this.proxyPort, '127.0.0.1'), caller, () => undefined),
    );
    await once(this.#tunnel.listen(udsName), 'listening');
    const egress = {
      apiVersion: 'apiserver.k8s.io/v1beta1',
      kind: 'EgressSelectorConfiguration',
      egressSelections: [
        { name: 'cluster', connection: { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName } } } },
      ],
    };
    const { cert, key } = await issueCertificate({
      commonName: GuestNetwork.CLIENT,
      now: Date.now(),
      lifetime: 86_400_000,
    });
    this.clientCertificate = cert;
    this.apiServerFlags = [
      this.#fileFlag('egress-selector-config-file', JSON.stringify(egress)),
      this.#fileFlag('kubelet-client-certificate', cert),
      this.#fileFlag('kubelet-client-key', key),
      '--service-cluster-ip-range=10.96.0.0/24',
      // With no kube-proxy, the API server picks one of a Service's endpoints itself.
      '--enable-aggregator-routing',
    ];
  }

  #fileFlag(flag, text) {
    writeFileSync(join(this.#dir, flag), text, { mode: 0o600 });
    return `--${flag}=${join(this.#dir, flag)}`;
  }

  stop() {
    this.#tunnel.close();
  }
}
