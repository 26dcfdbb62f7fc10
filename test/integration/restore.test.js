import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { parseExact, stringifyExact } from '#src/util/exact-json.js';
import { csiVolume } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { eachFault } from '#test/lab/faults.js';
import { WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { atPrompt, journal, killedAfterEachWrite, NO_TERMINAL, operate, watchWrites } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { ROOT, writePolicy } from '#test/support/cli.js';
import { claim, pod, podSpec, usingClaim, workload } from '#test/support/objects.js';
import { scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const GROUP = 'acme.example.com';
const FINALIZER = `${GROUP}/cleanup`;
const OLD_BACKUP = join(ROOT, 'test/fixtures/backups/0.1.0.json');
const SEED = Number(process.env.GRACEGUARD_SEED ?? 1);

const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid });
const codesOf = ({ json }) => json.reasons.map(({ code }) => code);

t.test('backup and restore on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({
    controllers: `${WITHOUT_NODE_CONTROLLERS},-persistentvolume-attach-detach-controller`,
    audit: true,
  });
  t.teardown(() => lab.stop());
  const { admin } = lab;
  const { make } = await defineKind(lab, 'Widget', GROUP);
  const gadgets = await defineKind(lab, 'Gadget', GROUP);
  const [version] = gadgets.crd.spec.versions;
  await admin.patch(gadgets.crd, { spec: { versions: [{ ...version, subresources: { status: {} } }] } });
  await until('the status subresource', async () =>
    (await admin.must('GET', `/apis/${GROUP}/v1`)).resources.some(({ name }) => name === 'gadgets/status'),
  );
  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const read = async (object) => {
    const { status, body } = await admin.call('GET', admin.path(object));
    return status === 200 ? body : undefined;
  };
  const gone = (object) => until(`${object.metadata.name} to go`, async () => !(await read(object)));
  const restore = (file, ...more) => operate(lab, ['restore', file, '--yes', '-ojson', '--timeout=90s', ...more]);

  /** A backup in the released format, of objects that need not have existed. */
  function backupOf(objects) {
    const items = objects.map(
      ({ metadata: { uid, ownerReferences, resourceVersion, managedFields, ...own }, ...rest }) => {
        const saved = JSON.stringify({ uid: uid ?? `old-${own.name}`, ownerReferences });
        return { ...rest, metadata: { ...own, annotations: { ...own.annotations, 'graceguard.dev/saved': saved } } };
      },
    );
    const file = join(scratch(), 'backup.json');
    writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    return file;
  }

  /** Deletes the namespace, and frees it with `resolve`. Gives the backup. */
  async function saveAndDelete(name, objects) {
    await admin.delete({ kind: 'Namespace', metadata: { name } });
    for (const object of objects)
      await until('the delete', async () => (await read(object)).metadata.deletionTimestamp);
    const file = join(scratch(), 'backup.json');
    const args = [
      `namespace/${name}`,
      '--finalizer',
      FINALIZER,
      '--backup',
      file,
      '--skip-cleanup',
      '--policy',
      policy,
    ];
    const { code, output } = await operate(lab, ['resolve', ...args, '--yes']);
    if (code !== 0) throw new Error(output);
    return file;
  }

  await t.test('random objects come back equal in all but what the server assigns', async (t) => {
    const key = fc.oneof(fc.stringMatching(/^[a-z][\w.-]{0,8}$/), fc.constant('__proto__'));
    const text = fc.string({ unit: 'grapheme', maxLength: 20 });
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
        fc.integer(),
        fc.double({ noNaN: true, noDefaultInfinity: true }),
        fc.constantFrom(true, false, '9007199254740993'),
        text,
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(key, tie('value'), { maxKeys: 3 }),
      ),
    }));
    const sample = fc.record({
      kind: fc.constantFrom('Widget', 'Gadget', 'ConfigMap', 'Secret'),
      spec: fc.dictionary(key, value, { maxKeys: 4 }),
      status: fc.dictionary(key, value, { minKeys: 1, maxKeys: 3 }),
      data: fc.dictionary(key, text, { maxKeys: 3 }),
      note: text,
      owners: fc.array(fc.nat(), { maxLength: 2 }),
    });
    const samples = fc.sample(sample, { seed: SEED, numRuns: 40 });
    samples.push(
      { ...samples[0], kind: 'Gadget', spec: { max: 2n ** 63n - 1n }, status: { id: 9007199254740993n } },
      { ...samples[1], kind: 'ConfigMap', data: { large: 'x'.repeat(1000 * 1024) } },
    );
    await lab.namespace('random');
    const kubectl = async (args, object) => {
      const file = join(scratch(), 'object.json');
      if (object) writeFileSync(file, stringifyExact(object));
      const { code, stdout, stderr } = await lab.kubectl([...args, ...(object ? ['-f', file] : [])]);
      if (code !== 0) throw new Error(stderr);
      return stdout;
    };
    const objects = samples.map(({ kind, spec, status, data, note }, index) => {
      const metadata = { namespace: 'random', name: `o${index}`, finalizers: [FINALIZER], annotations: { note } };
      if (kind === 'Secret') return { apiVersion: 'v1', kind, metadata, stringData: data };
      if (kind === 'ConfigMap') return { apiVersion: 'v1', kind, metadata, data };
      return { apiVersion: `${GROUP}/v1`, kind, metadata, spec, status };
    });
    await kubectl(['create', '--validate=false'], { apiVersion: 'v1', kind: 'List', items: objects });
    const items = objects.filter(({ kind }) => kind === 'Gadget');
    await kubectl(['apply', '--server-side', '--subresource=status', '--validate=false'], {
      apiVersion: 'v1',
      kind: 'List',
      items,
    });
    const created = await Promise.all(objects.map(read));
    // Any object may own any other, so there are cycles, and owners of every kind.
    for (const [index, { owners }] of samples.entries()) {
      const others = new Set(owners.map((n) => created[n % created.length]).filter((each) => each !== created[index]));
      await admin.patch(created[index], { metadata: { ownerReferences: [...others].map(referenceTo) } });
    }
    /** As kubectl prints them, with each UID replaced by its object's name. */
    const snapshot = async () => {
      const raw = await kubectl(['get', 'widgets,gadgets,configmaps,secrets', '-n', 'random', '-o', 'json']);
      const all = parseExact(raw).items.filter(({ metadata }) => /^o\d/.test(metadata.name));
      const names = new Map(all.map(({ metadata }) => [metadata.uid, metadata.name]));
      return all.map(({ metadata: { uid, resourceVersion, generation, creationTimestamp, ...own }, ...rest }) => {
        const owners = own.ownerReferences?.map((each) => `${each.kind}/${each.name}=${names.get(each.uid)}`).sort();
        return stringifyExact({ ...rest, metadata: { ...own, ownerReferences: owners } });
      });
    };
    const before = await snapshot();
    t.equal(before.length, samples.length);
    t.match(before.join(), /"max":9223372036854775807.*"id":9007199254740993/);
    const file = await saveAndDelete('random', objects);
    t.match(readFileSync(file, 'utf8'), '"max": 9223372036854775807');

    const writes = watchWrites(lab);
    t.match(await restore(file, '--dry-run'), { code: 0, json: { result: 'dry-run' } });
    t.match(await restore(file, '--mode=audit'), { code: 0, json: { result: 'dry-run' } });
    t.same(writes(), []);
    const result = await restore(file);
    t.equal(result.code, 0, result.stderr);
    t.same(result.json.warnings, []);
    t.strictSame(await snapshot(), before, `seed ${SEED}`);
    t.match((await journal(lab, 'Restored'))[0], /^graceguard restore, run by alice, /);
    const again = watchWrites(lab);
    t.match(await restore(file), { code: 0, json: { steps: { length: 0 } } });
    t.same(again(), []);
  });

  await t.test('a finished Job does not run again, and a default account keeps its pull secrets', async (t) => {
    await lab.namespace('jobs');
    const finalizers = [FINALIZER];
    const spec = { template: { spec: podSpec({ restartPolicy: 'Never' }) } };
    const job = await admin.create({ kind: 'Job', metadata: { namespace: 'jobs', name: 'migrate', finalizers }, spec });
    await admin.setStatus(await until('its pod', async () => (await admin.list('Pod', 'jobs'))[0]), {
      phase: 'Succeeded',
    });
    const done = await until('it to finish', async () => (await read(job)).status.completionTime && read(job));
    const imagePullSecrets = [{ name: 'registry' }];
    const named = { kind: 'ServiceAccount', metadata: { namespace: 'jobs', name: 'default' } };
    await admin.patch(named, { metadata: { finalizers }, imagePullSecrets });
    const file = await saveAndDelete('jobs', [job, named]);
    const from = lab.auditLog().length;
    t.match(await restore(file), { code: 0, json: { warnings: { length: 0 } } });
    const restored = await read(job);
    t.strictSame([restored.status, restored.spec.suspend], [done.status, false]);
    t.same(Object.values(restored.spec.selector.matchLabels), [restored.metadata.uid]);
    t.same((await read(named)).imagePullSecrets, imagePullSecrets);
    // The Job controller works in order, so it has seen the restored Job once it has started a later one.
    await admin.create({ kind: 'Job', metadata: { namespace: 'default', name: 'later' }, spec });
    await until('the later pod', async () => (await admin.list('Pod', 'default')).length > 0);
    const inJobs = lab
      .auditLog()
      .slice(from)
      .filter(({ objectRef }) => objectRef?.namespace === 'jobs');
    t.same(
      inJobs.filter(({ verb, objectRef }) => verb === 'create' && objectRef.resource === 'pods'),
      [],
    );
  });

  await t.test('a retained PV that was deleted after the teardown is created again, and bound', async (t) => {
    const claimRef = { namespace: await lab.namespace('retained'), name: 'data' };
    const volume = await admin.create(csiVolume('outlives', { persistentVolumeReclaimPolicy: 'Retain', claimRef }));
    const pvc = await admin.create(claim('retained', 'data'));
    await until('the PVC to be bound', async () => (await read(pvc)).status.phase === 'Bound');
    const file = join(scratch(), 'data.json');
    const down = await operate(lab, ['teardown', '--destroy', 'retained/pvc/data', '--backup', file, '-y']);
    t.equal(down.code, 0, down.output);
    await admin.delete(volume);
    await until('the PV to go', async () => !(await admin.find('PersistentVolume', 'outlives')));

    const result = await restore(file);
    t.equal(result.code, 0, result.output);
    t.match(await read(pvc), { spec: { volumeName: 'outlives' }, status: { phase: 'Bound' } });
    t.same((await read(volume)).spec.csi, volume.spec.csi);
  });

  await t.test('a StatefulSet that was torn down gets its retained disk back', async (t) => {
    await lab.namespace('db');
    const claimRef = { namespace: 'db', name: 'data-db-0' };
    const volume = await admin.create(csiVolume('kept', { persistentVolumeReclaimPolicy: 'Retain', claimRef }));
    const spec = {
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim().spec }],
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    };
    const set = await admin.create(workload('StatefulSet', { namespace: 'db', name: 'db' }, { spec }));
    const pvc = claim('db', 'data-db-0');
    await until('the PVC to be bound', async () => (await read(pvc)).status.phase === 'Bound');
    const file = join(scratch(), 'db.json');
    const down = await operate(lab, [
      'teardown',
      'statefulset/db',
      'pvc/data-db-0',
      '-n',
      'db',
      '--backup',
      file,
      '-y',
    ]);
    t.equal(down.code, 0, down.output);
    await until('the PV to be released', async () => (await read(volume)).status.phase === 'Released');

    const result = await restore(file);
    t.equal(result.code, 0, result.output);
    const [newClaim, newSet, sameVolume] = await Promise.all([pvc, set, volume].map(read));
    t.match(newClaim, { spec: { volumeName: 'kept' }, status: { phase: 'Bound' } });
    t.same([sameVolume.metadata.uid, sameVolume.spec.claimRef.uid], [volume.metadata.uid, newClaim.metadata.uid]);
    t.same(
      newClaim.metadata.ownerReferences.map(({ uid }) => uid),
      [newSet.metadata.uid],
    );
    t.equal(newSet.spec.replicas, 1, 'as it was before the teardown scaled it down');
    t.notOk(result.json.steps.flatMap(({ written }) => written).some(({ kind }) => kind === 'Pod'));
  });

  await t.test('a PV that is not free is never taken, and a PVC whose disk is gone says so', async (t) => {
    await lab.namespace('disks');
    const bound = (name) =>
      claim('disks', name, {
        metadata: { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
        spec: { volumeName: name },
      });
    const volumeOf = (name, policy, holder = name) =>
      csiVolume(name, {
        persistentVolumeReclaimPolicy: policy,
        claimRef: { namespace: 'disks', name: holder, uid: 'old' },
      });
    await admin.create(volumeOf('taken', 'Retain', 'another'));
    await admin.create(volumeOf('doomed', 'Delete'));
    const twin = { ...volumeOf('taken', 'Retain', 'twin'), metadata: { name: 'twin' } };
    const writes = watchWrites(lab);
    const refused = await restore(backupOf([bound('taken'), bound('doomed'), twin]));
    t.same([refused.code, codesOf(refused), writes()], [1, ['volume-taken', 'volume-not-retained', 'disk-taken'], []]);

    const file = backupOf([bound('lost'), volumeOf('lost', 'Delete'), bound('static'), volumeOf('static', 'Retain')]);
    const result = await restore(file);
    t.match(result, { code: 0, stdout: /EMPTY disk, because PV lost is gone/ });
    t.same(
      [(await read(bound('lost'))).spec.volumeName, await admin.find('PersistentVolume', 'lost')],
      [undefined, undefined],
    );
    t.match(await read(bound('static')), { spec: { volumeName: 'static' }, status: { phase: 'Bound' } });
  });

  await t.test('it starts no second copy of a pod that writes to a PVC', async (t) => {
    await lab.namespace('copy');
    const app = workload('Deployment', { namespace: 'copy', name: 'app', spec: usingClaim('data') });
    const old = pod('copy', 'app-old', {
      metadata: { labels: { app: 'app' } },
      spec: { nodeName: 'cut-off', ...usingClaim('data') },
    });
    await admin.delete(await admin.create(old));
    const file = backupOf([app]);
    t.same(codesOf(await restore(file)), ['second-copy']);
    await admin.delete(old, { gracePeriodSeconds: 0 });
    if (!NO_TERMINAL) {
      const meanwhile = () => admin.create(pod('copy', 'rescue', { spec: usingClaim('data') }));
      t.same(codesOf(await atPrompt(lab, ['restore', file, '-ojson'], { meanwhile })), ['second-copy']);
    }
    t.notOk(await read(app));
  });

  await t.test('a Service keeps its addresses if they are free, and says so if not', async (t) => {
    await lab.namespace('net');
    const service = (name) => ({
      kind: 'Service',
      metadata: { namespace: 'net', name },
      spec: { type: 'NodePort', ports: [{ port: 80 }] },
    });
    const [free, other] = [await admin.create(service('free')), await admin.create(service('other'))];
    await admin.delete(free);
    const { code, json } = await restore(backupOf([free, { ...other, metadata: { namespace: 'net', name: 'moved' } }]));
    t.match([code, json.warnings], [0, { length: 1, 0: /net\/moved has a new cluster IP.*new node port/ }]);
    t.strictSame((await read(free)).spec, free.spec);
    t.not((await read(service('moved'))).spec.clusterIP, other.spec.clusterIP);
  });

  await t.test('it overwrites nothing, drops an owner that is gone, and yields to a controller', async (t) => {
    await lab.namespace('race');
    const proxy = await LabProxy.start(lab);
    t.teardown(() => proxy.stop());
    const plain = { metadata: { finalizers: [] } };
    const there = await admin.create(make('race', 'there', { ...plain, spec: { size: 2 } }));
    const ownerReferences = ['there', 'gone'].map((name) => ({ ...referenceTo(there), name, uid: `old-${name}` }));
    const child = make('race', 'child', { metadata: { ownerReferences } });
    const first = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'race', name: 'first' },
      data: { by: 'backup' },
    };
    const gadget = gadgets.make('race', 'g', { status: { phase: 'Deleting', externalId: 'vol-1' } });
    const file = backupOf([make('race', 'there', { spec: { size: 1 } }), child, first, gadget]);
    const [result] = await Promise.all([
      operate(lab, ['restore', file, '-y', '-ojson'], { kubeconfig: proxy.kubeconfig('alice') }),
      proxy.before(
        ({ method, path }) => method === 'POST' && path.endsWith('/configmaps'),
        () => admin.create({ ...first, data: { by: 'controller' } }),
      ),
      proxy.before(
        ({ path }) => path.endsWith('/g/status'),
        () => admin.setStatus(gadget, { phase: 'Creating' }),
      ),
    ]);
    t.match(result, { code: 0, stdout: /without the owner widget.acme.example.com\/gone/ });
    t.match(result.json.steps[0].leftAlone, [{ name: 'first', reason: { code: 'exists' } }]);
    t.strictSame(await read(there), there);
    t.same((await read(first)).data, { by: 'controller' });
    t.same((await read(child)).metadata.ownerReferences, [referenceTo(there)]);
    t.same((await read(gadget)).status, { phase: 'Creating', externalId: 'vol-1' });
  });

  await t.test('killed after each write, it still ends with status and owners', async (t) => {
    await lab.namespace('killed');
    const gadget = gadgets.make('killed', 'g', { status: { id: 7 } });
    const ownerReferences = [{ ...referenceTo(gadget), uid: 'old-g' }];
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'killed', name: 's', ownerReferences } };
    const { code, kills, output } = await killedAfterEachWrite(lab, ['restore', backupOf([gadget, secret]), '--yes']);
    t.same([code, kills >= 3], [0, true], output);
    const [owner, owned] = await Promise.all([gadget, secret].map(read));
    t.same([owner.status, owned.metadata.ownerReferences], [{ id: 7 }, [referenceTo(owner)]]);
    t.same([owner.metadata.annotations, owned.metadata.annotations], [undefined, undefined]);
  });

  await t.test('a backup of 0.1.0 restores, also as PowerShell saves it', async (t) => {
    const file = join(scratch(), 'utf16.json');
    writeFileSync(file, Buffer.from(`\ufeff${readFileSync(OLD_BACKUP, 'utf8').replaceAll('\n', '\r\n')}`, 'utf16le'));
    const result = await restore(file);
    t.equal(result.code, 0, result.output);
    const parent = await read(make('old-shop', 'parent'));
    t.match(parent, { spec: { size: 3 }, status: { phase: 'Ready' }, metadata: { finalizers: [FINALIZER] } });
    t.match(await admin.find('ConfigMap', 'settings', 'old-shop'), {
      metadata: { ownerReferences: [referenceTo(parent)] },
    });
    t.ok(await admin.find('Job', 'migrate', 'old-shop'));
  });

  await t.test('a CRD comes back before its instances', async (t) => {
    const things = await defineKind(lab, 'Thing', 'things.example.com');
    const thing = things.make('default', 'one');
    const file = backupOf([thing, things.crd]);
    await admin.delete(things.crd);
    await gone(things.crd);
    await until('discovery', async () => (await admin.call('GET', '/apis/things.example.com/v1')).status === 404);
    t.same(codesOf(await restore(backupOf([thing]))), ['type-missing']);
    t.match(await restore(file), { code: 0 });
    t.ok(await read(thing));
  });

  await t.test('a bad file, a closed namespace or a missing RBAC rule stops it before any write', async (t) => {
    const text = readFileSync(OLD_BACKUP, 'utf8');
    await lab.namespace('closing');
    const held = await admin.create(make('closing', 'held'));
    await admin.delete({ kind: 'Namespace', metadata: { name: 'closing' } });
    const writes = watchWrites(lab);
    for (const [content, stderr] of [
      [text.slice(0, text.length / 2), /truncated/],
      [JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [pod('default', 'foreign')] }), /item 1 has no valid/],
    ]) {
      const file = join(scratch(), 'bad.json');
      writeFileSync(file, content);
      t.match(await restore(file), { code: 2, stderr });
    }
    t.match(await restore(OLD_BACKUP, '-n', 'other'), { code: 2, stderr: /leave out -n/ });
    const refused = await restore(
      backupOf([held, make('closing', 'new'), make('nowhere', 'new'), make('default', 'fine')]),
    );
    t.same([refused.code, codesOf(refused)], [1, ['namespace-terminating', 'namespace-missing']]);
    t.same(writes(), []);
    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create'] }]);
    const gadget = gadgets.make('default', 'bobs', { status: { id: 1 } });
    const asBob = await operate(lab, ['restore', backupOf([gadget]), '-y'], { kubeconfig: lab.kubeconfig('bob') });
    t.match(asBob, { code: 2, stderr: /RBAC does not let you update gadgets/ });
    t.notOk(await read(gadget));
  });

  await t.test('whichever request fails, it restores everything or says what failed', async (t) => {
    const scene = async (id) => {
      await lab.namespace(id);
      const claimRef = { namespace: id, name: 'data', uid: 'old' };
      await admin.create(csiVolume(id, { persistentVolumeReclaimPolicy: 'Retain', claimRef }));
      const gadget = gadgets.make(id, 'g', { status: { id: 7 } });
      const owner = await admin.create(make(id, 'owner'));
      const ownerReferences = [referenceTo(owner), { ...referenceTo(gadget), uid: 'old-g' }];
      const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
      const pvc = claim(id, 'data', { metadata: { ownerReferences, annotations }, spec: { volumeName: id } });
      const app = workload('Deployment', { namespace: id, name: 'app', spec: usingClaim('data') });
      return { args: ['restore', backupOf([gadget, pvc, app]), '--yes', '-ojson'], gadget, pvc, app };
    };
    for await (const { label, result, scene: made } of eachFault(lab, scene, { sample: 6 })) {
      if (result.code !== 0) {
        t.match(result, { code: 2, stderr: /forbidden|leader changed|Timeout/ }, label);
        t.match(await operate(lab, made.args), { code: 0 }, 'and the next run goes on');
      }
      const [gadget, pvc, app] = await Promise.all([made.gadget, made.pvc, made.app].map(read));
      const state = [gadget.status, pvc.spec.volumeName, pvc.metadata.ownerReferences.length, Boolean(app)];
      t.same(state, [{ id: 7 }, made.id, 2, true], label);
    }
  });
});
