import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { peerAt } from '#src/commands/doctor/checks/peer.js';
import { issueCertificate } from '#src/tls/x509.js';
import { startBalancer } from '#test/lab/balancer.js';
import { CONTROL_PLANE, missing } from '#test/lab/binaries.js';
import { CHART, helm } from '#test/lab/chart.js';
import { ChartPods } from '#test/lab/chart-pods.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markRunning } from '#test/lab/nodes.js';
import { graceguard, ROOT, sumOf } from '#test/support/cli.js';
import { claim, merged, pod, usingClaim, workload } from '#test/support/objects.js';
import { freePorts } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const OWN = 'guard';
const HOST = `graceguard.${OWN}.svc`;
const CONFIGURATIONS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'];
const CONTROLLERS = 'deployment,replicaset,statefulset,endpointslice,serviceaccount,resourcequota,garbagecollector';
const DAY = 86_400_000;

const decode = (base64 = '') => Buffer.from(base64, 'base64').toString();
const encode = (plain) => Buffer.from(plain).toString('base64');

t.test('the chart on a real API server', { skip: missing([...CONTROL_PLANE, 'helm']) }, async (t) => {
  const lab = await Lab.start({ controllers: CONTROLLERS, audit: true });
  const { admin } = lab;
  const home = await FakeNode.create(lab, 'home');
  const restricted = {
    'pod-security.kubernetes.io/enforce': 'restricted',
    'pod-security.kubernetes.io/warn': 'restricted',
  };
  await Promise.all([lab.namespace(OWN, restricted), lab.namespace('shop'), lab.namespace('strict', restricted)]);
  const pods = new ChartPods(lab, OWN, 'home');
  const pages = [];
  const pager = createServer(async (request, response) => response.end(String(pages.push(await text(request)))));
  await once(pager.listen(0, '127.0.0.1'), 'listening');
  t.teardown(async () => {
    pager.close();
    await Promise.all([pods.stop(), home.stop()]);
    await lab.stop();
  });

  const [servicePort] = await freePorts(1);
  const timers = { stuckAfter: '1s', notify: { after: '1s' }, resolve: { after: '1s', maxPerMinute: 600 } };
  let values = {
    webhook: { servicePort },
    tls: { overlap: '5s' },
    watchdog: { notifySecret: { name: 'pager' } },
    policy: { watchdog: timers },
  };
  const helmOnLab = (args, given) => helm([...args, '-n', OWN, '--kubeconfig', lab.kubeconfig('alice')], given);
  const settled = () =>
    until('the rollout to finish', async () => {
      const [deployments, now] = await Promise.all([admin.list('Deployment', OWN), admin.list('Pod', OWN)]);
      const done = ({ metadata, spec, status }) =>
        status.observedGeneration === metadata.generation &&
        [status.updatedReplicas, status.readyReplicas].every((amount = 0) => amount === spec.replicas);
      return deployments.every(done) && now.length === deployments.reduce((sum, { spec }) => sum + spec.replicas, 0);
    });
  async function upgrade(more = {}, flags = []) {
    values = merged(values, more);
    const result = await helmOnLab(['upgrade', '--install', 'graceguard', CHART, ...flags], values);
    if (result.code !== 0) throw new Error(result.output);
    await settled();
    return result;
  }

  const secret = () => admin.find('Secret', 'graceguard-tls', OWN);
  const bundles = () =>
    Promise.all(
      CONFIGURATIONS.map(async (kind) =>
        decode((await admin.find(kind, 'graceguard')).webhooks[0].clientConfig.caBundle),
      ),
    );
  const served = () =>
    Promise.all(pods.readyPorts().map(async (port) => (await peerAt(`https://127.0.0.1:${port}`)).cert));
  const steps = () =>
    pods.containers('webhook', { ever: true }).flatMap(({ logs }) => logs.map(({ step }) => step).filter(Boolean));
  const may = async (account, what) =>
    (await lab.kubectl(`auth can-i ${what} --as=system:serviceaccount:${OWN}:${account}`)).code === 0;
  const forbidden = () =>
    lab
      .auditLog()
      .filter(({ user, responseStatus }) => user.username.includes(`:${OWN}:`) && responseStatus?.code === 403)
      .map(({ verb, requestURI }) => `${verb} ${requestURI}`);

  async function doctor(args = [], as = 'alice') {
    const { code, stdout } = await graceguard(['doctor', '-o', 'json', '--kubeconfig', lab.kubeconfig(as), ...args]);
    const { checks } = JSON.parse(stdout);
    const notOk = checks.filter(({ status }) => status !== 'ok').map(({ check, status }) => `${check} ${status}`);
    return { code, notOk, ...Object.fromEntries(checks.map((result) => [result.check, result])) };
  }
  const healthy = (args) =>
    until('doctor to pass', async () => {
      const result = await doctor(args);
      if (result.notOk.length > 0) throw new Error(JSON.stringify(result));
      return result;
    });

  /** Does `work` while three callers create pods. A call that failed open leaves a pod with no receipt from one webhook. */
  async function underLoad(t, work) {
    const probe = pod('shop', 'load', { metadata: { annotations: { 'graceguard.dev/receipt': '' } } });
    const failedOpen = async () =>
      sumOf(await admin.must('GET', '/metrics'), 'apiserver_admission_webhook_fail_open_count');
    const tally = { sent: 0, lost: 0, before: await failedOpen(), going: true };
    const caller = async () => {
      while (tally.going && tally.sent++ < 100_000) {
        const { status, warnings } = await admin.call('POST', '/api/v1/namespaces/shop/pods?dryRun=All', probe);
        if (status !== 201 || warnings.length !== 2) tally.lost++;
      }
    };
    const callers = Promise.all([caller(), caller(), caller()]);
    await work().finally(() => {
      tally.going = false;
    });
    await callers;
    t.ok(tally.sent > 20, `${tally.sent} requests were made meanwhile`);
    t.equal(tally.lost, 0, 'each reached both webhooks');
    t.equal((await failedOpen()) - tally.before, 0, 'and the API server counted no failed call');
  }

  /** A pod with a ReadWriteOnce claim, deleted on a node that has lost power and been fenced. */
  async function strand(name) {
    const node = await FakeNode.create(lab, name);
    await admin.create(claim('shop', name));
    const stranded = await admin.create(pod('shop', name, { spec: { nodeName: name, ...usingClaim(name) } }));
    await markRunning(admin, stranded);
    await node.silence();
    await node.fence();
    await admin.delete(stranded, { gracePeriodSeconds: 1 });
    return node;
  }
  const eventAbout = (name, reason) =>
    until(`a ${reason} Event about ${name}`, async () =>
      (await admin.list('Event', 'shop')).find(
        (event) => event.involvedObject.name === name && event.reason === reason,
      ),
    );

  await t.test('doctor says when nothing is installed', async (t) => {
    t.match(await doctor(), { code: 1, registration: { status: 'fail', fix: /Install graceguard/ } });
  });

  await t.test('it installs into a restricted namespace, and its two replicas agree on one CA', async (t) => {
    const url = `http://127.0.0.1:${pager.address().port}/`;
    await admin.create({ kind: 'Secret', metadata: { namespace: OWN, name: 'pager' }, stringData: { url } });
    const { output } = await upgrade();
    t.notMatch(output, /violate|warning/i, 'with no warning');
    t.match(output, 'graceguard doctor');
    t.equal(pods.readyPorts().length, 2, 'its pods are admitted, and ready');

    const { data } = await secret();
    t.same(steps(), ['created'], 'only one replica made a CA');
    t.same(await served(), [decode(data['tls.crt']), decode(data['tls.crt'])], 'both serve the same leaf');
    await until('the CA to be published', async () => (await bundles()).every((one) => one === decode(data['ca.crt'])));
  });

  const { spec } = await admin.find('Service', 'graceguard', OWN);
  t.teardown(await startBalancer({ host: spec.clusterIP, port: servicePort }, () => pods.readyPorts()));

  await t.test('doctor passes', async (t) => {
    t.match(await healthy(), { code: 0, policy: { message: /in warn mode/ } });
    t.match(
      await doctor(['-n', 'strict']),
      { code: 0, reach: { message: /namespace strict/ } },
      'in a restricted namespace',
    );
    t.match(
      await doctor(['-n', OWN]),
      { code: 0, reach: { message: /namespace default/ } },
      'when told of a skipped one',
    );
    const { stdout } = await graceguard(['doctor', '--kubeconfig', lab.kubeconfig('alice')]);
    t.match(stdout, /^ok +registration +Both webhooks.*\n\ngraceguard is working\.\n$/s);
  });

  await t.test('doctor does not pass what it could not prove', async (t) => {
    await lab.grant('bob', [{ apiGroups: ['admissionregistration.k8s.io'], resources: ['*'], verbs: ['get'] }]);
    t.match(await doctor([], 'bob'), {
      code: 2,
      reach: { status: 'unknown', message: /cannot create resource "pods"/ },
    });
    await lab.grant('bob', [{ apiGroups: [''], resources: ['pods'], verbs: ['create'] }]);
    const partial = await until('the dry run to be allowed', async () => {
      const result = await doctor([], 'bob');
      return result.reach.status === 'ok' && result;
    });
    t.match(partial, { code: 2, watchdog: { status: 'unknown' } }, 'a dry run says nothing of the watchdog');
  });

  await t.test('by default it can change no pod or node, and read no Secret but its own', async (t) => {
    const refused = [
      'delete pods -A',
      'patch pods -A',
      'patch nodes',
      `list secrets -n ${OWN}`,
      `create secrets -n ${OWN}`,
      `get secrets/pager -n ${OWN}`,
      'patch mutatingwebhookconfigurations/other',
      'get leases -n kube-system',
    ];
    for (const what of refused) t.notOk(await may('graceguard', what), what);
    t.ok(await may('graceguard', `get secrets/graceguard-tls -n ${OWN}`));
  });

  await t.test('an upgrade of the policy restarts nothing, and keeps the certificates', async (t) => {
    const [started, before] = [pods.all.size, [(await secret()).data, await bundles()]];
    await upgrade({ policy: { mode: 'enforce', rules: { 'grace-period-limits': { maxSeconds: 2_592_000 } } } });
    await until('every replica to reload it', () =>
      pods.containers('webhook').every(({ logs }) => logs.some(({ msg }) => msg === 'policy reloaded')),
    );
    t.same([(await secret()).data, await bundles()], before);
    t.match(await healthy(), { policy: { message: /in enforce mode/ } });
    t.equal(pods.all.size, started);
  });

  await t.test('its own rights are enough to deny, report and notify', async (t) => {
    const set = workload('StatefulSet', { namespace: 'shop', name: 'db', spec: { nodeName: 'home' } });
    await admin.create(set);
    await markRunning(admin, await until('db-0', () => admin.find('Pod', 'db-0', 'shop')));
    t.match((await lab.kubectl('-n shop delete statefulset db')).stderr, /denied.*statefulset-scale-first.*db-0/);
    t.match((await lab.kubectl('-n shop delete pod db-0 --force')).stderr, /denied.*unsafe-force-delete/);
    t.match((await lab.kubectl('delete node home')).stderr, /denied.*live-node-removal/);
    await eventAbout('db', 'RequestDenied');

    const node = await strand('first');
    t.match(await eventAbout('first', 'StuckTerminating'), { message: /node-fenced/ });
    await until('a page at the URL in the Secret', () => pages.some((page) => page.includes('node-fenced')));
    t.ok(await admin.find('Pod', 'first', 'shop'), 'the pod is not removed');
    t.same(forbidden(), [], 'no call was forbidden');
    await admin.delete(pod('shop', 'first'), { gracePeriodSeconds: 0 });
    await admin.delete(node.object);
  });

  await t.test('a forced rotation of the CA and leaf loses no call', async (t) => {
    const old = await secret();
    await underLoad(t, async () => {
      await lab.kubectl(`-n ${OWN} annotate secret graceguard-tls graceguard.dev/rotate=now`);
      await until('the old CA to be dropped', async () => {
        const { data } = await secret();
        const alone = (bundle) => bundle === decode(data['ca.crt']);
        return steps().includes('previous CA dropped') && (await bundles()).every(alone);
      });
    });
    const { data, metadata } = await secret();
    t.not(data['ca.crt'], old.data['ca.crt']);
    t.same(Object.keys(data), ['ca.crt', 'ca.key', 'tls.crt', 'tls.key']);
    t.same(await served(), [decode(data['tls.crt']), decode(data['tls.crt'])]);
    t.ok(new X509Certificate(decode(data['tls.crt'])).checkIssued(new X509Certificate(decode(data['ca.crt']))));
    t.same(
      steps().sort(),
      ['created', 'next CA added', 'next CA in use', 'previous CA dropped'],
      'each step was taken once',
    );
    t.notOk(metadata.annotations['graceguard.dev/rotate'], 'and the request is cleared');
  });

  await t.test('a Secret that is replaced with an empty one gets its CA back', async (t) => {
    const { data, metadata } = await secret();
    await admin.patch({ kind: 'Secret', metadata }, { data: null, metadata: { annotations: null } });
    t.same(await until('it to be filled', async () => (await secret()).data), data);
  });

  await t.test('a watchdog that dies is started again, and its pod stays in service', async (t) => {
    const [sidecar] = pods.containers('watchdog');
    const { pid } = sidecar.child;
    const starts = () => sidecar.logs.filter(({ msg }) => msg === 'watching').length;
    process.kill(Number(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')), 'SIGKILL');
    await until('its exit to be noticed', () => sidecar.stderr.includes('the watchdog exited with 137'));
    t.ok(await sidecar.isReady());
    await until('it to start again', () => starts() === 2);
    t.equal(pods.readyPorts().length, 2);
  });

  await t.test('a rolling restart under load loses no call', async (t) => {
    const old = [...pods.containers('webhook'), ...pods.containers('watchdog')];
    await underLoad(t, () => upgrade({ watchdog: { removal: true, probeAdmission: true } }));
    t.equal(
      pods.containers('webhook').filter((container) => !old.includes(container)).length,
      2,
      'both replicas are new',
    );
    t.same(
      old.map(({ child }) => child.exitCode),
      [0, 0, 0, 0],
      'and every old container stopped cleanly',
    );
    t.same(
      old.map(({ logs }) => logs.at(-1).msg),
      ['stopped', 'stopped', 'stopped', 'stopped'],
    );
  });

  await t.test('with removal, its rights are enough to remove a pod from a fenced node', async (t) => {
    await healthy();
    await strand('second');
    await until('the pod to be removed', async () => !(await admin.find('Pod', 'second', 'shop')));
    const deletes = () =>
      lab.auditLog().filter(({ verb, objectRef }) => verb === 'delete' && objectRef.name === 'second');
    await until('our delete to be logged', () =>
      deletes().some(({ user }) => user.username.endsWith(`${OWN}:graceguard`)),
    );
    t.same(forbidden(), []);
  });

  await t.test('doctor names a missing right and a wrong CA, which is repaired once the right is back', async (t) => {
    const role = await admin.find('ClusterRole', 'graceguard');
    const withoutPatch = (rule) => (rule.resourceNames ? { ...rule, verbs: ['get'] } : rule);
    await admin.patch(role, { rules: role.rules.map(withoutPatch) });
    await until(
      'the right to go',
      async () => !(await may('graceguard', 'patch validatingwebhookconfigurations/graceguard')),
    );
    t.match(await doctor(), {
      code: 1,
      notOk: ['rights fail'],
      rights: { message: /graceguard cannot patch validatingwebhookconfigurations\/graceguard/, fix: /helm/i },
    });

    const stranger = await issueCertificate({ commonName: 'stranger', now: Date.now(), lifetime: DAY });
    const configuration = await admin.find(CONFIGURATIONS[0], 'graceguard');
    configuration.webhooks[0].clientConfig.caBundle = encode(stranger.cert);
    await admin.patch(configuration, { webhooks: configuration.webhooks });
    const broken = await until('calls to fail', async () => {
      const result = await doctor();
      return result.reach.status === 'fail' && result;
    });
    t.match(broken, {
      code: 1,
      certificate: { status: 'fail', message: /^Wrong CA.*validate\.graceguard\.dev/, fix: /kubectl -n guard logs/ },
      reach: { message: /no answer from \/validate:/ },
    });
    const [webhook] = pods.containers('webhook');
    await until('serve to say so', () =>
      webhook.logs.some(({ msg }) => msg.startsWith('certificate not kept current')),
    );
    t.match(await (await webhook.get('/metrics')).text(), /^graceguard_certificate_valid 0$/m);

    await admin.patch(role, { rules: role.rules });
    await healthy();
    await until('its metric to recover', async () =>
      /^graceguard_certificate_valid 1$/m.test(await (await webhook.get('/metrics')).text()),
    );
  });

  await t.test('doctor names a policy that is rejected', async (t) => {
    const map = await admin.find('ConfigMap', 'graceguard-policy', OWN);
    await admin.patch(map, { data: { 'typo.yaml': 'apiVersion: graceguard.dev/v1\nkind: Policy\nmoed: warn\n' } });
    t.match(await doctor(), { code: 1, policy: { status: 'fail', message: /typo\.yaml:3: .*mode/ } });
    await admin.patch(map, { data: { 'typo.yaml': null } });
  });

  await t.test("in audit mode, with a separate watchdog and the user's own Secret", async (t) => {
    const ca = await issueCertificate({ commonName: 'theirs', now: Date.now(), lifetime: 900 * DAY });
    const leaf = await issueCertificate({
      commonName: 'leaf',
      hosts: [HOST],
      issuer: ca,
      now: Date.now(),
      lifetime: 90 * DAY,
    });
    const theirs = await admin.create({
      kind: 'Secret',
      type: 'kubernetes.io/tls',
      metadata: { namespace: OWN, name: 'theirs' },
      stringData: { 'tls.crt': leaf.cert, 'tls.key': leaf.key },
    });
    const tls = { source: 'existing', secretName: 'theirs', caBundle: ca.cert };
    const more = { mode: 'audit', tls, watchdog: { separate: true, replicas: 1 } };
    await upgrade(more, ['--force-conflicts']);
    // The old replicas may have put their CA back before they lost the right to.
    await upgrade({}, ['--force-conflicts']);
    t.match(await healthy(), { code: 0, policy: { message: /in audit mode/ } }, 'doctor proves that calls arrive');
    t.same(await admin.find('Secret', 'theirs', OWN), theirs, 'the Secret is untouched');

    const asking = pod('shop', 'real', { metadata: { annotations: { 'graceguard.dev/receipt': 'true' } } });
    const { warnings, body } = await admin.call('POST', '/api/v1/namespaces/shop/pods', asking);
    t.same(
      [warnings, body.metadata.annotations],
      [[], asking.metadata.annotations],
      'a real request is left as it was',
    );

    t.ok(await may('graceguard-watchdog', 'delete pods -A'));
    t.notOk(await may('graceguard', 'delete pods -A'), "the webhook's account cannot delete");
    t.notOk(await may('graceguard', 'patch mutatingwebhookconfigurations/graceguard'));
    t.notOk(await may('graceguard', `get secrets/theirs -n ${OWN}`));
  });

  await t.test('doctor names a dead server and a dead watchdog, while requests pass', async (t) => {
    for (const container of [...pods.containers('webhook'), ...pods.containers('watchdog')]) container.kill();
    const dead = await until('the Lease to lapse and the endpoints to go', async () => {
      const result = await doctor();
      return result.watchdog.status === 'fail' && result.endpoints.status === 'fail' && result;
    });
    t.same(dead.notOk, ['endpoints fail', 'watchdog fail', 'reach fail']);
    t.match(dead, { code: 1, endpoints: { message: /^The server is down/, fix: /kubectl -n guard describe pods/ } });
    t.equal((await lab.kubectl('-n shop delete statefulset db')).code, 0);
    const failedOpen = ['apiserver_admission_webhook_fail_open_count', { name: 'mutate.graceguard.dev' }];
    t.ok(sumOf(await admin.must('GET', '/metrics'), ...failedOpen), 'the metric behind the alert counts them');
  });

  await t.test('uninstall leaves no webhook, right or key behind, only the history', async (t) => {
    t.equal((await helmOnLab(['uninstall', 'graceguard'])).code, 0);
    const kinds = [
      ...CONFIGURATIONS,
      'validatingadmissionpolicies,validatingadmissionpolicybindings',
      'clusterroles,clusterrolebindings,roles,rolebindings,secrets,sa,cm,svc,deploy,pdb,quota',
    ];
    const { stdout, code } = await lab.kubectl(`get ${kinds.join()} -A -o name`);
    t.same(
      [code, stdout.split('\n').filter((name) => name.includes('graceguard'))],
      [0, ['configmap/graceguard-history']],
    );
    await until('its pods to go', async () => (await admin.list('Pod', OWN)).length === 0);
  });

  await t.test('the plain manifests apply and delete, and their pods are admitted', async (t) => {
    const manifests = join(ROOT, 'deploy/manifests');
    t.match(await lab.kubectl(['apply', '-k', manifests]), { code: 0, stderr: /^$/ });
    await until('two pods', async () => (await admin.list('Pod', 'graceguard')).length === 2);
    t.equal((await lab.kubectl(['delete', '-k', manifests, '--wait=false'])).code, 0);
    for (const kind of CONFIGURATIONS) t.same(await admin.list(kind), []);
  });
});
