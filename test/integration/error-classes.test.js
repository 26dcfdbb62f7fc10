// The repairs that an error's class picks, and the dry run of a finalizer's removal, on a real API server.
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { installLoggingOperator, reconcilerError } from '#test/lab/logging-operator.js';
import { paste } from '#test/lab/operations.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { until } from '#test/support/wait.js';

const OPERATOR = 'system:serviceaccount:ops:widget-operator';

t.test('a blocked finalizer, on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  const { admin } = lab;
  const [{ widgets, kubelet, leader }] = await Promise.all([installLoggingOperator(lab), lab.namespace('shop')]);
  t.teardown(() => Promise.all([kubelet.stop(), lab.stop()]));
  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const run = (words, as = 'alice') =>
    graceguard([...words, '-n', 'shop', '--policy', policy, '--kubeconfig', lab.kubeconfig(as)]);
  const why = async (target, as) => {
    const { stdout, code } = await run(['why', target, '-o', 'json'], as);
    return { ...JSON.parse(stdout).diagnoses[0], code };
  };
  const widget = await admin.create(widgets.make('shop', 'blue'));
  await admin.delete(widget);
  const logs = (error) => kubelet.set(leader, 'manager', [reconcilerError(widget, error)]);

  await t.test("the printed command grants what the API server's own refusal names", async (t) => {
    const request = () =>
      admin.as(OPERATOR, ['system:authenticated']).call('DELETE', '/api/v1/namespaces/shop/configmaps/settings');
    logs((await request()).body.message);
    const { error, nextSteps } = await why('widget/blue');
    t.has(error, { class: 'forbidden', source: `Log/ops/${leader.metadata.name}` });
    t.equal((await paste(nextSteps[0].command)).code, 0);
    await until('the rule', async () => (await request()).status === 404);
    t.equal((await why('widget/blue')).nextSteps[0].code, 'wait', 'and then the same error is known to be old');
  });

  await t.test('resolve shows the last error from the log, unless it is told to read none', async (t) => {
    logs('NoSuchBucket: the bucket does not exist');
    const words = [
      'resolve',
      'widget/blue',
      '--finalizer',
      widget.metadata.finalizers[0],
      '--skip-cleanup',
      '--dry-run',
    ];
    t.match((await run(words)).stdout, /Last error: .*NoSuchBucket/);
    t.notMatch((await run([...words, '--no-logs'])).stdout, 'NoSuchBucket');
  });

  await t.test('of two objects with one resource, only the finalizer goes, and the other stays', async (t) => {
    const make = (name) => ({ ...widgets.make('shop', name), spec: { name: 'orders', serverName: 'main' } });
    const [copy] = await Promise.all(['copy', 'first'].map((name) => admin.create(make(name))));
    await admin.delete(copy);
    kubelet.set(leader, 'manager', [reconcilerError(copy, 'ExpiredToken')]);
    const { summary, nextSteps } = await why('widget/copy');
    t.match(summary, 'shop/first has the same name and settings');
    t.same(
      nextSteps.map(({ code }) => code),
      ['inspect', 'remove-finalizer'],
    );
    t.equal((await paste(nextSteps[1].command)).code, 0);
    t.match((await lab.kubectl('-n shop get widgets -o name')).stdout, /^\S+\/blue\n\S+\/first\n$/);
  });

  await t.test(
    'why shows a namespace that has the name of an object, but resolve does not reach into it',
    async (t) => {
      await lab.namespace('green');
      const [outer, inner] = await Promise.all(
        [
          ['shop', 'green'],
          ['green', 'inner'],
        ].map((at) => admin.create(widgets.make(...at))),
      );
      for (const each of [outer, inner, { kind: 'Namespace', metadata: { name: 'green' } }]) await admin.delete(each);
      kubelet.set(leader, 'manager', []);
      const { stdout } = await run(['why', 'widget/green']);
      t.match(stdout, /namespace\/green.*\n.*\/inner/);
      const plan = await run([
        'resolve',
        'widget/green',
        '--finalizer',
        outer.metadata.finalizers[0],
        '--skip-cleanup',
        '--dry-run',
      ]);
      t.match(plan.stdout, 'shop/green');
      t.notMatch(plan.stdout, 'inner');
    },
  );

  await t.test("a dry run finds the policy that refuses the removal of Kubernetes' own finalizer", async (t) => {
    const claim = await admin.create({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { namespace: 'shop', name: 'data', finalizers: ['kubernetes.io/pvc-protection'] },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    });
    await admin.delete(claim);
    t.equal((await why('pvc/data')).cause, 'content-finalizer');

    const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'catalog' }];
    const rule = {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: ['UPDATE'],
      resources: ['persistentvolumeclaims'],
    };
    const spec = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: 'false' }] };
    await admin.create({ apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec });
    const binding = { policyName: 'catalog', validationActions: ['Deny'] };
    await admin.create({ apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding });
    await until('the policy', () =>
      admin.patch(claim, { metadata: { labels: { a: 'b' } } }).then(
        () => false,
        () => true,
      ),
    );
    const blocked = await why('pvc/data');
    t.match(blocked, { cause: 'admission-blocked', summary: 'policy catalog', error: { class: 'denied' } });
    t.notOk(blocked.nextSteps.some(({ code }) => code === 'remove-finalizer'));
    t.same((await admin.find('PersistentVolumeClaim', 'data', 'shop')).metadata.finalizers, claim.metadata.finalizers);

    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]);
    t.has(await why('pvc/data', 'bob'), { cause: 'content-finalizer', stuck: true, code: 1 }, 'for a reader');
  });

  await t.test('a delete in the background gets past a policy that denies the garbage collector', async (t) => {
    const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'frozen' }];
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] }];
    const spec = { matchConstraints: { resourceRules }, validations: [{ expression: 'false' }] };
    const map = await admin.create({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'shop', name: 'old' },
    });
    await admin.create({ apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec });
    const binding = { policyName: 'frozen', validationActions: ['Deny'] };
    await admin.create({ apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding });
    await until('the policy', () =>
      admin.patch(map, { data: { a: 'b' } }).then(
        () => false,
        () => true,
      ),
    );
    await admin.call('DELETE', '/api/v1/namespaces/shop/configmaps/old?propagationPolicy=Foreground');
    const { cause, nextSteps } = await why('configmap/old');
    t.equal(cause, 'admission-blocked');
    t.equal((await paste(nextSteps.find(({ code }) => code === 'delete').command)).code, 0);
    t.notOk(await admin.find('ConfigMap', 'old', 'shop'));
  });

  await t.test("one command deletes both of an uninstalled operator's webhook configurations", async (t) => {
    const stuck = await admin.create(widgets.make('shop', 'left'));
    await admin.delete(stuck);
    const rules = [
      { apiGroups: [stuck.apiVersion.split('/')[0]], apiVersions: ['*'], operations: ['UPDATE'], resources: ['*'] },
    ];
    const clientConfig = { service: { namespace: 'ops', name: 'gone' } };
    const webhooks = [
      { name: 'gate.example.com', rules, clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] },
    ];
    const apiVersion = 'admissionregistration.k8s.io/v1';
    for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'])
      await admin.create({ apiVersion, kind, metadata: { name: 'gate' }, webhooks });
    const isBlocked = async () => (await why('widget/left')).cause === 'admission-blocked';
    await until('the webhooks', isBlocked);
    t.equal((await paste((await why('widget/left')).nextSteps[0].command)).code, 0);
    await until('the removal to be allowed', async () => !(await isBlocked()));
  });

  await t.test('an object that a forced finalize left behind gets its namespace back', async (t) => {
    await lab.namespace('lost');
    const left = await admin.create(widgets.make('lost', 'left'));
    await admin.delete(left);
    await admin.call('DELETE', '/api/v1/namespaces/lost');
    const emptied = { ...(await admin.find('Namespace', 'lost')), spec: { finalizers: [] } };
    await admin.call('PUT', '/api/v1/namespaces/lost/finalize', emptied);
    const release = () =>
      admin.patch(left, { metadata: { labels: { a: 'b' } } }).then(
        () => true,
        () => false,
      );
    await until('updates to be refused', async () => !(await release()));
    const words = ['why', 'widget/left', '-n', 'lost', '-o', 'json', '--kubeconfig', lab.kubeconfig('alice')];
    const [{ nextSteps }] = JSON.parse((await graceguard(words)).stdout).diagnoses;
    t.equal((await paste(nextSteps[0].command)).code, 0);
    await until('updates to pass', release);
  });
});
