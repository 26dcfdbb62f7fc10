// The first step for a disk that storage will not delete, and for what stays on a node that is being removed.
import t from 'tap';
import { merged, usingClaim } from '#test/support/objects.js';
import { ago, CLAIM, LIVE, lease, node, object, running, SILENT, volume, WEB_POD, WEB_SET } from '../rules/world.js';
import { CORDONED, custom, daemonPod, warning, why } from './placing.js';

const DRIVER = 'disks.acme.io';
const FINALIZER = 'external-provisioner.volume.kubernetes.io/finalizer';
const PV = merged(volume(), { metadata: { annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } } });

async function reclaim(message, mountOptions = [], metadata = {}) {
  const spec = { persistentVolumeReclaimPolicy: 'Delete', mountOptions };
  const released = merged(PV, { metadata, spec, status: { phase: 'Released' } });
  const event = merged(warning(released, 'VolumeFailedDelete', message), { metadata: { namespace: 'default' } });
  const answer = await why(released, [...LIVE, event]);
  return { ...answer, first: answer.fix };
}

t.test('a provisioner that mounts a share to delete it', async (t) => {
  const mount = (options, output) =>
    `mount failed\nMounting arguments: -t nfs ${options} nas:/a /tmp/a\nOutput: ${output}`;
  const denied = 'mount.nfs: access denied by server';
  const rows = [
    [mount('', denied), ['hard', 'nfsvers=3'], 'mounts with nfsvers when'],
    [mount('-o tls', denied), ['tls,iam', 'password=hunter2'], 'mounts with iam when'],
    [mount('-o vers=3', denied), ['hard', 'nfsvers=3'], "the server's export"],
    [mount('', 'mount.nfs: Connection timed out'), ['nfsvers=3'], 'Bring the server back'],
    [mount('', denied), ['nfsvers=4.1'], "the server's export"],
    [mount('', denied), ['noatime'], "the server's export"],
    [`failed to mount: ${denied}`, ['nfsvers=3'], "the server's export"],
    [mount('', 'mount: only root can do that'), ['nfsvers=3'], 'as privileged'],
    [mount('', 'mount.nfs: Failed to resolve server nas'), ['nfsvers=3'], 'fix the DNS'],
    [mount('', 'reason given by server: No such file or directory'), [], 'Export the share again'],
  ];
  for (const [message, options, first] of rows) t.match((await reclaim(message, options)).first, first, first);
});

t.test('what storage means by a refusal', async (t) => {
  const rows = [
    ['rename /a /trash/a: invalid cross-device link', 'Look for a quota'],
    ['403 AuthorizationFailure', 'management API'],
    ['the IP 10.0.0.1 is not allowed', 'Admit the address'],
    ['403 AuthorizationFailed: not authorized to perform: disks:Delete', 'Grant'],
    ['Volume status must be available or error, and must not have snapshots', 'find the machine'],
    ['volume is still published', 'stale record'],
    ['cannot destroy: volume has dependent clones', 'VolumeSnapshots'],
    ['LUN is mapped to an initiator group', 'host mapping'],
    ['it has associated NFS or SMB shares', 'host mapping'],
    ['image still has watchers', 'find what holds'],
    ['unlinkat /tmp/a/b: permission denied', 'root squashing'],
    ['open /data/a/b: permission denied', 'root squashing'],
    ['Validation error: secret is missing', 'provisioner-deletion-secret-name'],
    ['cannot delete a with 1 active snapshots', 'snapshot'],
    ['unlinkat /tmp/a: directory not empty', 'still mounts the folder'],
    ['an operation with the given Volume ID 7 already exists', 'restart the controller pod'],
    ['failed to parse volume handle', 'reads the old handles'],
    ['no space left on device', 'Add capacity'],
    ['rpc error: code = InvalidArgument desc = provided secret is empty', 'provisioner-deletion-secret-name'],
    ['error getting secret s in namespace shop: secrets "s" not found', 'Create that Secret again'],
    ['ServerFaultCode: NotAuthenticated', 'signs in again'],
    ['missing configuration for cluster ID "a"', 'under its old name or ID'],
    ['backend b for volume v not found', 'under its old name or ID'],
    ['image in pool p not found', 'Look for the disk itself'],
    ['the volume is part of a consistency group', 'out of that group'],
    ['volume with existing snapshots [a] stays', 'VolumeSnapshots'],
    ['rpc error: code = Unimplemented desc = ', 'Set the policy to Retain'],
    ['rpc error: code = DeadlineExceeded desc = context deadline exceeded', '--timeout'],
    ['rpc error: code = Unavailable desc = error reading from server: EOF', '--previous'],
    ['persistentvolume pv-1 is still attached to node a', 'whose cache is stale'],
    ['stat /data/a: stale NFS file handle', 'mounts again'],
    ['create process timeout after 120 seconds', 'Watch that pod'],
    ['failed with error cannot list snapshots', `Otherwise upgrade ${DRIVER}`],
    ['snapshot does not exist', 'Look for the disk itself'],
    ['ResourceInUse', 'a snapshot or a backup'],
    ['something new', `upgrade ${DRIVER}`],
  ];
  for (const [message, first] of rows) t.match((await reclaim(message)).first, first, message);
  const ending = { deletionTimestamp: ago(900), finalizers: [FINALIZER] };
  t.match((await reclaim('no space left on device', [], ending)).text, 'Add capacity', 'a Terminating PV too');
});

