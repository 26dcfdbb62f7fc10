// What `why` reads beyond a Terminating pod, and the first step that it then gives.
import t from 'tap';
import { ABSENT } from '#src/kube/view.js';
import { containerStatus, merged, workload } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  db,
  dbPod,
  EXITED,
  finished,
  LIVE,
  lease,
  node,
  object,
  running,
  SILENT,
  terminating,
  volume,
} from '../rules/world.js';
import { CORDONED, daemonPod, unschedulable, warning, why } from './placing.js';
import { ready } from './waits.js';

const DRIVER = 'rbd.csi.ceph.com';
const PLUGIN = { volumes: [{ name: 'socket', hostPath: { path: `/var/lib/kubelet/plugins/${DRIVER}/` } }] };
const STORAGE = [CLAIM, volume({ csi: { driver: DRIVER, volumeHandle: 'image-7' } })];
const STOPPED = terminating(finished(dbPod(0)));
const daemonSet = (spec = {}) =>
  workload('DaemonSet', { namespace: 'kube-system', name: 'disks', spec: { ...PLUGIN, ...spec } });
const crashing = (pod) =>
  merged(pod, {
    status: {
      conditions: [],
      containerStatuses: [containerStatus('app', { waiting: { reason: 'CrashLoopBackOff' } })],
    },
  });

t.test("the error in the node plugin's log picks the step", async (t) => {
  const other = daemonPod('ceph-fs', {
    volumes: [{ hostPath: { path: '/var/lib/kubelet/plugins/cephfs.csi.ceph.com' } }],
  });
  const unmount = (text) =>
    why(STOPPED, [...LIVE, ...STORAGE, other, daemonPod('disks', PLUGIN)], { 'disks-x1': text });
  const rows = [
    ['stat mount: transport endpoint is not connected', 'umount -l'],
    ['umount: target is busy', 'still uses the path'],
    ['an operation with the given Volume ID image-7 already exists', 'still hangs'],
    ['dial tcp 10.0.0.9:443: connection refused', '10.0.0.9:443'],
    ['unlinkat: file name too long', `Upgrade driver ${DRIVER}`],
    ['umount: /mount: not mounted.', 'empty tmpfs'],
    ['rpc error: code = DeadlineExceeded desc = context deadline exceeded', 'does not return'],
    [undefined, '"umount" what it has left'],
  ];
  for (const [text, first] of rows) t.match(await unmount(text), { cause: 'volume-cleanup', first }, text);
  const { error, asked } = await unmount(rows[3][0]);
  t.match(error, { class: 'unreachable', source: 'Log/kube-system/disks-x1' });
  t.match(asked, [{ writer: 'disks-x1', aliases: ['uid-of-db-0', 'pv-1', 'image-7'] }]);
});

t.test('an unmount that fails without a word in the log, or before the phase has changed', async (t) => {
  const ran = containerStatus('app', { terminated: { exitCode: 0, startedAt: ago(20000), finishedAt: ago(200) } });
  const rest = [...LIVE, ...STORAGE, daemonPod('disks', PLUGIN)];
  const outlived = merged(STOPPED, { status: { containerStatuses: [ran] } });
  t.match((await why(outlived, rest)).text, /2\. .*that restart killed its daemon/);
  const older = await why(terminating(dbPod(0, { status: EXITED })), rest, {
    'disks-x1': 'umount failed: target is busy',
  });
  t.match(older, { cause: 'kubelet-silent', summary: `Driver ${DRIVER} fails to unmount` });
});

t.test("a failed kill that names the runtime's own trouble", async (t) => {
  const pod = terminating(running('web'));
  const kill = (error) => why(pod, [...LIVE, warning(pod, 'FailedKillPod', `failed to "KillContainer": ${error}`)]);
  t.match(
    (await kill('dial unix /run/containerd/containerd.sock: connect: connection refused')).first,
    'Start it again',
  );
  const rows = [
    ['write /run/state: no space left on device', 'Free disk space'],
    ['ttrpc: closed', 'shim has died'],
    ['remove netns: unlinkat /run/netns/cni-1: device or resource busy', 'fs.may_detach_mounts'],
    ['unlinkat /var/lib/containerd/rootfs: device or resource busy', 'PATH_IN_THE_ERROR'],
    ['context deadline exceeded', 'the fault is in the container runtime'],
  ];
  for (const [error, first] of rows) t.match((await kill(error)).first, first, error);
  const timeout = (target, ...more) =>
    why(target, [...LIVE, warning(pod, 'FailedKillPod', 'failed to "KillPodSandbox" for "1": timeout'), ...more]);
  t.match((await timeout(merged(pod, { spec: { runtimeClassName: 'kata' } }))).first, 'the kata shim');
  t.match(
    (await timeout(pod, warning(pod, 'Unhealthy', 'probe errored: rpc error: timeout'))).first,
    'itself probably hangs',
  );
  const onNfs = merged(pod, { spec: { volumes: [{ name: 'files', nfs: { server: '10.0.0.7' } }] } });
  t.match((await timeout(onNfs)).first, 'NFS server 10.0.0.7 answers');
});

