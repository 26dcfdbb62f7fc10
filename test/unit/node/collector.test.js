import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { isAlive, liveProcesses } from '#src/kube/nodes/node-report.js';
import { Collector } from '#src/node/collector.js';
import { describeContainer } from '#src/node/containers.js';
import { fromTerminationMessage, MAX_REPORT_BYTES, toTerminationMessage } from '#src/node/fit.js';
import { Host } from '#src/node/host.js';
import { HostMounts } from '#src/node/mounts.js';
import { graceguard } from '#test/support/cli.js';
import { FakeMachine, idOf, LAYOUTS } from '#test/support/fake-machine.js';
import { MAIN_THREAD_ENDS } from '#test/support/main-thread-ends.js';
import { scratch, start } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const uidOf = (index) => `${String(index).padStart(8, '0')}-aaaa-4bbb-8ccc-dddddddddddd`;
const [UID, OTHER] = [uidOf(1), uidOf(2)];
const VOLUME = `/var/lib/kubelet/pods/${UID}/volumes/kubernetes.io~csi/pv/mount`;

async function collect(machine, timeout = 60_000) {
  const status = await new Collector(machine.root, timeout).collect({});
  return { ...status, pod: status.pods?.find(({ uid }) => uid === UID), codes: status.gaps.map(({ code }) => code) };
}

for (const version of [1, 2])
  for (const layout of Object.keys(LAYOUTS))
    t.test(`cgroup v${version}, ${layout}: tells a live container from an empty one`, async (t) => {
      const machine = new FakeMachine({ version, layout });
      const { app } = machine.pod(UID, { app: [{}] });
      machine.pod(OTHER, { app: [] });
      const { pod, pods, gaps } = await collect(machine);
      const other = pods.find(({ uid }) => uid === OTHER);
      t.same([liveProcesses(pod).map(({ pid }) => pid), isAlive(other), other.complete, gaps], [app, false, true, []]);
    });

t.test('what could not be seen is never taken for an empty pod', async (t) => {
  const app = (machine) => machine.cgroupOf(UID, 'app');
  const cases = {
    'a missing cgroup.procs': [2, (machine) => machine.remove(`${app(machine)}/cgroup.procs`)],
    'processes of another PID namespace': [2, (machine) => machine.write(`${app(machine)}/cgroup.procs`, '0\n')],
    'a process halfway through its exit': [
      2,
      (machine) => machine.write(`${app(machine)}/cgroup.events`, 'populated 1\n'),
    ],
    'a process that ended mid-read': [2, (machine) => machine.write(`${app(machine)}/cgroup.procs`, '77\n')],
    "a container's folder left out of a capture": [
      2,
      (machine) => {
        machine.remove(app(machine));
        machine.write(`${machine.cgroupOf(UID, 'sandbox')}/pids.current`, '1\n');
        machine.write(`${machine.cgroupOf(UID, 'sandbox')}/../pids.current`, '3\n');
      },
    ],
    'a thread alone': [1, (machine) => machine.write(`${app(machine)}/tasks`, '77\n')],
    'a nested cgroup': [1, (machine) => machine.cgroup(`${machine.layout(UID, idOf(UID, 'app'))[1]}/inner`, [77])],
    'version 1 without hostPID': [1, (machine) => machine.pod(UID, { sandbox: [], app: [] })],
    'a sandbox with two processes': [2, (machine) => machine.pod(UID, { sandbox: [{}, {}], app: [] })],
    'a sandbox with threads': [2, (machine) => machine.pod(UID, { sandbox: [{ threads: 9 }], app: [] })],
    'a process called pause': [2, (machine) => machine.pod(UID, { older: [{ name: 'pause' }] })],
    'a process that left its cgroup': [
      2,
      (machine) =>
        machine.process({
          files: { mountinfo: `70 69 8:1 /k/pods/${UID}/etc-hosts /etc/hosts rw - ext4 /dev/sda rw\n` },
        }),
    ],
  };
  for (const [name, [version, change]] of Object.entries(cases)) {
    const machine = new FakeMachine({ version });
    machine.pod(UID, { app: [] });
    change(machine);
    const { pod } = await collect(machine);
    t.ok(isAlive(pod) || !pod.complete, name);
  }
});

