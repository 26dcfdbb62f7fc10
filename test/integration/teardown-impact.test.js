// teardown destroys no disk unseen. No operator runs here: the vendors' objects are stand-ins with their real fields.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { csiVolume, DRIVER } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { eachFault } from '#test/lab/faults.js';
import { FakeNode, markRunning, playKubelet, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { atPrompt, NO_TERMINAL, operate, paste, watchWrites } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { MAIN } from '#test/support/cli.js';
import { claim, merged, pod, usingClaim, workload } from '#test/support/objects.js';
import { scratch, start } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const HOLD = { metadata: { annotations: { 'graceguard.dev/hold': 'audit' } } };
const RBAC = 'rbac.authorization.k8s.io/v1';

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
});
const plain = (kind, namespace, name, more = {}) =>
  merged({ apiVersion: 'v1', kind, metadata: { namespace, name } }, more);
const manifestOf = (objects) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
const codesOf = ({ json }) => json.reasons.map(({ code }) => code);
const reasonOf = ({ json }, wanted) => json.reasons.find(({ code }) => code === wanted);
const disksOf = ({ json }) => json.impact.disks.map(({ claim: { name } }) => name).sort();

t.test('teardown and what goes with a delete', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS, audit: true });
  const { admin } = lab;
  const worker = await FakeNode.create(lab, 'worker');
  const stopKubelet = playKubelet(lab, ['worker']);
  const proxy = await LabProxy.start(lab);
  t.teardown(async () => {
    await Promise.all([stopKubelet(), worker.stop(), proxy.stop()]);
    await lab.stop();
  });
  const teardown = (args, options) => operate(lab, ['teardown', ...args, '--yes', '-ojson'], options);
  const isIntact = async (object) => {
    const { status, body } = await admin.call('GET', admin.path(object));
    return status === 200 && !body.metadata.deletionTimestamp;
  };
  const podsIn = (namespace, amount) =>
    until(`${amount} pods in ${namespace}`, async () => {
      const pods = await admin.list('Pod', namespace);
      return pods.length === amount && pods;
    });

  /** A PVC that is bound to the PV `NAMESPACE-NAME`. */
  async function disk(namespace, name, more = {}, policy = 'Delete') {
    const volumeName = `${namespace}-${name}`;
    await admin.create(csiVolume(volumeName, { persistentVolumeReclaimPolicy: policy, claimRef: { namespace, name } }));
    return admin.create(claim(namespace, name, merged({ spec: { volumeName } }, more)));
  }

  /** Gives the CRD, and a function that creates an instance. */
  async function define(kind, group, { scope = 'Namespaced', more = {} } = {}) {
    const plural = `${kind.toLowerCase()}s`;
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const definition = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in' } },
      spec: { group, scope, names: { kind, plural }, versions: [{ name: 'v1', served: true, storage: true, schema }] },
    };
    const crd = await admin.create(merged(definition, more));
    await until(`${plural} to be served`, async () => {
      const { resources } = await admin.must('GET', `/apis/${group}/v1`);
      return resources.some(({ name }) => name === plural);
    });
    const create = (namespace, name, fields = {}) =>
      admin.create(merged({ apiVersion: `${group}/v1`, kind, metadata: { namespace, name } }, fields));
    return { crd, create };
  }

  /** Runs a teardown that must be refused for this reason, with no write. */
  async function refused(t, code, args, options) {
    const writes = watchWrites(lab, options?.user);
    const result = await teardown(args, options?.user ? { kubeconfig: lab.kubeconfig(options.user) } : options);
    t.match({ code: result.code, result: result.json?.result }, { code: 1, result: 'refused' }, result.stderr || code);
    t.ok(codesOf(result).includes(code), `${code} among ${codesOf(result)}`);
    t.same(writes(), []);
    return result;
  }

  await t.test('each request that fails leaves the result as it was, or is named, and destroys no disk', async (t) => {
    /** A ConfigMap that leads to a PVC through a Secret. */
    const arrange = (policy) => async (id) => {
      await lab.namespace(id);
      const owner = await admin.create(plain('ConfigMap', id, 'app'));
      const between = await admin.create(plain('Secret', id, 'between', ownedBy(owner)));
      const data = await disk(id, 'data', ownedBy(between), policy);
      const bystander = await disk(id, 'bystander');
      const service = await admin.create(plain('Service', id, 'app', { spec: { clusterIP: 'None' } }));
      const args = ['teardown', 'configmap/app', 'service/app', '-n', id, '--yes', '-ojson', '--timeout=1m'];
      return { args, owner, data, bystander, service };
    };
    const namesFault = ({ output }) => /forbidden|leader changed|Timeout|in time|no answer from/i.test(output);

    for await (const { label, result, baseline, scene } of eachFault(lab, arrange('Delete'), { sample: 6 })) {
      t.same(codesOf(baseline), ['claims-not-named']);
      const isSame = result.code === 1 && codesOf(result).includes('claims-not-named');
      t.ok(isSame || (result.code !== 0 && namesFault(result)), label, { output: result.output });
      t.ok((await isIntact(scene.owner)) && (await isIntact(scene.data)), `${label}: nothing was deleted`);
    }
    for await (const { label, result, baseline, scene } of eachFault(lab, arrange('Retain'), { sample: 6, hangs: 1 })) {
      t.equal(baseline.json.result, 'done');
      const isDone = !(await isIntact(scene.owner)) && !(await isIntact(scene.service));
      t.ok(result.code === 0 ? isDone : namesFault(result), label, { output: result.output });
      t.ok(await isIntact(scene.bystander), `${label}: the other PVC stays`);
    }
  });

  await t.test(
    'a PVC that is already Terminating goes with its pod, and the printed command keeps the disk',
    async (t) => {
      const namespace = await lab.namespace('held-open');
      const data = await disk(namespace, 'data');
      await admin.create(
        workload('Deployment', { namespace, name: 'db', spec: { nodeName: 'worker', ...usingClaim('data') } }),
      );
      await podsIn(namespace, 1);
      await admin.delete(data);
      const args = ['deploy/db', '-n', namespace];
      const result = await refused(t, 'claims-not-named', args);
      t.match(result.json.impact.disks, [
        {
          persistentVolume: 'held-open-data',
          claim: { namespace, name: 'data' },
          driver: DRIVER,
          via: data.metadata.uid,
        },
      ]);
      t.notMatch(result.json.notes.join(), /stay/);
      t.match(await paste(reasonOf(result, 'claims-not-named').command), { code: 0 });
      t.match(await teardown(args), { code: 0, json: { result: 'done' } });
      await until('the PVC to go', async () => !(await admin.find('PersistentVolumeClaim', 'data', namespace)));
      t.equal((await admin.find('PersistentVolume', 'held-open-data')).spec.persistentVolumeReclaimPolicy, 'Retain');
    },
  );

  await t.test('a cluster-scoped owner takes no Namespace, CRD or PVC unnamed', async (t) => {
    const owner = await admin.create({ apiVersion: RBAC, kind: 'ClusterRole', metadata: { name: 'owns-a-pvc' } });
    await disk(await lab.namespace('elsewhere'), 'data', ownedBy(owner));
    const byRole = await refused(t, 'claims-not-named', ['clusterrole/owns-a-pvc']);
    t.match(reasonOf(byRole, 'claims-not-named').text, 'elsewhere/pvc/data');
    t.match(await teardown(['clusterrole/owns-a-pvc', 'elsewhere/pvc/data']), { code: 0 });
    t.notOk(await admin.find('PersistentVolumeClaim', 'data', 'elsewhere'));

    const tenant = await (await define('Tenant', 'lab.example.com', { scope: 'Cluster' })).create(undefined, 'acme');
    await admin.create(plain('Namespace', undefined, 'acme', ownedBy(tenant)));
    await disk('acme', 'data');
    const { crd } = await define('Gadget', 'lab.example.com', { more: ownedBy(tenant) });
    const byTenant = await refused(t, 'namespace-not-named', ['tenant/acme']);
    t.same(codesOf(byTenant).sort(), ['claims-not-named', 'crd-not-named', 'namespace-not-named']);
    t.same(disksOf(byTenant), ['data']);
    const named = ['tenant/acme', 'namespace/acme', `crd/${crd.metadata.name}`, '--dry-run'];
    t.match(await teardown(named), { code: 0, json: { result: 'dry-run' } });
  });

  await t.test('a kind between the owner and its PVC that cannot be read is not taken as empty', async (t) => {
    const namespace = await lab.namespace('between');
    const owner = await admin.create(plain('ConfigMap', namespace, 'app'));
    await disk(namespace, 'data', ownedBy(await admin.create(plain('Secret', namespace, 'link', ownedBy(owner)))));
    const kubeconfig = proxy.kubeconfig('alice');
    for (const status of [403, 500]) {
      const stop = proxy.refuse(({ path }) => path.includes('/secrets'), status);
      const result = await refused(t, 'cannot-see', ['cm/app', '-n', namespace], { kubeconfig }).finally(stop);
      t.match(reasonOf(result, 'cannot-see').text, 'secrets');
    }
    const stopLists = proxy.refuse(({ path }) => path.endsWith('/secrets'), 403);
    await refused(t, 'claims-not-named', ['cm/app', '-n', namespace], { kubeconfig });
    await refused(t, 'cannot-see', [`namespace/${namespace}`], { kubeconfig }).finally(stopLists);
  });

  await t.test("a file's CRD takes no instance that the file does not name", async (t) => {
    const { crd, create } = await define('Region', 'lab.example.com', { scope: 'Cluster' });
    const [mine] = await Promise.all(['mine', 'theirs'].map((name) => create(undefined, name)));
    const result = await refused(t, 'instances-not-named', ['-f', '-'], { input: manifestOf([crd, mine]) });
    t.match(reasonOf(result, 'instances-not-named').text, /1 object .*theirs\./);
    t.match(await teardown(['-f', '-', 'region/theirs'], { input: manifestOf([crd, mine]) }), { code: 0 });
  });

  await t.test('a mistyped name or namespace, or a Secret in use, deletes nothing', async (t) => {
    const namespace = await lab.namespace('typo');
    const secret = await admin.create(plain('Secret', namespace, 'db'));
    const role = await admin.create({ apiVersion: RBAC, kind: 'ClusterRole', metadata: { name: 'typo' } });
    await admin.create(plain('ConfigMap', namespace, 'db'));
    await admin.create(plain('ServiceAccount', namespace, 'db'));
    const volumes = [
      { name: 'secret', secret: { secretName: 'db' } },
      { name: 'config', configMap: { name: 'db' } },
    ];
    const spec = { nodeName: 'worker', serviceAccountName: 'db', volumes };
    await admin.create(workload('StatefulSet', { namespace, name: 'db', spec }));
    await podsIn(namespace, 1);

    const args = ['statefulset/dbb', 'secret/db', '-n', namespace];
    t.match(reasonOf(await refused(t, 'not-found', args), 'not-found').text, /statefulset\/dbb.*statefulset\/db\?/);
    await refused(t, 'in-use', [...args, '--ignore-not-found']);
    t.same(codesOf(await refused(t, 'in-use', ['cm/db', 'sa/db', '-n', namespace])), ['in-use', 'in-use']);
    const input = manifestOf([role, plain('Secret', undefined, 'db')]);
    const result = await refused(t, 'not-found', ['-f', '-', '-n', 'tpyo'], { input });
    t.match(reasonOf(result, 'not-found').text, /namespace\/tpyo.*namespace\/typo\?/);
    t.match(await teardown(['sts/db', 'secret/db', 'cm/db', 'sa/db', '-n', namespace]), { code: 0 });
    t.notOk(await isIntact(secret));
  });

  await t.test('a hold refuses, and any Helm resource policy keeps an object', async (t) => {
    const namespace = await lab.namespace('marked');
    await admin.create(plain('Secret', namespace, 'held', HOLD));
    await refused(t, 'held', [`namespace/${namespace}`]);
    const result = await refused(t, 'held', ['secret/held', '-n', namespace]);
    t.match(await paste(reasonOf(result, 'held').command), { code: 0 });
    t.match(await teardown(['secret/held', '-n', namespace]), { code: 0 });

    const policy = (value) => ({ metadata: { annotations: { 'helm.sh/resource-policy': value } } });
    const inFile = ['Keep', ' keep ', 'other'].map((value, at) =>
      plain('ConfigMap', namespace, `c${at}`, policy(value)),
    );
    for (const { metadata } of inFile) await admin.create(plain('ConfigMap', namespace, metadata.name));
    const live = await admin.create(plain('ConfigMap', namespace, 'live', policy('Keep')));
    const goes = await admin.create(plain('ConfigMap', namespace, 'goes'));
    const input = manifestOf([...inFile, plain('ConfigMap', namespace, 'live'), goes]);
    t.match(await teardown(['-f', '-'], { input }), { code: 0 });
    t.same(await Promise.all([...inFile, live, goes].map(isIntact)), [true, true, true, true, false]);
    await refused(t, 'kept', ['cm/live', '-n', namespace]);
  });

  await t.test('a workload with a like name is left alone by a user who cannot list Jobs', async (t) => {
    const namespace = await lab.namespace('alike');
    const { template } = workload('Deployment', {
      name: 'job',
      spec: { nodeName: 'worker', restartPolicy: 'Never' },
    }).spec;
    await admin.create({ kind: 'Job', metadata: { namespace, name: 'web-migrate' }, spec: { template } });
    const [jobPod] = await podsIn(namespace, 1);
    await admin.create(plain('ConfigMap', namespace, 'web'));
    await lab.grant('bob', [{ apiGroups: ['', 'apps'], resources: ['*'], verbs: ['*'] }], namespace);
    const writes = watchWrites(lab, 'bob');
    const args = ['deploy/web', 'cm/web', '-n', namespace, '--ignore-not-found'];
    t.match(await teardown(args, { kubeconfig: lab.kubeconfig('bob') }), { code: 0 });
    t.same(writes({ events: false }), ['delete configmaps web']);
    t.ok(await isIntact(jobPod));
  });

  await t.test('a printed command takes an object named --all as a name', async (t) => {
    const namespace = await lab.namespace('flags');
    const role = (name) => admin.create({ apiVersion: RBAC, kind: 'Role', metadata: { namespace, name } });
    const [odd, other] = await Promise.all(['--all', 'other'].map(role));
    const { json } = await teardown(['-f', '-', '--dry-run'], { input: manifestOf([odd]) });
    t.match(await paste(json.steps[0].commands[0]), { code: 0 });
    t.same(await Promise.all([odd, other].map(isIntact)), [false, true]);
  });

  await t.test(
    'a plan that grows at the prompt stops, and churn does not stop it',
    { skip: NO_TERMINAL },
    async (t) => {
      const namespace = await lab.namespace('prompt');
      const owner = await admin.create(plain('ConfigMap', namespace, 'app'));
      await disk(namespace, 'kept', ownedBy(owner), 'Retain');
      const { crd, create } = await define('Ticket', 'lab.example.com');
      const args = ['teardown', 'cm/app', `crd/${crd.metadata.name}`, '-n', namespace, '-ojson'];
      const setPolicy = (persistentVolumeReclaimPolicy) =>
        admin.patch(csiVolume('prompt-kept'), { spec: { persistentVolumeReclaimPolicy } });
      const user = pod(namespace, 'user', { spec: { volumes: [{ name: 'app', configMap: { name: 'app' } }] } });
      // biome-ignore format: a table reads best with one row to a line
      const changes = [
      ['plan-changed', /prompt\/late/, () => disk(namespace, 'late', ownedBy(owner), 'Retain')],
      ['plan-changed', /ticket.lab.example.com default\/new/, () => create('default', 'new')],
      ['plan-changed', /hold.*prompt\/app/, () => admin.patch(owner, HOLD), () => admin.patch(owner, { metadata: { annotations: null } })],
      ['plan-changed', /PV prompt-kept/, () => setPolicy('Delete'), () => setPolicy('Retain')],
      ['in-use', /pod user/, () => admin.create(user), () => admin.delete(user)],
    ];
      const writes = watchWrites(lab);
      for (const [code, names, meanwhile, undo] of changes) {
        t.match(await atPrompt(lab, args, { meanwhile }), {
          asked: true,
          code: 1,
          json: { reasons: [{ code, text: names }] },
        });
        await undo?.();
      }
      const declined = await atPrompt(lab, args, { answer: 'n' });
      t.match(declined, {
        code: 1,
        output: /context lab .*\[y\/N\]/,
        json: { result: 'declined', cluster: /context lab/ },
      });
      t.same(writes(), []);

      const meanwhile = async () => {
        await admin.create(pod(namespace, 'churn', ownedBy(owner)));
        await admin.create(plain('Secret', namespace, 'churn', ownedBy(owner)));
      };
      t.match(await atPrompt(lab, args, { meanwhile }), { code: 0, json: { result: 'done' } });
    },
  );

  await t.test(
    'a PVC that appears between two steps stops the teardown, and the printed command goes on',
    async (t) => {
      const namespace = await lab.namespace('midway');
      await admin.create(workload('Deployment', { namespace, name: 'web', replicas: 0 }));
      const owner = await admin.create(plain('ConfigMap', namespace, 'app'));
      const added = proxy.before(
        ({ method }) => method === 'DELETE',
        () => disk(namespace, 'late', ownedBy(owner)),
      );
      const result = await teardown(['deploy/web', 'cm/app', '-n', namespace], {
        kubeconfig: proxy.kubeconfig('alice'),
      });
      await added;
      t.match(result, { code: 1, json: { reasons: [{ code: 'plan-changed' }], steps: [{ state: 'done' }, {}] } });
      t.ok(await isIntact(owner));
      const resumed = await paste(result.json.resumeCommand);
      t.match(JSON.parse(resumed.stdout).reasons, [{ code: 'claims-not-named' }]);
    },
  );

  await t.test('an interrupted run prints the command that goes on, with its backup', async (t) => {
    const namespace = await lab.namespace('interrupted');
    await admin.create(workload('Deployment', { namespace, name: 'web', replicas: 0 }));
    const config = await admin.create(plain('ConfigMap', namespace, 'web'));
    const args = ['teardown', 'deploy/web', 'cm/web', '-n', namespace, '--backup', join(scratch(), 'web.json'), '-y'];
    const child = start(process.execPath, [MAIN, ...args, '--kubeconfig', proxy.kubeconfig('alice')]);
    const signalled = proxy.before(
      ({ method }) => method === 'DELETE',
      () => child.kill('SIGINT'),
    );
    const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, 'close'), signalled]);
    t.same([code, await isIntact(config)], [2, true]);
    t.match(await paste(/kubectl graceguard teardown .*/.exec(stdout)[0]), { code: 0 });
    t.notOk(await isIntact(config));
  });

  await t.test('an OrderedReady StatefulSet with no Ready pod is scaled down, highest pod first', async (t) => {
    const namespace = await lab.namespace('quorum');
    const set = workload('StatefulSet', { namespace, name: 'db', replicas: 3, spec: { nodeName: 'worker' } });
    await admin.create(merged(set, { spec: { podManagementPolicy: 'OrderedReady' } }));
    for (const each of await podsIn(namespace, 3)) {
      await markRunning(admin, each);
      await until('it to stay unready', async () => {
        const { status } = await admin.find('Pod', each.metadata.name, namespace);
        return (
          status.phase === 'Running' && admin.setStatus(each, { conditions: [{ type: 'Ready', status: 'False' }] })
        );
      });
    }
    const account = { apiGroups: ['apps'], resources: ['*'], verbs: ['*'] };
    const reads = { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create'] };
    await lab.grant('bob', [account, reads], namespace);
    const lacking = await teardown(['sts/db', '-n', namespace], { kubeconfig: lab.kubeconfig('bob') });
    t.match(lacking, { code: 2, json: { reasons: [{ code: 'forbidden', text: /delete pods\/db-2/ }] } });

    const writes = watchWrites(lab);
    t.match(await teardown(['sts/db', '-n', namespace, '--timeout=90s']), { code: 0 });
    t.same(writes({ events: false }), [
      'patch statefulsets/scale db',
      'delete pods db-2',
      'delete pods db-1',
      'delete statefulsets db',
    ]);
  });

  await t.test('the RBAC check names every missing permission before the first write', async (t) => {
    const namespace = await lab.namespace('rights');
    await admin.create(workload('Deployment', { namespace, name: 'web', replicas: 0 }));
    for (const name of ['a', 'b'])
      await admin.create(plain('Service', namespace, name, { spec: { clusterIP: 'None' } }));
    const rules = [
      { apiGroups: ['apps'], resources: ['*'], verbs: ['*'] },
      {
        apiGroups: [''],
        resources: ['events', 'services', 'persistentvolumeclaims'],
        verbs: ['get', 'list', 'create'],
      },
    ];
    await lab.grant('bob', rules, namespace);
    const writes = watchWrites(lab, 'bob');
    const result = await teardown(['deploy/web', 'svc/a', 'svc/b', '-n', namespace], {
      kubeconfig: lab.kubeconfig('bob'),
    });
    t.equal(result.code, 2);
    t.match(reasonOf(result, 'forbidden').text, /list pods in rights.*delete services\/a.*delete services\/b/);
    t.same(writes(), []);
  });

  await t.test('--backup saves the objects as they were before the first write', async (t) => {
    const namespace = await lab.namespace('saved');
    await admin.create(plain('Secret', namespace, 'db', { stringData: { key: 'value' } }));
    await disk(namespace, 'data', {}, 'Retain');
    await admin.create(workload('StatefulSet', { namespace, name: 'db', spec: { nodeName: 'worker' } }));
    await podsIn(namespace, 1);
    const file = join(scratch(), 'saved.json');
    const args = ['sts/db', 'secret/db', 'pvc/data', '-n', namespace, '--backup'];
    const writes = watchWrites(lab);
    t.match(await teardown([...args, join(file, 'nowhere')]), { code: 2, stderr: /cannot write the backup/ });
    t.match((await teardown([...args, file, '--dry-run'])).json.notes[0], /objects, not disks.*graceguard restore/);
    t.same([writes(), existsSync(file)], [[], false]);

    t.match(await teardown([...args, file]), { code: 0 });
    const saved = Object.fromEntries(JSON.parse(readFileSync(file, 'utf8')).items.map((item) => [item.kind, item]));
    t.match(saved, {
      StatefulSet: { spec: { replicas: 1 } },
      Secret: { data: { key: btoa('value') } },
      PersistentVolumeClaim: { spec: { volumeName: 'saved-data' } },
    });
  });

  await t.test("what Flux's finalizer deletes is listed, less its opt-outs", async (t) => {
    const [home, namespace] = await Promise.all(['flux-system', 'fluxed'].map((name) => lab.namespace(name)));
    const mark = (annotations) => ({ metadata: { annotations } });
    await disk(namespace, 'pruned');
    await disk(namespace, 'spared', mark({ 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }));
    await disk(namespace, 'helms', mark({ 'helm.sh/resource-policy': 'keep' }));
    const entries = ['pruned', 'spared', 'helms'].map((name) => ({
      id: `${namespace}_${name}__PersistentVolumeClaim`,
    }));
    const fields = { metadata: { finalizers: ['finalizers.fluxcd.io'] }, status: { inventory: { entries } } };
    const kustomizations = await define('Kustomization', 'kustomize.toolkit.fluxcd.io');
    const kustomization = await kustomizations.create(home, 'apps', { ...fields, spec: { prune: true } });
    const result = await refused(t, 'claims-not-named', [`namespace/${home}`]);
    t.same(disksOf(result), ['helms', 'pruned']);
    t.match(reasonOf(result, 'claims-not-named').text, 'fluxed/pvc/pruned');
    t.equal(reasonOf(result, 'controller-gone').command, undefined, 'no delete that would destroy them is suggested');
    await admin.patch(kustomization, { spec: { suspend: true } });
    t.same(disksOf(await teardown([`namespace/${home}`, '--dry-run'])), []);

    await (await define('HelmRelease', 'helm.toolkit.fluxcd.io')).create(home, 'chart', fields);
    t.same(disksOf(await refused(t, 'claims-not-named', ['helmrelease/chart', '-n', home])), ['pruned', 'spared']);
  });

  await t.test(
    "what Argo CD's finalizer deletes is listed, and its old label counts only with an Application",
    async (t) => {
      const [home, namespace] = await Promise.all(['argocd', 'synced'].map((name) => lab.namespace(name)));
      await disk(namespace, 'tracked');
      await disk(namespace, 'spared', {
        metadata: { annotations: { 'argocd.argoproj.io/sync-options': 'Delete=false' } },
      });
      const resources = ['tracked', 'spared'].map((name) => ({ kind: 'PersistentVolumeClaim', namespace, name }));
      await (await define('Application', 'argoproj.io')).create(home, 'shop', {
        metadata: { finalizers: ['resources-finalizer.argocd.argoproj.io'] },
        spec: { destination: { server: 'https://kubernetes.default.svc' } },
        status: { resources },
      });
      t.same(disksOf(await refused(t, 'claims-not-named', ['application/shop', '-n', home])), ['tracked']);

      const notesOn = async (name) => {
        await admin.create(
          plain('ConfigMap', namespace, name, { metadata: { labels: { 'app.kubernetes.io/instance': name } } }),
        );
        return (await teardown([`cm/${name}`, '-n', namespace, '--dry-run'])).json.notes.join();
      };
      t.match(await notesOn('shop'), 'Argo CD application shop');
      t.notMatch(await notesOn('a-helm-release'), 'Argo CD');
    },
  );

  await t.test("an operator's PVCs are listed, with its opt-out", async (t) => {
    const namespace = await lab.namespace('operated');
    const labels = { 'app.kubernetes.io/instance': 'db', 'app.kubernetes.io/component': 'pxc' };
    await disk(namespace, 'datadir-db-pxc-0', { metadata: { labels } });
    const percona = await define('PerconaXtraDBCluster', 'pxc.percona.com');
    const cluster = await percona.create(namespace, 'db', { metadata: { finalizers: ['percona.com/delete-pxc-pvc'] } });
    await admin.create(pod(namespace, 'db-pxc-0', { ...ownedBy(cluster), spec: usingClaim('datadir-db-pxc-0') }));
    const args = ['perconaxtradbcluster/db', '-n', namespace];
    const result = await refused(t, 'claims-not-named', args);
    t.same(disksOf(result), ['datadir-db-pxc-0']);
    t.notMatch(result.json.notes.join(), /stay/);
    const named = await refused(t, 'controller-gone', [...args, 'pvc/datadir-db-pxc-0']);
    t.match(reasonOf(named, 'controller-gone').command, '--skip-cleanup --destroy operated/pvc/datadir-db-pxc-0');

    for (const [kind, group, optOut] of [
      ['Kafka', 'kafka.strimzi.io', 'deleteClaim: false'],
      ['Elasticsearch', 'elasticsearch.k8s.elastic.co', 'DeleteOnScaledownOnly'],
    ]) {
      const name = kind.toLowerCase();
      await disk(namespace, name, ownedBy(await (await define(kind, group)).create(namespace, name)));
      t.match((await refused(t, 'claims-not-named', [`${name}/${name}`, '-n', namespace])).json.notes.join(), optOut);
    }
  });

  await t.test('a finalizer that resolve never removes gets no resolve command', async (t) => {
    const namespace = await lab.namespace('rook');
    const finalizers = ['ceph.rook.io/disaster-protection'];
    await (await define('CephCluster', 'ceph.rook.io')).create(namespace, 'ceph');
    await admin.create(plain('Secret', namespace, 'rook-ceph-mon', { metadata: { finalizers } }));
    const result = await refused(t, 'controller-gone', ['secret/rook-ceph-mon', '-n', namespace]);
    t.notMatch(result.stdout, 'graceguard resolve');
  });

  await t.test('a stored snapshot is data too, and the printed command keeps it', async (t) => {
    const namespace = await lab.namespace('snapped');
    const group = 'snapshot.storage.k8s.io';
    const owner = await admin.create(plain('ConfigMap', namespace, 'schedule'));
    await (await define('VolumeSnapshotContent', group, { scope: 'Cluster' })).create(undefined, 'content-1', {
      spec: { deletionPolicy: 'Delete', driver: DRIVER, volumeSnapshotRef: { namespace, name: 'nightly' } },
    });
    await (await define('VolumeSnapshot', group)).create(namespace, 'nightly', {
      ...ownedBy(owner),
      status: { boundVolumeSnapshotContentName: 'content-1' },
    });
    const args = ['cm/schedule', '-n', namespace];
    const result = await refused(t, 'claims-not-named', args);
    t.match(result.json.impact.snapshots, [{ content: 'content-1' }]);
    t.match(await teardown([...args, 'volumesnapshot/nightly', '--dry-run']), { code: 0 });
    t.match(await paste(reasonOf(result, 'claims-not-named').command), { code: 0 });
    t.match(await teardown(args), { code: 0 });
  });

  await t.test('a dead APIService stops the teardown of a namespace, but not of named objects', async (t) => {
    const namespace = await lab.namespace('metrics-down');
    const group = 'metrics.k8s.io';
    const service = { namespace: 'kube-system', name: 'gone' };
    const dead = await admin.create({
      kind: 'APIService',
      metadata: { name: `v1beta1.${group}` },
      spec: {
        group,
        version: 'v1beta1',
        groupPriorityMinimum: 100,
        versionPriority: 100,
        service,
        insecureSkipTLSVerify: true,
      },
    });
    t.teardown(() => admin.delete(dead));
    await until('it to be down', async () => (await admin.call('GET', `/apis/${group}/v1beta1`)).status === 503);
    await disk(namespace, 'data');
    await admin.create(
      workload('StatefulSet', { namespace, name: 'db', spec: { nodeName: 'worker', ...usingClaim('data') } }),
    );
    await podsIn(namespace, 1);
    await refused(t, 'api-unavailable', [`namespace/${namespace}`]);
    const result = await teardown(['sts/db', 'pvc/data', '-n', namespace]);
    t.match(result, { code: 0, json: { result: 'done', impact: { gaps: [{ hidesDisk: false }] } } });
    t.same(disksOf(result), ['data']);
  });
});
