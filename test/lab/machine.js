// A real node in a virtual machine, joined to a Lab. vm-node builds and boots it.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { run, scratch, start, stop } from '#test/support/process.js';
import { Fatal, until } from '#test/support/wait.js';
import { CACHE, CONTROL_PLANE, findProgram, missing } from './binaries.js';

export const NODE = 'node1';

const SCRIPT = fileURLToPath(new URL('vm-node', import.meta.url));
const IMAGE = join(CACHE, 'real-node');
const STAMP = join(IMAGE, '.complete');
/** As in vm-node. */
const GUEST_API = 'https://10.0.2.100:6443';
const BOOT_TIMEOUT = 600_000;
/** Programs on the host, and the Debian packages that hold them. */
const TOOLS = {
  buildah: 'buildah',
  'qemu-system-x86_64': 'qemu-system-x86',
  socat: 'socat',
  cpio: 'cpio',
  mke2fs: 'e2fsprogs',
  setpriv: 'util-linux',
};

/** Changes whenever the disk would. */
function recipe() {
  return createHash('sha256').update(readFileSync(SCRIPT)).update(findProgram('kubelet')).digest('hex');
}

function isBuilt() {
  return existsSync(STAMP) && readFileSync(STAMP, 'utf8') === recipe();
}

/** Everything that keeps the machine from running here. Empty if it can. */
export function obstacles() {
  if (process.platform !== 'linux' || process.arch !== 'x64') return ['needs Debian 12 on x86-64'];
  const absent = Object.keys(TOOLS).filter((tool) => spawnSync(tool, ['--version']).error);
  const programs = missing([...CONTROL_PLANE, 'kube-scheduler', 'kubelet']);
  const mustBuild = Boolean(programs) || !isBuilt();
  const isDebian = existsSync('/etc/debian_version') && readFileSync('/etc/debian_version', 'utf8').startsWith('12.');
  return [
    mustBuild && !isDebian && "needs Debian 12, from whose packages the machine's disk is built",
    process.getuid() !== 0 && "needs root, to build the image and the machine's disk",
    absent.length > 0 &&
      `needs ${absent.join(', ')} on PATH, as from: apt-get install ${absent.map((tool) => TOOLS[tool]).join(' ')}`,
    programs,
  ].filter(Boolean);
}

export async function buildDisk() {
  if (isBuilt()) return;
  console.error(`Building the machine's disk in ${IMAGE}...`);
  rmSync(IMAGE, { recursive: true, force: true });
  const { code, output } = await run(SCRIPT, ['build', IMAGE, findProgram('kubelet')]);
  if (code !== 0) throw new Error(`the disk could not be built:\n${output.slice(-2000)}`);
  writeFileSync(STAMP, recipe());
}

export class Machine {
  dir = scratch();
  /**
   * What ran in the guest, oldest first: `{ at, pods }`, where `pods` maps a UID to a state letter for each process.
   * `at` is when the sample reached the host, so no clock of the guest's is relied on. A power cut adds one with `off`.
   */
  samples = [];
  #lab;
  #ports;
  #boot;
  #qemu;
  #shell;
  #replies = new Map();
  #jobs = 0;

  /** `network` is the GuestNetwork that the lab was started with. */
  constructor(lab, network, registry) {
    this.#lab = lab;
    this.#ports = [lab.port, registry.port, network.proxyPort].map(String);
    const folder = join(this.dir, 'join/kubernetes');
    const cluster = { server: GUEST_API, 'tls-server-name': 'kubernetes', 'certificate-authority': 'ca.crt' };
    const config = JSON.parse(readFileSync(lab.kubeconfig(NODE), 'utf8'));
    config.clusters[0].cluster = cluster;
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'ca.crt'), lab.ca);
    writeFileSync(join(folder, 'client.crt'), network.clientCertificate);
    writeFileSync(join(folder, 'kubeconfig'), JSON.stringify(config), { mode: 0o600 });
  }

  get isOn() {
    return this.#qemu?.exitCode === null && this.#qemu.signalCode === null;
  }

  /** Powers it on if it is off. Scenarios that start together share one boot. */
  booted() {
    if (!this.isOn) this.#boot = this.powerOn();
    return this.#boot;
  }

  /** Boots the disk as it was left, and waits until the Node is Ready. */
  async powerOn() {
    this.#qemu = start(SCRIPT, ['boot', IMAGE, this.dir, ...this.#ports], {
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const from = this.samples.length;
    this.#shell = await this.#listen('shell.sock', ([id, code, output = '']) => {
      this.#replies.set(id, { code: Number(code), output: Buffer.from(output, 'base64').toString().trim() });
    });
    await this.#listen('sampler.sock', ([word, ...pods]) => {
      if (word === 'sample' && this.isOn)
        this.samples.push({ at: Date.now(), pods: new Map(pods.map((pod) => pod.split('='))) });
    });
    // The shell is started before the sampler, and loses what is sent before that.
    await this.#await('the guest to boot', () => this.samples.length > from + 2);
    const bootId = await this.exec('cat /proc/sys/kernel/random/boot_id');
    // A Node can still say Ready from before a power cut.
    await this.#await(`${NODE} to be Ready`, async () => {
      const { nodeInfo, conditions } = (await this.#lab.admin.find('Node', NODE)).status;
      return nodeInfo.bootID === bootId && conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    });
  }

  /** Pulls the plug. */
  async powerOff() {
    if (!this.isOn) return;
    await stop(this.#qemu);
    this.samples.push({ at: Date.now(), pods: new Map(), off: true });
  }

  /** Runs a bash command line in the guest. Gives its output, and throws unless it succeeded. */
  async exec(command) {
    const id = String(++this.#jobs);
    this.#shell.write(`${id} ${Buffer.from(command).toString('base64')}\n`);
    const { code, output } = await this.#await(`the guest to run: ${command}`, () => this.#replies.get(id), 180_000);
    if (code !== 0) throw new Error(`in the guest, this exited with ${code}: ${command}\n${output}`);
    return output;
  }

  async #listen(name, onWords) {
    const socket = await this.#await(`QEMU to open ${name}`, async () => {
      const attempt = connect(join(this.dir, name));
      await once(attempt, 'connect');
      return attempt;
    });
    createInterface({ input: socket })
      .on('line', (line) => onWords(line.split(' ')))
      // A power cut resets the connection.
      .on('error', () => undefined);
    return socket.on('error', () => undefined);
  }

  #await(what, condition, timeout = BOOT_TIMEOUT) {
    const whileOn = () => {
      if (this.isOn) return condition();
      throw new Fatal(`the machine is off, while waiting for ${what}`);
    };
    return until(what, whileOn, { timeout, interval: 250 });
  }
}
