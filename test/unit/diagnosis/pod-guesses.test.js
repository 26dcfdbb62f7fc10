// What an error, or the pod's surroundings, make of an answer that would otherwise be a list of checks.
import t from 'tap';
import { ABSENT } from '#src/kube/view.js';
import { merged, ownedBy } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  dbPod,
  EXITED,
  finished,
  LIVE,
  lease,
  node,
  object,
  running,
  terminating,
  volume,
} from '../rules/world.js';
import { custom, daemonPod, warning, why } from './placing.js';
import { ready } from './waits.js';

const WEB = terminating(running('web'), 1800);
const ENDED = merged(WEB, { status: EXITED });
const DB = terminating(dbPod(0), 1800);
const TIMEOUT = 'context deadline exceeded';
const killOf = (pod, error) => warning(pod, 'FailedKillPod', `failed to "KillContainer": rpc error: desc = ${error}`);
const withSpec = (spec) => merged(WEB, { spec });
const ON_NFS = { volumes: [{ name: 'v', nfs: { server: '10.0.0.7' } }] };
const unready = (pod) => ({ ...pod, status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'False' }] } });

async function check(t, rows) {
  for (const [title, pod, others, expected, logs, options] of rows)
    t.match(await why(pod, others, logs, options), expected, title);
}

t.test('the error of a failed kill picks the step', async (t) => {
  const privileged = (name) => withSpec({ containers: [{ name, securityContext: { privileged: true } }] });
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    [WEB, 'write meta.db: read-only file system', 'Repair that disk'],
    [WEB, 'grpc: received message larger than max', 'Remove the exited containers'],
    [WEB, 'NRI plugin 10-numa failed', 'plugin or hook'],
    [WEB, 'PID 7 is zombie and can not be killed', 'tini'],
    [WEB, 'failed to remove root filesystem: Device is Busy', 'mountPropagation'],
    [WEB, 'the file is being used by another process', 'log collector'],
    [WEB, 'layer not known', 'an error of its own'],
    [WEB, 'tried to kill container, but did not receive an exit event', 'D state'],
    [withSpec({ runtimeClassName: 'gvisor' }), TIMEOUT, /D state.*Kill its shim only once no process of the pod is left/],
    [withSpec({ runtimeClassName: 'kata-qemu', ...ON_NFS }), TIMEOUT, 'NFS server 10.0.0.7'],
    [withSpec({ runtimeClassName: 'tuned' }), TIMEOUT, /^(?!.*shim).*D state/],
    [withSpec({ runtimeClassName: 'nvidia' }), TIMEOUT, 'D state'],
    [withSpec({ volumes: [{ name: 'v', csi: { driver: 'gcsfuse.csi.storage.gke.io' } }] }), TIMEOUT, '/abort'],
    [privileged('rclone'), TIMEOUT, '/abort'],
    [withSpec({ containers: [{ name: 'langfuse' }] }), TIMEOUT, 'D state'],
    [privileged('langfuse'), TIMEOUT, 'D state'],
    [privileged('fuseki'), TIMEOUT, 'D state'],
    [privileged('ceph-fuse'), TIMEOUT, '/abort'],
  ];
  for (const [pod, error, first] of rows)
    t.match(await why(pod, [...LIVE, killOf(pod, error)]), { first }, `${error}: ${first}`);
  const talos = node({ status: { nodeInfo: { osImage: 'Talos (v1.9.0)' } } });
  t.match((await why(WEB, [talos, lease(5), killOf(WEB, 'permission denied')])).first, /privileged pod.*AppArmor.*\.$/);
});

