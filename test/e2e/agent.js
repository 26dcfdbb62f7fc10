// The chart's agent, in the guest. Only its image and a CPU limit are set.
import assert from 'node:assert/strict';
import { REPORTS_PATH } from '#src/kube/nodes/node-report.js';
import { render } from '#test/lab/chart.js';
import { IMAGE } from '#test/lab/image.js';
import { NODE } from '#test/lab/machine.js';
import { until } from '#test/support/wait.js';

const NAMESPACE = 'guard';
const SLOWLY = { timeout: 600_000, interval: 5000 };

export class GuestAgent {
  #lab;
  #machine;
  #prepared;
  #installed = new Map();

  constructor(lab, machine) {
    this.#lab = lab;
    this.#machine = machine;
  }

  /** Installs or upgrades it, once for all the scenarios of a round. Gives what its process really runs as. */
  start({ ptrace }) {
    this.#prepared ??= this.#lab.namespace(NAMESPACE);
    if (!this.#installed.has(ptrace)) this.#installed = new Map([[ptrace, this.#install(ptrace)]]);
    return this.#installed.get(ptrace);
  }

  async report() {
    const { status, body } = await this.#lab.admin.call('GET', `${REPORTS_PATH}/${NODE}`);
    return status === 200 ? body.status : undefined;
  }

  async #install(ptrace) {
    await this.#prepared;
    // Under emulation each collection takes seconds, which the kubelet would otherwise go without.
    const agent = { enabled: true, ptrace, resources: { limits: { cpu: '400m' } } };
    const { objects } = await render({ image: IMAGE, agent }, NAMESPACE);
    const items = objects.filter(({ metadata }) => /^(graceguard-agent|nodereports\.)/.test(metadata.name));
    const applied = await this.#lab.kubectl('apply -f -', { input: { apiVersion: 'v1', kind: 'List', items } });
    assert.equal(applied.code, 0, applied.output);

    const looked = async () => {
      const pods = await this.#lab.admin.list('Pod', NAMESPACE);
      const { metadata } = pods.find(({ spec }) => (spec.securityContext.runAsUser === 0) === ptrace);
      const log = await this.#machine.exec(`cat /var/log/pods/*_${metadata.uid}/agent/*.log`);
      assert.match(log, /"gaps":\[\],"msg":"looked at the node"/);
      return metadata.uid;
    };
    const uid = await until('the agent to look at the node', looked, SLOWLY);
    const status = await this.#machine.exec(
      `for pid in $(cat /sys/fs/cgroup/kubepods/*/pod${uid}/*/cgroup.procs); do grep -h -A99 'Name:.node' /proc/$pid/status; done; true`,
    );
    const [user, capabilities] = ['Uid', 'CapEff'].map((key) => new RegExp(`${key}:\\s+(\\w+)`).exec(status)[1]);
    assert.deepEqual([user, Number.parseInt(capabilities, 16)], ptrace ? ['0', 0x80004] : ['65532', 0]);
    return `user ${user}, capabilities ${capabilities}`;
  }
}

export async function needAgent(drill, options) {
  await drill.needImage();
  return drill.step(`the agent runs${options.ptrace ? ', with ptrace' : ''}`, () => drill.agent.start(options));
}

/** The host's PID of a pod's first container, found without the agent. */
export function pidOf({ machine }, { metadata, status }) {
  const id = status.containerStatuses[0].containerID.split('//')[1];
  return machine.exec(`sort -n /sys/fs/cgroup/kubepods/*/pod${metadata.uid}/${id}/cgroup.procs | head -n 1`);
}

/** Runs, in the guest, the first command that `why` printed. */
export function follow({ machine }, { nextSteps }) {
  return machine.exec(nextSteps.find(({ command }) => command).command);
}
