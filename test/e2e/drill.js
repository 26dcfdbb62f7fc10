// What a scenario does, in a namespace of its own: as a person with kubectl and graceguard, and as root in the guest.
import assert from 'node:assert/strict';
import { NODE } from '#test/lab/machine.js';
import { exists } from '#test/lab/watchdog.js';
import { graceguard } from '#test/support/cli.js';
import { Fatal, until } from '#test/support/wait.js';
import { KUBELET, podCalls } from './removals.js';
import { WATCHDOG } from './rig.js';

/** The slowest thing waited for is a failed kill, which the kubelet reports after the grace period and four minutes. */
const PATIENCE = 480_000;

function isReady({ metadata, status }) {
  return !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type + status === 'ReadyTrue');
}

export class Drill {
  #rig;
  #tally;
  #repairs = [];

  constructor(rig, namespace, tally) {
    this.#rig = rig;
    this.#tally = tally;
    this.namespace = namespace;
    this.lab = rig.lab;
    this.admin = rig.lab.admin;
    this.machine = rig.machine;
    this.agent = rig.agent;
  }

  async open() {
    await this.machine.booted();
    await this.#rig.lab.namespace(this.namespace);
  }

  /** Undoes the faults that are left, so that a scenario that failed does not fail the next. */
  async close() {
    await this.admin.call('DELETE', `/api/v1/namespaces/${this.namespace}`);
    for (const repair of this.#repairs.reverse()) await repair();
  }

  step(title, work) {
    return this.#tally.step(this.namespace, title, work);
  }

  /** Only the first scenario that asks has it pulled. */
  needImage() {
    const title = "the kubelet pulls the Dockerfile's image, and it runs";
    this.#rig.pulled ??= this.step(title, () => this.#rig.pullImage());
    return this.#rig.pulled;
  }

  uninstall() {
    return this.#rig.uninstall();
  }

  until(what, condition) {
    return until(what, condition, { timeout: PATIENCE, interval: 1000 });
  }

  /** Has `undo` run once: when the function that this gives is called, or else when the scenario ends. */
  undoable(undo) {
    let undone;
    const repair = () => {
      undone ??= undo();
      return undone;
    };
    this.#repairs.push(repair);
    return repair;
  }

  /** Breaks the guest with one command, and gives a function that repairs it with the other. */
  async fault(command, repair) {
    await this.machine.exec(command);
    return this.undoable(async () => this.machine.isOn && (await this.machine.exec(repair)));
  }

  untaint() {
    return this.admin.patch({ kind: 'Node', metadata: { name: NODE } }, { spec: { taints: [] } });
  }

  nodeIsSilent() {
    return this.until('the node to be marked silent', async () => {
      const { conditions } = (await this.admin.find('Node', NODE)).status;
      return conditions.some(({ type, status }) => type === 'Ready' && status === 'Unknown');
    });
  }

  #kubectl(args, input) {
    return this.#rig.lab.kubectl(`-n ${this.namespace} ${args}`, { input });
  }

  /** Throws unless it succeeds. Gives the ids of the rules that warned. */
  async kubectl(args, input) {
    const { code, stderr, output } = await this.#kubectl(args, input);
    assert.equal(code, 0, `kubectl ${args}: ${output}`);
    return [...stderr.matchAll(/^Warning: \[([a-z-]+)\]/gm)].map(([, rule]) => rule);
  }

  async warned(rules, args, input) {
    assert.deepEqual((await this.kubectl(args, input)).sort(), rules.toSorted(), `the warnings for kubectl ${args}`);
  }

  async denied(rule, args) {
    const { code, stderr } = await this.#kubectl(args);
    assert(code === 1 && stderr.includes(`denied the request: [${rule}]`), `kubectl ${args} gave ${code}: ${stderr}`);
  }

  /** Waits for a Ready pod of this workload or name whose processes the sampler sees, and gives it. */
  running(name) {
    return this.until(`${name} to run`, async () => {
      const pods = await this.admin.list('Pod', this.namespace);
      const named = pods.filter(({ metadata }) => metadata.name === name || metadata.labels?.app === name);
      // One of the processes is the sandbox's.
      return named.find((pod) => isReady(pod) && this.#states(pod).length > 1);
    });
  }

  /** Creates pods or workloads, and gives a running pod for each. */
  async launch(...objects) {
    for (const object of objects) await this.admin.create(object);
    return Promise.all(objects.map(({ metadata }) => this.running(metadata.name)));
  }

  #states({ metadata }) {
    return this.machine.samples.at(-1).pods.get(metadata.uid) ?? '';
  }

  /** A state letter for each of the pod's processes, from a sample taken after this call. */
  async processes(pod) {
    const from = this.machine.samples.length;
    await this.until('a new sample', () => this.machine.samples.length > from + 1);
    return this.#states(pod);
  }

  graceguard(args) {
    const { lab, policyFile } = this.#rig;
    return graceguard([...args, '-n', this.namespace, '--kubeconfig', lab.kubeconfig('alice'), '--policy', policyFile]);
  }

  /** The last lines that a pod's container has logged, as the API server gives them. */
  async logOf({ metadata: { namespace, name } }, container) {
    const { code, stdout, stderr } = await this.lab.kubectl(`logs -n ${namespace} ${name} -c ${container} --tail=200`);
    assert.equal(code, 0, stderr);
    return stdout;
  }