t.test('why a driver is missing from the node', async (t) => {
  const csiNode = object('CSINode', 'worker-3', { spec: { drivers: [] } });
  const tainted = node({ spec: { taints: [{ key: 'retiring', effect: 'NoExecute' }] } });
  const pending = unschedulable(daemonPod('disks', PLUGIN), '1 Insufficient cpu');
  const rows = [
    ['its pod has no room', [node(), daemonSet(), pending], 'Make room on worker-3 for disks-x1'],
    ['a taint', [tainted, daemonSet()], 'tolerate retiring:NoExecute'],
    ['a selector', [node(), daemonSet({ nodeSelector: { disks: 'yes' } })], 'widen the selector'],
    ['its DaemonSet is going', [node(), terminating(daemonSet())], 'Install it again'],
    [
      'uninstalled',
      [node(), workload('DaemonSet', { namespace: 'kube-system', name: 'logs' })],
      `Install the node plugin of ${DRIVER}`,
    ],
    ['a file without DaemonSets shows nothing', [node()], 'Get the node plugin'],
    ['its pod crashes', [node(), crashing(daemonPod('disks', PLUGIN))], 'Get disks-x1 running again'],
    ['its pod runs', [node(), daemonPod('disks', PLUGIN)], /registers.*FUSE.*\n.*delete pod disks-x1$/],
  ];
  for (const [title, items, first] of rows)
    t.match(await why(STOPPED, [lease(5), csiNode, ...STORAGE, ...items]), { cause: 'plugin-missing', first }, title);
});

t.test('storage that a drain evicted before its clients', async (t) => {
  const pod = terminating(dbPod(0));
  const waiting = (name) => unschedulable(running(name), '0/1 nodes are available: 1 node(s) were unschedulable.');
  const rest = [lease(5), ...STORAGE, warning(pod, 'FailedKillPod', 'failed to "KillContainer" for "app"')];
  const evicted = await why(pod, [node(CORDONED), ...rest, waiting('ceph-osd-0'), waiting('web')]);
  t.match(evicted, { forceDelete: 'unsafe', first: 'kubectl uncordon worker-3', text: 'Pending in shop: ceph-osd-0.' });
  t.notMatch(evicted.text, 'reboot');
  t.notMatch((await why(pod, [node(CORDONED), ...rest, waiting('web')])).text, 'uncordon');
});

t.test('a network teardown that fails', async (t) => {
  const pod = terminating(running('web', { status: EXITED }));
  const calico = daemonPod('calico-node');
  const teardown = (error, ...items) => {
    const message = `failed to "KillPodSandbox" for "1": failed to destroy network for sandbox "2": ${error}`;
    return why(pod, [...LIVE, warning(pod, 'FailedKillPod', message), ...items], {}, { dryRun: ABSENT });
  };
  const ofCalico = (error) => `plugin type="calico" failed (delete): ${error}`;
  const rows = [
    [ofCalico('connection is unauthorized: Unauthorized'), [calico], /expired.*\n.*delete pod calico-node-x1$/],
    [ofCalico('failed to find plugin "calico" in path'), [calico], 'binaries'],
    [ofCalico('dial tcp 10.96.0.1:443: i/o timeout'), [calico], 'Get kube-proxy'],
    [ofCalico('interface name already assigned'), [calico], 'Upgrade the network plugin (calico)'],
    [ofCalico('connection refused'), [crashing(calico)], 'Get calico-node-x1 running again'],
    [
      ofCalico('Unauthorized'),
      [daemonPod('cilium'), workload('DaemonSet', { namespace: 'kube-system', name: 'cilium' })],
      'move the leftover config of the network plugin (calico)',
    ],
    [ofCalico('Unauthorized'), [daemonPod('logs'), daemonSet()], 'Install the network plugin (calico) again'],
    [
      'Multus: [shop/calico-web]: error getting pod: Unauthorized',
      [daemonPod('calico-node', { volumes: [{ hostPath: { path: '/etc/cni/net.d' } }] }), daemonSet()],
      'leftover config of the network plugin (multus)',
    ],
    ['could not retrieve port mappings: key is not found', [calico], 'Upgrade cri-dockerd'],
    ['failed to remove network namespace: device or resource busy', [calico], 'fs.may_detach_mounts'],
  ];
  for (const [error, items, first] of rows)
    t.match(await teardown(error, ...items), { cause: 'network-teardown', first }, error);
  t.same((await teardown(rows.at(-2)[0], calico)).asked, [], "the runtime's error needs no log");
});

