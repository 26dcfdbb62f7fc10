// What `why` reads from storage itself, for a finalizer on a PVC, a PV, a snapshot or a driver's record.
import t from 'tap';
import { ABSENT, failed } from '#src/kube/view.js';
import { merged, ownedBy, usingClaim, workload } from '#test/support/objects.js';
import { ago, CLAIM, LIVE, NAMESPACE, object, running, volume } from '../rules/world.js';
import { custom, warning, why } from './placing.js';
import { ready } from './waits.js';

const DRIVER = 'disks.acme.io';
const SNAPSHOTS = 'snapshot.storage.kubernetes.io/';
const NAME = 'pvc-11111111-2222-3333-4444-555555555555';
const PV = merged(volume({ csi: { driver: DRIVER, volumeHandle: NAME } }), {
  metadata: { annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } },
  spec: { persistentVolumeReclaimPolicy: 'Delete' },
});
const going = (...finalizers) => ({ metadata: { deletionTimestamp: ago(3600), finalizers } });
const mayRemove = ({ root }) => root.nextSteps.some(({ code }) => code === 'remove-finalizer');
const repair = ({ root }) => root.nextSteps.find(({ code }) => code !== 'keep-data')?.text;

function runner(name, kind = 'Deployment') {
  const spec = { serviceAccountName: name, containers: [{ name, image: `acme/${name}` }] };
  const status = { readyReplicas: 1, numberReady: 1, desiredNumberScheduled: 1 };
  const apiGroups = ['', 'acme.io', 'storage.k8s.io', 'snapshot.storage.k8s.io'];
  const resources = ['persistentvolumes', 'persistentvolumeclaims', 'volumesnapshots', 'volumesnapshotcontents'];
  const rules = [{ apiGroups, resources: [...resources, 'localvolumes'], verbs: ['get', 'list', 'watch', 'update'] }];
  return [
    workload(kind, { namespace: 'ops', name, spec }, { status }),
    object('ClusterRole', name, { rules }),
    object('ClusterRoleBinding', name, {
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace: 'ops', name }],
    }),
  ];
}

const WORLD = [...LIVE, NAMESPACE];
const snapshot = (...more) =>
  [
    { spec: { source: { persistentVolumeClaimName: CLAIM.metadata.name } } },
    { status: { boundVolumeSnapshotContentName: 'content' } },
    ...more,
  ].reduce((all, each) => merged(all, each), custom('snapshot.storage.k8s.io/v1', 'VolumeSnapshot', 'nightly'));
const LIVE_CONTENT = custom('snapshot.storage.k8s.io/v1', 'VolumeSnapshotContent', 'content', {
  metadata: { namespace: undefined },
  spec: {
    driver: DRIVER,
    deletionPolicy: 'Delete',
    volumeSnapshotRef: { namespace: 'shop', name: 'nightly', uid: 'uid-of-nightly' },
  },
});
function content(marks = ['deleted'], spec = {}) {
  const annotations = Object.fromEntries(marks.map((each) => [`${SNAPSHOTS}volumesnapshot-being-${each}`, 'yes']));
  const deleted = merged(LIVE_CONTENT, going(`${SNAPSHOTS}volumesnapshotcontent-bound-protection`));
  return merged(deleted, { metadata: { annotations }, spec });
}
const stored = (snapshotHandle) => ({ status: { snapshotHandle } });
const SNAPSHOTTER = [...WORLD, ...runner('acme-disks-csi-snapshotter')];
const CONTROLLER = [...WORLD, ...runner('snapshot-controller')];
const BOUND = going(`${SNAPSHOTS}volumesnapshot-bound-protection`);
const copyOf = (dataSource, phase) =>
  object('PersistentVolumeClaim', 'copy', { spec: { dataSource }, status: { phase } });