t.test('a pod that holds a PVC and does no work is deleted first', async (t) => {
  const rows = [
    [{ metadata: { ownerReferences: [{ kind: CLAIM.kind, name: CLAIM.metadata.name }] } }, 'each waits for the other'],
    [{ status: { phase: 'Pending', containerStatuses: [{ state: { waiting: {} } }] } }, 'cannot start'],
    [{ status: { phase: 'Pending', containerStatuses: [{ state: { running: {} } }] } }, 'If you meant to delete'],
    [{ status: { phase: 'Pending', initContainerStatuses: [{ state: { running: {} } }] } }, 'If you meant to delete'],
    [{}, 'If you meant to delete'],
  ];
  for (const [more, first] of rows) {
    const user = running('db-0', merged({ spec: usingClaim(CLAIM.metadata.name) }, more));
    const kept = merged(PV, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    const answer = await why(merged(CLAIM, { metadata: { deletionTimestamp: ago(900) } }), [...LIVE, kept, user]);
    t.match(answer.first, first, first);
  }
});

t.test('a Released PV that is retained', async (t) => {
  const ask = (phase) =>
    why(merged(PV, { spec: { persistentVolumeReclaimPolicy: 'Retain' }, status: { phase } }), LIVE);
  t.match(await ask('Released'), { cause: 'not-terminating', text: 'claimRef' });
  t.notMatch((await ask('Available')).text, 'Retain');
  const recycled = merged(PV, { spec: { persistentVolumeReclaimPolicy: 'Recycle' }, status: { phase: 'Failed' } });
  t.match((await why(recycled, LIVE)).text, /1\. Warning.*recycler pod/s);
});

function attachment(age) {
  const spec = { attacher: DRIVER, nodeName: 'worker-3', source: { persistentVolumeName: PV.metadata.name } };
  const metadata = { namespace: undefined, creationTimestamp: ago(age) };
  return object('VolumeAttachment', 'csi-1', { metadata, spec, status: { attached: true } });
}

t.test('a VolumeAttachment that is older than its Node', async (t) => {
  const ask = (age) =>
    why(attachment(age), [node({ metadata: { creationTimestamp: ago(5000) } }), lease(5), CLAIM, PV]);
  t.match((await ask(9000)).first, /does not have the disk mounted.*\n.*delete volumeattachment csi-1/);
  t.notMatch((await ask(1000)).text, /stale|older than/);
});

t.test('a VolumeAttachment that a pod may still need', async (t) => {
  const user = running('db-0', { spec: usingClaim(CLAIM.metadata.name) });
  const deleted = merged(attachment(1000), {
    metadata: { deletionTimestamp: ago(900), finalizers: ['external-attacher/x'] },
  });
  t.match((await why(deleted, [...LIVE, CLAIM, PV, user])).first, 'deleted while a pod uses the disk');
  t.match((await why(attachment(1000), [...LIVE, CLAIM, PV])).first, 'volumesInUse');
  const other = merged(PV, { metadata: { name: 'other' } });
  t.equal((await why(attachment(1000), [...LIVE, CLAIM, other, user])).cause, 'not-terminating', 'its PV is gone');
  const failing = merged(deleted, { status: { detachError: { message: 'no answer' } } });
  t.match((await why(failing, [...SILENT, CLAIM, PV])).first, 'Bring it back or power it off');
  const spec = { attacher: 'ebs.csi.aws.com', source: { persistentVolumeName: undefined } };
  const inline = (volumes) => why(merged(attachment(1000), { spec }), [...LIVE, running('old', { spec: { volumes } })]);
  t.equal((await inline([{ name: 'disk', awsElasticBlockStore: {} }])).cause, 'not-terminating');
  t.equal((await inline([{ name: 'disk', azureDisk: {} }])).cause, 'volume-attached');
});

t.test('a VolumeAttachment whose PV is gone', async (t) => {
  const user = running('db-0', { spec: usingClaim(CLAIM.metadata.name) });
  const other = merged(PV, { metadata: { name: 'other' } });
  const failing = merged(attachment(1000), {
    metadata: { deletionTimestamp: ago(900), finalizers: ['external-attacher/x'] },
    status: { detachError: { message: 'persistentvolume "pv-1" not found' } },
  });
  const rows = [
    ['unused', [other], undefined, /Only once nothing on worker-3 has the disk mounted, create the PV again/],
    ['used', [other, user], undefined, /^(?!.*the PV again).*deleted while a pod uses/s],
    ['used, in a file with no PVs', [user], undefined, /^(?!.*the PV again).*deleted while a pod uses/s],
    [
      'the PVC is unread',
      [other, user],
      /^PersistentVolumeClaim\//,
      /^(?!.*the PV again).*cannot-tell.*persistentvolumeclaims/s,
    ],
  ];
  for (const [title, others, forbidden, text] of rows)
    t.match((await why(failing, [...LIVE, CLAIM, ...others], {}, { forbidden })).text, text, title);
});

t.test('a provider that changes no disk of the machine', async (t) => {
  const rows = [
    ['the virtual machine has a snapshot', "snapshot of the node's VM"],
    ['An operation with the given volume 7 already exists', 'restart the driver'],
    ['persistentvolume "pv-1" not found', 'check whether the disk is still attached'],
    ['the export: host 10.0.0.1 is not in the rw_hosts list', /Upgrade disks.acme.io.*export's host lists/],
    ['server 7 is locked', 'unlock or repair the machine'],
    ['cannot detach volume 7, its status is detaching', 'stuck halfway'],
    ['dial unix /csi/csi.sock: connect: connection refused', '--previous'],
    ['the session has expired', 'signs in again'],
    ['context deadline exceeded', '--timeout of csi-attacher'],
    ['something new', /upgrade disks.acme.io.*check whether the disk is still attached/],
  ];
  const metadata = { deletionTimestamp: ago(900), finalizers: ['external-attacher/x'] };
  for (const [message, first] of rows) {
    const failing = merged(attachment(1000), { metadata, status: { detachError: { message } } });
    t.match((await why(failing, [...LIVE, CLAIM, PV])).first, first, message);
  }
});

t.test('a drain that kubectl refuses to start', async (t) => {
  const ask = (pod) => why(node(CORDONED), [lease(5), WEB_SET, pod]);
  t.match((await ask(running('bare'))).first, /--force, if/);
  t.match(
    (await ask(merged(WEB_POD, { spec: { volumes: [{ name: 'tmp', emptyDir: {} }] } }))).first,
    /--delete-emptydir-data, if/,
  );
  t.match((await ask(WEB_POD)).first, 'stopped asking for evictions');
});

function machine(version, reason) {
  return custom(`cluster.x-k8s.io/${version}`, 'Machine', 'm', {
    metadata: { deletionTimestamp: ago(1800), finalizers: ['machine.cluster.x-k8s.io'] },
    status: { nodeRef: { kind: 'Node', name: 'worker-3' }, conditions: [{ type: 'Deleting', status: 'True', reason }] },
  });
}

t.test('a Machine that waits for the volume of a pod that its drain skips', async (t) => {
  const agent = merged(daemonPod('agent', usingClaim(CLAIM.metadata.name)), { metadata: { namespace: 'shop' } });
  const ask = (...more) => why(node(CORDONED), [lease(5), CLAIM, PV, attachment(100), agent, machine(...more)]);
  t.match((await ask('v1beta1', 'WaitingForVolumeDetach')).first, '{"nodeVolumeDetachTimeout":"1m"}');
  t.match((await ask('v1beta2', 'WaitingForVolumeDetach')).first, '{"nodeVolumeDetachTimeoutSeconds":60}');
  t.equal((await ask('v1beta2', 'WaitingForPreTerminateHook')).cause, 'not-terminating');
  const foreign = { ...machine('v1beta1', 'WaitingForVolumeDetach'), apiVersion: 'machine.acme.io/v1beta1' };
  t.notMatch((await why(node(CORDONED), [lease(5), CLAIM, PV, attachment(100), agent, foreign])).text, 'Timeout');
  const managed = node(merged(CORDONED, { metadata: { annotations: { 'cluster.x-k8s.io/machine': 'm' } } }));
  t.match((await why(managed, [lease(5), CLAIM, PV, attachment(100), agent])).first, 'in the management cluster');
  t.notMatch((await why(managed, [lease(5), CLAIM, PV])).text, 'nodeVolumeDetachTimeout');
});

t.test('a Machine that waits out a grace period on an unreachable node', async (t) => {
  const down = { status: { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime: ago(2000) }] } };
  const pod = (left) =>
    running('slow', { metadata: { deletionTimestamp: ago(-left), deletionGracePeriodSeconds: 3600 } });
  const ask = (...items) => why(node(merged(CORDONED, down)), [lease(2000), ...items]);
  const deleting = machine('v1beta1', 'Draining');
  t.match(await ask(pod(1800), deleting), {
    first: 'continues by itself',
    text: /make sure that it is off.*\n.*--grace-period=1/,
  });
  t.equal((await ask(pod(-60), deleting)).root.cause, 'node-unreachable', 'once it is over');
  t.equal((await ask(pod(1800))).root.cause, 'node-unreachable', 'without a Machine');
});

