import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { csiVolume } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { FakeNode, markRunning, playKubelet, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { journal, killedAfterEachWrite, operate, paste, watchWrites } from '#test/lab/operations.js';
import { installOperator } from '#test/lab/operator.js';
import { LabProxy } from '#test/lab/proxy.js';
import { startWebhook } from '#test/lab/webhook.js';
import { writePolicy } from '#test/support/cli.js';
import { claim, workload } from '#test/support/objects.js';
import { scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const NO_ALIASES =
  process.platform === 'linux' ? undefined : "the operator's webhook needs all of 127.0.0.0/8 on loopback";
const TEMPLATES = { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim().spec }] };

t.test('teardown, with the webhook enforcing', { skip: missing() ?? NO_ALIASES }, async (t) => {
  const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS, audit: true });
  const { admin } = lab;
  const server = await startWebhook(lab, { policy: { mode: 'enforce' } });
  const [worker, dead, slow] = await Promise.all(['worker', 'dead', 'slow'].map((name) => FakeNode.create(lab, name)));
  const stopKubelet = playKubelet(lab, ['worker']);
  const proxy = await LabProxy.start(lab);
  t.teardown(async () => {
    await Promise.all([stopKubelet(), worker.stop(), slow.stop(), server.stop(), proxy.stop()]);
    await lab.stop();
  });
  const teardown = (args, options) => operate(lab, ['teardown', ...args], options);
  const fileOf = (objects) => {
    const file = join(scratch(), 'app.yaml');
    const manifest = ({ apiVersion, kind, metadata: { name, namespace, annotations } }) =>
      stringify({ apiVersion, kind, metadata: { name, namespace, annotations } });
    writeFileSync(file, objects.map(manifest).join('---\n'));
    return file;
  };

  /** A StatefulSet with its Secret and Service, and a claim for each pod. */
  async function database(namespace, { nodeName = 'worker', more = {} } = {}) {
    await lab.namespace(namespace);
    const metadata = { namespace, name: 'db' };
    const objects = [
      await admin.create({ kind: 'Secret', metadata, stringData: { password: 'hunter2' } }),
      await admin.create({ kind: 'Service', metadata, spec: { clusterIP: 'None' } }),
      await admin.create(
        workload('StatefulSet', { ...metadata, replicas: 2, spec: { nodeName } }, { spec: { ...TEMPLATES, ...more } }),
      ),
    ];
    const pods = await until('its pods', async () => {
      const all = await admin.list('Pod', namespace);
      return all.length === 2 && all;
    });
    for (const pod of pods) await markRunning(admin, pod);
    return objects;
  }

  async function application(t, namespace) {
    const objects = await database(namespace);
    const group = `${namespace}.example.com`;
    const { crd, make } = await defineKind(lab, 'Widget', group);
    const widgets = await Promise.all(['a', 'b'].map((name) => admin.create(make(namespace, name))));
    const operator = await installOperator(lab, { namespace, group, nodeName: 'worker' });
    t.teardown(operator.stop);
    return [crd, ...objects, ...operator.objects, ...widgets];
  }

  await t.test('a plain delete of the namespace hangs', async (t) => {
    const objects = await application(t, 'plain');
    const deployment = objects.find(({ kind }) => kind === 'Deployment');
    await lab.kubectl('delete namespace plain --wait=false');
    await until('the namespace controller to give up on the widgets', async () => {
      const { status } = await admin.find('Namespace', 'plain');
      const stuck = status.conditions?.some(
        ({ type, status }) => /ContentFailure|FinalizersRemaining/.test(type) && status === 'True',
      );
      return (
        stuck &&
        !(await admin.find('Deployment', deployment.metadata.name, 'plain')) &&
        (await admin.list('Pod', 'plain')).length === 0
      );
    });
    const { code, json } = await teardown(['namespace/plain', '--yes', '-ojson']);
    t.match({ code, ...json }, { code: 1, result: 'refused' }, 'and teardown does not pretend that it can finish it');
    t.match(
      json.reasons.find(({ code }) => code === 'controller-gone').command,
      /graceguard resolve namespace\/plain --finalizer plain.example.com\/cleanup/,
    );
  });

  await t.test('the same application goes whole, in order, and each write has its Event', async (t) => {
    await application(t, 'shop');
    await admin.create(
      csiVolume('disk', { persistentVolumeReclaimPolicy: 'Delete', claimRef: { namespace: 'shop', name: 'spare' } }),
    );
    await admin.create(claim('shop', 'spare', { spec: { volumeName: 'disk' } }));
    const writes = watchWrites(lab);
    const dry = await teardown(['namespace/shop', '--dry-run']);
    t.match(dry, {
      code: 0,
      stdout:
        /Cluster: context lab.*PVC shop\/spare \(PV disk.*patch pv disk .*Retain.*widgets-shop is deleted too.*Dry run/s,
    });
    t.match(await teardown(['namespace/shop', '--yes', '--mode=audit']), { code: 0, stderr: /audit mode/ });
    t.match(await teardown(['namespace/shop']), { code: 2, stderr: /no terminal.*--yes/ });
    t.same(writes(), [], 'none of those wrote anything');

    const from = server.logs.length;
    t.match(await teardown(['namespace/shop', '--yes']), { code: 0, stdout: /Torn down/ });
    const order = writes({ events: false }).map((line) =>
      line.replace(/^(delete (widgets|persistentvolumeclaims)) .*/, '$1'),
    );
    t.same(
      [...new Set(order)],
      [
        'delete widgets',
        'delete validatingwebhookconfigurations widgets-shop',
        'patch statefulsets/scale db',
        'delete statefulsets db',
        'delete deployments widget-operator',
        'delete persistentvolumeclaims',
        'delete namespaces shop',
      ],
    );
    t.notOk(await admin.find('Namespace', 'shop'));
    t.same(
      server.decisions(from).filter(({ user, findings, dryRun }) => user === 'alice' && !dryRun && findings.length > 0),
      [],
      'our webhook had nothing to say',
    );
    const events = await journal(lab, 'Teardown');
    t.equal(events.length, order.length);
    t.ok(events.includes('graceguard teardown, run by alice, scaled statefulset/db from 2 to 0.'));
    t.match(await teardown(['namespace/shop', '--yes', '--ignore-not-found']), {
      code: 0,
      stdout: /treated as already deleted: namespace shop/,
    });
  });

  await t.test('killed after each write, it ends the same; from a file, the claims stay', async (t) => {
    const objects = await application(t, 'filed');
    const writes = watchWrites(lab);
    const { code, kills, output } = await killedAfterEachWrite(lab, ['teardown', '-f', fileOf(objects), '--yes']);
    t.equal(code, 0, output);
    t.ok(kills >= 6, `${kills} kills`);
    for (const object of objects) t.equal((await admin.call('GET', admin.path(object))).status, 404, object.kind);
    t.same(
      (await admin.list('PersistentVolumeClaim', 'filed')).map(({ metadata }) => metadata.name),
      ['data-db-0', 'data-db-1'],
    );
    const at = (line) => writes().indexOf(line);
    t.ok(at('delete deployments widget-operator') < at('delete secrets db'));
    t.match(writes({ events: false }).at(-1), /^delete customresourcedefinitions/);
  });

  await t.test('with a pod on a dead node it deletes nothing, and says why', async (t) => {
    const objects = await database('stranded', { nodeName: 'dead' });
    await dead.silence();
    const writes = watchWrites(lab);
    for (const args of [['namespace/stranded'], ['-f', fileOf(objects)]])
      t.match(await teardown([...args, '--yes']), {
        code: 1,
        stdout:
          /Refused.*2 pods .*would hang: node dead last renewed its lease.*kubectl graceguard recover dead --powered-off/s,
      });
    t.same(writes(), []);
  });

  await t.test(
    'at a timeout it says why; a second run still waits for the pods of what the first deleted',
    async (t) => {
      await lab.namespace('lingering');
      const metadata = { namespace: 'lingering', name: 'web' };
      await admin.create({ kind: 'Secret', metadata });
      await admin.create(
        workload('Deployment', { ...metadata, spec: { nodeName: 'slow', terminationGracePeriodSeconds: 3600 } }),
      );
      const pod = await markRunning(
        admin,
        await until('its pod', async () => (await admin.list('Pod', 'lingering'))[0]),
      );
      const first = await teardown(['deploy/web', 'secret/web', '-n', 'lingering', '--yes', '--timeout=3s']);
      t.match(first, { code: 1, stdout: /Timed out in step 1.*within-grace/s });
      const [resume] = /kubectl graceguard teardown .*/.exec(first.stdout);
      t.match(resume, /deploy\/web secret\/web .*--ignore-not-found --kubeconfig/);
      t.match(await paste(resume), { code: 1, stdout: /Timed out in step 1.*within-grace/s });
      t.ok(await admin.find('Secret', 'web', 'lingering'));
      await admin.delete(pod, { gracePeriodSeconds: 0 });
      t.match(await paste(resume.replace('3s', '2m')), { code: 0 });
      t.notOk(await admin.find('Secret', 'web', 'lingering'));
    },
  );

  await t.test('claims go only when they are named', async (t) => {
    await database('scaled', { more: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } } });
    const writes = watchWrites(lab);
    t.match(await teardown(['sts/db', '-n', 'scaled', '--yes']), {
      code: 0,
      stdout: /PVCs that stay.*not scaled to 0 first/s,
    });
    t.same(writes({ events: false }), ['delete statefulsets db']);
    t.equal(
      (await admin.list('PersistentVolumeClaim', 'scaled')).filter(({ metadata }) => !metadata.deletionTimestamp)
        .length,
      2,
    );

    await database('owned', { more: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } } });
    for (const name of ['data-db-0', 'data-db-1']) {
      const claimRef = { namespace: 'owned', name };
      await admin.create(csiVolume(name, { persistentVolumeReclaimPolicy: 'Delete', claimRef }));
      await admin.patch({ kind: 'PersistentVolumeClaim', metadata: claimRef }, { spec: { volumeName: name } });
    }
    const args = ['sts/db', '-n', 'owned', '--yes'];
    t.match(await teardown(args), {
      code: 1,
      stdout: /patch sts db.*add pvc\/data-db-0 pvc\/data-db-1 .*patch pv data-db-0 data-db-1/s,
    });
    t.match((await teardown(['pvc/data-db-0', '-n', 'owned', '--yes', '-ojson'])).json.reasons, [
      { code: 'in-use', text: /pod db-0/ },
    ]);
    t.match(await teardown(['pod/db-0', '-n', 'owned', '--yes']), {
      code: 1,
      stdout: /created again by its owner. Add statefulset\/db/,
    });
    t.match(await teardown([...args, 'pvc/data-db-0', 'pvc/data-db-1']), { code: 0 });
    await until('the claims to go', async () => (await admin.list('PersistentVolumeClaim', 'owned')).length === 0);
  });

  await t.test('what is put back or replaced is named, and left alone with what it needs', async (t) => {
    const [secret, , set] = await database('gitops');
    await admin.patch(set, { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } } });
    const args = ['sts/db', 'secret/db', '-n', 'gitops', '--yes'];
    const options = { kubeconfig: proxy.kubeconfig('alice') };
    const scaledUp = proxy.before(
      ({ method, path }) => method === 'POST' && path.endsWith('/events'),
      () => admin.patch(set, { spec: { replicas: 2 } }),
    );
    t.match(await teardown(args, options), {
      code: 1,
      stdout: /Flux Kustomization apps may create the objects again.*was scaled up again by Flux Kustomization apps/s,
    });
    await scaledUp;
    t.ok(await admin.find('Secret', 'db', 'gitops'));

    const replaced = proxy.before(
      ({ method, path }) => method === 'DELETE' && path.endsWith('/secrets/db'),
      async () => {
        await admin.delete(secret);
        await admin.create({ kind: 'Secret', metadata: { namespace: 'gitops', name: 'db' } });
      },
    );
    t.match(await teardown(args, options), {
      code: 0,
      stdout: /Left alone:\n {2}secret gitops\/db: It was created again/,
    });
    await replaced;
    t.ok(await admin.find('Secret', 'db', 'gitops'));
  });

  await t.test(
    "a file's CRD does not take other namespaces' objects, and the repair for a gone controller works",
    async (t) => {
      const { crd, make } = await defineKind(lab, 'Gear', 'gone.example.org');
      await Promise.all(['mine', 'theirs'].map((name) => lab.namespace(name)));
      const own = await Promise.all(['a', 'b'].map((name) => admin.create(make('mine', name))));
      await admin.create(make('theirs', 'c', { metadata: { finalizers: [] } }));
      const args = ['-f', fileOf([crd, ...own]), '--yes', '-ojson'];
      const { reasons } = (await teardown(args)).json;
      t.same(
        reasons.map(({ code }) => code),
        ['instances-not-named', 'controller-gone'],
      );
      t.equal(reasons[1].command, undefined, 'no kubectl delete is suggested while the teardown takes too much');
      args.push(`crd/${crd.metadata.name}`);
      const [{ command }] = (await teardown(args)).json.reasons;
      t.match(command, /resolve gear.gone.example.org\/a .*--skip-cleanup/);
      // resolve waits until they count as stuck.
      const flags = ['--policy', writePolicy({ watchdog: { stuckAfter: '1s' } })];
      t.match(await paste(command, { flags }), { code: 0 });
      t.match((await teardown(args)).json, {
        result: 'done',
        impact: { objects: [{ name: crd.metadata.name }, { name: 'c', via: crd.metadata.uid }] },
      });
    },
  );

  await t.test('a missing right is found before the first write', async (t) => {
    const objects = await database('guarded');
    await lab.grant('bob', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
      {
        apiGroups: ['', 'apps'],
        resources: ['events', 'services', 'statefulsets', 'statefulsets/scale'],
        verbs: ['*'],
      },
    ]);
    const writes = watchWrites(lab, 'bob');
    const result = await teardown(['-f', fileOf(objects), '--yes'], { kubeconfig: lab.kubeconfig('bob') });
    t.match(result, { code: 2, stderr: /RBAC does not let you delete secrets\/db in guarded/ });
    t.same(writes(), []);
  });

  await t.test('bad input names its cause, and a chart can keep an object', async (t) => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'guarded', name: 'db' } };
    const kept = { ...secret, metadata: { ...secret.metadata, annotations: { 'helm.sh/resource-policy': 'keep' } } };
    const writes = watchWrites(lab);
    // biome-ignore format: a table reads best with one row to a line
    const cases = [
      [[], undefined, 2, /name what to tear down/],
      [['shop'], undefined, 2, /"shop" is not TYPE\/NAME/],
      [['statefulst/db'], undefined, 2, /the nearest is "statefulset"/],
      [['-f', '-'], '', 2, /contains no Kubernetes object/],
      [['-f', '-'], 'apiVersion: v1\nkind: Secret\nmetadata: {generateName: a}', 2, /:1: an object needs an apiVersion, a kind and a name/],
      [['-f', '-'], 'apiVersion: apps/v1\nkind: StatefulSat\nmetadata: {name: a}', 2, /apps\/v1 has no kind StatefulSat/],
      [['-f', '-', '-n', 'other'], stringify(secret), 2, /:4: the object is in namespace guarded, but -n says other/],
      [['-f', '-', '-n', 'other', '--other-namespaces', '--dry-run'], stringify(secret), 0, /delete secret db/],
      [['-f', '-', 'namespace/guarded'], stringify(kept), 1, /resource-policy keeps secret guarded\/db.*with namespace guarded/],
      [['secret/db', '--backup', '-'], undefined, 2, /--backup needs the name of a new file/],
      [['namespace/default'], undefined, 1, /belongs to Kubernetes/],
      [['node/worker'], undefined, 1, /does not delete a Node/],
      [['-f', '-'], stringify(kept), 0, /Kept, as helm.sh\/resource-policy asks: secret guarded\/db/],
    ];
    for (const [args, input, code, output] of cases)
      t.match(await teardown([...args, '--yes'], { input }), { code, output }, String(output));
    t.same(writes(), []);
  });
});
