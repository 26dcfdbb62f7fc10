import { delimiter, dirname } from 'node:path';
import { Command } from 'commander';
import t from 'tap';
import { complete } from '#src/cli/complete.js';
import { csiVolume, DRIVER } from '#test/lab/attacher.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { eachFault } from '#test/lab/faults.js';
import { operate, watchWrites } from '#test/lab/operations.js';
import { startWebhook } from '#test/lab/webhook.js';
import { graceguard } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { claim, workload } from '#test/support/objects.js';
import { run } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const RULE = '[delete-destroys-data]';

function ownedBy({ apiVersion, kind, metadata: { name, uid } }) {
  return { ownerReferences: [{ apiVersion, kind, name, uid }] };
}

t.test('impact, and the rule that shares its model', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ audit: true });
  const { admin } = lab;
  const server = await startWebhook(lab, { policy: { mode: 'enforce' } });
  t.teardown(() => Promise.all([server.stop(), lab.stop()]));
  const impact = (words, as = 'alice') =>
    operate(lab, ['impact', ...words.split(' ')], { kubeconfig: lab.kubeconfig(as) });
  const policyOf = async (name) => (await admin.find('PersistentVolume', name)).spec.persistentVolumeReclaimPolicy;
  const paste = (command) => {
    const PATH = [dirname(findProgram('kubectl')), process.env.PATH].join(delimiter);
    return run('/bin/sh', ['-c', command], { env: { PATH, HOME: lab.dir, KUBECONFIG: lab.kubeconfig('alice') } });
  };

  async function addDisk(namespace, name, owner) {
    const volumeName = `pv-${name}`;
    await admin.create(csiVolume(volumeName, { persistentVolumeReclaimPolicy: 'Delete' }));
    const metadata = owner ? ownedBy(owner) : {};
    return admin.create(claim(namespace, name, { metadata, spec: { volumeName } }));
  }

  const widgets = await defineKind(lab, 'Widget', 'acme.example');
  await lab.namespace('shop');
  const widget = await admin.create(widgets.make('shop', 'ledger'));
  const db = await admin.create(
    workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 0 }, { metadata: ownedBy(widget) }),
  );
  const data = await addDisk('shop', 'data', db);
  await addDisk('shop', 'loose');

  await t.test('it follows owners to a disk, and writes nothing', async (t) => {
    const writes = watchWrites(lab);
    const { code, json } = await impact('widget/ledger -n shop -ojson');
    t.equal(code, 1);
    t.same(Object.keys(json), ['impact']);
    t.match(json.impact.disks, [
      {
        persistentVolume: 'pv-data',
        claim: { name: 'data' },
        driver: DRIVER,
        handle: 'pv-data',
        via: data.metadata.uid,
      },
    ]);
    t.same([json.impact.disks.length, json.impact.gaps], [1, []]);
    const via = Object.fromEntries(json.impact.objects.map(({ name, via }) => [name, via]));
    t.same([via.ledger, via.db, via.data], [undefined, widget.metadata.uid, db.metadata.uid]);
    t.match(await impact('widget ledger -n shop --cascade=orphan'), { code: 0, stdout: /no disk/ });
    t.match(await impact('crd/widgets.acme.example'), { code: 1, stdout: /1 disk.*pv-data.*shop\/ledger/s });
    t.same(writes(), []);
  });

  await t.test('what kubectl saved gives the same disks, to impact and to check', async (t) => {
    const saved = await lab.kubectl('get ns,pv,pvc,sts,widgets -A -o yaml');
    const state = fileOf(saved.stdout, 'state.yaml');
    const offline = await graceguard(['impact', 'ns/shop', '--state', state, '-ojson']);
    const { disks } = (await impact('ns/shop -ojson')).json.impact;
    t.equal(disks.length, 2);
    t.same([offline.code, JSON.parse(offline.stdout).impact.disks], [1, disks]);
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });
    const checked = await graceguard(['check', '--delete', '-', '--state', state, '-ojson'], { input });
    const [{ message, fix }] = JSON.parse(checked.stdout).findings;
    t.match((await lab.kubectl('delete ns shop --dry-run=server')).stderr, `${RULE} ${message} ${fix}`);
  });

  await t.test('a mistyped type, name or namespace exits 2 with a near name', async (t) => {
    const cases = {
      'widgte/ledger -n shop': /no type "widgte".*"widget"/,
      'widget/legder -n shop': /legder.*not found; did you mean "ledger"/,
      'widget/ledger -n shpo': /namespace shpo was not found; did you mean "shop"/,
      'widget/ledger': /in namespace default was not found.* in namespace shop/,
    };
    for (const [words, stderr] of Object.entries(cases)) t.match(await impact(words), { code: 2, stderr }, words);
  });

  await t.test('a forbidden read is named, and is exit code 0 only if it cannot hide a disk', async (t) => {
    const allow = (apiGroups, resources) => lab.grant('bob', [{ apiGroups, resources, verbs: ['get', 'list'] }]);
    t.match(await impact('sts/db -n shop', 'bob'), { code: 2, stderr: /cannot read statefulset\/db.*forbidden/ });
    await allow(['apps', 'acme.example'], ['*']);
    const blind = await impact('sts/db -n shop -ojson', 'bob');
    t.equal(blind.code, 1);
    t.match(
      blind.json.impact.gaps.filter(({ hidesDisk }) => hidesDisk),
      [{ resource: 'persistentvolumeclaims', namespace: 'shop', code: 'forbidden' }],
    );
    await allow([''], ['persistentvolumeclaims']);
    t.match(await impact('sts/db -n shop', 'bob'), { code: 1, stdout: /may destroy 1 disk.*patch pv pv-data/s });
    await admin.create(workload('Deployment', { namespace: 'shop', name: 'web', replicas: 0 }));
    t.match(await impact('deploy/web -n shop', 'bob'), { code: 0, stdout: /no disk.*forbidden/s });
  });

  await t.test('with any request failing, it still shows the disk or names the gap', async (t) => {
    const args = ['impact', 'widget/ledger', '-n', 'shop', '-ojson'];
    const check = ({ label, result: { code, json, stderr }, baseline }) => {
      if (!json)
        return t.match({ code, stderr }, { code: 2, stderr: /forbidden|Internal error|Timeout|answer/ }, label);
      const { disks, gaps } = json.impact;
      t.equal(code, 1, label);
      t.ok(disks[0]?.persistentVolume === 'pv-data' || gaps.some(({ hidesDisk }) => hidesDisk), label);
      if (gaps.length === 0) t.same(json, baseline.json, label);
    };
    const only = ({ path }) => /persistentvolume|statefulsets|widgets/.test(path);
    for await (const trial of eachFault(lab, args, { only, sample: 4 })) check(trial);
    for await (const trial of eachFault(lab, args, { only: (request) => !only(request), sample: 4 })) check(trial);
  });

  await t.test('completion offers types, and then their names', async (t) => {
    const offered = (word) => complete(new Command(), ['impact', '--kubeconfig', lab.kubeconfig(), '-n', 'shop', word]);
    t.equal(await offered('widg'), 'widget.acme.example/\n:6');
    t.equal(await offered('pvc/d'), 'pvc/data\n:4');
  });

  await t.test("with the chart's RBAC, the webhook names the disks of an owner and of a CRD", async (t) => {
    const warning = async (words) => (await lab.kubectl(`delete ${words} --dry-run=server`)).stderr;
    const namesDisk = /\[delete-destroys-data\] .*1 disk.*shop\/data.*patch pv pv-data/s;
    t.match(await warning('sts db -n shop'), namesDisk);
    t.match(await warning('crd widgets.acme.example'), namesDisk);
    for (const words of ['sts db -n shop --cascade=orphan', 'pvc data -n shop', 'deploy web -n shop'])
      t.notMatch(await warning(words), RULE, words);
  });

  await t.test('the command that impact prints keeps that disk', async (t) => {
    const { stdout } = await impact('sts/db -n shop');
    t.match(await paste(/kubectl patch .*/.exec(stdout)[0]), { code: 0 });
    t.same([await policyOf('pv-data'), await policyOf('pv-loose')], ['Retain', 'Delete']);
    t.match(await impact('sts/db -n shop'), { code: 0 });
  });

  await t.test('a namespace with many disks costs few reads, and one command keeps them all', async (t) => {
    await lab.namespace('many');
    const names = Array.from({ length: 40 }, (_, index) => `many-${index}`);
    await Promise.all(names.map((name) => addDisk('many', name)));
    const calls = () => lab.auditLog().filter(({ userAgent }) => userAgent === 'graceguard').length;
    const before = calls();
    const { stderr } = await lab.kubectl('delete ns many --dry-run=server');
    t.match(stderr, /destroys 40 disks/);
    t.ok(calls() > before && calls() - before <= 32, `${calls() - before} requests`);
    t.match(await paste(/kubectl -n many .*/.exec(stderr)[0]), { code: 0 });
    t.same(new Set(await Promise.all(names.map((name) => policyOf(`pv-${name}`)))), new Set(['Retain']));
    t.notMatch((await lab.kubectl('delete ns many --dry-run=server')).stderr, RULE);
  });

  await t.test('kubectl delete namespace warns once, and the cascade is not judged', async (t) => {
    const from = server.logs.length;
    t.match(await lab.kubectl('delete ns shop --wait=false'), { code: 0, stderr: /shop\/loose.*patch pv pv-loose/s });
    await until('the PVC to go', async () => !(await admin.find('PersistentVolumeClaim', 'loose', 'shop')));
    t.same(
      server.decisions(from).map(({ kind, user }) => `${kind} ${user}`),
      ['Namespace alice'],
    );
  });
});
