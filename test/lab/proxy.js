// A proxy on loopback in front of the lab's API server, for tests of what happens when that is slow, busy or cut off.
import { once } from 'node:events';
import { Agent, createServer, request } from 'node:https';
import { buffer } from 'node:stream/consumers';

export class LabProxy {
  /** Each is `{ method, path, query, watch, body, token }`, and gains `status` once it has been answered. */
  requests = [];
  #rules = new Set();
  #open = new Map();

  static async start(lab) {
    const proxy = Object.assign(new LabProxy(), { lab, agent: new Agent({ ca: lab.ca, keepAlive: true }) });
    proxy.server = createServer(lab.keyPair, (incoming, response) => {
      proxy.#handle(incoming, response).catch(() => response.destroy());
    });
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    proxy.url = `https://127.0.0.1:${proxy.server.address().port}`;
    return proxy;
  }

  /** The path of a kubeconfig that goes through the proxy. */
  kubeconfig(name = 'admin', options = {}) {
    return this.lab.kubeconfig(name, { ...options, server: this.url });
  }

  /**
   * Awaits `rule(call, response)` before each request is passed on, until the function that it returns is called.
   * A rule delays a request by taking its time, and replaces the answer by writing to or destroying `response`.
   */
  intercept(rule) {
    this.#rules.add(rule);
    return () => this.#rules.delete(rule);
  }

  /** Answers matching requests with this status, as the API server would word it. */
  refuse(matches, code, { message = `refused with ${code}`, headers } = {}) {
    return this.intercept((call, response) => {
      if (!matches(call)) return;
      call.status = code;
      response.writeHead(code, { 'content-type': 'application/json', ...headers });
      response.end(JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', code, message }));
    });
  }

  /** Runs `work` before the next matching request is passed on. Resolves to that request once `work` is done. */
  before(matches, work) {
    return new Promise((resolve, reject) => {
      const remove = this.intercept(async (call) => {
        if (!matches(call)) return;
        remove();
        await Promise.resolve(work(call)).then(() => resolve(call), reject);
      });
    });
  }

  /** Breaks the matching answers that are under way, after writing `lastBytes` to each. Returns how many. */
  cut(matches = () => true, lastBytes = '') {
    const victims = [...this.#open].filter(([call]) => matches(call));
    for (const [, { response, upstream }] of victims) {
      upstream.unpipe(response);
      response.write(lastBytes, () => response.destroy());
    }
    return victims.length;
  }

  /** Leaves the matching answers open, but passes on no more of them. Returns how many. */
  freeze(matches = () => true) {
    const victims = [...this.#open].filter(([call]) => matches(call));
    for (const [, { response, upstream }] of victims) upstream.unpipe(response);
    return victims.length;
  }

  async #handle(incoming, response) {
    const { method, url, headers } = incoming;
    const { pathname: path, searchParams } = new URL(url, this.url);
    const payload = await buffer(incoming);
    const call = {
      method,
      path,
      query: Object.fromEntries(searchParams),
      watch: searchParams.has('watch'),
      body: payload.length > 0 && headers['content-type']?.includes('json') ? JSON.parse(payload) : undefined,
      token: headers.authorization?.replace('Bearer ', ''),
    };
    this.requests.push(call);
    for (const rule of [...this.#rules]) {
      await rule(call, response);
      if (response.headersSent || response.destroyed) return;
    }
    const upstream = await new Promise((resolve, reject) => {
      const options = { method, headers, agent: this.agent };
      request(this.lab.url + url, options, resolve)
        .on('error', reject)
        .end(payload);
    });
    call.status = upstream.statusCode;
    this.#open.set(call, { response, upstream });
    response.on('close', () => {
      this.#open.delete(call);
      if (!upstream.complete) upstream.destroy();
    });
    response.writeHead(upstream.statusCode, upstream.headers).flushHeaders();
    upstream.on('error', () => response.destroy()).pipe(response);
  }

  async stop() {
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    this.agent.destroy();
    await closed;
  }
}