t.test('the error of a failed teardown picks the step', async (t) => {
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['portmap', "can't initialize ip6tables table `nat'", 'kernel module'],
    ['bridge', 'incompatible CNI versions', 'cniVersion'],
    ['loopback', 'failed to find plugin "loopback" in path', 'standard CNI plugins'],
    ['calico', 'decoding version: unexpected end of JSON input', 'empty or damaged'],
    ['calico', 'timed out locking store', 'Only if none runs'],
    ['calico', 'netplugin failed with no error message: signal: killed', 'memory limit'],
    ['calico', 'the server could not find the requested resource', 'CRDs again'],
    ['calico', 'x509: certificate signed by unknown authority', 'writes new ones'],
    ['calico', 'connection is unauthorized: ippools "a" is forbidden: User "system:serviceaccount:net:cni" cannot get resource "ippools" in API group "a.io" at the cluster scope', 'Let ServiceAccount net/cni'],
    ['calico', 'dial tcp 10.0.0.21:443: i/o timeout', '10.0.0.21:443'],
    ['macvlan', 'Error deallocating IP: no reservation', "Upgrade the network's IPAM plugin"],
    ['calico', 'error releasing IP', 'Upgrade the network plugin (calico)'],
  ];
  for (const [type, error, first] of rows) {
    const message = `failed to destroy network for sandbox "a": plugin type="${type}" failed (delete): ${error}`;
    const others = [...LIVE, daemonPod('calico-node'), warning(WEB, 'FailedKillPod', message)];
    t.match(await why(ENDED, others), { cause: 'network-teardown', first }, error);
  }
});

t.test("a driver's error in an unmount", async (t) => {
  const driver = daemonPod('disks', { volumes: [{ hostPath: { path: '/var/lib/kubelet/plugins/ebs.csi.aws.com' } }] });
  const [pod, others] = [finished(DB), [...LIVE, CLAIM, volume(), driver]];
  const log = { namespace: 'kube-system', pod: 'disks-x1', container: 'app' };
  const error = { log, text: 'target is busy', at: Date.parse(ago(1700)), about: 'object', level: 'error' };
  const lastState = { terminated: { reason: 'OOMKilled' } };
  const killed = merged(unready(driver), { status: { containerStatuses: [{ name: 'app', lastState }] } });
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['stale', pod, others, { first: /umount -l.*upgrade the driver/ }, { 'disks-x1': 'stat /m: stale file handle' }],
    ['shut out', pod, others, { first: 'export rule' }, { 'disks-x1': 'stat /m: permission denied' }],
    ['its own bug', pod, others, { first: 'Upgrade driver', text: /2\. .*"umount"/ }, { 'disks-x1': 'no such pool' }],
    ['not retried', pod, others, { first: 'restart the kubelet' }, { 'disks-x1': { lastMention: 'busy', error } }],
    ['retried', pod, others, { first: 'still uses the path' }, { 'disks-x1': 'target is busy' }],
    ['out of memory', pod, others.with(-1, killed), { first: 'raise the memory limit' }],
  ]);
});

t.test('a file shows what else is wrong', async (t) => {
  const storage = [...LIVE, CLAIM, volume({ csi: { driver: 'driver.longhorn.io' } }), killOf(DB, TIMEOUT)];
  const agent = (mountPropagation) =>
    daemonPod('agent', {
      volumes: [{ name: 'root', hostPath: { path: '/' } }],
      containers: [{ name: 'app', volumeMounts: [{ name: 'root', mountPropagation }] }],
    });
  const busy = killOf(WEB, 'remove netns: device or resource busy');
  const hook = (operations) =>
    object('ValidatingWebhookConfiguration', 'guard', {
      webhooks: [{ name: 'guard.io', rules: [{ apiGroups: [''], operations, resources: ['pods'] }] }],
    });
  const manager = running('manager', {
    metadata: { namespace: 'kube-system', labels: { component: 'kube-controller-manager' } },
  });
  const elsewhere = object('Node', 'other');
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['a server that is down', DB, [...storage, unready(running('longhorn-engine'))], { first: 'Get shop/longhorn-engine Ready' }],
    ['one that is up', DB, [...storage, ready(running('longhorn-engine'))], { first: 'D state', text: 'It uses PVC' }],
    ['a part that serves no I/O', DB, [...storage, unready(running('longhorn-ui'))], { first: 'D state' }],
    ['a copy of the mounts', WEB, [...LIVE, busy, agent()], { first: 'hostPath mounts of kube-system/agent' }],
    ['the same, with propagation', WEB, [...LIVE, busy, agent('HostToContainer')], { first: 'any agent' }],
    ['an agent that logs an error', ENDED, [...LIVE, agent()], { first: 'that kube-system/agent-x1 logs' }, { 'agent-x1': 'cannot release web' }],
    ['a network plugin that is down', ENDED, [...LIVE, unready(daemonPod('cilium'))], { first: 'Get kube-system/cilium-x1 Ready' }],
    ['another agent that is down', ENDED, [...LIVE, unready(agent())], { first: "kubelet's log", text: 'agent-x1 on worker-3' }],
    ['another stuck pod', ENDED, [...LIVE, terminating(running('api'), 900)], { text: 'stuck too' }],
    ['a webhook on the delete', finished(WEB), [...LIVE, hook(['DELETE'])], { first: '--dry-run=server' }],
    ['the same, after a dry run', finished(WEB), [...LIVE, hook(['DELETE'])], { first: "kubelet's log" }, {}, { dryRun: ABSENT }],
    ['a webhook on other writes', finished(WEB), [...LIVE, hook(['CREATE'])], { first: "kubelet's log" }],
    ['a collector that fails', WEB, [elsewhere, manager], { first: 'Upgrade the control plane' }, { manager: 'duplicate entries for key' }],
    ['one that logs nothing', WEB, [elsewhere, manager], { first: 'really gone' }],
  ]);
});

