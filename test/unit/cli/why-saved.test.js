// Questions about files that must not get the answer "nothing is stuck".
import t from 'tap';
import { stringify } from 'yaml';
import { CASES } from '#test/support/cases.js';
import { graceguard } from '#test/support/cli.js';

const DELETED_AT = '2026-06-01T11:00:00Z';

/** As `kubectl get ns NAME -o yaml` saves it. The controller sets its conditions seconds after the delete. */
function savedNamespace(name, blockers, metadata = {}) {
  const types = ['DeletionDiscoveryFailure', 'DeletionContentFailure', 'ContentRemaining', 'FinalizersRemaining'];
  const conditions = types.map((type) => ({
    type: `Namespace${type}`,
    status: blockers[type] ? 'True' : 'False',
    message: blockers[type] ?? 'All is well',
    lastTransitionTime: '2026-06-01T11:00:06Z',
  }));
  return {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, creationTimestamp: '2026-01-01T00:00:00Z', deletionTimestamp: DELETED_AT, ...metadata },
    spec: metadata.finalizers ? {} : { finalizers: ['kubernetes'] },
    status: { phase: 'Terminating', conditions },
  };
}

const discovery = (error) =>
  `Discovery failed for some groups, 1 failing: unable to retrieve the complete list of server APIs: ${error}`;
const deletion = (error) => `Failed to delete all resource types, 1 remaining: ${error}`;

// biome-ignore format: a table reads best with one row to a line
const NAMESPACES = [
  ['api-down', { DeletionDiscoveryFailure: discovery('meters.example.com/v1beta1: the server is currently unable to handle the request') }, 'api-unavailable', 'v1beta1.meters.example.com'],
  ['api-stale', { DeletionDiscoveryFailure: discovery('queues.example.com/v1: stale GroupVersion discovery: queues.example.com/v1') }, 'api-unavailable', 'v1.queues.example.com'],
  ['finalizers', { ContentRemaining: 'Some resources are remaining: routes.example.com has 2 resource instances', FinalizersRemaining: 'Some content in the namespace has finalizers remaining: example.com/route in 2 resource instances' }, 'content-finalizer', 'example.com/route'],
  ['pods', { DeletionContentFailure: deletion('unexpected items still remain in namespace: pods for gvr: /v1, Resource=pods'), ContentRemaining: 'Some resources are remaining: pods. has 2 resource instances' }, 'held-by-pod', 'The namespace still has pods'],
  ['only-failure', { DeletionContentFailure: deletion('unexpected items still remain in namespace: x for gvr: /v1, Resource=pods') }, 'held-by-pod', 'The namespace still has pods'],
  ['webhook', { DeletionContentFailure: deletion('admission webhook "keep.example.com" denied the request: it is managed') }, 'admission-blocked', 'keep.example.com'],
  ['encoding', { DeletionContentFailure: deletion('object *v1.WorkList cannot be encoded to a protobuf message') }, 'content-finalizer', 'WorkList'],
];

async function why(args, objects) {
  const input = objects.map((object) => stringify(object)).join('---\n');
  const result = await graceguard(['why', '-f', '-', ...args], { input });
  return args.includes('-ojson') && result.stdout ? { ...result, ...JSON.parse(result.stdout) } : result;
}

t.test("a saved namespace's conditions name the cause", async (t) => {
  const saved = NAMESPACES.map(([name, blockers]) => savedNamespace(name, blockers));
  const own = savedNamespace('own', {}, { finalizers: ['example.com/namespace-auth'] });
  const { code, diagnoses } = await why(['--all-kinds', '-ojson'], [...saved, own]);
  const answerFor = (name) => diagnoses.find((each) => each.name === name);
  t.equal(code, 1);
  for (const [name, , cause, words] of NAMESPACES) {
    t.match(answerFor(name), { stuck: true, cause }, name);
    t.match(JSON.stringify(answerFor(name)), words, name);
  }
  t.match(answerFor('own'), { cause: 'cannot-tell' }, 'with no condition, only time could tell');
  t.match(JSON.stringify(answerFor('own')), 'example.com/namespace-auth');
  t.match(await why(['ns/api-down'], saved), { code: 1, stdout: /api-unavailable.*delete apiservice/s });
});

t.test('a mistyped namespace or time is an error', async (t) => {
  const { items } = CASES.find(({ id }) => id === 'cni-credentials-expired');
  t.match(await why(['-n', 'shpo'], items), { code: 2, stdout: /^$/, stderr: /shpo; did you mean "shop"/ });
  const saved = [savedNamespace('x', {})];
  t.match(await why(['ns/x', '--now', '2025-06-01T12:00:00Z'], saved), { code: 2, stderr: /before .* was created/ });
  t.match(await why(['--all-kinds', '--now', '2026-06-01T10:00:00Z'], saved), { code: 2, stderr: /was deleted/ });
});

t.test('a selector cannot say that nothing matches where a dump has dropped the labels', async (t) => {
  const metadata = { namespace: 'shop', name: 'w', deletionTimestamp: DELETED_AT, finalizers: ['example.com/x'] };
  const items = [{ apiVersion: 'example.com/v1', kind: 'Widget', metadata }];
  const dump = { apiVersion: 'v1', kind: 'List', graceguard: { version: 2 }, items };
  t.match(await why(['widget', '-l', 'app=db'], [dump]), { code: 2, stdout: 'widgets.example.com/w' });
});

t.test('a ghost in an old report may still run, unless its node has rebooted', async (t) => {
  const container = { id: 'c', populated: true, processes: [{ pid: 7, comm: 'db', state: 'S' }] };
  const ghost = { uid: 'old-uid', namespace: 'shop', name: 'db-0', ghost: true, containers: [container] };
  const report = {
    apiVersion: 'graceguard.dev/v1alpha1',
    kind: 'NodeReport',
    metadata: { name: 'w1' },
    status: { source: 'agent', bootID: 'first', collectedAt: DELETED_AT, pods: [ghost] },
  };
  const status = (bootID) => ({ nodeInfo: { bootID }, conditions: [{ type: 'Ready', status: 'True' }] });
  const node = (bootID) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'w1' }, status: status(bootID) });
  const args = ['--all-kinds', '-ojson', '--now', '2026-06-01T12:00:00Z'];
  t.match(await why(args, [report, node('first')]), { code: 1, diagnoses: [{ name: 'db-0', cause: 'cannot-tell' }] });
  t.equal((await why(args, [report, node('second')])).code, 0);
});