t.test('a file that is empty, or a process that /proc lacks, is a gap', async (t) => {
  const cases = [
    [(machine) => machine.write('proc/1/mountinfo', ''), /mountinfo, could not be read/],
    [(machine) => machine.write('proc/1/net/tcp', ''), /net.tcp, could not be read/],
    [(machine, pid) => machine.remove(`proc/${pid}`), /proc does not show it/],
  ];
  for (const [change, detail] of cases) {
    const machine = new FakeMachine();
    const { app } = machine.pod(UID, { app: [{}] });
    machine.mount(VOLUME, '- nfs4 files:/ rw,proto=tcp,addr=192.0.2.7');
    change(machine, app[0]);
    t.match((await collect(machine)).gaps, [{ detail }]);
  }
});

t.test('says when --pod names none that the node has', async (t) => {
  const machine = new FakeMachine();
  machine.pod(UID, { app: [{}] });
  const { stderr } = await graceguard(['inspect', '--root', machine.root, '--node=n1', '--pod', UID, '--pod', OTHER]);
  t.equal(stderr.trim(), `No cgroup or mount of ${OTHER} was found. Is n1 its node?`);
});

t.test('finds who holds a mount, on the host and through propagation', async (t) => {
  const machine = new FakeMachine();
  machine.pod(UID, { app: [] });
  const id = machine.mount(VOLUME, 'shared:17 - ext4 /dev/sdb rw', '8:16');
  const copy = (peers) => `88 87 8:16 / /kubelet/x/mount rw ${peers}- ext4 /dev/sdb rw\n`;
  const onHost = machine.process({ files: { 'fdinfo/7': `pos:\t0\nmnt_id:\t${id}\n` } });
  const { backup } = machine.pod(OTHER, {
    backup: [{ files: { mountinfo: copy('master:17 '), 'fdinfo/3': 'mnt_id:\t88\n' } }],
  });
  machine.process({ files: { mountinfo: copy(''), 'fdinfo/3': 'mnt_id:\t88\n' } });
  machine.link(`proc/${machine.process()}/cwd`, `${VOLUME}-beside`);
  const { holders } = (await collect(machine)).pod.mounts[0];
  t.same(
    holders.map(({ pid, podUID }) => [pid, podUID]),
    [
      [onHost, undefined],
      [backup[0], OTHER],
    ],
  );
});

t.test("judges an NFS server by the node's sockets", async (t) => {
  const socket = (address, state, retransmits = 0) =>
    `   0: 0:0 ${address} ${state} 0:0 00:0 0000000${retransmits} 0\n`;
  const cases = [
    ['proto=tcp,addr=192.0.2.7', socket('070200C0:0801', '01'), 'established'],
    ['proto=tcp,addr=192.0.2.7', socket('070200C0:0801', '01', 6), 'unanswered'],
    ['proto=tcp,addr=192.0.2.7', socket('070200C0:0801', '02'), 'unanswered'],
    ['proto=tcp,clientaddr=192.0.2.8,addr=192.0.2.7', socket('080200C0:0801', '01'), 'none'],
    ['proto=tcp,port=20049,addr=192.0.2.7', socket('070200C0:4E51', '01'), 'established'],
    ['proto=tcp6,addr=2001:db8::7', socket('B80D0120000000000000000007000000:0801', '01'), 'established'],
    ['proto=rdma,addr=192.0.2.7', '', undefined],
  ];
  for (const [options, table, wanted] of cases) {
    const machine = new FakeMachine();
    machine.mount(VOLUME, `- nfs4 files:/ rw,${options}`);
    for (const name of ['tcp', 'tcp6']) machine.write(`proc/1/net/${name}`, table);
    t.equal((await collect(machine)).pod.mounts[0].connection, wanted, options);
  }
});

t.test('says so when it lacks ptrace, and lists the volumes that are left to suspect', async (t) => {
  const machine = new FakeMachine();
  const mountinfo = '70 69 0:9 / / rw - overlay o rw\n71 70 0:26 / /my\\040data rw - fuse.rclone :s3,key=hush: rw\n';
  machine.pod(UID, { app: [{ state: 'D', killed: true, files: { wchan: '0', mountinfo } }] });
  const { pod, codes } = await collect(machine);
  t.same(codes, ['ptrace']);
  t.same(
    pod.containers.flatMap(({ mounts = [] }) => mounts),
    [{ path: '/my data', type: 'fuse.rclone', device: '0:26' }],
  );
});

