// Reads that a real API server makes difficult.
import pMap from 'p-map';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { finishedPod } from '#test/lab/watchdog.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { pod } from '#test/support/objects.js';

const BETAS = ['v1beta2', 'v1beta1'];

t.test('reading', { skip: missing() }, async (t) => {
  const served = BETAS.map((version) => `resource.k8s.io/${version}=true`).join();
  // The watch cache would serve a list from its own snapshot, whatever etcd has forgotten.
  const apiServerFlags = ['--watch-cache=false', `--runtime-config=${served}`];
  const lab = await Lab.start({ controllers: false, apiServerFlags });
  const [proxy, node] = [await LabProxy.start(lab), await FakeNode.create(lab, 'worker')];
  t.teardown(() => Promise.all([node.stop(), proxy.stop()]).then(() => lab.stop()));
  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const why = async (...args) => {
    const result = await graceguard([
      'why',
      ...args,
      '-o=json',
      '--policy',
      policy,
      '--kubeconfig',
      proxy.kubeconfig(),
    ]);
    return result.stdout ? JSON.parse(result.stdout).diagnoses : [result.stderr];
  };

  await t.test('a list goes on after its continue token has expired', async (t) => {
    await lab.namespace('crowd');
    await pMap(Array(500).keys(), (index) => lab.admin.create(pod('crowd', `m-${index}`)), { concurrency: 16 });
    for (const name of ['a', 'z']) await finishedPod(lab, { namespace: 'crowd', name, node: 'worker' });
    void proxy.before(
      ({ query }) => query.continue,
      async () => {
        const { metadata } = await lab.admin.create(pod('default', 'later'));
        const body = JSON.stringify({ revision: metadata.resourceVersion });
        await fetch(`http://127.0.0.1:${lab.etcdPort}/v3/kv/compaction`, { method: 'POST', body });
      },
    );
    const all = await why('-n', 'crowd');
    t.same(
      all.map(({ name }) => name),
      ['a', 'z'],
    );
    t.ok(
      proxy.requests.some(({ status }) => status === 410),
      'though the server refused a page',
    );
  });

  await t.test('DRA is read at the version that is served', async (t) => {
    const claim = await lab.admin.create({
      apiVersion: 'resource.k8s.io/v1',
      kind: 'ResourceClaim',
      metadata: { namespace: 'default', name: 'gpu' },
      spec: { devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu' } }] } },
    });
    const results = [{ request: 'gpu', driver: 'gpu.example.com', pool: 'worker', device: 'gpu-0' }];
    await lab.admin.setStatus(claim, { allocation: { devices: { results } } });
    const spec = { resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] };
    await finishedPod(lab, { name: 'trainer', node: 'worker' }, { spec });
    const message = 'the server could not find the requested resource';
    for (const version of ['v1', ...BETAS]) {
      t.match(await why('trainer'), [{ cause: 'plugin-missing' }], version);
      proxy.refuse(({ path }) => path.startsWith(`/apis/resource.k8s.io/${version}/`), 404, { message });
    }
    t.notMatch(await why('trainer'), [{ cause: 'plugin-missing' }], 'with none served, nothing is assumed');
  });
});
