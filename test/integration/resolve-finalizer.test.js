import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import t from 'tap';
import { csiVolume, DRIVER } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { eachFault } from '#test/lab/faults.js';
import { FakeNode, markExited, markRunning, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { atPrompt, journal, killedAfterEachWrite, NO_TERMINAL, operate, watchWrites } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { startWebhook } from '#test/lab/webhook.js';
import { MAIN, writePolicy } from '#test/support/cli.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const FINALIZER = 'acme.example.com/cleanup';
/** The webhook gives each pod its own timer, which wins over the policy's. */
const STUCK_AT_ONCE = { 'graceguard.dev/stuck-after': '0s' };

t.test('resolve --finalizer, with the webhook enforcing', { skip: missing() }, async (t) => {
  const lab = await Lab.start({
    controllers: `${WITHOUT_NODE_CONTROLLERS},-persistentvolume-attach-detach-controller`,
    audit: true,
  });
  const { admin } = lab;
  const server = await startWebhook(lab, { policy: { mode: 'enforce' } });
  const node = await FakeNode.create(lab, 'worker', { finalizers: [FINALIZER] });
  t.teardown(async () => {
    await Promise.all([node.stop(), server.stop()]);
    await lab.stop();
  });
  const { make } = await defineKind(lab, 'Widget', 'acme.example.com');
  const widgetsIn = async (namespace) =>
    (await admin.must('GET', `/apis/acme.example.com/v1/namespaces/${namespace}/widgets`)).items;
  const newFile = () => join(scratch(), 'backup.json');
  const atOnce = writePolicy({ watchdog: { stuckAfter: '0s' } });
  /** Grants a ServiceAccount these verbs on a kind. With nothing that runs as it, its controller is gone. */
  async function grantAccount(namespace, name, group, verbs = ['get', 'list', 'watch', 'patch', 'update']) {
    const apiGroup = 'rbac.authorization.k8s.io';
    await lab.namespace(namespace);
    await admin.create({ kind: 'ServiceAccount', metadata: { namespace, name } });
    const rules = [{ apiGroups: [group], resources: ['*'], verbs }];
    const role = await admin.create({ kind: 'ClusterRole', metadata: { name }, rules });
    await admin.create({
      kind: 'ClusterRoleBinding',
      metadata: { name },
      roleRef: { apiGroup, kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace, name }],
    });
    return role;
  }
  await grantAccount('acme-system', 'acme-operator', 'acme.example.com');
  const argsFor = (target, file = newFile(), finalizer = FINALIZER) => [
    'resolve',
    ...target.split(' '),
    '--finalizer',
    finalizer,
    '--backup',
    file,
    '--policy',
    atOnce,
    '--yes',
  ];
  const resolve = (...args) => operate(lab, argsFor(...args));

  const skipping = (...args) => operate(lab, [...argsFor(...args), '--skip-cleanup']);
  const codesOf = ({ json }) => json.reasons.map(({ code }) => code);
  const refusalsOf = async (args, options) => codesOf(await operate(lab, [...args, '-ojson'], options));
  const exists = async (object) => (await admin.call('GET', admin.path(object))).status === 200;
  const deleted = async (object) => admin.delete(await admin.create(object));

  /** A bound PVC whose disk goes with it. */
  async function diskIn(namespace, name, metadata = {}) {
    const volumeName = `${namespace}-${name}`;
    const spec = { persistentVolumeReclaimPolicy: 'Delete', claimRef: { namespace, name } };
    const volume = await admin.create(csiVolume(volumeName, spec));
    return { volume, pvc: await admin.create(claim(namespace, name, { metadata, spec: { volumeName } })) };
  }

  /** A stuck Widget that owns a PVC. */
  async function ownerOfDisk(namespace) {
    await lab.namespace(namespace);
    const widget = await admin.create(make(namespace, 'db'));
    const ownerReferences = [{ apiVersion: widget.apiVersion, kind: 'Widget', name: 'db', uid: widget.metadata.uid }];
    const disk = await diskIn(namespace, 'data', { ownerReferences });
    await admin.delete(widget);
    return { widget, ownerReferences, ...disk };
  }

  async function stuckNamespace(name, count, more = []) {
    await lab.namespace(name);
    const widgets = Array.from({ length: count }, (_, index) => make(name, `w${index}`, { spec: { index } }));
    await pMap([...widgets, ...more], (object) => admin.create(object), { concurrency: 16 });
    await admin.delete({ kind: 'Namespace', metadata: { name } });
    await until('its content to be deleted', async () =>
      (await widgetsIn(name)).every(({ metadata }) => metadata.deletionTimestamp),
    );
  }

  await t.test('frees a namespace of 500 objects, and the backup can be applied again', async (t) => {
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name: 'worker', uid: node.object.metadata.uid }];
    const secret = {
      kind: 'Secret',
      metadata: { namespace: 'shop', name: 'key', finalizers: [FINALIZER], ownerReferences },
      stringData: { key: 'hunter2' },
    };
    await stuckNamespace('shop', 499, [secret]);
    const file = newFile();
    const writes = watchWrites(lab);
    const dry = await operate(lab, [...argsFor('namespace/shop', file), '--dry-run', '--skip-cleanup']);
    t.match(dry, { code: 0, stdout: /Its controller is gone.*Save 500 objects/s });
    t.ok(dry.stdout.split('\n').length < 24, 'the plan fits a screen');
    t.same([writes(), existsSync(file)], [[], false]);

    const result = await skipping('namespace/shop', file);
    t.match(result, { code: 0, stdout: /namespace\/shop is gone/ });
    t.notMatch(result.output, /hunter2|aHVudGVyMg/);
    t.notOk(await admin.find('Namespace', 'shop'));
    t.equal(statSync(file).mode & 0o777, 0o600);
    const events = await journal(lab, 'FinalizerRemoved');
    t.equal(
      events.filter((message) => message.startsWith('graceguard resolve, run by alice, removed the finalizer')).length,
      500,
    );
    t.match(await resolve('namespace/shop', file), { code: 0, stdout: /does not exist/ });

    t.match(await lab.kubectl(['apply', '--server-side', '-f', file]), { code: 0 });
    t.equal(new Set((await widgetsIn('shop')).map(({ spec }) => spec.index)).size, 499);
    const { data, metadata } = await admin.find('Secret', 'key', 'shop');
    t.same([atob(data.key), metadata.finalizers, metadata.ownerReferences], ['hunter2', [FINALIZER], undefined]);
    t.same(JSON.parse(metadata.annotations['graceguard.dev/saved']).ownerReferences, ownerReferences);
  });

  await t.test('killed after each write, it goes on with the same backup, which has them all', async (t) => {
    await stuckNamespace('killed', 20);
    const file = newFile();
    const { code, kills, output } = await killedAfterEachWrite(lab, argsFor('namespace/killed', file));
    t.equal(code, 0, output);
    t.ok(kills >= 2, `${kills} kills`);
    t.notOk(await admin.find('Namespace', 'killed'));
    t.equal(JSON.parse(readFileSync(file, 'utf8')).items.filter(({ kind }) => kind === 'Widget').length, 20);
  });

  await t.test('a backup that cannot be written whole, or a missing right, stops everything', async (t) => {
    await stuckNamespace('kept', 30, [
      make('kept', 'two', { metadata: { finalizers: ['other.example.org/hold', FINALIZER] } }),
    ]);
    const writes = watchWrites(lab);
    const file = newFile();
    writeFileSync(file, 'my notes');
    t.match(await resolve('namespace/kept', file), { code: 2, stderr: /exists, and is not a backup of these objects/ });
    t.equal(readFileSync(file, 'utf8'), 'my notes');
    t.match(await resolve('namespace/kept', join(scratch(), 'no/such.json')), {
      code: 2,
      stderr: /cannot write the backup.*ENOENT/,
    });
    const small = newFile();
    const limited = [
      '-c',
      'trap "" XFSZ; ulimit -f 2; exec "$@"',
      'sh',
      process.execPath,
      MAIN,
      ...argsFor('namespace/kept', small),
    ];
    t.match(await run('sh', limited, { env: { KUBECONFIG: lab.kubeconfig('alice') } }), {
      code: 2,
      stderr: /cannot write the backup.*EFBIG/,
    });
    t.notOk(existsSync(small), 'no part of a backup is left');
    t.match(await operate(lab, ['resolve', 'namespace/kept', '--finalizer', FINALIZER]), {
      code: 2,
      stderr: /needs --backup/,
    });
    t.match(await operate(lab, ['resolve', 'db-0', '--backup', file]), {
      code: 2,
      stderr: /--backup needs --finalizer/,
    });
    t.match(await resolve('namespace/kept', newFile(), 'acme.example.com/clean'), {
      code: 1,
      stdout: /It is blocked by the finalizer .*acme.example.com\/cleanup/,
    });
    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create'] }]);
    const unsaved = newFile();
    const asBob = await operate(lab, argsFor('namespace/kept', unsaved), { kubeconfig: lab.kubeconfig('bob') });
    t.match(asBob, { code: 2, stderr: /RBAC does not let you patch widgets/ });
    t.same([writes(), existsSync(unsaved)], [[], false]);
  });

  await t.test(
    'it refuses while the controller runs or is failing, and then removes only that finalizer',
    async (t) => {
      const spec = { nodeName: 'worker', serviceAccountName: 'acme-operator' };
      const operator = await admin.create(
        workload('Deployment', { namespace: 'acme-system', name: 'acme-operator', spec }),
      );
      const own = await until('its pod', async () => (await admin.list('Pod', 'acme-system'))[0]);
      const [file, writes] = [newFile(), watchWrites(lab)];
      t.match(await resolve('namespace/kept', file), { code: 1, stdout: /is failing: deployment\/acme-operator/ });
      await markRunning(admin, own);
      t.match(await resolve('namespace/kept', file), {
        code: 1,
        stdout: /is running: deployment\/acme-operator.*kubectl -n acme-system logs/s,
      });
      t.same([writes(), existsSync(file)], [[], false]);

      await admin.delete(operator);
      await until(
        'its pod to be deleted',
        async () => (await admin.list('Pod', 'acme-system'))[0].metadata.deletionTimestamp,
      );
      await admin.delete(own, { gracePeriodSeconds: 0 });
      for (const run of ['first', 'second'])
        t.match(
          await resolve('namespace/kept', file),
          { code: 0, stdout: /still blocked by the finalizer other.example.org\/hold/ },
          run,
        );
      t.same(
        (await widgetsIn('kept')).map(({ metadata }) => metadata.finalizers),
        [['other.example.org/hold']],
      );
    },
  );

  await t.test('a working controller keeps its finalizer, unless its cleanup is skipped', async (t) => {
    const group = 'storage.globex.io';
    const finalizer = `${group}/cleanup`;
    const buckets = await defineKind(lab, 'Bucket', group);
    const role = await grantAccount('tools', 'zephyr', group);
    const spec = { nodeName: 'worker', serviceAccountName: 'zephyr' };
    const operator = await admin.create(workload('Deployment', { namespace: 'tools', name: 'zephyr', spec }));
    const own = await markRunning(admin, await until('its pod', async () => (await admin.list('Pod', 'tools'))[0]));
    const status = {
      conditions: [{ type: 'Ready', status: 'False', reason: 'Failed', message: 'bucket is not empty' }],
    };
    const bucket = await deleted(buckets.make('default', 'b', { status }));
    const args = () => argsFor('bucket/b', newFile(), finalizer);
    const writes = watchWrites(lab);

    for (const more of [[], ['--skip-cleanup']]) {
      const fresh = ['resolve', 'bucket/b', '--finalizer', finalizer, '--backup', newFile(), '--yes', ...more];
      t.same(await refusalsOf(fresh), ['not-stuck'], 'a second after the delete');
    }
    const running = await operate(lab, [...args(), '-ojson']);
    t.match([running.code, running.json.reasons], [1, [{ code: 'controller-running', text: /--skip-cleanup/ }]]);
    t.same(running.json.steps[0].commands, [], 'a refused plan has no patch to paste');

    await admin.patch(role, { rules: [{ ...role.rules[0], verbs: ['get', 'list', 'watch'] }] });
    const { json } = await operate(lab, [...args(), '-ojson']);
    t.match(json.reasons, [{ code: 'controller-failing', command: /patch/ }], 'it lost the right to patch');
    await admin.patch(role, { rules: role.rules });

    await admin.patch(operator, { spec: { replicas: 0 } });
    await until('its pod to be deleted', async () => (await admin.list('Pod', 'tools'))[0].metadata.deletionTimestamp);
    await admin.delete(own, { gracePeriodSeconds: 0 });
    const scaled = await operate(lab, [...args(), '-ojson']);
    t.match(scaled.json.reasons, [{ code: 'controller-scaled-down', command: /scale deployment\/zephyr/ }]);

    await admin.delete(operator);
    await until('its ReplicaSet to go', async () => (await admin.list('ReplicaSet', 'tools')).length === 0);
    const proxy = await LabProxy.start(lab);
    t.teardown(() => proxy.stop());
    proxy.refuse(({ method, path }) => method === 'GET' && path.endsWith('/events'), 500);
    const blind = { kubeconfig: proxy.kubeconfig('alice') };
    t.same(await refusalsOf(args(), blind), ['controller-unknown'], 'while Events cannot be read');
    t.same(writes(), []);

    const skipped = await operate(lab, [...args(), '--skip-cleanup'], blind);
    t.match(skipped, { code: 0, stdout: /Removing the finalizer .*Last error: .*bucket is not empty/s });
    t.notOk(await exists(bucket));
  });

  await t.test('with --timeout, it waits until the object counts as stuck', async (t) => {
    const widget = await deleted(make('default', 'fresh'));
    const policy = writePolicy({ watchdog: { stuckAfter: '6s' } });
    const result = await operate(lab, [...argsFor('widget/fresh'), '--policy', policy, '--timeout=0']);
    t.equal(result.code, 0, result.output);
    const patch = lab.auditLog().find(({ verb, objectRef }) => verb === 'patch' && objectRef.name === 'fresh');
    t.ok(Date.parse(patch.requestReceivedTimestamp) - Date.parse(widget.metadata.deletionTimestamp) >= 5000);
  });

  await t.test('--skip-cleanup lifts no hold, and no finalizer that guards something in use', async (t) => {
    const refusal = (target, finalizer) => refusalsOf([...argsFor(target, newFile(), finalizer), '--skip-cleanup']);
    const annotations = { 'graceguard.dev/hold': 'audit' };
    const metadata = { namespace: 'default', name: 'held', finalizers: [FINALIZER], annotations };
    await deleted(make('default', 'held', { metadata }));
    for (const kind of ['ConfigMap', 'Secret']) await deleted({ kind, metadata });
    for (const type of ['widget', 'configmap', 'secret']) t.same(await refusal(`${type}/held`), ['held'], type);

    const cidrFinalizer = 'networking.k8s.io/service-cidr-finalizer';
    const cidr = await admin.create({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'ServiceCIDR',
      metadata: { name: 'extra', finalizers: [cidrFinalizer] },
      spec: { cidrs: ['10.200.0.0/24'] },
    });
    const spec = { clusterIP: '10.200.0.5', ports: [{ port: 80 }] };
    await until('the range to be usable', () =>
      admin.create({ kind: 'Service', metadata: { namespace: 'default', name: 'user' }, spec }),
    );
    await admin.delete(cidr);
    t.same(await refusal('servicecidr/extra', cidrFinalizer), ['protected']);

    const disaster = 'ceph.rook.io/disaster-protection';
    const clusters = await defineKind(lab, 'CephCluster', 'ceph.rook.io');
    const cluster = await admin.create(clusters.make('default', 'ceph', { metadata: { finalizers: [] } }));
    const mon = await deleted({
      kind: 'Secret',
      metadata: { namespace: 'default', name: 'mon', finalizers: [disaster] },
    });
    t.same(await refusal('secret/mon', disaster), ['protected']);
    await admin.delete(cluster);
    t.match(await skipping('secret/mon', newFile(), disaster), { code: 0 }, 'with no CephCluster left');
    t.notOk(await exists(mon));
  });

  await t.test('the disk of a PVC that the object owns goes only when it is named', async (t) => {
    const { widget, ownerReferences, pvc, volume } = await ownerOfDisk('owner');
    const args = () => [...argsFor('widget/db -n owner'), '--skip-cleanup', '-ojson'];
    const writes = watchWrites(lab);
    const { code, json } = await operate(lab, args());
    t.match([code, json.reasons], [1, [{ code: 'claims-not-named', text: /--destroy pvc\/data/, command: /Retain/ }]]);
    t.match(json.impact.disks, [
      { persistentVolume: volume.metadata.name, claim: { namespace: 'owner', name: 'data' } },
    ]);
    t.same(await refusalsOf([...argsFor('namespace/owner'), '--skip-cleanup']), ['claims-not-named']);
    const proxy = await LabProxy.start(lab);
    t.teardown(() => proxy.stop());
    proxy.refuse(({ path }) => path.endsWith('/persistentvolumeclaims'), 403);
    t.same(await refusalsOf(args(), { kubeconfig: proxy.kubeconfig('alice') }), ['cannot-see']);
    const named = [...args(), '--destroy', 'pvc/data'];
    if (!NO_TERMINAL) {
      const meanwhile = () => diskIn('owner', 'logs', { ownerReferences });
      const asked = named.filter((word) => word !== '--yes');
      t.same(codesOf(await atPrompt(lab, asked, { meanwhile })), ['plan-changed']);
    }
    t.same(writes(), []);
    t.match(await operate(lab, [...named, '--destroy', 'owner/pvc/logs']), { code: 0 });
    t.notOk(await exists(widget));
    await until('the PVC to go', async () => !(await exists(pvc)));
  });

  await t.test('the last pod of a Terminating PVC keeps its finalizer until the disk is kept', async (t) => {
    await lab.namespace('last');
    const { pvc, volume } = await diskIn('last', 'data');
    const spec = { nodeName: 'worker', ...usingClaim('data') };
    const metadata = { finalizers: [FINALIZER], annotations: STUCK_AT_ONCE };
    const user = await admin.create(pod('last', 'job', { metadata, spec }));
    await admin.delete(await markExited(admin, user), { gracePeriodSeconds: 0 });
    await markExited(admin, user);
    await admin.delete(pvc);
    const args = () => [...argsFor('pod/job -n last'), '--skip-cleanup'];
    t.same(await refusalsOf(args()), ['claims-not-named']);
    await admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    t.match(await operate(lab, args()), { code: 0 });
  });

  await t.test(
    'whichever request fails, an unnamed disk stays, and the answer is the same or names the gap',
    async (t) => {
      const { widget } = await ownerOfDisk('faults');
      const isNamed = ({ output }) => /forbidden|leader changed|Timeout|no answer|in time/.test(output);
      const args = [...argsFor('widget/db -n faults'), '--skip-cleanup', '-ojson'];
      const only = ({ path }) =>
        /widgets|persistentvolume|namespaces\/faults$|^\/apis(\/acme[^/]*\/v1)?$|^\/api\/v1$/.test(path);
      for await (const { label, result, baseline } of eachFault(lab, args, { sample: 8, only })) {
        const warns = result.json?.impact.disks.length === 1 && codesOf(result).includes('claims-not-named');
        const isBlind = isNamed(result) && (result.code === 2 || codesOf(result).includes('cannot-see'));
        t.ok(baseline.json.impact.disks.length === 1 && result.code !== 0 && (warns || isBlind), label, result);
      }
      t.ok(await exists(widget));
    },
  );

  await t.test('whichever request fails, a running controller is never gone', async (t) => {
    const group = 'queues.initech.io';
    const queues = await defineKind(lab, 'Queue', group);
    await grantAccount('ops', 'boreas', group);
    const spec = { nodeName: 'worker', serviceAccountName: 'boreas' };
    await admin.create(workload('Deployment', { namespace: 'ops', name: 'boreas', spec }));
    await markRunning(admin, await until('its pod', async () => (await admin.list('Pod', 'ops'))[0]));
    const queue = await deleted(queues.make('ops', 'q'));
    const args = [...argsFor('queue/q -n ops', newFile(), `${group}/cleanup`), '-ojson'];
    const only = ({ path }) => /(queues|deployments|sets|pods|leases|roles|bindings|events)(\/q)?$/.test(path);
    for await (const { label, result } of eachFault(lab, args, { sample: 6, only })) {
      const isSame = result.json && codesOf(result).includes('controller-running');
      const isNamed = /forbidden|leader changed|Timeout/.test(result.output);
      t.ok(result.code !== 0 && (isSame || isNamed) && !/controller is gone/.test(result.output), label, result);
    }
    t.ok(await exists(queue));
  });

  await t.test('it refuses whatever could destroy data in use, or start a second copy', async (t) => {
    const refusal = (target, finalizer) => refusalsOf([...argsFor(target, newFile(), finalizer), '--skip-cleanup']);
    await lab.namespace('data');
    await admin.create(csiVolume('disk', { claimRef: { namespace: 'data', name: 'db' } }));
    const pvc = await admin.create(claim('data', 'db', { spec: { volumeName: 'disk' } }));
    const metadata = {
      finalizers: [FINALIZER],
      annotations: { ...STUCK_AT_ONCE, 'graceguard.dev/allow': 'unsafe-force-delete' },
    };
    const db = await markRunning(
      admin,
      await admin.create(pod('data', 'db', { metadata, spec: { nodeName: 'worker', ...usingClaim('db') } })),
    );
    const attacher = 'external-attacher/disk-lab-example-com';
    const attachment = await admin.create({
      kind: 'VolumeAttachment',
      metadata: { name: 'csi-1', finalizers: [attacher] },
      spec: { attacher: DRIVER, nodeName: 'worker', source: { persistentVolumeName: 'disk' } },
    });
    await Promise.all([pvc, attachment].map((object) => admin.delete(object)));
    await admin.patch(node.object, { metadata: { annotations: { 'graceguard.dev/allow': 'live-node-removal' } } });
    await admin.delete(node.object);
    const writes = watchWrites(lab);
    t.same(await refusal('pvc/db -n data', 'kubernetes.io/pvc-protection'), ['protected']);
    t.same(await refusal('namespace/kept', 'kubernetes'), ['protected']);
    t.same(await refusal('volumeattachment/csi-1', attacher), ['attachment-in-use']);
    t.same(await refusal('node/worker'), ['node-alive']);
    await node.silence();
    t.same(await refusal('node/worker'), ['node-not-fenced']);
    await admin.delete(db, { gracePeriodSeconds: 0 });
    t.same(await refusal('pod/db -n data'), ['pod-may-run']);
    t.same(await refusal('widget/w0 -n shop'), ['no-holder'], 'nobody has deleted it');
    t.same(writes(), []);
    await node.fence();
    t.match(await skipping('node/worker'), { code: 0 });
    t.notOk(await admin.find('Node', 'worker'));
  });
});