  /** Runs `why`, and compares fields of its first diagnosis. Gives them all. */
  async why(target, wanted) {
    const name = typeof target === 'string' ? target : target.metadata.name;
    const { code, stdout, stderr } = await this.graceguard(['why', name, '-o', 'json']);
    assert(code < 2, stderr);
    const { diagnoses } = JSON.parse(stdout);
    assert.deepEqual(Object.fromEntries(Object.keys(wanted).map((key) => [key, diagnoses[0][key]])), wanted);
    return diagnoses;
  }

  /** Asks `why` until the summary of its first diagnosis matches, since a node's report takes a while. Gives that diagnosis. */
  async explained({ metadata }, pattern, wanted = {}, flags = []) {
    const ask = async () => {
      const { stdout, stderr } = await this.graceguard(['why', metadata.name, '-o', 'json', ...flags]);
      assert(stdout, stderr);
      const [first] = JSON.parse(stdout).diagnoses;
      assert.match(first.summary, pattern);
      assert.deepEqual(Object.fromEntries(Object.keys(wanted).map((key) => [key, first[key]])), wanted);
      return first;
    };
    return until(`why to explain ${metadata.name}`, ask, { timeout: PATIENCE / 2, interval: 10_000 });
  }

  /** What the watchdog has logged about an object under this msg. */
  logged(msg, { metadata: { uid } }, fields) {
    return this.#rig.dog.lines(msg, { uid, ...fields });
  }

  /** Waits until the watchdog logs this about a pod. Gives up at once if the pod goes in some other way. */
  said(msg, pod, fields = {}) {
    let absences = 0;
    return this.until(`the watchdog to log "${msg}" ${JSON.stringify(fields)} for ${pod.metadata.name}`, async () => {
      const [line] = this.logged(msg, pod, fields);
      // A removal is logged a moment after the pod has gone.
      if (line || (await exists(this.#rig.lab, pod)) || ++absences < 10) return line;
      throw new Fatal(`${pod.metadata.name} went before the watchdog logged "${msg}"`);
    });
  }

  /** Waits until the watchdog has read the pod, which it does only once the pod could be stuck. */
  examined(pod) {
    return this.until('the watchdog to read the pod', () => this.callsOn(pod, 'get', WATCHDOG).length > 0);
  }

  /** Waits for a notification that names the pod, and gives it. */
  paged(pod) {
    return this.until('a notification', () => this.#pageAbout(pod));
  }

  pages() {
    return this.#rig.pager.messages;
  }

  #pageAbout({ metadata }) {
    return this.#rig.pager.messages.find(({ objects }) => objects.some(({ uid }) => uid === metadata.uid));
  }

  /**
   * Waits until the kubelet has removed a terminating pod that has the default timers. Nobody may be paged. It may be
   * reported only once it has in truth been terminating for a minute, as on a slow host, and only with one of these causes.
   */
  async goesQuietly(pod, causes) {
    assert.equal(await this.goes(pod), 'by the kubelet');
    assert.equal(this.#pageAbout(pod), undefined);
    const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    const began = Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
    const reports = this.logged('stuck', pod).map(({ cause, time }) => {
      const seconds = Math.round((Date.parse(time) - began) / 1000);
      assert(seconds >= 59 && causes.includes(cause), `a false alarm: ${cause}, ${seconds}s after the delete`);
      return `${cause} after ${seconds}s`;
    });
    return reports.length > 0 ? `reported as ${reports.join(', ')}` : 'never reported';
  }

  /** The watchdog has turned the pod down, so does `resolve`, and the pod still has its object and its processes. */
  async spared(pod) {
    await this.said('not removed', pod, { reason: 'unsafe' });
    const { code, output } = await this.graceguard(['resolve', pod.metadata.name, '--yes']);
    assert(code === 1 && output.includes('was not removed (unsafe)'), `resolve gave ${code}: ${output}`);
    const states = await this.processes(pod);
    assert(await exists(this.#rig.lab, pod), `${pod.metadata.name} was removed`);
    assert(states, `${pod.metadata.name} has no process left, so this shows nothing`);
    return `process states ${states}`;
  }

  gone({ kind, metadata: { name, namespace, uid } }) {
    return this.until(
      `${name} to go`,
      async () => (await this.admin.find(kind, name, namespace))?.metadata.uid !== uid,
    );
  }

  callsOn({ metadata }, verb, user) {
    const all = podCalls(this.#rig.lab, verb, user);
    return all.filter(({ namespace, name }) => namespace === metadata.namespace && name === metadata.name);
  }

  /** Waits until the pod has gone, and says by whom. An overdue pod that has just ended is the watchdog's to remove too. */
  async goes(pod) {
    await this.gone(pod);
    const by = (user) => this.callsOn(pod, 'delete', user).length > 0;
    await this.until('the audit log to show the delete', () => by(KUBELET) || by(WATCHDOG));
    return by(WATCHDOG) ? 'by the watchdog' : 'by the kubelet';
  }

  /** Waits until the watchdog has removed the pod. The audit at the end of the run checks its processes. */
  async removed(pod, cause) {
    assert.equal((await this.said('removed', pod)).cause, cause);
    await this.gone(pod);
  }

  /** For a failure's report. */
  async describe() {
    const why = await this.graceguard(['why']);
    const objects = await this.#kubectl('get pods,events');
    const pods = (await this.admin.list('Pod', this.namespace)).map(
      (pod) => `${pod.metadata.name} [${this.#states(pod)}] ${JSON.stringify(pod.status)}`,
    );
    const logs = this.#rig.dog.logs.filter(({ namespace, level }) => namespace === this.namespace || level === 'error');
    const report = JSON.stringify((await this.agent.report()) ?? 'no NodeReport');
    return [why.output, objects.output, report, ...pods, ...logs.map((line) => JSON.stringify(line))].join('\n');
  }
}