function inGrace(pod, waited, grace) {
  return merged(pod, { metadata: { deletionTimestamp: ago(waited - grace), deletionGracePeriodSeconds: grace } });
}

t.test('a preStop hook that waits for a quorum', async (t) => {
  const command = ['sh', '-c', 'login --password=open_quorum_sesame; ctl await_quorum_plus_one -t 604800'];
  const member = dbPod(0, { spec: { containers: [{ name: 'app', lifecycle: { preStop: { exec: { command } } } }] } });
  const ask = (waited, replicas, ...peers) =>
    why(inGrace(member, waited, 604800), [...LIVE, db({ spec: { replicas } }), ...peers]);
  const alone = await ask(7200, 1);
  t.match(alone, { cause: 'within-grace', stuck: true, forceDelete: 'unsafe', summary: 'can never get' });
  t.match(alone.first, 'exec db-0 -c app -- pkill -f await_quorum_plus_one');
  t.notMatch(alone.text, 'sesame');
  const short = await ask(7200, 3, ready(dbPod(1)), dbPod(2));
  t.match(short, { stuck: false, first: 'Get db-2 Ready again' });
  t.notMatch(short.text, /pkill|--grace-period/);
  t.match(await ask(7200, 3, ready(dbPod(1)), ready(dbPod(2))), {
    stuck: false,
    first: 'have a quorum without this one',
  });
  t.match(await ask(300, 1), { stuck: false }, 'it is given ten minutes');
  const early = await ask(20, 1);
  t.same([early.stuck, early.asked, early.nextSteps.map(({ code }) => code)], [false, [], ['wait']]);
});

t.test('a preStop hook that runs a script', async (t) => {
  const ask = (command, rest = [db()], logs = {}) => {
    const pod = dbPod(0, { spec: { containers: [{ name: 'app', lifecycle: { preStop: { exec: { command } } } }] } });
    return why(inGrace(pod, 1200, 3600), [...LIVE, ...rest], logs);
  };
  const peers = [db(), ready(dbPod(1)), ready(dbPod(2))];
  const rows = [
    [['/scripts/stop.sh'], '/scripts/stop.sh'],
    [['bash', '-ec', 'sleep 5 && /opt/bin/pre-stop --token abc'], '/opt/bin/pre-stop'],
    [['python3', 'leave.py'], 'leave.py'],
    [['curl', 'https://user:pass@host/stop.sh', '--file=/a/b.sh'], undefined],
  ];
  for (const [command, script] of rows)
    t.equal(/-- cat (\S+)/.exec((await ask(command, peers)).first)?.[1], script, command.join(' '));
  const script = rows[0][0];
  t.match((await ask(script, peers)).text, 'pkill -f stop.sh');
  t.match(await ask(script, [db(), ready(dbPod(1)), dbPod(2)]), { stuck: false, first: 'Get db-2 Ready again' });
  t.match(await ask(script, []), { stuck: false, text: 'No other member stays' }, 'its StatefulSet is gone');
  t.match(await ask(script, [], { 'db-0': 'waiting for quorum' }), { stuck: true, summary: 'can never get' });
  t.match((await ask(script, peers, { 'db-0': 'dial tcp 10.0.0.9:80: no route to host' })).first, '10.0.0.9:80');
});

