// The watchdog with the chart's own roles and flags, on kinds other than pods.
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { render } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { markRunning } from '#test/lab/nodes.js';
import { stage } from '#test/lab/stage.js';
import { terminatingPod } from '#test/lab/watchdog.js';
import { graceguard } from '#test/support/cli.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const PLANTED = 'PLANTED-hunter2';
const HELD = { finalizers: ['example.com/cleanup'] };

const definition = (kind) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.example.com` },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

const volume = (name, metadata, spec) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name, ...metadata },
  spec: {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    csi: { driver: 'disk.example.com', volumeHandle: name },
    ...spec,
  },
});

const attachment = (persistentVolumeName, nodeName, metadata) => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
  metadata: { name: `${persistentVolumeName}-on-${nodeName}`, ...metadata },
  spec: { attacher: 'disk.example.com', nodeName, source: { persistentVolumeName } },
});

t.test('the watchdog beyond pods', { skip: missing() || missing(['helm']) }, async (t) => {
  const [lab, chart] = await Promise.all([
    Lab.start({ controllers: false }),
    render({ readCustomResources: ['widgets.example.com'] }, 'default'),
  ]);
  t.teardown(() => lab.stop());
  const { admin } = lab;
  for (const object of chart.objects.filter(({ kind }) => /^ServiceAccount$|Role/.test(kind)))
    await admin.create(object);
  const { token } = (
    await admin.must('POST', '/api/v1/namespaces/default/serviceaccounts/graceguard/token', { spec: {} })
  ).status;
  const [, sidecar] = chart.find('Deployment').spec.template.spec.containers;
  const args = sidecar.args.filter((arg) => arg.startsWith('--read-custom'));
  const asCharted = (proxy) => ({ args, kubeconfig: proxy.kubeconfig('graceguard', { user: { token } }) });
  const deleted = async (object) => admin.delete(await until(`a new ${object.kind}`, () => admin.create(object)));
  const release = (object) => admin.patch(object, { metadata: { finalizers: null } });
  const said = (receiver, incident, status) =>
    until(`${incident} to be ${status}`, () => receiver.about(incident).find((each) => each.status === status));
  const refused = (proxy) => proxy.requests.filter(({ status }) => status === 403);
  const looksAt = async (proxy, pattern, more) => {
    const count = () => proxy.requests.filter(({ path, watch }) => !watch && pattern.test(path)).length;
    const goal = count() + more;
    await until(`${more} more reads of ${pattern}`, () => count() >= goal);
  };

  await t.test('each kind is reported, with no refused call and no secret', async (t) => {
    const { nodes, proxy, receiver, watchdog } = await stage(t, lab, ['worker', 'fenced', 'cordoned', 'storage']);
    const dog = await watchdog(asCharted(proxy));
    await dog.said('custom resources are not served');
    const [widgets, gadgets] = await Promise.all(['Widget', 'Gadget'].map((kind) => admin.create(definition(kind))));
    const custom = (kind, namespace) => ({
      apiVersion: 'example.com/v1',
      kind,
      metadata: { namespace, name: 'w', annotations: { note: PLANTED, 'example.com/paused': PLANTED }, ...HELD },
      spec: { password: PLANTED, clientSecret: PLANTED.toLowerCase(), secretRef: { name: 'login' } },
    });
    const widget = await deleted(custom('Widget', await lab.namespace('shop')));
    const gadget = await deleted(custom('Gadget', 'shop'));
    const disk = await deleted(volume('old', HELD));
    const attached = await deleted(attachment('other', 'storage', HELD));
    await nodes[1].fence();
    const guarded = await admin.create(
      pod('default', 'guarded', { metadata: { labels: { app: 'a' } }, spec: { nodeName: 'cordoned' } }),
    );
    await markRunning(admin, guarded);
    const budget = await admin.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { namespace: 'default', name: 'a' },
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'a' } } },
    });
    await admin.setStatus(budget, {
      observedGeneration: 1,
      disruptionsAllowed: 0,
      currentHealthy: 1,
      desiredHealthy: 1,
      expectedPods: 1,
    });
    await admin.patch(nodes[2].object, { spec: { unschedulable: true } });
    const containers = [{ name: 'app', image: 'x', lifecycle: { preStop: { exec: { command: ['login', PLANTED] } } } }];
    const hooked = await admin.create(pod('default', 'hooked', { spec: { nodeName: 'worker', containers } }));
    await markRunning(admin, hooked);
    for (const reason of ['FailedPreStopHook', 'Unhealthy'])
      await admin.create({
        kind: 'Event',
        metadata: { namespace: 'default', name: reason.toLowerCase() },
        involvedObject: { kind: 'Pod', namespace: 'default', name: 'hooked', uid: hooked.metadata.uid },
        ...{ type: 'Warning', reason, message: `[login ${PLANTED}] failed`, lastTimestamp: new Date().toISOString() },
      });
    await admin.delete(hooked, { gracePeriodSeconds: 1 });

    const { objects, nextSteps } = await said(receiver, 'namespace/shop', 'stuck');
    t.match(objects, [{ apiVersion: 'example.com/v1', kind: 'Widget', name: 'w' }]);
    const { command } = nextSteps.at(-1);
    t.equal(command, 'kubectl graceguard why widget.example.com/w -n shop');
    t.match(await graceguard([...command.split(' ').slice(2), '--kubeconfig', lab.kubeconfig()]), {
      stdout: /example\.com\/cleanup/,
    });
    for (const [incident, object] of [
      ['kind/persistentvolume', { kind: 'PersistentVolume', name: 'old' }],
      ['node/storage', { kind: 'VolumeAttachment', cause: 'volume-attached' }],
      ['node/fenced', { kind: 'Node', cause: 'fence-left-on' }],
      ['node/cordoned', { kind: 'Node', cause: 'drain-blocked' }],
      ['node/worker', { kind: 'Pod', name: 'hooked' }],
    ])
      t.match((await said(receiver, incident, 'stuck')).objects, [object], incident);

    await Promise.all([admin.delete(widgets), admin.delete(gadgets)]);
    await dog.said('stuck', { name: 'widgets.example.com', cause: 'held-by-dependent' });
    const unread = await said(receiver, 'kind/customresourcedefinition', 'stuck');
    t.match(unread.objects, [{ name: 'gadgets.example.com' }]);
    t.notMatch(
      JSON.stringify(unread.nextSteps),
      /kubectl patch/,
      'instances that cannot be read are not taken to be gone',
    );
    t.equal(await dog.metric('graceguard_stuck_objects'), 7);
    t.same(
      refused(proxy).map(({ path }) => path),
      [],
    );
    t.same(
      proxy.requests.filter(({ method, path }) => method !== 'GET' && !/events|leases|reviews/.test(path)),
      [],
    );
    const events = (await admin.list('Event')).filter(({ source }) => source.component === 'graceguard');
    t.notMatch(JSON.stringify([receiver.attempts, dog.logs, events]), /planted/i);

    await Promise.all([widget, gadget, disk, attached].map(release));
    await Promise.all([nodes[1].setTaints([]), admin.delete(budget)]);
    for (const incident of ['namespace/shop', 'kind/persistentvolume', 'node/storage', 'node/fenced', 'node/cordoned'])
      await said(receiver, incident, 'cleared');
    await said(receiver, 'kind/customresourcedefinition', 'cleared');
  });

  for (const end of ['down', 'deleted'])
    await t.test(`the incident of a node that is ${end} lasts until its volume is detached`, async (t) => {
      const { nodes, proxy, receiver, watchdog } = await stage(t, lab, ['dead', 'spare']);
      const name = `db-${end}`;
      const set = await admin.create(workload('StatefulSet', { namespace: 'default', name }));
      await admin.setStatus(set, { replicas: 1, readyReplicas: 0 });
      await admin.create(volume(name, {}, { claimRef: { namespace: 'default', name } }));
      await admin.create(claim('default', name, { spec: { volumeName: name } }));
      const attached = await admin.create(attachment(name, 'dead'));
      const ownerReferences = [
        { apiVersion: 'apps/v1', kind: 'StatefulSet', name, uid: set.metadata.uid, controller: true },
      ];
      const member = (nodeName) => ({ metadata: { ownerReferences }, spec: { nodeName, ...usingClaim(name) } });
      const old = await terminatingPod(lab, { name: `${name}-0`, node: 'dead' }, member('dead'));
      await nodes[0].silence();
      const first = await watchdog(asCharted(proxy));
      const down = `StatefulSet default/${name} has 0 of 1 pods ready`;
      t.has(await said(receiver, 'node/dead', 'stuck'), {
        title: `[lab] ${down}: 1 pod stuck in Terminating on node dead`,
        down: [down],
      });
      await first.said('notified');

      if (end === 'deleted') await admin.delete(nodes[0].object);
      await admin.delete(old, { gracePeriodSeconds: 0 });
      await admin.create(pod('default', `${name}-0`, member('spare')));
      await first.said('no longer stuck', { kind: 'Pod' });
      await looksAt(proxy, /volumeattachments$/, 3);
      await first.stop('SIGTERM');
      await watchdog(asCharted(proxy));
      await looksAt(proxy, /volumeattachments$/, 5);
      t.same(
        receiver.messages.map(({ incident, status }) => `${incident} ${status}`),
        ['node/dead stuck'],
        'nor does a failover clear or repeat it',
      );
      await admin.delete(attached);
      await said(receiver, 'node/dead', 'cleared');
    });

  await t.test('an account with none of the wider rights still notifies and clears', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab);
    const wider = /volumeattachments|customresourcedefinitions|\/services|endpointslices|webhookconfigurations/;
    proxy.refuse(({ path, watch }) => wider.test(path) || (watch && /nodes|persistentvolumes$/.test(path)), 403);
    const stuck = await terminatingPod(lab, { name: 'web', node: 'worker' });
    const dog = await watchdog({ ...asCharted(proxy), args: ['--recheck=1s'] });
    await said(receiver, 'node/worker', 'stuck');
    await admin.delete(stuck, { gracePeriodSeconds: 0 });
    await said(receiver, 'node/worker', 'cleared');
    t.same(
      dog.logs.filter(({ level }) => level === 'error'),
      [],
    );
    t.same(
      proxy.requests.filter(({ path }) => path === '/apis'),
      [],
      'and makes no discovery sweep',
    );
  });
});
