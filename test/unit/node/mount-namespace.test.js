// Mounts and sockets that PID 1 does not see, as with KUBENSMNT.
import t from 'tap';
import { mountFindings } from '#src/diagnosis/report/findings.js';
import { describeFinding } from '#src/explain/report/findings.js';
import { Collector } from '#src/node/collector.js';
import { FakeMachine } from '#test/support/fake-machine.js';

const UID = '00000001-aaaa-4bbb-8ccc-dddddddddddd';
const VOLUME = `/var/lib/kubelet/pods/${UID}/volumes/kubernetes.io~nfs/data`;
const NFS = '- nfs4 files:/db rw,proto=tcp,addr=192.0.2.7';
const HIDDEN = `500 499 254:0 / / rw shared:90 master:1 - ext4 /dev/vda rw
501 500 0:60 / ${VOLUME} rw shared:91 ${NFS}
`;

/** A node with one pod whose containers have ended. */
function machineWith({ kubens = true, daemon, cgroup }) {
  const machine = new FakeMachine();
  machine.pod(UID, { sandbox: [], app: [] });
  if (kubens) machine.mount('/run/kubens/mnt', '- nsfs nsfs rw');
  if (daemon) machine.process({ pid: 700, name: daemon, cgroup, files: { mountinfo: HIDDEN } });
  return machine;
}

async function inspect(machine) {
  const status = await new Collector(machine.root, 60_000).collect({});
  const pod = status.pods.find(({ uid }) => uid === UID);
  const scene = { node: 'n', platform: {}, status, seen: pod };
  const steps = mountFindings(pod).flatMap((finding) => describeFinding(scene, finding).steps);
  const commands = steps.flatMap(({ command }) => command ?? []);
  return { mounts: pod.mounts, gaps: status.gaps.map(({ code }) => code), commands };
}

t.test('a mount that PID 1 does not see is reported, and is unmounted where it is', async (t) => {
  const cases = [
    [{ daemon: 'kubelet' }, 'kubensenter'],
    [{ daemon: 'crio' }, 'kubensenter'],
    [{ daemon: 'kubelet', kubens: false }, 'nsenter --target 700 --mount'],
  ];
  for (const [options, enter] of cases) {
    const { mounts, gaps, commands } = await inspect(machineWith(options));
    t.match(mounts, [{ path: VOLUME, connection: 'none' }]);
    t.same(gaps, []);
    t.match(commands, [new RegExp(`^${enter} umount -f -l `)]);
  }
});

t.test('a kubelet in a container whose mounts reach the host needs no other namespace', async (t) => {
  const machine = machineWith({ daemon: 'kubelet', kubens: false });
  machine.mount(VOLUME, NFS);
  t.match((await inspect(machine)).commands, [/^umount -f -l /]);
});

t.test('hidden mounts that no daemon shows are a gap', async (t) => {
  t.same(await inspect(machineWith({})), { mounts: [], gaps: ['mounts'], commands: [] });
  const inPod = machineWith({ daemon: 'kubelet', cgroup: `kubepods/pod${UID.replace('1', '2')}/x` });
  t.same((await inspect(inPod)).gaps, ['mounts'], "a pod's process is not taken for the kubelet");
});

t.test('the holder of a hidden mount is found', async (t) => {
  const machine = machineWith({ daemon: 'kubelet' });
  const pid = machine.process({ files: { mountinfo: HIDDEN, 'fdinfo/3': 'mnt_id:\t501\n' } });
  t.match((await inspect(machine)).mounts, [{ holders: [{ pid, by: 'file' }] }]);
});

t.test("an NFS mount that a CSI driver made from its pod's network is judged by that pod's socket", async (t) => {
  // From 10.0.0.5 to 192.0.2.7:2049, established.
  const socket = '   0: 0500000A:0320 070200C0:0801 01 00000000:00000000 00:00000000 00000000\n';
  for (const [client, connection] of [
    ['10.0.0.5', 'established'],
    ['192.0.2.1', 'none'],
  ]) {
    const machine = machineWith({ kubens: false });
    machine.mount(VOLUME, `${NFS},clientaddr=${client}`);
    machine.pod(UID.replace('1', '2'), { driver: [{ files: { 'net/tcp': socket } }] });
    t.match((await inspect(machine)).mounts, [{ connection }], client);
  }
});
