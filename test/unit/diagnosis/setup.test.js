// The first step for a pod whose setup fails, and for a volume that its driver does not create, detach or delete.
import t from 'tap';
import { merged, workload } from '#test/support/objects.js';
import { ago, CLAIM, dbPod, finished, LIVE, object, running, SILENT, volume } from '../rules/world.js';
import { custom, daemonPod, unschedulable, warning, why } from './placing.js';
import { deleted } from './waits.js';

const DRIVER = 'disks.acme.io';
const PLUGIN = daemonPod('acme-node', { volumes: [{ hostPath: { path: `/var/lib/kubelet/plugins/${DRIVER}` } }] });
const PV = volume({ csi: { driver: DRIVER, volumeHandle: 'disk-7' } });
const CREATING = merged(dbPod(0), {
  status: {
    phase: 'Pending',
    containerStatuses: [{ name: 'app', state: { waiting: { reason: 'ContainerCreating' } } }],
  },
});
const controller = (replicas = 1) =>
  workload(
    'Deployment',
    {
      namespace: 'kube-system',
      name: 'acme-disks-csi',
      replicas,
      spec: { containers: [{ name: 'csi-provisioner' }, { name: 'csi-attacher' }] },
    },
    { status: { readyReplicas: replicas } },
  );
const start = (items, logs) => why(CREATING, [...LIVE, CLAIM, PV, PLUGIN, ...items], logs);
const event = (reason, message, age = 20) =>
  merged(warning(CREATING, reason, message), { metadata: { name: `${reason}.${age}` }, lastTimestamp: ago(age) });
const attachment = (status, more = {}) => {
  const spec = { attacher: DRIVER, nodeName: 'worker-3', source: { persistentVolumeName: 'pv-1' } };
  return object('VolumeAttachment', 'csi-1', merged({ metadata: { creationTimestamp: ago(900) }, spec, status }, more));
};

t.test('a sandbox that cannot be created', async (t) => {
  const network = (error) => `failed to setup network for sandbox "1": plugin type="calico" failed (add): ${error}`;
  const rows = [
    [network('connection is unauthorized: Unauthorized'), /expired.*\n.*delete pod calico-node-x1$/],
    [network('no IP addresses available in range set'), 'no free pod address'],
    [network('"cni0" already has an IP address different from 10.1.0.1/24'), 'earlier pod CIDR'],
    [network('dial unix /run/agent.sock: connect: no such file'), 'Restart calico-node-x1'],
    [
      network('network-attachment-definitions.k8s.cni.cncf.io "fast" not found'),
      'Create the NetworkAttachmentDefinition',
    ],
    ['failed to reserve sandbox name "db-0"', 'still holds its name'],
    ['failed to get sandbox image "pause:3.9"', 'pause image'],
    ['something new', "runtime's log"],
  ];
  for (const [message, first] of rows)
    t.match(
      await start([daemonPod('calico-node'), event('FailedCreatePodSandBox', message)]),
      { cause: 'replacement-waits', stuck: true, first },
      message,
    );
  const since = [event('FailedCreatePodSandBox', rows[0][0], 300), event('Pulling', 'an image')];
  t.equal((await start(since)).cause, 'not-terminating', 'a failure that the pod has got past');
});

t.test('a mount that fails', async (t) => {
  const rows = [
    [
      `driver name ${DRIVER} not found in the list of registered CSI drivers`,
      /registers worker-3.*\n.*pod acme-node-x1$/,
    ],
    ['rpc error: UNEXPECTED INCONSISTENCY; RUN fsck MANUALLY', 'take a snapshot'],
    ['rpc error: /dev/sdb already mounted or mount point busy', 'multipathd'],
    ['mount failed: exit status 32 mount.nfs: Connection timed out', 'file server back'],
    ['mount failed: exit status 32 mount.nfs: access denied by server', 'exported folder'],
    ['rpc error: something new', 'Fix the error above'],
  ];
  const summary = event('FailedMount', 'Unable to attach or mount volumes: timed out waiting for the condition', 5);
  for (const [message, first] of rows)
    t.match(await start([summary, event('FailedMount', message)]), { first, asked: { length: 0 } }, message);
});

