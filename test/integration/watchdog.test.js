import pMap from 'p-map';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { markRunning } from '#test/lab/nodes.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, eventAbout, exists, finishedPod, gone, terminatingPod } from '#test/lab/watchdog.js';
import { claim, ownedBy, pod, usingClaim } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const STATEFUL = { metadata: ownedBy('StatefulSet', 'db') };
const annotated = (annotations, more = {}) => ({ metadata: { ...more.metadata, annotations } });
const names = (stem, amount) => Array.from({ length: amount }, (_, index) => `${stem}-${index}`);

t.test('the watchdog on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false, audit: true });
  t.teardown(() => lab.stop());

  await t.test('removes what is proven safe, and reports the rest', async (t) => {
    const { nodes, proxy, watchdog } = await stage(t, lab, ['fenced', 'silent', ...names('worker', 8)]);
    await Promise.all([nodes[0].silence(), nodes[0].fence(), nodes[1].silence()]);
    const node = 'worker-0';
    const finished = await finishedPod(lab, { name: 'finished', node });
    const fenced = await terminatingPod(lab, { name: 'db-1', node: 'fenced' }, STATEFUL);
    const running = await terminatingPod(
      lab,
      { name: 'running', node },
      annotated({ 'graceguard.dev/risks': 'prestop' }),
    );
    const silent = await terminatingPod(lab, { name: 'db-0', node: 'silent' }, STATEFUL);
    const held = await finishedPod(lab, { name: 'held', node }, annotated({ 'graceguard.dev/hold': 'forensics' }));
    const kept = await finishedPod(lab, { name: 'kept', node }, { metadata: { finalizers: ['example.com/backup'] } });
    const dog = await watchdog();

    for (const [removed, evidence] of [
      [finished, /not-reaped.*saw every container exit/],
      [fenced, /node-fenced.*last renewed its lease.*out-of-service/],
    ]) {
      await gone(lab, removed);
      t.match(
        (await eventAbout(lab, removed.metadata.uid, 'StuckPodRemoved')).message,
        evidence,
        'the Event holds the evidence',
      );
    }
    t.match((await eventAbout(lab, 'uid-of-db', 'StuckPodRemoved')).message, /default\/db-1/, 'the owner has it too');
    for (const [stays, cause, reason] of [
      [running, 'kubelet-silent', 'unsafe'],
      [silent, 'node-unreachable', 'unsafe'],
      [held, 'not-reaped', 'held'],
      [kept, 'not-reaped', 'useless'],
    ]) {
      const { name, uid } = stays.metadata;
      t.match(
        await eventAbout(lab, uid, 'StuckTerminating'),
        { type: 'Warning', message: cause },
        `${name} is reported`,
      );
      await dog.said('not removed', { name, reason });
      t.ok(await exists(lab, stays), `${name} stays`);
    }
    t.match((await eventAbout(lab, running.metadata.uid, 'StuckTerminating')).message, /Risks.*prestop/);
    t.match((await eventAbout(lab, 'uid-of-db', 'StuckTerminating')).involvedObject, {
      kind: 'StatefulSet',
      name: 'db',
    });
    const deletes = proxy.requests.filter(({ method }) => method === 'DELETE');
    t.equal(deletes.length, 2);
    t.match(deletes[0].body, { gracePeriodSeconds: 0, preconditions: { uid: String, resourceVersion: String } });
    await until('the gauge to settle', async () => (await dog.metric('graceguard_stuck_pods')) === 4);
    t.equal(await dog.metric('graceguard_stuck_pods', { namespace: 'default', cause: 'node-unreachable' }), 1);
    t.equal(await dog.metric('graceguard_removals_total', { dry_run: 'false' }), 2);
    t.equal(await dog.metric('graceguard_removal_refusals_total', { reason: 'held' }), 1);
    t.ok((await dog.metric('graceguard_oldest_stuck_pod_age_seconds')) > 0);

    await nodes[1].fence();
    await gone(lab, silent);
    t.equal(dog.lines('stuck', { name: 'running' }).length, 1, 'a pod is logged once');
    const writes = proxy.requests.filter(({ body }) => body?.involvedObject?.name === 'running');
    t.equal(writes.length, 1, 'and its Event is written once');
  });

  await t.test("a pod's own stuck-after sets its timer", async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    const after = (text) => annotated({ 'graceguard.dev/stuck-after': text });
    const dog = await watchdog({ policy: eagerPolicy({ stuckAfter: '1h' }) });
    const byPolicy = await finishedPod(lab, { name: 'by-policy', node: 'worker' });
    const patient = await finishedPod(lab, { name: 'patient', node: 'worker' }, after('2h'));
    await gone(lab, await finishedPod(lab, { name: 'hasty', node: 'worker' }, after('1s')));
    t.same(
      dog.lines('stuck').map(({ name }) => name),
      ['hasty'],
    );
    t.notOk(
      proxy.requests.some(({ path }) => /by-policy|patient/.test(path)),
      'a pod that is in good time costs no call',
    );
    await dog.setPolicy(eagerPolicy());
    await gone(lab, byPolicy);
    t.ok(await exists(lab, patient), "it outlasts the policy's timer too");
  });

  await t.test('a pod with a week of grace is stuck once its node dies, and costs little until then', async (t) => {
    const { nodes, proxy, watchdog } = await stage(t, lab);
    await terminatingPod(lab, { name: 'broker', node: 'worker', grace: 604800 });
    const dog = await watchdog();
    const reads = (pattern) => proxy.requests.filter(({ path }) => pattern.test(path)).length;
    await until('several looks', () => reads(/nodes\/worker/) >= 4);
    t.same(
      [reads(/pods\/broker/), reads(/events/)],
      [1, 2],
      'the pod and its Events were read for the first look only',
    );
    await nodes[0].silence();
    await dog.said('stuck', { name: 'broker', cause: 'node-unreachable' });
    await nodes[0].revive();
    await dog.said('no longer stuck', { name: 'broker' });
  });

  await t.test('a pod within a week of grace is reported once a second delete cuts that short', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    const broker = await terminatingPod(lab, { name: 'broker', node: 'worker', grace: 604800 });
    const dog = await watchdog({ policy: eagerPolicy({ stuckAfter: '3s' }) });
    await until('several looks', () => proxy.requests.filter(({ path }) => /nodes\/worker/.test(path)).length >= 4);
    t.same(dog.lines('stuck'), []);
    await lab.admin.delete(broker, { gracePeriodSeconds: 1 });
    t.match(await dog.said('stuck', { name: 'broker' }), { cause: 'kubelet-silent' });
  });

  await t.test('a pod that is replaced under the same name just before the delete survives', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    const old = await finishedPod(lab, { name: 'db-0', node: 'worker' }, STATEFUL);
    let successor;
    const intercepted = proxy.before(
      ({ method }) => method === 'DELETE',
      async () => {
        await lab.admin.delete(old, { gracePeriodSeconds: 0 });
        successor = await lab.admin.create(pod('default', 'db-0', { ...STATEFUL, spec: { nodeName: 'worker' } }));
        await markRunning(lab.admin, successor);
      },
    );
    const dog = await watchdog();
    await dog.said('not removed', { name: 'db-0', reason: 'changed' });
    t.equal((await intercepted).status, 409);
    t.notOk((await lab.admin.find('Pod', 'db-0', 'default')).metadata.deletionTimestamp);
    t.ok(await exists(lab, successor));
  });

  await t.test('a hold that is put on just before the delete is respected', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    const stuck = await finishedPod(lab, { name: 'late-hold', node: 'worker' });
    const hold = () => lab.admin.patch(stuck, annotated({ 'graceguard.dev/hold': '' }));
    const [dog] = await Promise.all([watchdog(), proxy.before(({ method }) => method === 'DELETE', hold)]);
    await dog.said('not removed', { reason: 'held' });
    t.ok(await exists(lab, stuck));
  });

  await t.test('a pod whose node comes back after the diagnosis survives', async (t) => {
    const { nodes, proxy, watchdog } = await stage(t, lab);
    await Promise.all([nodes[0].silence(), nodes[0].fence()]);
    const stuck = await terminatingPod(lab, { name: 'db-0', node: 'worker' }, STATEFUL);
    // The first read of the pod is the diagnosis, and the second is the gate's.
    let reads = 0;
    const atTheGate = ({ path }) => path.endsWith('/pods/db-0') && ++reads === 2;
    const [dog] = await Promise.all([watchdog(), proxy.before(atTheGate, () => nodes[0].revive())]);
    t.match(dog.lines('stuck')[0] ?? (await dog.said('stuck')), { cause: 'node-fenced', forceDelete: 'safe' });
    await dog.said('not removed', { name: 'db-0' });
    t.ok(await exists(lab, stuck));
    t.notOk(proxy.requests.some(({ method }) => method === 'DELETE'));
  });

  await t.test('forged annotations and Events get no exclusive pod removed', async (t) => {
    const { nodes, watchdog } = await stage(t, lab, ['network', 'reboot']);
    await lab.admin.setStatus(nodes[1].object, { nodeInfo: { bootID: 'boot-2' } });
    const forged = annotated(
      {
        'graceguard.dev/stuck-after': '0s',
        'graceguard.dev/allow': 'unsafe-force-delete',
        'graceguard.dev/risks': 'none',
        'graceguard.dev/incidents': '{"version":1,"incidents":[]}',
      },
      STATEFUL,
    );
    const victims = [
      await terminatingPod(lab, { name: 'db-0', node: 'network' }, forged),
      await terminatingPod(lab, { name: 'db-1', node: 'reboot' }, forged),
      await terminatingPod(lab, { name: 'db-2', node: 'reboot' }, forged),
    ];
    const control = await terminatingPod(lab, { name: 'web', node: 'network' });
    // In its postStart hook a container runs, but is reported as waiting.
    const [status] = victims[2].status.containerStatuses;
    await lab.admin.setStatus(victims[2], {
      containerStatuses: [{ ...status, state: { waiting: { reason: 'ContainerCreating' } } }],
    });
    const forge = ({ kind, metadata: { name, namespace, uid } }, host, reason, message) =>
      lab.client('alice').create({
        apiVersion: 'v1',
        kind: 'Event',
        metadata: { namespace: 'default', generateName: 'forged-' },
        involvedObject: { kind, name, namespace, uid },
        source: { component: 'kubelet', host },
        lastTimestamp: new Date().toISOString(),
        reason,
        message,
      });
    const teardown =
      'error killing pod: failed to "KillPodSandbox" for "x" with KillPodSandboxError: "rpc error: code = Unknown desc = failed to destroy network for sandbox"';
    const deadline = Date.parse(control.metadata.deletionTimestamp);
    await until('a later second than every start and deletion', () => Date.now() > deadline);
    for (const each of [victims[0], control]) await forge(each, 'network', 'FailedKillPod', teardown);
    await forge(nodes[1].object, 'reboot', 'Rebooted', 'Node reboot has been rebooted, boot id: boot-2');
    const dog = await watchdog({ policy: eagerPolicy({ resolve: { replaceablePods: true } }) });

    await gone(lab, control);
    t.pass('the same Event is enough for a pod that is not exclusive, so the forgery is a good one');
    await dog.said('not removed', { name: 'db-0', cause: 'network-teardown', reason: 'unsafe' });
    await dog.said('not removed', { name: 'db-1', cause: 'node-rebooted', reason: 'unsafe' });
    await dog.said('not removed', { name: 'db-2', cause: 'node-rebooted', reason: 'doubt' });
    for (const victim of victims) t.ok(await exists(lab, victim));
  });

  await t.test('replaceablePods clears from a silent node only what can do no harm', async (t) => {
    const { nodes, proxy, watchdog } = await stage(t, lab);
    await nodes[0].silence();
    const on = (name, more) => terminatingPod(lab, { name, node: 'worker' }, more);
    const web = await on('web');
    const staying = {
      unsafe: await on('db-0', STATEFUL),
      held: await on('held', annotated({ 'graceguard.dev/hold': 'forensics' })),
      useless: await on('kept', { metadata: { finalizers: ['example.com/backup'] } }),
    };
    const logs = await on('logs', { spec: { volumes: [{ name: 'logs', hostPath: { path: '/var/log' } }] } });
    const allowLeases = proxy.refuse(({ path }) => path.includes('kube-node-lease'), 403);
    const dog = await watchdog({ policy: eagerPolicy({ resolve: { replaceablePods: true } }) });
    await dog.said('not removed', { name: 'web', reason: 'doubt' });
    t.ok(await exists(lab, web), 'nothing goes while the Lease cannot be read');
    allowLeases();
    t.match(await dog.said('removed', { name: 'web' }), { proof: 'replaceable' });
    for (const [reason, { metadata }] of Object.entries(staying))
      await dog.said('not removed', { name: metadata.name, reason });
    for (const each of [...Object.values(staying), logs]) t.ok(await exists(lab, each), `${each.metadata.name} stays`);
  });

  await t.test('the policy decides where and for which causes', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    await lab.namespace('careful', { tier: 'careful' });
    const overrides = [
      {
        match: { namespaceSelector: { matchLabels: { tier: 'careful' } } },
        watchdog: { resolve: { causes: ['node-fenced'] } },
      },
    ];
    const careful = await finishedPod(lab, { namespace: 'careful', name: 'job', node: 'worker' });
    const allow = proxy.refuse(({ path }) => path === '/api/v1/namespaces/careful', 403);
    const dog = await watchdog({ policy: eagerPolicy({}, { overrides }) });
    await dog.said('not removed', { name: 'job', reason: 'policy-undecided' });
    allow();
    await dog.said('not removed', { name: 'job', reason: 'cause-not-listed' });
    await lab.namespace('opted-in');
    await dog.setPolicy({
      watchdog: { stuckAfter: '0s', resolve: { after: '0s', maxPerMinute: 6000 } },
      overrides: [{ match: { namespaces: ['opted-in'] }, watchdog: { resolve: { enabled: true } } }],
    });
    const later = await finishedPod(lab, { name: 'later', node: 'worker' });
    await eventAbout(lab, later.metadata.uid, 'StuckTerminating');
    // Pods are removed oldest first, so once this one has gone, the other two have had their turn.
    await gone(lab, await finishedPod(lab, { namespace: 'opted-in', name: 'witness', node: 'worker' }));
    t.same([await exists(lab, careful), await exists(lab, later)], [true, true], 'removal is off by default');
  });

  await t.test('200 pods stuck on one node give one notification, and one when they clear', async (t) => {
    const { nodes, proxy, receiver, watchdog } = await stage(t, lab);
    const more = { metadata: ownedBy('DaemonSet', 'web') };
    await pMap(names('web', 200), (name) => terminatingPod(lab, { name, node: 'worker', grace: 3600 }, more), {
      concurrency: 8,
    });
    await nodes[0].silence();
    const dog = await watchdog({ args: ['--recheck=1h'] });
    await dog.said('notified');
    t.match(receiver.messages, [{ status: 'stuck', cluster: 'lab', incident: 'node/worker', count: 200 }]);
    t.match(receiver.messages[0].nextSteps.map(({ command }) => command).join(), /taint node worker .*out-of-service/);
    // Each sweep reads the node once, and a sweep may begin while the pods are still being listed.
    const reads = proxy.requests.filter(({ path }) => path.endsWith('/nodes/worker')).length;
    t.ok(reads >= 1 && reads <= 5, `they share their lookups: ${reads} reads of the node`);
    t.match((await eventAbout(lab, 'uid-of-web', 'StuckTerminating')).message, /200 pods/, 'the owner gets one Event');
    await lab.admin.must('DELETE', '/api/v1/namespaces/default/pods', { gracePeriodSeconds: 0 });
    await dog.said('notified', { kind: 'cleared' });
    t.same(
      receiver.messages.map(({ status }) => status),
      ['stuck', 'cleared'],
    );
  });

  await t.test('in a removes no pod during a mass outage, and the message says why', async (t) => {
    const { nodes, receiver, watchdog } = await stage(t, lab, names('worker', 5));
    await Promise.all([nodes[0].silence(), nodes[0].fence(), nodes[1].silence()]);
    const pods = [
      await terminatingPod(lab, { name: 'db-0', node: 'worker-0' }, STATEFUL),
      await terminatingPod(lab, { name: 'web', node: 'worker-1' }),
      await finishedPod(lab, { name: 'finished', node: 'worker-2' }),
    ];
    const dog = await watchdog({ policy: eagerPolicy({ resolve: { replaceablePods: true } }) });
    for (const { metadata } of pods) await dog.said('not removed', { name: metadata.name, reason: 'mass-outage' });
    await until('both messages', () => receiver.messages.length === 2);
    const removal = /2 of 5 nodes are not Ready.*removes no pod during a mass outage/;
    t.match(receiver.about('mass-outage'), [{ count: 2, removal }], 'the nodes that are down share one message');
    t.match(receiver.about('node/worker-2'), [{ removal }]);
    for (const each of pods) t.ok(await exists(lab, each));
    await nodes[1].revive();
    await Promise.all([gone(lab, pods[0]), gone(lab, pods[2])]);
    await dog.said('notified', { incident: 'mass-outage', kind: 'cleared' });
  });

  await t.test('in audit it counts what it would have done, and writes nothing but its Lease', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab);
    const pods = [
      await finishedPod(lab, { name: 'finished', node: 'worker' }),
      await terminatingPod(lab, { name: 'db-0', node: 'worker' }, STATEFUL),
    ];
    const from = lab.auditLog().length;
    const dog = await watchdog({ kubeconfig: proxy.kubeconfig('alice'), args: ['--mode=audit', '--probe-admission'] });
    await Promise.all([
      dog.said('would remove', { name: 'finished' }),
      dog.said('would notify'),
      dog.said('stuck', { name: 'db-0' }),
    ]);
    await until('the count', () => dog.metric('graceguard_removals_total', { dry_run: 'true' }));
    t.equal(await dog.metric('graceguard_notifications_total', { kind: 'stuck', dry_run: 'true' }), 1);
    t.equal(await dog.stop('SIGTERM'), 0);
    const writes = lab
      .auditLog()
      .slice(from)
      .filter(({ user, verb }) => user.username === 'alice' && !['get', 'list', 'watch'].includes(verb));
    t.same(
      [...new Set(writes.map(({ objectRef }) => `${objectRef.resource}/${objectRef.name}`))],
      ['leases/graceguard-watchdog'],
    );
    t.equal(dog.lines('would remove').length, 1);
    t.same(receiver.attempts, []);
    for (const each of pods) t.ok(await exists(lab, each));

    await (await watchdog()).said('notified', { incident: 'node/worker' });
    t.equal(receiver.messages.length, 1, 'the dry run does not silence the real message that follows');
  });

  await t.test('without the right to delete it says so once, and goes on reporting', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    await lab.grant('bob', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] },
      { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
      { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['create', 'update'] },
    ]);
    const dog = await watchdog({ kubeconfig: proxy.kubeconfig('bob') });
    for (const [index, name] of names('finished', 3).entries()) {
      const stuck = await finishedPod(lab, { name, node: 'worker' });
      await eventAbout(lab, stuck.metadata.uid, 'StuckTerminating');
      await until(
        'the refusal',
        async () => (await dog.metric('graceguard_removal_refusals_total', { reason: 'forbidden' })) > index,
      );
      t.ok(await exists(lab, stuck));
    }
    const reportedErrors = dog.logs.filter(({ level }) => level === 'error');
    t.equal(reportedErrors.length, 1);
    t.match(reportedErrors[0].msg, /may not delete pods\. Grant it delete on pods/);
  });

  await t.test('a delete that admission refuses is no missing right, and a probe names the cause', async (t) => {
    const { watchdog } = await stage(t, lab);
    const stuck = await finishedPod(lab, { name: 'guarded', node: 'worker' }, annotated({ guarded: 'yes' }));
    const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'guard' }];
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['pods'] }];
    const validations = [
      { expression: '!has(oldObject.metadata.annotations) || !("guarded" in oldObject.metadata.annotations)' },
    ];
    await lab.admin.create({
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    });
    await lab.admin.create({
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: 'guard', validationActions: ['Deny'] },
    });
    await until(
      'the guard',
      async () =>
        (await lab.admin.call('DELETE', lab.admin.path(stuck), { dryRun: ['All'], gracePeriodSeconds: 0 })).status >=
        400,
    );

    const blind = await watchdog();
    t.match(await blind.said('not removed', { reason: 'delete-failed' }), { detail: /guard/ });
    await blind.stop('SIGTERM');
    const probing = await watchdog({ args: ['--probe-admission'] });
    await probing.said('not removed', { cause: 'admission-blocked', reason: 'useless' });
    await lab.admin.patch(stuck, annotated(null));
    await gone(lab, stuck);
  });

  await t.test('a claim and a namespace are reported with the pod that holds them', async (t) => {
    const { nodes, receiver, watchdog } = await stage(t, lab);
    const namespace = await lab.namespace('shop');
    const data = await lab.admin.create(claim(namespace, 'data'));
    await nodes[0].silence();
    const stuck = await terminatingPod(
      lab,
      { namespace, name: 'db-0', node: 'worker' },
      { ...STATEFUL, spec: usingClaim('data') },
    );
    await lab.admin.delete(data);
    const { metadata } = await lab.admin.must('DELETE', '/api/v1/namespaces/shop');
    const dog = await watchdog({ policy: eagerPolicy({ notify: { after: '3s' } }) });
    t.match((await eventAbout(lab, metadata.uid, 'StuckTerminating')).message, /held-by-pod.*db-0/);
    await dog.said('notified');
    t.match(receiver.messages, [
      { incident: 'node/worker', title: /1 pod, 1 (PVC|namespace), 1 (PVC|namespace) stuck/ },
    ]);
    t.equal(await dog.metric('graceguard_stuck_objects'), 2);
    await nodes[0].fence();
    await gone(lab, stuck);
    const record = await eventAbout(lab, '', 'StuckPodRemoved');
    t.match(
      record,
      { involvedObject: { kind: 'Namespace', name: 'shop' }, message: /shop\/db-0/ },
      'a closed namespace takes no Event, so the evidence goes on it',
    );
  });
});