t.test('a VolumeSnapshotContent', async (t) => {
  const rpc = (text) => `rpc error: code = Internal desc = ${text}`;
  const rows = [
    [content(), [], undefined, 'Restart deployment/acme-disks-csi-snapshotter'],
    [
      content([]),
      [snapshot({ metadata: { name: 'other' } })],
      undefined,
      /its VolumeSnapshot is gone.*being-deleted=yes/,
    ],
    [content([], { deletionPolicy: 'Retain' }), [], undefined, 'loses no data'],
    [content([]), [snapshot()], undefined, 'Only if you no longer need the snapshot'],
    [content([]), [snapshot({ metadata: { uid: 'newer' } })], undefined, 'being-deleted=yes'],
    [content(['created', 'deleted']), [], rpc('source not found'), 'Let the snapshot finish'],
    [content(), [], rpc('provided secret is empty'), 'deletion-secret-name'],
    [content(), [], 'cannot get credentials for snapshot content', 'Create that Secret again'],
    [content(), [], rpc('mount failed: Protocol not supported'), 'mountOptions'],
    [content(), [], rpc('snapshot has dependent clones'), 'make the clones independent'],
    [
      merged(content(), stored('a')),
      [merged(LIVE_CONTENT, { ...stored('a'), metadata: { name: 'kept' } })],
      rpc('AccessDenied'),
      'Repair nothing',
    ],
    [
      merged(content(), stored('a')),
      [merged(LIVE_CONTENT, { ...stored('b'), metadata: { name: 'kept' } })],
      rpc('AccessDenied'),
      'fix the access',
    ],
    [content(), [], rpc('something new'), `upgrade ${DRIVER}`],
    [content(), [], rpc('dial tcp 10.0.0.1:443: connection refused'), 'Bring 10.0.0.1:443 back'],
  ];
  for (const [target, more, log, first] of rows)
    t.match(repair(await why(target, [...SNAPSHOTTER, ...more], { 'acme-disks-csi-snapshotter': log })), first, first);
  for (const [others, forbidden] of [[[]], [[snapshot()], /^VolumeSnapshot\b/]])
    t.notMatch(
      (await why(content([]), [...SNAPSHOTTER, ...others], {}, { forbidden })).text,
      'being-deleted=yes',
      'unread',
    );
  t.notOk(mayRemove(await why(content([]), [...SNAPSHOTTER, snapshot()])), 'it stays while its snapshot does');
});

t.test('a VolumeSnapshot', async (t) => {
  const group = custom('groupsnapshot.storage.k8s.io/v1', 'VolumeGroupSnapshot', 'all');
  const member = {
    metadata: { ownerReferences: [{ ...group.metadata, apiVersion: group.apiVersion, kind: group.kind }] },
  };
  const source = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name: 'nightly' };
  const rows = [
    [{}, [LIVE_CONTENT], 'Then restart deployment/snapshot-controller'],
    [{}, [merged(LIVE_CONTENT, { spec: { deletionPolicy: 'Retain' } })], 'stay either way'],
    [{}, [merged(LIVE_CONTENT, { metadata: { name: 'other' } })], 'Check that it has no content'],
    [member, [LIVE_CONTENT, group], 'delete the group'],
    [{}, [LIVE_CONTENT, copyOf(source, 'Pending')], 'If you need the copy'],
    [{}, [LIVE_CONTENT, copyOf(source, 'Bound')], 'Check that no Pending PVC'],
  ];
  for (const [more, others, first] of rows)
    t.match(repair(await why(snapshot(BOUND, more), [...CONTROLLER, ...others])), first, first);
  const log = 'rpc error: code = Unavailable desc = no secrets have been provided';
  const logs = { 'acme-disks-csi-snapshotter': log, 'snapshot-controller': log };
  const { text } = await why(snapshot(BOUND), [...CONTROLLER, ...SNAPSHOTTER, content()], logs);
  t.notMatch(text, 'Renew', "the content's error is explained once, at the content");
});