t.test("the node plugin's log is read where no Event gives the reason", async (t) => {
  const logs = { 'acme-node-x1': 'NodeStageVolume disk-7: dial tcp 10.0.0.9:3260: no route to host' };
  for (const events of [
    [],
    [event('FailedMount', 'rpc error: code = DeadlineExceeded desc = context deadline exceeded')],
  ])
    t.match(await start(events, logs), { first: '10.0.0.9:3260', error: { source: 'Log/kube-system/acme-node-x1' } });
  t.equal((await start([])).cause, 'not-terminating', 'a log without an error shows nothing');
  t.same((await start([event('FailedMount', 'secret "a" not found')], logs)).asked, []);
  t.match(await why(CREATING, [...SILENT, CLAIM, PV, PLUGIN], logs), { first: 'Bring worker-3 back' });
  const young = merged(CREATING, { metadata: { creationTimestamp: ago(30) } });
  t.same((await why(young, [...LIVE, CLAIM, PV, PLUGIN], logs)).asked, []);
  const unused = await why(attachment({ attached: true }), [...LIVE, CLAIM, PV, PLUGIN], {
    'acme-node-x1': 'NodeUnstageVolume failed: target is busy',
  });
  t.match(unused, { summary: 'cannot unmount it', first: 'still uses the path' });
});

t.test('an attach that fails', async (t) => {
  const register = /registers worker-3 again.*\n.*delete pod acme-node-x1$/;
  const rows = [
    [`CSINode worker-3 does not contain driver ${DRIVER}`, register],
    ['rpc error: code = NotFound desc = node worker-3 was not found', register],
    ['rpc error: Instance "i-0a" not found', register],
    ['could not attach to node worker-3: volume disk-7 not found', "the PV's disk exists"],
    ['PersistentVolume "pv-1" is marked for deletion', 'Retain'],
    ['InvalidVolume.ZoneMismatch', "disk's zone"],
  ];
  for (const [message, first] of rows) {
    t.match((await start([attachment({ attachError: { message } })])).first, first, message);
    t.match((await start([event('FailedAttachVolume', message)])).first, first, `only as an Event: ${message}`);
  }
  const silent = attachment({ attached: false });
  t.match((await start([silent, controller(0)])).first, 'scale deployment/acme-disks-csi');
  const logs = { 'acme-disks-csi': 'not authorized to perform: disks:Attach' };
  t.match((await start([silent, controller()], logs)).first, 'Grant disks:Attach');
  const slow = attachment({ attachError: { message: 'context deadline exceeded' } });
  t.match((await start([slow, controller()], logs)).first, 'Grant disks:Attach', 'a timeout yields to the log');
  const recent = attachment({ attached: false }, { metadata: { creationTimestamp: ago(10) } });
  t.equal((await start([recent, controller()])).cause, 'not-terminating');
});

t.test('a detach from a node that the driver does not know', async (t) => {
  const detach = (nodeName) => {
    const status = { detachError: { message: `csinode.storage.k8s.io "${nodeName}" not found` } };
    return why(deleted(attachment(status, { spec: { nodeName } }), 'external-attacher/x'), [
      ...LIVE,
      CLAIM,
      PV,
      PLUGIN,
    ]);
  };
  t.match((await detach('worker-3')).first, 'registers worker-3 again');
  t.match((await detach('old')).first, 'check that the machine old is gone');
});

