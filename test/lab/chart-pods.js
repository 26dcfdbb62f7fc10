// Runs the chart's pods as local processes: with their own commands, arguments, variables, volumes and account.
// Only the addresses differ. The lab's controllers make and replace the pods, and see their real readiness.
import { once } from 'node:events';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAIN } from '#test/support/cli.js';
import { containerStatus } from '#test/support/objects.js';
import { scratch, start } from '#test/support/process.js';
import { actAs } from './chart.js';

const decode = (text) => Buffer.from(text, 'base64').toString();

class Container {
  logs = [];
  stderr = '';

  constructor(spec, [program, ...args], env) {
    this.spec = spec;
    // In a group of its own, so that a shell's children can be ended with it.
    this.child = start(program, args, { env, detached: true });
    this.exited = once(this.child, 'exit');
    const kill = () => this.kill();
    process.once('exit', kill);
    void this.exited.then(() => process.off('exit', kill));
    createInterface({ input: this.child.stdout }).on('line', (line) => this.logs.push(JSON.parse(line)));
    this.child.stderr.on('data', (text) => {
      this.stderr += text;
    });
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** The line that gives its ports. */
  get started() {
    return this.logs.findLast(({ metricsPort }) => metricsPort);
  }

  get(path) {
    return fetch(`http://127.0.0.1:${this.started.metricsPort}${path}`);
  }

  async isReady() {
    const path = this.spec.readinessProbe?.httpGet.path;
    if (!path || !this.running) return this.running;
    return Boolean(this.started) && (await this.get(path).catch(() => undefined))?.status === 200;
  }

  kill() {
    if (this.running) process.kill(-this.child.pid, 'SIGKILL');
  }
}

export class ChartPods {
  /** Every pod that was ever started, by UID. */
  all = new Map();
  #bin = scratch();
  #stopped = false;

  constructor(lab, namespace, nodeName) {
    Object.assign(this, { lab, namespace, nodeName });
    process.setMaxListeners(50);
    writeFileSync(join(this.#bin, 'graceguard'), `#!/bin/sh\nexec '${process.execPath}' '${MAIN}' "$@"\n`, {
      mode: 0o755,
    });
    this.loops = [this.#repeat(() => this.#sync()), this.#repeat(() => this.#probe())];
  }

  /** The containers of this name that are running now or, with `ever`, that have run. */
  containers(name, { ever = false } = {}) {
    return [...this.all.values()]
      .flatMap(({ containers }) => containers)
      .filter(({ spec, running }) => spec.name === name && (ever || running));
  }

  /** For the balancer. A pod leaves it only by failing its probe, not by being deleted. */
  readyPorts() {
    return [...this.all.values()]
      .filter(({ ready }) => ready)
      .flatMap(({ containers }) => containers.map(({ started }) => started?.port).filter(Boolean));
  }

  async stop() {
    this.#stopped = true;
    await Promise.all(this.loops);
    for (const { containers } of this.all.values()) for (const container of containers) container.kill();
  }

  async #repeat(work) {
    while (!this.#stopped) {
      // Objects come and go between two reads. The next round sees what is there.
      await work().catch(() => undefined);
      await sleep(200);
    }
  }

  async #probe() {
    for (const pod of this.all.values())
      pod.ready = (await Promise.all(pod.containers.map((container) => container.isReady()))).every(Boolean);
  }

  async #sync() {
    const pods = await this.lab.admin.list('Pod', this.namespace);
    await Promise.allSettled(pods.map((pod) => (pod.metadata.deletionTimestamp ? this.#end(pod) : this.#keep(pod))));
  }

  async #keep(pod) {
    const { admin } = this.lab;
    const { uid, name } = pod.metadata;
    if (!pod.spec.nodeName)
      return admin.must('POST', `${admin.path(pod)}/binding`, { metadata: { name }, target: { name: this.nodeName } });
    const known = this.all.get(uid);
    const dir = known?.dir ?? scratch();
    await this.#mount(pod, dir);
    if (!known) {
      const containers = await Promise.all(pod.spec.containers.map((spec) => this.#start(pod, spec, dir)));
      // A documentation address, for the EndpointSlice. Nothing connects to it.
      return this.all.set(uid, { dir, containers, ready: false, podIP: `192.0.2.${this.all.size + 1}` });
    }
    const { ready, podIP, reported } = known;
    if (reported === ready) return;
    const now = new Date().toISOString();
    await admin.setStatus(pod, {
      phase: 'Running',
      podIP,
      podIPs: [{ ip: podIP }],
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: now }],
      containerStatuses: pod.spec.containers.map((spec) => containerStatus(spec.name, { running: { startedAt: now } })),
    });
    known.reported = ready;
  }

  async #end(pod) {
    const running = this.all.get(pod.metadata.uid)?.containers.filter((container) => container.running) ?? [];
    for (const container of running) container.signalled ||= container.child.kill('SIGTERM');
    if (running.length === 0) await this.lab.admin.delete(pod, { gracePeriodSeconds: 0 });
  }

  async #mount(pod, dir) {
    for (const { name, configMap, secret } of pod.spec.volumes.filter(({ projected }) => !projected)) {
      const [kind, source] = configMap ? ['ConfigMap', configMap.name] : ['Secret', secret.secretName];
      const { data } = await this.lab.admin.find(kind, source, this.namespace);
      mkdirSync(join(dir, name), { recursive: true });
      for (const [key, value] of Object.entries(data)) {
        writeFileSync(join(dir, 'next'), secret ? decode(value) : value);
        renameSync(join(dir, 'next'), join(dir, name, key));
      }
    }
  }

  async #start(pod, spec, dir) {
    const { kubeconfig } = await actAs(this.lab, this.namespace, pod.spec.serviceAccountName);
    const env = { PATH: this.#bin + delimiter + process.env.PATH };
    for (const { name, value, valueFrom: { secretKeyRef: from } = {} } of spec.env ?? [])
      env[name] = value ?? decode((await this.lab.admin.find('Secret', from.name, this.namespace)).data[from.key]);
    const args = spec.args.map((arg) =>
      spec.volumeMounts.reduce((text, { name, mountPath }) => text.replace(mountPath, join(dir, name)), arg),
    );
    const addresses = ['--metrics-port=0', `--kubeconfig=${kubeconfig}`, ...(args[0] === 'serve' ? ['--port=0'] : [])];
    return new Container(spec, [...(spec.command ?? ['graceguard']), ...args, ...addresses], env);
  }
}