t.test('a PVC', async (t) => {
  const held = (finalizer, more = {}) =>
    merged(
      merged(CLAIM, { metadata: { labels: { app: 'db' } }, status: { phase: 'Bound' } }),
      merged(going(finalizer), more),
    );
  const plan = (app) => custom('acme.io/v1', 'Plan', 'dr', { spec: { pvcSelector: { matchLabels: { app } } } });
  const helper = (uid) => running(`populate-${uid}`, { metadata: { namespace: 'ops' } });
  const [mine, cloning] = ['acme.io/cleanup', 'provisioner.storage.kubernetes.io/cloning-protection'];
  const [pending, source] = [{ status: { phase: 'Pending' } }, { kind: CLAIM.kind, name: CLAIM.metadata.name }];
  const [operator, provisioner] = [runner('acme-operator'), runner('csi-provisioner')];
  const manager = object('Lease', 'kube-controller-manager', {
    metadata: { namespace: 'kube-system' },
    spec: { holderIdentity: 'cp', renewTime: ago(2), leaseDurationSeconds: 15 },
  });
  const unready = snapshot({ status: { readyToUse: false } });
  const rows = [
    [held(mine), [...operator, plan('db')], 'Take the PVC out of plan.acme.io/dr', false],
    [held(mine), [...operator, plan('web')], 'Change any annotation', true],
    [held(mine, pending), [...operator, helper('claim-1')], 'delete what it made', true],
    [held(mine, pending), [...operator, helper('claim-2')], 'Change any annotation', true],
    [held(cloning), [...provisioner, copyOf(source, 'Pending')], 'If you need the copy', false],
    [held(cloning), [...provisioner, copyOf(source, 'Bound')], 'no Pending PVC has it', true],
    [held(`${SNAPSHOTS}pvc-as-source-protection`), [...CONTROLLER, unready], 'If you need the snapshot', false],
    [held('kubernetes.io/pvc-protection'), [manager, running('web')], '--controllers', false],
  ];
  for (const [target, others, first, isOffered] of rows) {
    const answer = await why(target, [...WORLD, ...others]);
    t.match(repair(answer), first, first);
    t.equal(mayRemove(answer), isOffered, `${first}: removal`);
  }
  for (const [title, options] of [
    ['a kind is unread', { forbidden: /^Plan\b/ }],
    ['the removal is refused', { dryRun: failed('500') }],
  ])
    t.notMatch(
      (await why(held(mine), [...WORLD, ...operator, plan('web')], {}, options)).text,
      'Change any annotation',
      title,
    );
});

t.test('a deletion that the garbage collector began', async (t) => {
  const owner = (uid) => custom('acme.io/v1', 'Database', 'db', { metadata: { uid } });
  const ownerReferences = [{ apiVersion: 'acme.io/v1', kind: 'Database', name: 'db', uid: 'old' }];
  const user = running('db-0', { spec: usingClaim(CLAIM.metadata.name) });
  const stranger = merged(owner('x'), { metadata: { name: 'other' } });
  const rows = [
    [9000, owner('new'), /with a new UID.*made the Database its owner/s],
    [3630, stranger, /just after this object was created.*old ownerReferences/s],
    [9000, stranger, /garbage collector(?!.*delete nothing more)/s],
    [3630, running('web'), /^(?!.*was not found).*could not be looked up.*If that owner is gone/s],
    [9000, running('web'), /^(?!.*garbage collector)/s],
    [9000, owner('old'), /^(?!.*garbage collector)/s],
  ];
  for (const [age, other, text] of rows) {
    const metadata = { ownerReferences, creationTimestamp: ago(age), deletionTimestamp: ago(3600) };
    t.match(await why(merged(CLAIM, { metadata }), [...WORLD, PV, user, other]), { text }, String(text));
  }
  const local = (uid) => {
    const metadata = {
      deletionTimestamp: ago(3600),
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: 'n', uid }],
    };
    return why(merged(PV, { metadata }), [...WORLD, object('Node', 'n', { metadata: { uid: 'new' } }), CLAIM, user]);
  };
  t.match((await local('old')).text, /delete nothing more.*keep the PVC.*delete the PVC/s);
  t.match((await local('new')).text, /^(?!.*garbage collector).*delete the PVC.*keep the PVC/s);
});

const record = (nodeName, kind = 'LocalVolume') =>
  custom('acme.io/v1', kind, NAME, {
    metadata: {
      namespace: undefined,
      labels: { 'kubernetes.io/nodename': nodeName },
      ...going('acme.io/disk').metadata,
    },
  });