t.test('a name with brackets, newlines and escapes changes no other field', async (t) => {
  const machine = new FakeMachine();
  machine.pod(UID, { app: [{ name: 'a) Z 1\n\u001b[2J(b' }] });
  t.match(liveProcesses((await collect(machine)).pod), [{ name: /^a\) Z 1 \(b$/, state: 'S', threads: 1 }]);
});

t.test(
  'a read that hangs is skipped and named, and the rest is reported',
  { skip: process.platform !== 'linux' },
  async (t) => {
    const machine = new FakeMachine();
    const [pid] = machine.pod(UID, { app: [{}] }).app;
    machine.remove(`proc/${pid}/status`);
    execFileSync('mkfifo', [join(machine.root, `proc/${pid}/status`)]);
    const { pod, gaps } = await collect(machine, 16_000);
    t.same(gaps, [{ code: 'hung', detail: `a read of /proc/${pid}/status hung` }]);
    t.match(liveProcesses(pod), [{ pid }]);
  },
);

t.test(
  '50,000 mounts or processes, and 400 pods, give a report of bounded size that keeps the pod in trouble',
  async (t) => {
    const machine = new FakeMachine();
    const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
    for (const uid of many(400, (index) => uidOf(index + 2))) machine.pod(uid, { app: [{}] });
    const [pid] = machine.pod(UID, { app: [{ state: 'D', killed: true }] }).app;
    machine.write(
      `${machine.cgroupOf(UID, 'app')}/cgroup.procs`,
      [pid, ...many(50_000, (index) => 1e6 + index)].join('\n'),
    );
    const mountOf = (index) =>
      `${index + 1e5} 21 8:1 / /k/pods/${uidOf(index % 400)}/volumes/a~b/v${index} rw - ext4 /dev/sda rw`;
    machine.write('proc/1/mountinfo', many(50_000, mountOf).join('\n'));
    const { pod, codes, ...status } = await collect(machine);
    t.ok(pod, 'the pod is kept', { gaps: status.gaps });
    t.ok(JSON.stringify(status).length <= MAX_REPORT_BYTES);
    t.same(
      [codes.includes('limit'), codes.includes('size'), liveProcesses(pod).find(({ killed }) => killed).pid],
      [true, true, pid],
    );
    const message = toTerminationMessage(status);
    t.ok(message.length <= 4096);
    t.equal(fromTerminationMessage(message).pods[0].uid, UID);
  },
);

t.test(
  'on this kernel, sees a main thread that has ended',
  { skip: process.platform + process.arch !== 'linuxx64' },
  async (t) => {
    const program = join(scratch(), 'a) b (c');
    writeFileSync(program, MAIN_THREAD_ENDS, { mode: 0o755 });
    const child = start(program, [], { stdio: 'ignore' });
    t.teardown(() => child.kill('SIGKILL'));
    const host = new Host({ root: '/', skip: [], budget: 120_000, beforeRead: () => undefined });
    const read = () => describeContainer(host, new HostMounts(host), { pids: [child.pid], populated: true }).processes;
    await until('the main thread to end', () => read()[0].state === 'Z');
    t.match(read(), [{ pid: child.pid, name: 'a) b (c', threads: 2, leaderEnded: true }]);
  },
);

t.test('bad flags are refused by name', async (t) => {
  const { root } = new FakeMachine();
  t.notOk(existsSync(join(root, 'nowhere')));
  const cases = [
    [['inspect', '--root', join(root, 'nowhere'), '--node=a'], /nowhere\/proc does not exist/],
    [['inspect', '--root', root], /--root needs --node/],
    [['inspect', '--root', root, '--node=a', '--pod=db-0'], /a pod's UID/],
    [['agent', '--root', root, '--node=A/b'], /Give the name of a Node/],
    [['agent', '--root', root, '--node=a'], /needs a cluster/],
  ];
  for (const [args, stderr] of cases) t.match(await graceguard(args), { code: 2, stderr });
});