t.test('a released PV that stays', async (t) => {
  const metadata = { annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } };
  const spec = { persistentVolumeReclaimPolicy: 'Delete', storageClassName: 'fast' };
  const released = merged(PV, { metadata, spec, status: { phase: 'Released' } });
  const failure = (message) =>
    merged(warning(released, 'VolumeFailedDelete', message), { metadata: { namespace: 'default' } });
  const ask = (items, logs, more = {}) => why(merged(released, more), [...LIVE, ...items], logs);
  const logged = await ask([controller()], { 'acme-disks-csi': 'not authorized to perform: disks:Delete' });
  t.match(logged, { stuck: true, fix: 'Grant disks:Delete', asked: [{ aliases: ['disk-7'] }] });
  t.match((await ask([controller(0)])).fix, 'scale deployment/acme-disks-csi');
  t.match(await ask([controller()], {}, { status: { lastPhaseTransitionTime: ago(90) } }), { stuck: false });
  t.match((await ask([], {}, { metadata: { annotations: undefined } })).summary, 'no provisioner created the PV');
  t.match((await ask([failure('something new')])).fix, `upgrade ${DRIVER}`);
  const otherClass = custom('storage.k8s.io/v1', 'StorageClass', 'slow', { metadata: { namespace: undefined } });
  t.match((await ask([failure('the secret is empty'), otherClass])).fix, 'Create StorageClass fast');

  const timeout = failure('timeout after 120 seconds');
  const helper = running('delete-pv-1', { metadata: { namespace: 'kube-system' } });
  t.match((await ask([timeout, controller(), helper], { 'delete-pv-1': 'rm: Permission denied' })).fix, 'SELinux');
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['old'] }];
  const local = { spec: { nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } } };
  t.match(await ask([timeout], {}, local), { summary: 'old, which no longer exists', first: 'To keep the data' });
  const ending = deleted(local, 'external-provisioner.volume.kubernetes.io/finalizer');
  t.match(
    (await ask([timeout], {}, ending)).text,
    'If old is gone for good, its data went with it. Remove the finalizer',
  );
});

t.test('a PVC that gets no PV', async (t) => {
  const pod = unschedulable(dbPod(0), 'pod has unbound immediate PersistentVolumeClaims');
  const pending = merged(CLAIM, { metadata: { creationTimestamp: ago(900) }, status: { phase: 'Pending' } });
  const annotations = { 'volume.kubernetes.io/storage-provisioner': DRIVER };
  const asked = merged(pending, { metadata: { annotations }, spec: { volumeName: undefined } });
  const earlier = merged(PV, { spec: { persistentVolumeReclaimPolicy: 'Retain', claimRef: { uid: 'earlier' } } });
  const rows = [
    [[asked, warning(asked, 'ProvisioningFailed', 'no topology key found on CSINode')], 'registers that node again'],
    [[asked, controller()], 'Grant disks:Create'],
    [[pending, earlier], /Free the PV.*\n.*"uid":null/],
    [[pending, merged(earlier, { spec: { claimRef: { name: 'other' } } })], 'Use another PV'],
    [[merged(pending, { status: { phase: 'Lost' } })], 'Create the PV again'],
    [[merged(pending, { spec: { volumeName: undefined } })], 'add storage that the PVC can bind to'],
  ];
  const logs = { 'acme-disks-csi': 'not authorized to perform: disks:Create' };
  for (const [items, first] of rows) t.match((await why(pod, [...LIVE, ...items], logs)).first, first, String(first));
});

t.test('the finished pods that hold a PVC come before the steps to bind it again', async (t) => {
  const kept = merged(PV, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  const job = (name) => finished(running(name, { spec: dbPod(0).spec }));
  const { first, text } = await why(deleted(CLAIM), [...LIVE, kept, job('a'), job('b')]);
  t.match(first, /has finished.*\n.*delete pod a b$/);
  t.match(text, '2. If the PVC was deleted by mistake, start here instead');
});

t.test("kube-controller-manager's log is found without its usual label", async (t) => {
  const name = 'kube-controller-manager';
  const pod = merged(deleted(finished(running('job')), 'batch.kubernetes.io/job-tracking'), {
    metadata: { deletionGracePeriodSeconds: 0 },
  });
  const lease = object('Lease', name, {
    metadata: { namespace: 'kube-system' },
    spec: { holderIdentity: 'cp_1a', renewTime: ago(2) },
  });
  for (const metadata of [
    { namespace: 'kube-system', labels: { 'k8s-app': name } },
    { namespace: `openshift-${name}`, labels: { app: name } },
    { namespace: 'kube-system' },
  ])
    t.match((await why(pod, [...LIVE, lease, running(`${name}-cp`, { metadata })])).asked, [{ writer: `${name}-cp` }]);
});