const AGENT = running('acme-node-x1', { metadata: { namespace: 'ops', ...ownedBy('DaemonSet', 'acme-node') } });
const PV_LIST = /^PersistentVolume\/\/\?/;
const RELEASED = merged(PV, { metadata: { name: NAME }, status: { phase: 'Released' } });

t.test("a driver's own record of a volume", async (t) => {
  const other = merged(PV, { spec: { csi: { volumeHandle: 'other' } } });
  const timeout = 'rpc error: code = DeadlineExceeded desc = context deadline exceeded';
  const rows = [
    ['worker-3', [ready(AGENT), other], {}, "only the CSI controller's finalizer"],
    ['worker-9', [ready(AGENT), other], {}, 'Check that worker-9 is gone for good'],
    ['worker-3', [AGENT, other], {}, 'Get worker-3 and pod ops/acme-node-x1 running'],
    ['worker-3', [ready(AGENT), RELEASED], { 'acme-node': timeout, 'acme-node-x1': 'exit 5' }, 'on worker-3'],
    ['worker-3', [ready(AGENT), other], { 'acme-node': 'volume has children' }, 'snapshots and clones'],
    ['worker-3', [ready(AGENT), merged(PV, { metadata: { name: NAME } })], {}, 'copy it out now'],
    ['worker-9', [ready(AGENT), PV], {}, 'copy it out now'],
  ];
  const world = [...WORLD, ...runner('acme-node', 'DaemonSet')];
  for (const [nodeName, others, logs, first] of rows) {
    const answer = await why(record(nodeName), [...world, ...others], logs);
    t.match(repair(answer), first, first);
    if (first.startsWith('copy')) t.notOk(mayRemove(answer), 'a PVC still uses the disk');
  }
  const placed = merged(record('worker-3'), { spec: { nodeName: 'worker-9' } });
  t.match(repair(await why(placed, [...world, other])), 'worker-9 is gone for good', 'by its spec');
  t.match(repair(await why(record('worker-3'), [...WORLD, PV])), 'save it first', 'with no controller');
  t.notMatch((await why(record('worker-3', 'BackupVolume'), [...world, PV])).text, 'stands for the disk');
  const event = merged(warning(RELEASED, 'VolumeFailedDelete', timeout), { metadata: { namespace: 'default' } });
  t.match(repair(await why(RELEASED, [...world, event, record('worker-9')])), 'worker-9 is gone for good');
  const unlisted = await why(record('worker-3'), [...world, ready(AGENT), other], {}, { forbidden: PV_LIST });
  t.match(repair(unlisted), `no Bound or Available PV has the volume handle ${NAME}`);
  t.notMatch(unlisted.text, 'was not found');
  for (const [finalizers, isOwnStep] of [
    [['acme.io/csi', 'acme.io/disk'], true],
    [['acme.io/disk', 'acme.io/csi'], false],
    [['acme.io/csi'], false],
  ]) {
    const { nextSteps } = await why(merged(record('worker-3'), going(...finalizers)), [...world, ready(AGENT), other]);
    const { text, removal } = nextSteps.find(({ code }) => code === 'remove-finalizer');
    t.same([removal.finalizer, text.includes('do not need the data')], [finalizers[0], isOwnStep], String(finalizers));
  }
});

t.test('a PV', async (t) => {
  const provisioner = 'external-provisioner.volume.kubernetes.io/finalizer';
  const deleted = (finalizer, spec = {}) => merged(RELEASED, { ...going(finalizer), spec });
  const world = [...WORLD, ...runner('acme-disks-controller')];
  const rows = [
    [deleted(provisioner), [], 'Look for the disk at the provider'],
    [deleted(provisioner, { persistentVolumeReclaimPolicy: 'Retain' }), [], 'loses no data'],
    [deleted('external-attacher/disks-acme-io'), [], 'no machine has the disk attached'],
    [RELEASED, [], `exact name ${DRIVER}`],
    [RELEASED, [PV], 'destroy the disk of pv-1'],
    [deleted(provisioner), [PV], 'destroy the disk of pv-1'],
    [RELEASED, [merged(PV, { spec: { csi: { driver: 'other.io' } } })], 'exact name'],
    [merged(PV, going('kubernetes.io/pv-protection')), [copyOf({}, 'Bound')], 'the PV controller has missed that'],
  ];
  for (const [target, others, first] of rows) t.match(repair(await why(target, [...world, ...others])), first, first);
});