t.test('a force delete comes first only where nothing can be repaired, and it is safe', async (t) => {
  const lost = (pod, name) => [...LIVE, warning(pod, 'FailedMount', `secret "${name}" not found`)];
  const unproven = { ...WEB, status: { phase: 'Failed' } };
  const halfDeleted = (pod) =>
    merged(pod, { metadata: { deletionGracePeriodSeconds: 0, ...ownedBy('StatefulSet', 'web') } });
  await check(t, [
    ['an old token', finished(WEB), lost(WEB, 'web-token-abcde'), { first: 'Force-delete the pod' }],
    ['another Secret', finished(WEB), lost(WEB, 'password'), { first: 'Create the Secret' }],
    ['half a delete', halfDeleted(finished(WEB)), LIVE, { first: 'Force-delete the pod' }],
    ['the same, with no proof', halfDeleted(unproven), LIVE, { forceDelete: 'unsafe', first: 'restart the kubelet' }],
  ]);
});

t.test('a mirror pod that stays', async (t) => {
  const mirror = merged(WEB, { metadata: { annotations: { 'kubernetes.io/config.mirror': 'a' } } });
  await check(t, [
    ['on a live node', mirror, LIVE, { forceDelete: 'useless', first: 'remove the mirror' }],
    ['on another', mirror, [], { first: 'Check that the kubelet' }],
  ]);
});

t.test("a pod's finalizer", async (t) => {
  const held = (finalizer, labels, pod = finished(WEB)) =>
    merged(pod, { metadata: { finalizers: [finalizer], deletionGracePeriodSeconds: 0, labels } });
  const operator = (name) => object('Deployment', name, { spec: { replicas: 1 }, status: { readyReplicas: 1 } });
  const [acme, kueue] = [operator('acme-operator'), operator('kueue-controller-manager')];
  const grouped = held('kueue.x-k8s.io/managed', { 'kueue.x-k8s.io/pod-group-name': 'a' });
  const workload = (status) =>
    custom('kueue.x-k8s.io/v1beta1', 'Workload', 'a', { status: { conditions: [{ type: 'Finished', status }] } });
  const manager = running('manager', {
    metadata: { namespace: 'kube-system', labels: { component: 'kube-controller-manager' } },
  });
  const INVALID = 'Pod "web" is invalid: spec: Forbidden: pod updates may not change fields other than image';
  const elsewhere = object('Node', 'other');
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['a group that has finished', grouped, [...LIVE, kueue, workload('True')], { summary: 'has finished' }],
    ['one that has not', grouped, [...LIVE, kueue, workload('False')], { first: "replacement needs this pod's name" }],
    ['an old client', held('acme.io/a'), [...LIVE, acme], { summary: 'too old to know' }, { 'acme-operator': INVALID }],
    ["the API server's admission", held('foregroundDeletion'), [...LIVE, manager], { first: 'LimitRange' }, { manager: INVALID }],
    ['a lost node', held('acme.io/a'), [elsewhere, acme], { first: 'off or gone. Only then remove', text: 'once you know that the machine' }],
    ['the same, scaled to 0', held('acme.io/a'), [elsewhere, merged(acme, { spec: { replicas: 0 }, status: { readyReplicas: 0 } })], { first: '--replicas=1', text: /^(?!.*Only then remove)/s }],
    ['the same, just deleted', held('acme.io/a', {}, terminating(finished(running('web')), 1)), [elsewhere, acme], { text: /^(?!.*Only then remove)/s }],
    ['a background deletion', held('foregroundDeletion'), [...LIVE, manager], { text: /^(?!.*A second).*--cascade=background/s }, { manager: INVALID }],
    ['none for a pod that may run twice', held('foregroundDeletion', {}, DB), [...LIVE, manager, CLAIM, volume()], { text: /^(?!.*--cascade).*LimitRange.*A second db-0 could start/s }, { manager: INVALID }],
    ['a live one', held('acme.io/a'), [...LIVE, acme], { summary: 'may never finish' }],
    ['a controller named in the singular', held('sessions.io/a'), [...LIVE, operator('session-operator')], { text: 'deployment/session-operator' }],
  ]);
  const exclusive = await why(held('acme.io/a', {}, DB), [elsewhere, acme, CLAIM, volume()]);
  t.notOk(
    exclusive.nextSteps.some(({ code }) => code === 'remove-finalizer'),
    'an exclusive pod needs a proof',
  );
});

