// The control plane, the node, the webhook, the watchdog and a pager, which every scenario shares.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { WATCHDOG_DEFAULTS } from '#src/policy/settings.js';
import { Lab } from '#test/lab/control-plane.js';
import { GuestNetwork } from '#test/lab/guest-network.js';
import { buildImage, IMAGE_NAME } from '#test/lab/image.js';
import { Machine } from '#test/lab/machine.js';
import { startRegistry } from '#test/lab/registry.js';
import { eagerPolicy, startReceiver, startWatchdog } from '#test/lab/watchdog.js';
import { startWebhook } from '#test/lab/webhook.js';
import { writePolicy } from '#test/support/cli.js';
import { until } from '#test/support/wait.js';
import { GuestAgent } from './agent.js';
import { buildPluginDisk } from './csi.js';

export const WATCHDOG = 'system:serviceaccount:default:watchdog';

/** For the metadata of a pod that is to be judged by the default timers, not the suite's short ones. */
export const DEFAULT_TIMERS = { labels: { timers: 'default' } };

/** The last four are not defaults. They are listed so that only the evidence stands between them and a removal. */
const CAUSES = [
  'node-fenced',
  'node-rebooted',
  'network-teardown',
  'kubelet-rejected',
  'not-reaped',
  'runtime-stale',
  'kill-failed',
  'kubelet-silent',
  'node-unreachable',
];

function pagerOf(namespace) {
  return `PAGER_${namespace.toUpperCase().replaceAll('-', '_')}`;
}

/** A receiver gets one message for all that is stuck on a node, so each scenario's namespace is given a route of its own. */
function policyFor(namespaces) {
  const overrides = namespaces.map((namespace) => ({
    match: { namespaces: [namespace] },
    reason: 'A pager of its own.',
    watchdog: { notify: { urlFromEnv: pagerOf(namespace) } },
  }));
  const { stuckAfter, notify, resolve } = WATCHDOG_DEFAULTS;
  overrides.push({
    match: { objectSelector: { matchLabels: DEFAULT_TIMERS.labels } },
    reason: 'To show what an installation would do.',
    watchdog: {
      stuckAfter,
      notify: { after: notify.after, urlFromEnv: pagerOf('default') },
      resolve: { after: resolve.after },
    },
  });
  return eagerPolicy({ stuckAfter: '20s', resolve: { after: '5s', causes: CAUSES } }, { mode: 'enforce', overrides });
}

export class Rig {
  async start(namespaces) {
    this.network = await GuestNetwork.start();
    this.registry = await startRegistry(await buildImage());
    this.lab = await Lab.start({
      scheduler: true,
      audit: true,
      // The pod collector would race the watchdog for the pods of a fenced node.
      controllers: '*,-pod-garbage-collector-controller',
      apiServerFlags: this.network.apiServerFlags,
    });
    await this.lab.grant(GuestNetwork.CLIENT, 'system:kubelet-api-admin');
    this.machine = new Machine(this.lab, this.network, this.registry);
    this.agent = new GuestAgent(this.lab, this.machine);
    buildPluginDisk(join(this.machine.dir, 'extra.img'));
    const policy = policyFor(namespaces);
    this.policyFile = writePolicy(policy);
    this.pager = await startReceiver();
    this.webhook = await startWebhook(this.lab, { policy });
    this.dog = await startWatchdog(this.lab, {
      policy,
      kubeconfig: await this.#watchdogAccount(),
      args: ['--recheck=2s', '--lease-duration=30s'],
      env: Object.fromEntries([...namespaces, 'default'].map((namespace) => [pagerOf(namespace), this.pager.url])),
    });
    await until('the watchdog to lead', () => this.dog.metric('graceguard_watchdog_leader'));
    await this.machine.powerOn();
    const [{ status }] = await this.lab.admin.list('Node');
    const { kubeletVersion, containerRuntimeVersion, kernelVersion } = status.nodeInfo;
    return `kubelet ${kubeletVersion}, ${containerRuntimeVersion}, Linux ${kernelVersion}`;
  }

  /** An account of its own, by which the audit log tells its deletes from all others. */
  async #watchdogAccount() {
    const { admin } = this.lab;
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'default', name: 'watchdog' } };
    await admin.create(account);
    await this.lab.grant(WATCHDOG, 'cluster-admin');
    const { status } = await admin.must('POST', `${admin.path(account)}/token`, { spec: { expirationSeconds: 86400 } });
    return this.lab.kubeconfig('watchdog', { user: { token: status.token } });
  }

  /** Under emulation this takes minutes. */
  async pullImage() {
    // On one emulated CPU, the kubelet and containerd would starve the pods that they are starting.
    await this.machine.exec('echo 1000 > /sys/fs/cgroup/kubepods/cpu.weight');
    const containers = [{ name: 'version', image: IMAGE_NAME, args: ['--version'] }];
    const metadata = { namespace: 'default', name: 'version' };
    const pod = await this.lab.admin.create({ kind: 'Pod', metadata, spec: { containers, restartPolicy: 'Never' } });
    const hasRun = async () => (await this.lab.admin.find('Pod', 'version', 'default')).status.phase === 'Succeeded';
    await until('the image to run', hasRun, { timeout: 1_200_000, interval: 2000 });
    const { stdout } = await this.lab.kubectl('logs version');
    await this.lab.admin.delete(pod);
    return `version ${stdout.trim()}`;
  }

  /** Stops what runs on the host, and deletes all that it and the agent had in the cluster. */
  async uninstall() {
    await Promise.all([this.dog.stop(), this.webhook.stop()]);
    for (const what of [
      'validatingwebhookconfiguration,mutatingwebhookconfiguration graceguard',
      'daemonset,crd,role,rolebinding,clusterrole,clusterrolebinding -A -l app.kubernetes.io/name=graceguard',
    ]) {
      const { code, output } = await this.lab.kubectl(`delete ${what}`);
      assert.equal(code, 0, output);
    }
  }

  async stop() {
    await this.machine?.powerOff();
    this.network?.stop();
    this.registry?.stop();
    await Promise.all([this.dog?.stop(), this.webhook?.stop(), this.pager?.stop(), this.lab?.stop()]);
  }
}