t.test('a drain that only its own tool holds up', async (t) => {
  const ask = (message, { age = 3600, seen = 20 } = {}) => {
    const leaving = node({ metadata: { deletionTimestamp: ago(age), finalizers: ['karpenter.sh/termination'] } });
    const event = merged(warning(leaving, 'FailedDraining', message), {
      metadata: { namespace: 'default' },
      lastTimestamp: ago(seen),
    });
    return why(leaving, [lease(5), WEB_SET, WEB_POD, running('debug'), event]);
  };
  const waiting = 'Failed to drain node, 2 pods are waiting to be evicted';
  t.match((await ask('pod shop/debug does not have any owner references')).first, /delete pod debug$/);
  t.notMatch((await ask('pod shop/debug-2 does not have any owner references')).text, 'delete pod');
  t.match((await ask(waiting)).first, 'Restart the controller of Karpenter');
  for (const when of [{ age: 120 }, { seen: 3000 }]) t.notMatch((await ask(waiting, when)).text, 'stopped asking');
});

t.test('a control plane node that goes silent as its drain starts', async (t) => {
  const ask = (role, since) => {
    const metadata = {
      labels: { [`node-role.kubernetes.io/${role}`]: '' },
      annotations: { 'cluster.x-k8s.io/machine': 'm' },
    };
    const status = { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime: ago(since) }] };
    const pod = running('api', { metadata: { deletionTimestamp: ago(900) } });
    return why(node({ ...CORDONED, metadata, status }), [lease(since), pod]);
  };
  t.match((await ask('control-plane', 1740)).first, 'etcdctl member list');
  t.notMatch((await ask('worker', 1740)).text, 'etcd');
  t.notMatch((await ask('control-plane', 9000)).text, 'etcd', 'it was down long before');
});