t.test('a kubelet that reports no failed kill', async (t) => {
  const probe = (message) => [...LIVE, warning(WEB, 'Unhealthy', message)];
  const creating = merged(WEB, {
    status: {
      phase: 'Pending',
      containerStatuses: [{ name: 'app', state: { waiting: { reason: 'ContainerCreating' } } }],
    },
  });
  const mount = (message) => [...LIVE, warning(WEB, 'FailedMount', message)];
  const block = merged(CLAIM, { spec: { volumeMode: 'Block' } });
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['a probe that finds the container stopped', WEB, probe('cannot exec in a stopped state'), { first: 'restart the container runtime' }],
    ['one that the application fails', WEB, probe('connection refused'), { first: 'If none does, the kubelet is stalled' }],
    ["the application's own timeout", WEB, probe('probe failed: redis: operation timeout'), { first: 'If none does' }],
    ["the runtime's timeout", WEB, probe(`operation timeout: ${TIMEOUT}`), { first: 'restart the container runtime' }],
    ['the same, with a share', withSpec(ON_NFS), probe(`operation timeout: ${TIMEOUT}`), { first: 'NFS server 10.0.0.7' }],
    ["an application's gRPC error, and a failed kill", WEB, [...probe('probe failed: rpc error'), killOf(WEB, TIMEOUT)], { first: 'D state' }],
    ['an unknown RuntimeClass', withSpec({ runtimeClassName: 'tuned' }), LIVE, { text: /^(?!.*Kill its shim)/s }],
    ['a sandboxed pod', withSpec({ runtimeClassName: 'kata' }), LIVE, { first: 'kata sandbox probably hangs' }],
    ['a mount that hangs', creating, mount('mount.nfs: Connection timed out'), { first: 'file server back' }],
    ['one that names no fix', creating, mount('exit status 1'), { first: 'upgrade the kubelet' }],
    ['a block volume', finished(DB), [...LIVE, block, volume()], { first: 'losetup -d' }],
    ['a file system', finished(DB), [...LIVE, CLAIM, volume()], { first: 'If nothing is mounted' }],
  ]);
});

t.test('a provider or a driver that does not name the pod', async (t) => {
  const driver = daemonPod('disks', { volumes: [{ hostPath: { path: '/var/lib/kubelet/plugins/ebs.csi.aws.com' } }] });
  const [pod, others] = [finished(DB), [...LIVE, CLAIM, volume(), driver]];
  const own = (text) => ({ 'disks-x1 about itself': `GRPC error: ${text}` });
  const virtual = [node({ metadata: { labels: { type: 'virtual-kubelet' } } }), lease(5)];
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['a failed call', pod, others, { first: 'Upgrade the driver', text: 'may be about another volume' }, own('volume not mounted')],
    ['one for another volume', pod, others, { first: 'what it has left' }, own('pvc-0123abcd-0123-4567 not mounted')],
    ['one that is no unmount', pod, others, { first: 'what it has left' }, own('NodeGetVolumeStats failed')],
    ['a virtual node', WEB, virtual, { summary: 'is virtual', first: "pod's real copy" }],
  ]);
});