t.test('a PV whose disk a repair would destroy', async (t) => {
  const world = [...WORLD, ...runner('acme-disks-controller'), copyOf({}, 'Bound')];
  const retained = { spec: { persistentVolumeReclaimPolicy: 'Retain' } };
  const rows = [
    ['Bound, and its PVC is gone', PV, [], true],
    ['the same, with Retain', merged(PV, retained), [], false],
    ['Bound to its PVC', PV, [CLAIM], false],
    ['Released', RELEASED, [], true],
    ['the same, with Retain', merged(RELEASED, retained), [], false],
  ];
  for (const [title, target, others, isWarned] of rows) {
    const { first, dataLoss } = await why(target, [...world, ...others], {}, { dryRun: ABSENT });
    t.same([/Warning.*\n.*patch pv.*Retain/.test(first), Boolean(dataLoss)], [isWarned, isWarned], title);
  }
});

t.test('a PV that may have the disk of another', async (t) => {
  const world = [...WORLD, ...runner('acme-disks-controller')];
  const inFolder = (each, folder, id) =>
    merged(each, { spec: { csi: { volumeHandle: `nas#export#${folder}#${id}#` } } });
  const textWith = async (folder) =>
    (await why(inFolder(RELEASED, 'shared', 'a'), [...world, inFolder(PV, folder, 'b')])).text;
  t.match(await textWith('shared'), 'has the same disk', 'one NFS folder');
  t.notMatch(await textWith('other'), 'has the same disk', 'another NFS folder');
  const deleted = merged(RELEASED, going('external-provisioner.volume.kubernetes.io/finalizer'));
  const attachment = object('VolumeAttachment', 'csi-1', {
    metadata: { namespace: undefined },
    spec: { attacher: DRIVER, nodeName: 'worker-3', source: { persistentVolumeName: NAME } },
  });
  const rows = [
    ['detached', [PV], undefined, /Set this PV to Retain.*Then delete this PV/s],
    ['attached', [PV, attachment], undefined, /^(?!.*Then delete).*Set this PV to Retain.*has VolumeAttachment csi-1/s],
    [
      'perhaps attached',
      [PV],
      /^VolumeAttachment\//,
      /^(?!.*Then delete).*Set this PV to Retain.*could not be listed/s,
    ],
    ['the PVs are unread', [PV], PV_LIST, /^The PVs could not be listed. First check/],
  ];
  for (const target of [RELEASED, deleted])
    for (const [title, others, forbidden, expected] of rows) {
      const { nextSteps } = await why(target, [...world, ...others], {}, { forbidden });
      const steps = nextSteps.filter(({ code }) => code !== 'keep-data');
      t.match(steps.map(({ text }) => text).join('\n'), expected, title);
    }
  const available = merged(RELEASED, { status: { phase: 'Available' } });
  const event = merged(warning(available, 'VolumeFailedDelete', 'no'), { metadata: { namespace: 'default' } });
  t.notMatch((await why(available, [...world, event])).text, 'has the same disk', 'it is not its own twin');
  for (const [age, isStuck] of [
    [10, false],
    [900, true],
  ]) {
    const released = merged(RELEASED, { status: { lastPhaseTransitionTime: ago(age) } });
    const { stuck, reads } = await why(released, [...world, record('worker-3')]);
    const lists = [PV_LIST, /^LocalVolume\b/].map((key) => reads.some((each) => key.test(each)));
    t.same([stuck, ...lists], [isStuck, isStuck, isStuck], 'whole kinds are listed only for a stuck PV');
  }
});

t.test('a controller that waits until no pod uses a PVC', async (t) => {
  const ask = (log) =>
    why(merged(record('worker-3'), { metadata: { name: 'dr' } }), [...WORLD, ...runner('acme')], { acme: log });
  t.match((await ask('PVC deletion failed as the PVC is in use by a pod')).first, 'do not stop its pods');
  t.notMatch((await ask('the pool is in use by a pod')).first, 'do not stop its pods');
});