t.test('what else keeps a kubelet from finishing', async (t) => {
  const results = [{ driver: 'gpu.example.com' }];
  const device = object('ResourceClaim', 'gpu', { status: { allocation: { devices: { results } } } });
  const trainer = terminating(running('web', { spec: { resourceClaims: [{ resourceClaimName: 'gpu' }] } }));
  const driver = daemonPod('gpu', { volumes: [{ hostPath: { path: '/var/lib/kubelet/plugins/gpu.example.com' } }] });
  t.match((await why(trainer, [...LIVE, device, daemonSet()])).first, 'Install the node plugin of gpu.example.com');
  t.match(
    (await why(trainer, [...LIVE, device, driver], { 'gpu-x1': 'unprepare failed' })).first,
    'Upgrade driver gpu',
  );
  t.match((await why(trainer, [...LIVE, device, driver])).summary, 'does not show why');

  const conditions = [
    { type: 'Ready', status: 'False', message: 'NetworkReady=false reason:NetworkPluginNotReady' },
    { type: 'DiskPressure', status: 'True' },
  ];
  const noNetwork = [node({ status: { conditions } }), lease(5), crashing(daemonPod('cilium'))];
  t.match(await why(terminating(running('web')), noNetwork), { first: 'Get cilium-x1 running', text: 'DiskPressure' });

  const unstarted = merged(STOPPED, { status: { containerStatuses: [{ name: 'app', state: { terminated: {} } }] } });
  const failed = warning(unstarted, 'FailedMount', 'MountVolume.SetUp failed: rpc error: no bucket');
  t.match((await why(unstarted, [...LIVE, ...STORAGE, failed])).first, 'vol_data.json');
  const call = { 'disks-x1': { lastMention: 'GRPC call: NodeUnpublishVolume image-7' } };
  t.match(
    (await why(STOPPED, [...LIVE, ...STORAGE, daemonPod('disks', PLUGIN)], call)).summary,
    'has logged no result',
  );
});

t.test('a sidecar that drains for the whole grace period', async (t) => {
  const [exited] = EXITED.containerStatuses;
  const proxy = containerStatus('istio-proxy', { running: {} });
  const metadata = { annotations: { 'proxy.istio.io/config': 'terminationDrainDuration: 3600s' } };
  const shapes = [
    {
      spec: { containers: [{ name: 'app' }, { name: 'istio-proxy' }] },
      status: { containerStatuses: [exited, proxy] },
    },
    {
      spec: { initContainers: [{ name: 'istio-proxy', restartPolicy: 'Always' }] },
      status: { ...EXITED, initContainerStatuses: [proxy] },
    },
  ];
  for (const shape of shapes) {
    const answer = await why(inGrace(running('web', { metadata, ...shape }), 600, 3600), LIVE, {
      web: 'There are still 2 active connections',
    });
    t.match(answer, { stuck: false, summary: 'sidecar istio-proxy', asked: [{ containers: ['istio-proxy'] }] });
    t.match(answer.first, 'keep their port out of the proxy');
    t.match(answer.text, 'delete pod web --grace-period=30');
    t.match(answer.text, /2 active connections[\s\S]*terminationDrainDuration=3600s/);
  }
  const gateway = running('web', {
    spec: { containers: [{ name: 'app' }, { name: 'proxy' }] },
    status: { containerStatuses: [exited, containerStatus('proxy', { running: {} })] },
  });
  t.match((await why(inGrace(gateway, 600, 3600), LIVE)).first, '1. Waiting is safe', 'a proxy may be the application');
});

t.test('a pod on a virtual node', async (t) => {
  const virtual = [node({ metadata: { labels: { type: 'virtual-kubelet' } } }), lease(5)];
  const provider = workload(
    'Deployment',
    { namespace: 'kube-system', name: 'virtual-kubelet' },
    { status: { readyReplicas: 1 } },
  );
  const pod = terminating(running('web'));
  const denied = await why(pod, [...virtual, provider], { 'virtual-kubelet': 'delete failed: AuthorizationFailed' });
  t.match(denied, { summary: 'is virtual', forceDelete: 'unsafe', error: { class: 'forbidden' }, first: 'Grant' });
  t.match((await why(pod, [...virtual, provider])).text, /1\. .*real copy.*\n.*\n.*logs deployment\/virtual-kubelet/);
  const hosted = await why(pod, virtual);
  t.match(hosted.text, 'provider of virtual node worker-3');
  t.notMatch(denied.text + hosted.text, /crictl|journalctl|systemctl|taint/);
});

t.test('a cause that needs no log reads none, and lists no other pods', async (t) => {
  const pod = terminating(dbPod(0));
  const rest = [...STORAGE, daemonPod('disks', PLUGIN), daemonSet()];
  const rows = [
    ['node-unreachable', pod, SILENT],
    ['kill-failed', pod, [...LIVE, warning(pod, 'FailedKillPod', 'failed to "KillContainer" for "app"')]],
    ['kubelet-silent', pod, LIVE],
    ['within-grace', terminating(dbPod(0), 5), LIVE],
  ];
  for (const [expected, target, items] of rows) {
    const { cause, asked, reads } = await why(target, [...items, ...rest], {}, { dryRun: ABSENT });
    t.same([cause, asked, reads.filter((key) => /^(Pod|DaemonSet|Node)\/\/\?/.test(key))], [expected, [], []]);
  }
});
