// The kubelet's log endpoint, on loopback. The real API server proxies `pods/log` to it, with its own checks first.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { FakeNode } from './nodes.js';

/** As the kubelet does, this seeks back `tailLines`, and then writes forward until `limitBytes`. */
function* served(lines, query) {
  let left = Number(query.get('limitBytes') ?? Number.POSITIVE_INFINITY);
  for (const line of lines.slice(-(query.get('tailLines') ?? lines.length))) {
    const { at = Date.now(), text = line } = typeof line === 'string' ? {} : line;
    const time = query.get('timestamps') === 'true' ? `${new Date(at).toISOString().replace('Z', '000000Z')} ` : '';
    const bytes = Buffer.concat([time, text, '\n'].map((part) => Buffer.from(part))).subarray(0, left);
    yield bytes;
    left -= bytes.length;
    if (left === 0) return;
  }
}

export class KubeletLogs {
  /** Each as `{ pod, container, previous, query }`. */
  requests = [];
  #logs = new Map();

  /** Makes a Ready node, `node`, whose pods' logs this serves. */
  static async start(lab, nodeName) {
    const kubelet = new KubeletLogs();
    kubelet.server = createServer(lab.keyPair, (request, response) => kubelet.#answer(request, response));
    await once(kubelet.server.listen(0, '127.0.0.1'), 'listening');
    kubelet.node = await FakeNode.create(lab, nodeName);
    await lab.admin.setStatus(kubelet.node.object, {
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubelet.server.address().port } },
    });
    return kubelet;
  }

  /** `lines` are strings or `{ at, text }`. A function in their place is given the response, to fail or to hang. */
  set({ metadata }, container, lines, { previous = false } = {}) {
    this.#logs.set([metadata.namespace, metadata.name, container, previous].join(), lines);
  }

  #answer(request, response) {
    const { pathname, searchParams: query } = new URL(request.url, 'https://kubelet');
    const [, , namespace, pod, container] = pathname.split('/');
    const previous = query.get('previous') === 'true';
    this.requests.push({ pod, container, previous, query });
    const lines = this.#logs.get([namespace, pod, container, previous].join());
    if (typeof lines === 'function') lines(response);
    else if (!lines && previous)
      response.writeHead(400).end(`previous terminated container "${container}" in pod "${pod}" not found`);
    else pipeline(Readable.from(served(lines ?? [], query)), response).catch(() => undefined);
  }

  async stop() {
    await this.node.stop();
    this.server.closeAllConnections();
    this.server.close();
  }
}
