import { once } from 'node:events';
import { createServer } from 'node:net';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markRunning, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { startWebhook } from '#test/lab/webhook.js';
import { graceguard } from '#test/support/cli.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const STRIP = ['--type=json', '-p', '[{"op":"remove","path":"/metadata/finalizers"}]'];
const FENCE = 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute';

t.test('the rules that look at the cluster', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS, audit: true });
  const { admin } = lab;
  const policy = { mode: 'enforce' };
  let server = await startWebhook(lab, { policy });
  const nodes = Object.fromEntries(
    await Promise.all(
      ['silent', 'dark', 'alive', 'busy'].map(async (name) => [name, await FakeNode.create(lab, name)]),
    ),
  );
  t.teardown(() => Promise.all([server.stop(), ...Object.values(nodes).map((node) => node.stop()), lab.stop()]));
  await lab.namespace('shop');

  async function database(name, nodeName) {
    await admin.create(claim('shop', name));
    await admin.create(workload('StatefulSet', { namespace: 'shop', name, spec: { nodeName, ...usingClaim(name) } }));
    return markRunning(admin, await until(`${name}-0`, () => admin.find('Pod', `${name}-0`, 'shop')));
  }
  const [db] = await Promise.all([database('db', 'silent'), database('queue', 'alive'), database('cache', 'dark')]);
  await Promise.all([nodes.silent.silence(), nodes.dark.silence()]);
  const ourEvents = async (namespace) =>
    (await admin.list('Event', namespace)).filter(({ source }) => source.component === 'graceguard');

  await t.test('a dry run warns that a delete will hang, and writes nothing', async (t) => {
    const { code, stderr } = await lab.kubectl('-n shop delete pod db-0 --dry-run=server');
    t.match(
      [code, stderr],
      [0, /^Warning: \[delete-will-hang\] .*shop\/db-0.* node silent last renewed its lease 10m ago/],
    );
    t.match(
      (await lab.kubectl('-n shop scale statefulset db --replicas=0 --dry-run=server')).stderr,
      '[delete-will-hang]',
    );
    t.match((await lab.kubectl('drain silent --dry-run=server')).stderr, '[delete-will-hang]');
    t.equal((await admin.find('Pod', 'db-0', 'shop')).metadata.resourceVersion, db.metadata.resourceVersion);
  });

  await t.test(
    'a force delete on a silent node is denied with the fencing steps, and passes once it is fenced',
    async (t) => {
      const denial = await lab.kubectl('-n shop delete pod db-0 --force');
      t.match(denial, { code: 1, stderr: /\[unsafe-force-delete\] .*power it off.*kubectl taint node silent / });
      t.match(
        await lab.kubectl('drain silent --grace-period=0 --timeout=30s'),
        { code: 1, stderr: '[unsafe-force-delete]' },
        'so is an eviction with no grace',
      );
      const collection = await lab
        .client('alice')
        .call('DELETE', '/api/v1/namespaces/shop/pods?labelSelector=app%3Ddb', { gracePeriodSeconds: 0 });
      t.match(collection, { status: 403, body: { message: '[unsafe-force-delete]' } }, 'and a collection delete');

      const events = await until(
        'the Event',
        async () => (await ourEvents('shop')).find(({ reason }) => reason === 'RequestDenied') && ourEvents('shop'),
      );
      t.match(
        events,
        [{ involvedObject: { kind: 'Pod', uid: db.metadata.uid }, message: /^\[unsafe-force-delete\].*by alice/ }],
        'the denials are an Event',
      );
      t.equal(events.length, 1, 'only one, and the dry runs left none');

      t.match(await lab.kubectl(/kubectl (taint node .*)/.exec(denial.stderr)[1]), {
        code: 0,
        stderr: /\[live-node-removal\] .*Power off the node first/,
      });
      t.equal((await lab.kubectl('-n shop delete pod db-0 --force')).code, 0);
      t.not((await admin.find('Pod', 'db-0', 'shop'))?.metadata.uid, db.metadata.uid);
    },
  );

  await t.test("why's probe is not refused by graceguard itself, though a person's dry run is", async (t) => {
    await admin.delete(await admin.find('Pod', 'cache-0', 'shop'));
    const { stdout } = await graceguard(['why', 'cache-0', '-n', 'shop', '--kubeconfig', lab.kubeconfig('alice')]);
    t.match(stdout, 'node-unreachable');
    t.notMatch(stdout, 'Could not read');
    t.equal((await lab.kubectl('-n shop delete pod cache-0 --force --dry-run=server')).code, 1);
  });

  await t.test('a heartbeating node with an exclusive pod can be neither fenced nor deleted', async (t) => {
    t.match(await lab.kubectl(`taint node alive ${FENCE}`), {
      code: 1,
      stderr: /\[live-node-removal\] .*shop\/queue-0/,
    });
    t.match(await lab.kubectl('delete node alive'), { code: 1, stderr: '[live-node-removal]' });
  });

  await t.test('nor can it be freed of its finalizer once it is being deleted, by either route', async (t) => {
    const leaving = await FakeNode.create(lab, 'leaving', { finalizers: ['karpenter.sh/termination'] });
    t.teardown(() => leaving.stop());
    await database('ledger', 'leaving');
    t.equal((await lab.kubectl('delete node leaving --wait=false')).code, 0);
    for (const route of [[], ['--subresource=status']])
      t.match(await lab.kubectl(['patch', 'node', 'leaving', ...route, ...STRIP]), {
        code: 1,
        stderr: /\[live-node-removal\] .*shop\/ledger-0/,
      });
  });

  await t.test('the finalizer of a claim in use cannot be stripped, by either route', async (t) => {
    t.match(await lab.kubectl('-n shop delete pvc queue --wait=false'), {
      code: 0,
      stderr: /\[volume-in-use\] .*queue-0/,
    });
    for (const route of [[], ['--subresource=status']]) {
      t.match(await lab.kubectl(['-n', 'shop', 'patch', 'pvc', 'queue', ...route, ...STRIP]), {
        code: 1,
        stderr: /\[protection-finalizer-removal\] .*queue-0/,
      });
    }
  });

  await t.test('a NoExecute taint names the pods and budgets concerned', async (t) => {
    await admin.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { namespace: 'shop', name: 'quorum' },
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'queue' } } },
    });
    t.match(
      (await lab.kubectl('taint node alive work=now:NoExecute --dry-run=server')).stderr,
      /\[noexecute-taint\] .*shop\/queue-0.*shop\/quorum.*30s/,
    );
  });

  await t.test('hundreds of evictions or deletes do not multiply our calls', async (t) => {
    const alice = lab.client('alice');
    const ways = {
      drain: (pods) =>
        Promise.all(
          pods.map((each) =>
            alice.must('POST', `${alice.path(each)}/eviction`, {
              apiVersion: 'policy/v1',
              kind: 'Eviction',
              metadata: each.metadata,
            }),
          ),
        ),
      collection: () => alice.must('DELETE', '/api/v1/namespaces/collection/pods'),
    };
    const calls = () => lab.auditLog().filter(({ userAgent }) => userAgent === 'graceguard').length;
    const reviews = () => server.metric('graceguard_review_duration_seconds_count', { route: 'validate' });
    const callsAtStart = calls();
    for (const [namespace, remove] of Object.entries(ways)) {
      await lab.namespace(namespace);
      const pods = Array.from({ length: 200 }, (_, index) =>
        pod(namespace, `p${index}`, { spec: { nodeName: 'busy' } }),
      );
      await Promise.all(pods.map((each) => admin.create(each)));
      const [callsBefore, reviewsBefore] = [calls(), await reviews()];
      await remove(pods);
      t.ok((await reviews()) - reviewsBefore >= 200, `${namespace}: each pod is reviewed`);
      t.ok(calls() - callsBefore < 200, `${namespace}: ${calls() - callsBefore} calls for 200 pods`);
    }
    // The second may cost nothing, if it comes while the answers for the first are still shared.
    t.ok(calls() > callsAtStart, 'the audit log shows our calls');
  });

  await t.test('a namespaceSelector in an override goes by the labels in the cluster', async (t) => {
    await lab.namespace('sandbox', { tier: 'play' });
    await server.setPolicy({
      ...policy,
      overrides: [
        {
          match: { namespaceSelector: { matchLabels: { tier: 'play' } } },
          mode: 'warn',
          watchdog: { stuckAfter: '9m' },
        },
      ],
    });
    const create = (namespace) =>
      admin.call(
        'POST',
        `/api/v1/namespaces/${namespace}/pods?dryRun=All`,
        pod(namespace, 'p', { spec: { terminationGracePeriodSeconds: 604800 } }),
      );
    t.same([(await create('sandbox')).status, (await create('shop')).status], [201, 403]);
    t.ok(
      await until(
        'its timer',
        async () => (await create('sandbox')).body.metadata.annotations?.['graceguard.dev/stuck-after'] === '9m',
      ),
    );
  });

  const blackHole = createServer(() => undefined)
    .listen(0, '127.0.0.1')
    .unref();
  await once(blackHole, 'listening');
  const blind = {
    forbidden: lab.kubeconfig('bob'),
    hanging: lab.kubeconfig('bob', { server: `https://127.0.0.1:${blackHole.address().port}` }),
  };
  for (const [how, kubeconfig] of Object.entries(blind)) {
    await t.test(`with its lookups ${how}, it answers in time and denies nothing that needed one`, async (t) => {
      await server.stop();
      server = await startWebhook(lab, { policy, kubeconfig });
      // A call that timed out would pass too, but with no warning.
      const dry = (words) => lab.kubectl([...(Array.isArray(words) ? words : words.split(' ')), '--dry-run=server']);
      t.match(await dry('-n shop delete pod cache-0 --force'), { code: 0, stderr: 'Warning: [unsafe-force-delete]' });
      t.match(await dry(`taint node alive ${FENCE}`), { code: 0, stderr: 'Warning: [live-node-removal]' });
      t.match(await dry(['-n', 'shop', 'patch', 'pvc', 'queue', ...STRIP]), {
        code: 0,
        stderr: 'Warning: [protection-finalizer-removal]',
      });
      t.match(
        await dry('-n shop delete statefulset cache'),
        { code: 1, stderr: '[statefulset-scale-first]' },
        'what the request alone shows is still denied',
      );
    });
  }

  t.notMatch(
    await admin.must('GET', '/metrics'),
    /^apiserver_admission_match_condition_evaluation_errors_total/m,
    'no match condition failed to evaluate',
  );
});
