// What blocks a node or an eviction, and when the out-of-service taint or a finalizer's removal is offered.
import t from 'tap';
import { diagnoseEviction, edgesOfEviction } from '#src/diagnosis/nodes/eviction.js';
import { diagnoseNode, edgesOfNode, podToEvict } from '#src/diagnosis/nodes/node.js';
import { refusingBudgets } from '#src/evidence/pods/budgets.js';
import { KUBECTL } from '#src/kube/nodes/drain.js';
import { failed, found } from '#src/kube/view.js';
import { merged, ownedBy } from '#test/support/objects.js';
import { dbPod, FENCE, NOW, node, object, running, tainted } from '../rules/world.js';
import { deleted, holder, namesOf, ready, statusOf } from './waits.js';

const POD = ready(dbPod(0));
const CORDONED = node({ spec: { unschedulable: true } });
const DEAD = node({}, 'Unknown');
const KARPENTER = { tool: 'Karpenter', taint: { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' } };

function contents(subject, more = {}) {
  const leaving = { attachments: found([]), stray: [] };
  const facts = { node: subject, status: statusOf(subject), pods: found([POD]), settings: { stuckAfter: 0 }, now: NOW };
  return { ...facts, drainer: KUBECTL, leaving, ...more };
}

t.test('which pods a node waits for', async (t) => {
  const tolerant = deleted(running('tolerant', { spec: { tolerations: [{ operator: 'Exists' }] } }));
  const waitsFor = (subject, more) =>
    namesOf(edgesOfNode(contents(subject, { pods: found([POD, tolerant]), ...more })));
  t.same(waitsFor(node(), { drainer: undefined, leaving: undefined }), ['tolerant']);
  t.same(waitsFor(deleted(node())), ['db-0', 'tolerant']);
  t.same(
    waitsFor(deleted(node()), { drainer: KARPENTER }),
    ['db-0'],
    'Karpenter does not wait for a pod that it skips',
  );
});

t.test('which pods a drain has yet to evict', async (t) => {
  const rows = [
    ['a running pod', POD, 'not-terminating', false, true],
    ['a pod that cannot start', POD, 'replacement-waits', true, true],
    ['a pod that is stuck for another reason', POD, 'never-evicted', true, false],
    ['a Terminating pod', deleted(POD), 'within-grace', false, false],
    [
      "a DaemonSet's pod",
      running('agent', { metadata: ownedBy('DaemonSet', 'agent') }),
      'not-terminating',
      false,
      false,
    ],
  ];
  for (const [title, pod, cause, stuck, evicts] of rows)
    t.equal(podToEvict(holder('Pod', cause, stuck, pod), contents(CORDONED)) === pod, evicts, title);
});

t.test('a node', async (t) => {
  const down = (state) => [{ pods: [POD], node: statusOf(DEAD), state, now: NOW }];
  const [stuck, ending] = [[holder('Pod', 'node-unreachable', true)], [holder('Pod', 'within-grace')]];
  const unreadAttachments = { leaving: { attachments: failed('500'), stray: [] } };
  const movable = [POD];
  const rows = [
    ['drained', contents(CORDONED), {}, [], 'not-terminating'],
    ['with a pod to move', contents(CORDONED), { movable }, [], 'not-terminating pending'],
    ['with a pod that cannot start', contents(CORDONED), {}, [holder('Pod', 'replacement-waits')], 'not-terminating'],
    ['pods unread', contents(CORDONED, { pods: failed('500') }), {}, [], 'cannot-tell pending'],
    ['attachments unread', contents(CORDONED, unreadAttachments), {}, [], 'cannot-tell pending'],
    ['PDBs unread', contents(CORDONED), { movable, unread: ['poddisruptionbudgets'] }, [], 'cannot-tell pending'],
    [
      'PDBs unread, with no pod to move',
      contents(CORDONED),
      { unread: ['poddisruptionbudgets'] },
      [],
      'not-terminating',
    ],
    ['a refused eviction', contents(CORDONED), {}, [holder('Pod', 'eviction-blocked')], 'drain-blocked pending'],
    ['a Terminating pod', contents(CORDONED), {}, ending, 'held-by-pod pending'],
    ['a disk', contents(CORDONED), {}, [holder('VolumeAttachment', 'volume-attached')], 'volume-attached pending'],
    ['unreachable', contents(DEAD), { ofStaying: down('unreachable') }, [], 'node-unreachable node-unreachable'],
    ['NotReady is never fenced', contents(DEAD), { ofStaying: down('not-ready') }, [], 'node-not-ready node-not-ready'],
    ['a stuck pod comes first', contents(DEAD), { ofStaying: down('unreachable') }, stuck, 'held-by-pod pending'],
    ['a drain would hang', contents(DEAD), { ofMovable: down('unreachable') }, [], 'drain-blocked node-unreachable'],
    [
      'Karpenter would not',
      contents(DEAD, { drainer: KARPENTER }),
      { ofMovable: down('not-ready') },
      [],
      'not-terminating',
    ],
    ['healthy, and fenced', contents(node(tainted(FENCE))), {}, [], 'fence-left-on'],
    ['dead, and fenced', contents(node(tainted(FENCE), 'Unknown')), {}, [], 'not-terminating'],
    ['deleted, and alive', contents(deleted(node())), {}, [], 'content-finalizer keep pending'],
    ['deleted, and NotReady', contents(deleted(node({}, 'False'))), {}, ending, 'content-finalizer keep pending'],
    ['deleted, and dead', contents(deleted(DEAD)), {}, ending, 'content-finalizer remove-once-off pending'],
    ['deleted, and draining', contents(deleted(node())), {}, ending, 'held-by-pod pending'],
  ];
  for (const [title, facts, more, holders, expected] of rows) {
    const outlook = { movable: [], ofMovable: [], ofStaying: [], unread: [], ...more };
    const { cause, hangs, finalizers, pending } = diagnoseNode(facts, outlook, holders);
    t.equal([cause, hangs?.[0].cause, finalizers, pending && 'pending'].filter(Boolean).join(' '), expected, title);
  }
});

function budget(status, spec = {}) {
  const selector = { matchLabels: { app: 'db' } };
  return object('PodDisruptionBudget', 'db', { spec: { selector, ...spec }, status });
}

t.test('a PDB refuses as the Eviction API does', async (t) => {
  const [met, short] = [2, 1].map((currentHealthy) => ({ currentHealthy, desiredHealthy: 2 }));
  const spare = budget({ disruptionsAllowed: 1 });
  const rows = [
    ['one to spare', POD, [spare], 0],
    ['none to spare', POD, [budget(met)], 1],
    ['not Ready, while the PDB is met', dbPod(0), [budget(met)], 0],
    ['not Ready, while it is not', dbPod(0), [budget(short)], 1],
    ['AlwaysAllow', dbPod(0), [budget(short, { unhealthyPodEvictionPolicy: 'AlwaysAllow' })], 0],
    ['two PDBs', POD, [spare, spare], 2],
    ['Pending', merged(POD, { status: { phase: 'Pending' } }), [budget(short), spare], 0],
    ["another pod's PDB", running('web'), [budget(short)], 0],
  ];
  for (const [title, pod, budgets, count] of rows) t.equal(refusingBudgets(pod, budgets).length, count, title);
});

t.test('an eviction', async (t) => {
  const [all, most] = [3, 2].map((desiredHealthy) => [budget({ desiredHealthy, expectedPods: 3 })]);
  const rows = [
    ['two PDBs', { budgets: [...all, ...most] }, 'overlap'],
    ['a PDB that cannot count', { budgets: all }, 'broken'],
    ['a PDB that needs every pod', { budgets: all, unhealthy: [] }, 'needs-all'],
    ['the same, with a pod down', { budgets: all, unhealthy: [dbPod(1)] }, 'used-up'],
    ['missing pods', { budgets: most, unhealthy: [] }, 'used-up'],
    ['a webhook', { refused: { by: 'webhook' } }, undefined],
    ["an operator's webhook", { operatorWebhook: {} }, undefined],
  ];
  const free = { pod: POD, budgets: [] };
  for (const [title, facts, code] of rows)
    t.hasStrict(
      diagnoseEviction({ ...free, ...facts }, undefined, []),
      { cause: 'eviction-blocked', budget: code },
      title,
    );
  t.equal(diagnoseEviction(free, undefined, []), undefined);
  t.equal(diagnoseEviction(free, { on: 'label' }, []).cause, 'eviction-blocked');
  t.same(namesOf(edgesOfEviction({ pod: POD, unhealthy: [POD, dbPod(1)] })), ['db-1'], 'it does not wait for itself');
});
