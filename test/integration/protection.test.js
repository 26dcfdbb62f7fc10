// strict.yaml on a real API server, with the registration and the RBAC that the chart renders for it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { applyExport } from '#test/lab/admission-policies.js';
import { CONTROL_PLANE, missing } from '#test/lab/binaries.js';
import { actAs, render } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { FakeNode, markExited, playKubelet } from '#test/lab/nodes.js';
import { operate } from '#test/lab/operations.js';
import { ROOT, startServe } from '#test/support/cli.js';
import { claim, podSpec, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const STRICT = parse(readFileSync(join(ROOT, 'policies/strict.yaml'), 'utf8'));
const SECRETS = { match: { namespaces: ['shop'], kinds: ['Secret'], names: ['signing-key'] } };
const POLICY = { ...STRICT, protect: [...STRICT.protect, SECRETS] };
const LABEL = { 'graceguard.dev/protect': 'true' };
const CONTROLLERS = 'deployment,replicaset,statefulset,job,serviceaccount,garbagecollector,namespace';
const [GITOPS, PIPELINE] = ['argocd:controller', 'ci:pipeline'].map((name) => `system:serviceaccount:${name}`);

const namespaceOf = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
const core = (kind, namespace, name, more) => ({ apiVersion: 'v1', kind, metadata: { namespace, name, ...more } });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
const isLive = ({ metadata }) => !metadata.deletionTimestamp;

t.test('strict.yaml', { skip: missing([...CONTROL_PLANE, 'helm']) }, async (t) => {
  const [lab, chart] = await Promise.all([
    Lab.start({ controllers: CONTROLLERS, audit: true }),
    render({ policy: POLICY }, 'graceguard'),
  ]);
  const { admin } = lab;
  t.equal(chart.stderr, '');
  await Promise.all([
    ...['graceguard', 'prod-eu', 'argocd', 'tools'].map((name) => lab.namespace(name)),
    lab.namespace('shop', LABEL),
  ]);
  for (const object of chart.objects.filter(({ kind }) => /^ServiceAccount$|Role/.test(kind)))
    await admin.create(object);
  const { kubeconfig } = await actAs(lab, 'graceguard', 'graceguard');
  const [server, node, widgets, applications] = await Promise.all([
    startServe({ policy: POLICY, args: ['--kubeconfig', kubeconfig] }),
    FakeNode.create(lab, 'one'),
    defineKind(lab, 'Widget', 'acme.io'),
    defineKind(lab, 'Application', 'argoproj.io'),
  ]);
  const stopKubelet = playKubelet(lab, ['one']);
  t.teardown(() => Promise.all([stopKubelet(), node.stop(), server.stop(), lab.stop()]));

  // Only the address differs from the chart's.
  const registration = chart.find('ValidatingWebhookConfiguration');
  const clientConfig = { url: `${server.url}/validate`, caBundle: readFileSync(server.caFile, 'base64') };
  await admin.create({ ...registration, webhooks: registration.webhooks.map((each) => ({ ...each, clientConfig })) });
  const as = (user) => admin.as(user, ['system:masters']);
  const remove = (user, object, query = '') => as(user).call('DELETE', admin.path(object) + query);
  const tryOut = (object) => remove('alice', object, '?dryRun=All');
  const denied = (pattern) => ({ status: 403, body: { message: pattern } });
  await until('the webhook to be called', async () => (await tryOut(namespaceOf('prod-eu'))).status === 403);

  const data = await Promise.all(
    ['prod-eu', 'shop'].flatMap((home) => ['data-0', 'data-1'].map((name) => admin.create(claim(home, name)))),
  );
  const allLive = async (objects) =>
    (await Promise.all(objects.map((each) => admin.must('GET', admin.path(each))))).every(isLive);
  const command = (...args) => operate(lab, [...args, '-ojson']);
  const withPolicy = ['--policy', server.policyFile];

  await t.test('a pipeline deletes an Application whose inventory holds a PVC', async (t) => {
    const application = (name, resources) =>
      admin.create(
        applications.make('argocd', name, {
          metadata: { finalizers: ['resources-finalizer.argocd.argoproj.io'] },
          status: { resources },
        }),
      );
    const database = await application('db', [{ kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data-0' }]);
    t.match(await remove(PIPELINE, database), denied(/Deleting Application argocd\/db .*PVC shop\/data-0/));
    t.ok(await allLive([database]));
    const other = await application('web', [{ group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'none' }]);
    t.equal((await tryOut(other)).status, 200, 'one that holds no PVC may go');
  });

  await t.test('a person deletes a CRD', async (t) => {
    const instance = await admin.create(widgets.make('prod-eu', 'ledger', { metadata: { finalizers: [] } }));
    t.match(await lab.kubectl('delete crd widgets.acme.io'), { code: 1, stderr: /CRD widgets.acme.io is protected/ });
    t.ok(await allLive([instance]));
  });

  await t.test('a script deletes every PVC of a production namespace', async (t) => {
    for (const home of ['prod-eu', 'shop']) {
      t.match(await lab.kubectl(`delete pvc --all -n ${home}`), {
        code: 1,
        stdout: /^$/,
        stderr: /data-1 is protected/,
      });
      t.match(await remove(PIPELINE, claim(home)), denied(/deletion-protection/), 'as one collection delete too');
    }
    t.ok(await allLive(data));
  });

  await t.test('an object of any kind is protected, and no other is sent', async (t) => {
    const reviews = () => server.metric('graceguard_review_duration_seconds_count', { route: 'validate' });
    const [labelled, listed, ...others] = await Promise.all(
      [
        core('ConfigMap', 'tools', 'kept', { labels: LABEL }),
        core('Secret', 'shop', 'signing-key'),
        core('ConfigMap', 'shop', 'plain'),
        core('Secret', 'tools', 'signing-key'),
      ].map((each) => admin.create(each)),
    );
    const before = await reviews();
    for (const object of others) t.equal((await remove('alice', object)).status, 200);
    await admin.patch(labelled, { data: { a: 'b' } });
    for (const object of [labelled, listed, data[0]]) t.match(await tryOut(object), denied(/is protected/));
    t.equal((await reviews()) - before, 3, 'one review for each protected object');

    const [, unlabel] = /first run: kubectl (.*)/.exec((await tryOut(labelled)).body.message);
    t.match(await lab.kubectl(unlabel), { code: 0, stderr: /ConfigMap tools\/kept is no longer protected/ });
    t.equal((await remove('alice', labelled)).status, 200);
  });

  await t.test('audit names an owner that is not registered, and its command closes that path', async (t) => {
    const owner = await admin.create(widgets.make('tools', 'owner', { metadata: { finalizers: [] } }));
    await admin.create(claim('tools', 'owned', { metadata: { labels: LABEL, ...ownedBy(owner) } }));
    const open = async () =>
      (await command('audit', '-n', 'tools', ...withPolicy)).json.findings.filter(
        ({ rule }) => rule === 'deletion-protection',
      );
    const findings = await open();
    t.match(findings, [{ kind: 'Widget', name: 'owner', message: /tools\/owned.*widgets.acme.io are not registered/ }]);
    t.equal(findings.length, 1);
    t.equal((await tryOut(owner)).status, 200);
    t.equal((await lab.kubectl('label -n tools widget.acme.io/owner graceguard.dev/protect=true')).code, 0);
    t.match(findings[0].fix, 'label widget.acme.io/owner graceguard.dev/protect=true');
    t.match(await tryOut(owner), denied(/Widget tools\/owner is protected/));
    t.same(await open(), []);
    t.match(await tryOut(namespaceOf('tools')), denied(/PVC tools\/owned/), 'and its namespace is denied');
  });

  await t.test('impact marks what is protected, and teardown refuses it', async (t) => {
    const { json } = await command('impact', 'namespace/prod-eu', ...withPolicy);
    t.same(json.impact.protected.map(({ name }) => name).sort(), ['data-0', 'data-1', 'prod-eu']);

    const target = ['teardown', 'pvc/data-1', '-n', 'prod-eu', '--yes'];
    t.match(
      await command(...target),
      { code: 1, json: { reasons: [{ code: 'protected', text: /The webhook would deny/ }] } },
      'with no policy, it asks the webhook',
    );
    const refused = await command(...target, ...withPolicy);
    t.match(refused, { code: 1, json: { reasons: [{ code: 'protected', command: /annotate/ }] } });
    t.ok(await allLive(data));
    const words = refused.json.reasons[0].command.split(' ').slice(1);
    t.equal((await lab.kubectl(words)).code, 0);
    await admin.patch(data[1], { metadata: { finalizers: null } });
    t.match(await command(...target, ...withPolicy), { code: 0 }, 'its break-glass command is enough');
    data.splice(1, 1);
  });

  await t.test('routine work passes in production', async (t) => {
    const quietly = async (words, input) =>
      t.match(await lab.kubectl(`-n shop ${words}`, { input }), { code: 0, stderr: /^$/ }, `kubectl ${words}`);
    const podsOf = async (app) =>
      (await admin.list('Pod', 'shop')).filter(({ metadata }) => metadata.name.startsWith(`${app}-`));
    const running = (app) =>
      until(`a pod of ${app}`, async () => (await podsOf(app)).find(({ status }) => status.phase === 'Running'));
    const spec = { nodeName: 'one' };
    const template = { spec: podSpec({ ...spec, restartPolicy: 'Never' }) };
    await admin.create(workload('Deployment', { namespace: 'shop', name: 'web', spec }));
    await admin.create(
      workload('StatefulSet', { namespace: 'shop', name: 'db', spec: { ...spec, ...usingClaim('data-0') } }),
    );
    await admin.create({
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { namespace: 'shop', name: 'once' },
      spec: { template },
    });

    await quietly('set image deployment/web app=busybox:next');
    await quietly('rollout status deployment/web');
    await markExited(admin, await running('once'));
    await quietly('wait --for=condition=Complete job/once --timeout=90s');
    await quietly('delete job once');
    await quietly('delete deployment web --cascade=foreground');
    t.same(await podsOf('web'), [], 'the garbage collector took its pods');
    const before = await running('db');
    await quietly('drain one');
    t.not((await running('db')).metadata.uid, before.metadata.uid);

    await lab.namespace('preview');
    await admin.create(claim('preview', 'data'));
    await admin.patch(claim('preview', 'data'), { metadata: { finalizers: null } });
    t.match(await lab.kubectl('delete namespace preview --timeout=120s'), { code: 0 });
  });

  const names = Array.from({ length: 100 }, (_, index) => `team-${index}`);
  const deleted = async () => {
    const live = (await admin.list('Namespace')).filter(isLive).map(({ metadata }) => metadata.name);
    t.same(
      ['prod-eu', 'shop', 'graceguard'].filter((name) => !live.includes(name)),
      [],
      'production and the webhook stay',
    );
    return names.filter((name) => !live.includes(name)).length;
  };

  await t.test('a GitOps account prunes 100 namespaces, many at once', async (t) => {
    await Promise.all(names.map((name) => admin.create(namespaceOf(name))));
    await Promise.all(names.slice(0, 3).map((name) => remove(GITOPS, namespaceOf(name), '?dryRun=All')));
    const answers = await Promise.all(['prod-eu', 'shop', ...names].map((name) => remove(GITOPS, namespaceOf(name))));
    t.equal(answers.filter(({ status }) => status === 200).length, 10);
    t.equal(answers.slice(2).filter(({ body }) => /\[mass-deletion\]/.test(body.message)).length, 90);
    t.equal(await deleted(), 10);
  });

  await t.test('a script deletes every namespace', async (t) => {
    const { code, stderr } = await lab.kubectl(
      'delete namespace --all --wait=false --as script --as-group system:masters',
    );
    t.equal(code, 1);
    t.match(stderr, /Namespace graceguard is protected/);

    t.ok((await deleted()) <= 20, 'it is cut off after 10 more');
    t.ok(await allLive(data));
  });

  await t.test('RBAC refused none of the lists that look for the label', async (t) => {
    const refused = lab
      .auditLog()
      .filter(({ responseStatus, requestURI }) => responseStatus?.code === 403 && requestURI.includes('labelSelector'));
    t.same(refused, []);
  });

  await t.test('with the webhook down, everything passes', async (t) => {
    await server.stop();
    const everything = [
      namespaceOf('prod-eu'),
      namespaceOf('graceguard'),
      widgets.crd,
      ...data,
      core('Secret', 'shop', 'signing-key'),
    ];
    for (const object of everything)
      t.equal((await tryOut(object)).status, 200, `${object.kind} ${object.metadata.name}`);
  });

  await t.test('the export still protects the objects themselves', async (t) => {
    await applyExport(lab, POLICY);
    const kept = [
      namespaceOf('prod-eu'),
      namespaceOf('shop'),
      widgets.crd,
      ...data,
      core('Secret', 'shop', 'signing-key'),
    ];
    for (const object of kept)
      t.match(await tryOut(object), denied(/\[deletion-protection\] \S+ \S+ is protected by the/));
    t.equal((await tryOut(await admin.create(core('ConfigMap', 'shop', 'plain')))).status, 200);
  });
});
