// Diagnoses that are made without a dry run, or without the right to read the Node.
import t from 'tap';
import { failuresThatMatter } from '#src/diagnosis/completeness.js';
import { REFUSED_BY_GRACEGUARD } from '#src/kube/admission/admission-errors.js';
import { around, FORBIDDEN } from '#src/kube/view.js';
import { chainIn, variant } from '#test/support/cases.js';
import { pod } from '#test/support/objects.js';

const at = (time) => `2026-06-01T${time}Z`;

t.test('a finished pod whose delete a dead webhook refuses cannot be forced, and keeps its evidence', async (t) => {
  const configuration = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'guard' },
    webhooks: [
      {
        name: 'guard.example.com',
        failurePolicy: 'Fail',
        clientConfig: { service: { namespace: 'guard', name: 'guard' } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['pods'] }],
      },
    ],
  };
  const ask = async (more) => {
    const each = variant('finished-a-day-before-deadline', ({ items, self }) => {
      items.push(...more);
      self.notes = { absent: ['Service/guard/guard'] };
    });
    return (await chainIn(each)).diagnosis;
  };
  const [free, blocked] = [await ask([]), await ask([configuration])];
  t.match(free, { cause: 'not-reaped', forceDelete: 'safe' });
  t.match(blocked, { cause: 'admission-blocked', forceDelete: 'useless' });
  t.ok(free.evidence.length > 0);
  t.same(blocked.evidence.slice(-free.evidence.length), free.evidence);
  t.notOk(blocked.nextSteps.some(({ code }) => code === 'force'));
});

t.test("a server error in the dry run of a pod's final delete withholds safe", async (t) => {
  const ask = async (id, reason) => {
    const each = variant(id, ({ Pod, self }) => {
      self.notes = { failed: reason ? [{ key: `probe/${Pod.metadata.uid}`, reason }] : [] };
    });
    return (await chainIn(each)).diagnosis;
  };
  for (const id of ['finished-a-day-before-deadline', 'statefulset-on-fenced-node'])
    for (const [reason, isSafe] of [
      ['Internal error occurred', false],
      ['no answer within 30s', false],
      ['forbidden', true],
      [REFUSED_BY_GRACEGUARD, true],
      ['admission webhook "old.example.com" does not support dry run', true],
      [undefined, true],
    ]) {
      const { forceDelete, containersStopped, verdict, nextSteps } = await ask(id, reason);
      t.same([forceDelete, containersStopped], [isSafe ? 'safe' : 'unsafe', true], `${id}: ${reason}`);
      t.equal(verdict.includes('--no-probe'), !isSafe);
      if (!isSafe) t.notOk(nextSteps.some(({ code }) => code === 'force'));
    }
});

t.test("a user who cannot read the Node gets the cause from the watchdog's Event", async (t) => {
  const inOneNamespace = (view) =>
    around(view, async ({ namespace }, ask) => (namespace === 'shop' ? ask() : FORBIDDEN));
  const ask = async (events, wrap = inOneNamespace) => {
    const each = variant('statefulset-on-fenced-node', ({ Pod, drop, self }) => {
      drop('Event');
      const involvedObject = { kind: 'Pod', name: Pod.metadata.name, uid: Pod.metadata.uid };
      for (const [reason, component, message, time] of events) {
        const metadata = { namespace: 'shop', name: reason };
        const lastTimestamp = at(time);
        self.items.push({
          kind: 'Event',
          metadata,
          involvedObject,
          reason,
          message,
          lastTimestamp,
          source: { component },
        });
      }
      Pod.metadata.deletionTimestamp = at('11:00:00');
      self.now = at('12:00:00');
    });
    return (await chainIn(each, wrap)).diagnosis;
  };
  const report = (cause, time = '11:50:00') => [
    'StuckTerminating',
    'graceguard',
    `${cause}: A force delete is safe.`,
    time,
  ];
  t.match(await ask([]), { cause: 'kubelet-silent' });
  t.match(await ask([report('node-unreachable')]), { cause: 'node-unreachable', stuck: true, forceDelete: 'unsafe' });
  t.match(await ask([report('node-fenced')]), { cause: 'node-fenced', forceDelete: 'unsafe' }, 'an Event is no proof');
  t.match(await ask([report('node-unreachable', '11:05:00')]), { cause: 'kubelet-silent' }, 'no longer repeated');
  t.match(
    await ask([report('node-unreachable'), ['Killing', 'kubelet', 'Stopping container app', '11:55:00']]),
    { cause: 'kubelet-silent' },
    'the kubelet has spoken since',
  );
  t.match(await ask([report('node-gone')], (view) => view), { cause: 'node-fenced' }, 'the Node itself comes first');
});

t.test('a failed read matters unless it cannot hide a stuck object', async (t) => {
  const now = Date.parse(at('12:00:00'));
  const running = pod('shop', 'db', { status: { phase: 'Running' } });
  const deletedAt = (time) => pod('shop', 'db', { metadata: { deletionTimestamp: at(time) } });
  const node = { kind: 'Node', metadata: { name: 'w1' } };
  const widget = { kind: 'Widget', metadata: { namespace: 'shop', name: 'w', deletionTimestamp: at('11:59:59') } };
  const deployment = { kind: 'Deployment', metadata: { namespace: 'shop', name: 'web' } };
  const nodeForbidden = { verb: 'get', resource: 'nodes', name: 'w1', forbidden: true };
  const discovery = { verb: 'discover', forbidden: false };
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['a running pod', nodeForbidden, [running], false],
    ['the same, after a server error', { ...nodeForbidden, forbidden: false }, [running], true],
    ['a pod that was deleted a moment ago', nodeForbidden, [deletedAt('11:59:30')], false],
    ['a pod whose node may have died', nodeForbidden, [deletedAt('11:50:00')], true],
    ['a pod that would stay on a dead node', nodeForbidden, [pod('shop', 'db', { spec: { nodeName: 'w1', tolerations: [{ operator: 'Exists' }] } })], true],
    ['a Pending pod', nodeForbidden, [pod('shop', 'db', { status: { phase: 'Pending' } })], true],
    ["a workload's own pods", { verb: 'list', resource: 'pods', namespace: 'shop', forbidden: true }, [deployment], true],
    ["a node's pods", { verb: 'list', resource: 'pods', forbidden: true }, [node], true],
    ['an eviction', { verb: 'dry-run-eviction', resource: 'pods', namespace: 'shop', forbidden: true }, [node], true],
    ["a pod's final delete", { verb: 'dry-run', resource: 'pods', forbidden: false }, [deletedAt('11:50:00')], false],
    ['discovery, for a node', discovery, [node], false],
    ['discovery, for finalizers', discovery, [widget], true],
    ['anything, in a search', nodeForbidden, undefined, true],
  ];
  for (const [title, failure, objects, matters] of rows) {
    const pods = (objects ?? [])
      .filter(({ kind }) => kind === 'Pod')
      .map((each) => ({ pod: each, stuckAfter: 60_000 }));
    t.equal(failuresThatMatter([failure], { objects, pods, now }).length > 0, matters, title);
  }
});
