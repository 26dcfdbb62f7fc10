import { join } from 'node:path';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { FakeNode, markRunning } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, ROOT, writePolicy } from '#test/support/cli.js';
import { claim, containerStatus, pod, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const SECRET = 'hunter2';
/** Taints evict pods, but the state of nodes and attachments is set by hand. */
const CONTROLLERS =
  '*,-node-lifecycle-controller,-pod-garbage-collector-controller,-persistentvolume-attach-detach-controller';

const causesOf = ({ all }) => all.map(({ kind, name, cause }) => `${kind}/${name} ${cause}`);
const codesOf = ({ nextSteps }) => nextSteps.map(({ code }) => code);
const commandsOf = ({ nextSteps }) => nextSteps.map(({ command }) => command).join('\n');
const essenceOf = ({ all }) =>
  all.map((each) => [each.uid, each.cause, each.stuck, each.waitsFor, each.controller?.state, commandsOf(each)]);

t.test('why follows any kind on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: CONTROLLERS });
  const { admin } = lab;
  const proxy = await LabProxy.start(lab);
  const nodes = await Promise.all(['busy', 'old', 'new', 'leaving'].map((name) => FakeNode.create(lab, name)));
  t.teardown(() => Promise.all([...nodes.map((node) => node.stop()), proxy.stop(), lab.stop()]));
  const [widgets, gadgets, sprockets] = await Promise.all([
    defineKind(lab, 'Widget', 'widgetry.example', ['wd']),
    defineKind(lab, 'Gadget', 'gadgetry.example'),
    defineKind(lab, 'Sprocket', 'sprocketry.example'),
    ...['shop', 'ops', 'loop', 'hooked', 'data'].map((name) => lab.namespace(name)),
  ]);

  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const env = { KUBECONFIG: proxy.kubeconfig('alice') };
  const text = (words, options = { env }) => graceguard(['why', ...words.split(' '), '--policy', policy], options);
  async function why(words, options) {
    const result = await text(`${words} -o json`, options);
    return { ...result, all: result.stdout ? JSON.parse(result.stdout).diagnoses : [] };
  }
  /** Asks the cluster, and checks that a dump of the same target holds no secret and gives the same answer. */
  async function whyAndDump(t, target, flags = '') {
    const [live, dump] = await Promise.all([why(target + flags), graceguard(['dump', ...target.split(' ')], { env })]);
    t.notMatch(dump.stdout + dump.stderr, SECRET, `dump ${target} has no secret`);
    const saved = await why(`${target}${flags} -f -`, { input: dump.stdout });
    t.same([saved.code, essenceOf(saved)], [live.code, essenceOf(live)], `why -f ${target}${flags} agrees`);
    return { ...live, dump: dump.stdout };
  }
  async function deleted(object) {
    const made = await admin.create(object);
    await admin.delete(made);
    return made;
  }
  const running = async (namespace, name, nodeName, more = {}) =>
    markRunning(admin, await admin.create(pod(namespace, name, { ...more, spec: { nodeName, ...more.spec } })));
  const warn = ({ apiVersion, kind, metadata: { namespace, name, uid } }, reason, message) =>
    admin.create({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: `${name}.${reason.toLowerCase()}` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type: 'Warning',
      reason,
      message,
    });

  await t.test('a custom resource, by its short name', async (t) => {
    await admin.create({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'shop', name: 'login', annotations: { note: SECRET } },
      stringData: { password: SECRET },
    });
    const widget = await deleted(
      widgets.make('shop', 'blue', {
        metadata: { labels: { tier: 'front', key: SECRET }, annotations: { 'example.com/key': SECRET } },
        spec: { password: SECRET, secretRef: { name: 'login' }, env: [{ name: 'KEY', value: SECRET }] },
        status: {
          connection: SECRET,
          lastError: `login failed with password=${SECRET}`,
          conditions: [{ type: 'Ready', status: 'False', message: `cannot reach postgres://app:${SECRET}@db/shop` }],
        },
      }),
    );
    await warn(widget, 'CleanupFailed', `the bucket is not empty (token=${SECRET})`);

    const gone = await whyAndDump(t, 'wd/blue -n shop');
    t.match(gone, {
      code: 1,
      all: [{ apiVersion: 'widgetry.example/v1', cause: 'content-finalizer', controller: { state: 'unknown' } }],
    });
    t.match(JSON.stringify(gone.all[0].evidence), 'the bucket is not empty');
    t.notMatch(gone.stdout + gone.dump, new RegExp(`${SECRET}|${btoa(SECRET)}`));
    t.equal(codesOf(gone.all[0]).at(-1), 'remove-finalizer', 'with no controller, removal comes last');

    const containers = [{ name: 'app', image: 'busybox:lab', args: [`--key=${SECRET}`] }];
    await admin.create(workload('Deployment', { namespace: 'ops', name: 'widgetry-operator', spec: { containers } }));
    const operator = await until('its pod', async () => (await admin.list('Pod', 'ops'))[0]);
    await admin.setStatus(operator, {
      phase: 'Running',
      containerStatuses: [containerStatus('app', { waiting: { reason: 'CrashLoopBackOff' } })],
    });
    const [failing] = (await whyAndDump(t, 'wd/blue -n shop')).all;
    t.match(failing.controller, { state: 'failing', name: 'deployment/widgetry-operator', clue: 'CrashLoopBackOff' });

    await admin.setStatus(operator, {
      containerStatuses: [containerStatus('app', { running: {} })],
      conditions: [{ type: 'Ready', status: 'True' }],
    });
    const [healthy] = (await whyAndDump(t, 'wd/blue -n shop')).all;
    t.match(healthy.controller, { state: 'running', logs: 'logs deployment/widgetry-operator' });
    t.notOk([failing, healthy].flatMap(codesOf).includes('remove-finalizer'), 'no removal while it is there');
  });

  await t.test('a CRD behind its instances', async (t) => {
    const gadget = await admin.create(gadgets.make('shop', 'small'));
    await admin.delete(gadgets.crd);
    await until('its deletion', async () => (await admin.must('GET', admin.path(gadget))).metadata.deletionTimestamp);
    const answer = await whyAndDump(t, 'crd/gadgets.gadgetry.example');
    t.same(causesOf(answer), [
      'CustomResourceDefinition/gadgets.gadgetry.example held-by-dependent',
      'Gadget/small content-finalizer',
    ]);
    t.match(answer, { code: 1, all: [{ waitsFor: [gadget.metadata.uid] }] });
  });

  await t.test('a dead webhook that blocks a finalizer', async (t) => {
    const sprocket = await deleted(sprockets.make('hooked', 'rusty'));
    await admin.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'sprockets' },
      webhooks: [
        {
          name: 'check.sprocketry.example',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service: { namespace: 'ops', name: 'uninstalled' } },
          rules: [{ apiGroups: ['sprocketry.example'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['*'] }],
        },
      ],
    });
    const removal = () => admin.call('PATCH', `${admin.path(sprocket)}?dryRun=All`, { metadata: { finalizers: null } });
    await until('the webhook to be called', async () => (await removal()).status === 500);
    for (const flags of ['', ' --no-probe']) {
      const [root] = (await whyAndDump(t, `sprocket/rusty -n hooked${flags}`)).all;
      t.match(root, { cause: 'admission-blocked', summary: 'check.sprocketry.example' });
      t.match(JSON.stringify(root.evidence), 'Service ops/uninstalled does not exist');
      t.notOk(codesOf(root).includes('remove-finalizer'), 'no command that the webhook would refuse');
    }
  });

  await t.test('a budget that blocks a drain', async (t) => {
    await admin.create(workload('StatefulSet', { namespace: 'data', name: 'queue', spec: { nodeName: 'busy' } }));
    await markRunning(admin, await until('its pod', () => admin.find('Pod', 'queue-0', 'data')));
    await admin.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { namespace: 'data', name: 'queue' },
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'queue' } } },
    });
    await until(
      'its status',
      async () => (await admin.find('PodDisruptionBudget', 'queue', 'data')).status.currentHealthy,
    );
    await running('data', 'movable', 'busy');
    const blocked = ['Node/busy drain-blocked', 'Pod/queue-0 eviction-blocked'];

    t.equal((await why('node/busy')).code, 0, 'nothing is stuck before a drain');
    const before = await whyAndDump(t, 'node/busy', ' --drain');
    t.same([before.code, causesOf(before)], [1, blocked]);
    t.match(before.all[1].summary, 'PodDisruptionBudget data/queue can never allow an eviction');
    t.notOk((await admin.find('Pod', 'movable', 'data')).metadata.deletionTimestamp, 'its evictions were dry runs');

    const drain = await lab.kubectl('drain busy --timeout 3s --pod-selector app=queue');
    t.match(drain, { code: 1, output: 'disruption budget' });
    const during = await whyAndDump(t, 'node/busy');
    t.same([during.code, causesOf(during)], [1, blocked]);
  });

  await t.test('a replacement behind an attachment', async (t) => {
    await admin.create({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'disk' },
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        claimRef: { namespace: 'data', name: 'db' },
        csi: { driver: 'disks.example', volumeHandle: 'disk', volumeAttributes: { key: SECRET } },
      },
    });
    await admin.create(claim('data', 'db', { spec: { volumeName: 'disk' } }));
    const attachment = await admin.create({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'VolumeAttachment',
      metadata: { name: 'csi-disk', finalizers: ['external-attacher/disks-example'] },
      spec: { attacher: 'disks.example', nodeName: 'old', source: { persistentVolumeName: 'disk' } },
    });
    await admin.delete(attachment);
    await admin.setStatus(attachment, { attached: true, detachError: { message: `disk is busy: password=${SECRET}` } });
    await nodes[1].silence();
    const hook = { exec: { command: ['flush', SECRET] } };
    const containers = [{ name: 'app', image: 'busybox:lab', lifecycle: { preStop: hook }, livenessProbe: hook }];
    const spec = { nodeName: 'new', containers, ...usingClaim('db') };
    const replacement = await admin.create(pod('data', 'db-0', { spec }));
    await warn(replacement, 'FailedAttachVolume', 'Multi-Attach error for volume "disk"');
    for (const reason of ['Unhealthy', 'FailedPostStartHook', 'FailedPreStopHook'])
      await warn(replacement, reason, `flush ${SECRET} failed`);

    const answer = await whyAndDump(t, 'db-0 -n data');
    t.same(causesOf(answer), ['Pod/db-0 replacement-waits', 'VolumeAttachment/csi-disk volume-attached']);
    t.match(answer, { code: 1, all: [{ waitsFor: [attachment.metadata.uid] }], stdout: 'disk is busy' });
    t.notMatch(answer.stdout, SECRET);
  });

  await t.test('an ownership cycle ends', async (t) => {
    const pair = await Promise.all(['hen', 'egg'].map((name) => admin.create(widgets.make('loop', name))));
    for (const [index, object] of pair.entries()) {
      const { apiVersion, kind, metadata } = pair[1 - index];
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
      await admin.patch(object, { metadata: { ownerReferences } });
    }
    for (const object of pair) await admin.delete(object);
    const answer = await whyAndDump(t, 'widget/hen -n loop');
    t.same(causesOf(answer), ['Widget/hen held-by-dependent', 'Widget/egg content-finalizer']);
    t.match(answer, { code: 1, stdout: 'wait for each other' });
  });

  await t.test('--all-kinds and -l', async (t) => {
    const answer = await whyAndDump(t, '-A', ' --all-kinds');
    const names = answer.all.map(({ name }) => name);
    const stuck = ['blue', 'gadgets.gadgetry.example', 'small', 'rusty', 'busy', 'queue-0', 'db-0', 'csi-disk', 'hen'];
    t.same(
      stuck.filter((name) => !names.includes(name)),
      [],
    );
    t.match(await text('-A'), { code: 0, stdout: /No pod is terminating.*Also stuck: .*--all-kinds/s });
    t.same(causesOf(await why('wd -A -l tier=front')), ['Widget/blue content-finalizer']);
    t.match(await text('wd -A -l tier=front -f -', { input: answer.dump }), { stdout: 'A dump has no labels of' });
    t.match(await text('wd -A -l tier=back'), { code: 0, stdout: 'Nothing that matches is stuck' });
  });

  await t.test('--wait returns only when the pods that a taint evicts are gone', async (t) => {
    const toleration = { key: 'maintenance', operator: 'Exists', effect: 'NoExecute' };
    const [prompt, patient] = await Promise.all([
      running('shop', 'prompt', 'leaving'),
      running('shop', 'patient', 'leaving', { spec: { tolerations: [{ ...toleration, tolerationSeconds: 3600 }] } }),
      running('shop', 'staying', 'leaving', { spec: { tolerations: [toleration] } }),
    ]);
    t.equal((await lab.kubectl('taint node leaving maintenance:NoExecute')).code, 0);
    let returned = false;
    const waiting = text('node/leaving --wait').finally(() => {
      returned = true;
    });
    const looks = () => proxy.requests.filter(({ query }) => query.fieldSelector === 'spec.nodeName=leaving').length;
    async function goesOn(message) {
      const from = looks();
      await until('two more looks', () => returned || looks() >= from + 2);
      t.notOk(returned, message);
    }
    await until('the eviction', async () => (await admin.find('Pod', 'prompt', 'shop')).metadata.deletionTimestamp);
    await goesOn('it waits for a pod that is terminating');
    t.match(
      await text('node/leaving --wait --timeout 1s'),
      { code: 1, stdout: 'prompt' },
      '--timeout says what is left',
    );
    await admin.delete(prompt, { gracePeriodSeconds: 0 });
    await goesOn('and for one that the taint has yet to evict');
    await admin.delete(patient, { gracePeriodSeconds: 0 });
    t.match(await waiting, { code: 0, stdout: 'Nothing is left to wait for' }, 'but not for one that tolerates it');
  });

  await t.test('an unknown type names the nearest', async (t) => {
    t.match(await text('widgit/blue -n shop'), { code: 2, stderr: 'the nearest is "widget"' });
  });

  await t.test('a forbidden list is said, and the rest is answered', async (t) => {
    await lab.grant('bob', [{ apiGroups: ['', 'widgetry.example'], resources: ['*'], verbs: ['get', 'list'] }], 'shop');
    await until('the binding', () => lab.client('bob').list('Pod', 'shop'));
    const asBob = { env: { KUBECONFIG: proxy.kubeconfig('bob', { namespace: 'shop' }) } };
    const [root] = (await why('wd/blue', asBob)).all;
    t.match(root, { cause: 'content-finalizer', controller: { state: 'unknown', clue: 'forbidden' } });
    t.match(await text('--all-kinds', asBob), { code: 1, stdout: /blue.*Could not list .*forbidden/s });
  });

  await t.test('a discovery group that is down is said, and the rest is answered', async (t) => {
    await admin.create({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.meters.example' },
      spec: {
        group: 'meters.example',
        version: 'v1',
        groupPriorityMinimum: 100,
        versionPriority: 100,
        service: { namespace: 'ops', name: 'uninstalled' },
      },
    });
    await until(
      'the group to be down',
      async () => (await admin.call('GET', '/apis/meters.example/v1')).status === 503,
    );
    const [all, one, unknown] = await Promise.all(
      ['--all-kinds', 'wd/blue', 'meter/a'].map((words) => text(`${words} -n shop`)),
    );
    t.match(all, { code: 1, stdout: /blue.*Discovery is incomplete: .*meters\.example\/v1/s });
    t.match(one, { code: 1, stdout: /widgetry\.example\/cleanup.*meters\.example\/v1/s });
    t.match(unknown, { code: 2, stderr: 'meters.example/v1' });
  });

  await t.test('it changed nothing', async (t) => {
    const writes = proxy.requests.filter(({ method }) => method !== 'GET');
    t.same([...new Set(writes.map(({ method }) => method))].sort(), ['DELETE', 'PATCH', 'POST']);
    const isDryRun = ({ method, query, body }) => String((method === 'DELETE' ? body : query).dryRun) === 'All';
    t.same(
      writes.filter((call) => !isDryRun(call)),
      [],
      'every write was a dry run',
    );
  });
});

t.test('a dump of version 1 opens, and is said to be one', async (t) => {
  const answer = await graceguard(['why', '-n', 'shop', '-f', join(ROOT, 'test/fixtures/released/dump.json')]);
  t.match(answer, { code: 1, stdout: /node-gone.*This version 1 dump/s });
});
