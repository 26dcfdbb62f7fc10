import t from 'tap';
import { nodeFactsOf } from '#src/evidence/nodes/node-facts.js';
import * as fence from '#src/gate/decisions/fence.js';
import * as finalizer from '#src/gate/decisions/finalizer.js';
import { refusalByImpact } from '#src/gate/decisions/impact.js';
import { refusalOfChanges } from '#src/gate/decisions/plan-changes.js';
import { refusalByDeleteError, refusalByLookup, refusalJustBeforeDelete } from '#src/gate/decisions/pod.js';
import { removeFinalizer } from '#src/gate/finalizer.js';
import { WatchdogsGate } from '#src/gate/gate.js';
import { deleteAsPlanned, scaleToZero } from '#src/gate/teardown.js';
import { NO_IMPACT } from '#src/impact/types.js';
import { ABSENT, failed, found } from '#src/kube/view.js';
import { merged } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  db,
  dbPod,
  FENCE,
  FENCED,
  LIVE,
  lease,
  NOW,
  node,
  object,
  retaining,
  SILENT,
  tainted,
} from '#test/unit/rules/world.js';

const GO = undefined;
const POD = dbPod(0);
const HELD = merged(POD, { metadata: { annotations: { 'graceguard.dev/hold': '' } } });
const lookupOf = (value) => (value ? found(value) : ABSENT);
const factsOf = ([target, nodeLease]) => nodeFactsOf('worker-3', lookupOf(target), lookupOf(nodeLease), NOW);
const FENCED_AND_LIVE = [node(tainted(FENCE)), lease(5)];
const dated = (seconds, more) => [node(tainted({ ...FENCE, timeAdded: ago(seconds), ...more }), 'Unknown'), lease(600)];

/** Each row is [what it shows, the answer, its code, a pattern for its text and command]. */
function table(title, rows) {
  t.test(title, async (t) => {
    for (const [name, answer, code, pattern] of rows) {
      const refusal = await answer;
      t.equal(refusal?.code, code, name);
      if (pattern) t.match(`${refusal.text} ${refusal.command}`, pattern, name);
    }
  });
}

// biome-ignore format: a table reads best with one row to a line
table('reading a pod, and deleting it', [
  ['it is gone', refusalByLookup(ABSENT), 'gone'],
  ['it cannot be read', refusalByLookup(failed('timeout')), 'unreadable', /timeout/],
  ['it has another UID', refusalByLookup(found(POD)), 'changed'],
  ['the node was read 5s ago', refusalJustBeforeDelete(5000, true), GO],
  ['the node was read earlier', refusalJustBeforeDelete(5001, true), 'stale-evidence'],
  ['another replica leads', refusalJustBeforeDelete(0, false), 'not-leader'],
  ['a precondition fails', refusalByDeleteError(409, ''), 'changed'],
  ['it went meanwhile', refusalByDeleteError(404, ''), 'gone'],
  ['RBAC', refusalByDeleteError(403, 'bob cannot delete resource "pods"'), 'forbidden'],
  ['admission', refusalByDeleteError(403, 'the webhook denied it'), 'delete-failed', /webhook/],
  ['no answer', refusalByDeleteError(0, 'timeout'), 'delete-failed'],
]);

const DISK = { persistentVolume: 'pv-1', claim: CLAIM.metadata, via: CLAIM, certain: true };
const LOSS = { ...NO_IMPACT, disks: [DISK] };
const BLIND = { ...NO_IMPACT, gaps: [{ resource: 'persistentvolumes', reason: 'forbidden', hidesDisk: true }] };
const MANY = { ...NO_IMPACT, disks: [...'abcdefghij'].map((name) => ({ ...DISK, persistentVolume: `pv-${name}` })) };

// biome-ignore format: a table reads best with one row to a line
table('the impact of removing a pod', [
  ['the watchdog, with no disk', refusalByImpact(POD, NO_IMPACT), GO],
  ['the watchdog, with a disk', refusalByImpact(POD, LOSS), 'claims-not-named', /patch pv pv-1.*resolve db-0 --destroy pvc\/data-db-0/],
  ['the watchdog, with a gap', refusalByImpact(POD, BLIND), 'cannot-see', /persistentvolumes/],
  ['a disk that was not named', refusalByImpact(POD, LOSS, { named: [] }), 'claims-not-named', /--destroy pvc\/data-db-0.*patch pv pv-1/],
  ['a disk that was named', refusalByImpact(POD, LOSS, { named: [CLAIM] }), GO],
  ['named and shown', refusalByImpact(POD, LOSS, { named: [CLAIM], shown: () => LOSS }), GO],
  ['named, but not shown', refusalByImpact(POD, LOSS, { named: [CLAIM], shown: () => NO_IMPACT }), 'plan-changed', /pv-1/],
  ['a gap, whatever was named', refusalByImpact(POD, BLIND, { named: [CLAIM] }), 'cannot-see'],
  ['more changes than are listed', refusalOfChanges(NO_IMPACT, MANY), 'plan-changed', /pv-h is(?!.*pv-i).*more changes/],
]);

const toFence = (cluster, pods = [POD], poweredOff = true) =>
  fence.refusalsOfFence(factsOf(cluster), pods, poweredOff, NOW)[0];
const change = (cluster, wasFenced) => fence.refusalByNodeChange(factsOf(SILENT), factsOf(cluster), wasFenced, NOW);
const reported = (age, cluster = SILENT) =>
  fence.refusalByReport(factsOf(cluster), object('NodeReport', 'worker-3', { status: { collectedAt: ago(age) } }), NOW);

// biome-ignore format: a table reads best with one row to a line
table('adding and removing the out-of-service taint', [
  ['a node that is down', toFence(SILENT), GO],
  ['a live node', toFence(LIVE), 'node-alive', /last 5s ago.*drain worker-3/],
  ['a deleted Node that renews its Lease', toFence([undefined, lease(5)]), 'node-alive'],
  ['a live node that has the taint', toFence(FENCED_AND_LIVE), 'node-alive', /--lift/],
  ['no --powered-off', toFence(SILENT, [POD], false), 'not-said-off', /--powered-off/],
  ['a held pod', toFence(SILENT, [POD, HELD]), 'held', /annotate pod db-0 graceguard.dev\/hold-/],
  ['no report', fence.refusalByReport(factsOf(SILENT), undefined, NOW), GO],
  ['a report after the last heartbeat', reported(10), 'node-alive'],
  ['a report within 20s of it', reported(40, [SILENT[0], lease(60)]), GO],
  ['a report 21s after it', reported(39, [SILENT[0], lease(60)]), 'node-alive'],
  ['a report from a node with no Lease', reported(10, [SILENT[0]]), 'node-alive'],
  ['an old report', reported(300), GO],
  ['nothing changed', change(SILENT, false), GO],
  ['the taint is on', change(FENCED, true), GO],
  ['the Node and its Lease were deleted', change([], true), GO],
  ['another node has the name', change([node({ metadata: { uid: 'new' } }, 'Unknown'), lease(600)]), 'replaced'],
  ['a heartbeat', change(LIVE, false), 'node-alive'],
  ['a renewal by a slow clock', change([SILENT[0], lease(590)], false), 'node-alive'],
  ['the taint was removed', change(SILENT, true), 'put-back'],
  ['lifting from a node that is back', fence.refusalOfLift(factsOf(FENCED_AND_LIVE), NOW), GO],
  ['lifting from a node that is down', fence.refusalOfLift(factsOf(FENCED), NOW), 'node-not-back'],
]);

t.test('a valid fence evicts, has a date, and has no later heartbeat', async (t) => {
  const clusters = [dated(30), FENCED, dated(30, { effect: 'NoSchedule' }), dated(9000), SILENT, []];
  t.same(
    clusters.map((cluster) => fence.hasValidFence(factsOf(cluster))),
    [true, false, false, false, false, false],
  );
});

const protectedBy = (more) =>
  finalizer.refusalByProtection(CLAIM, 'a.b/c', { cost: 'loses it', waitsFor: [], ...more });
const unfenced = (cluster, pods, incomplete) => finalizer.refusalByUnfencedNode(factsOf(cluster), { pods, incomplete });
const ATTACHMENT = object('VolumeAttachment', 'csi-1');

// biome-ignore format: a table reads best with one row to a line
table('removing a finalizer', [
  ["a vendor's", finalizer.refusalOfFinalizer('example.com/cleanup'), GO],
  ["a namespace's", finalizer.refusalOfFinalizer('kubernetes'), 'protected'],
  ["a PVC's", finalizer.refusalOfFinalizer('kubernetes.io/pvc-protection'), 'protected'],
  ['a protection that is not known yet', finalizer.refusalOfFinalizer('kubernetes.io/new-protection'), 'protected'],
  ['one that waits for an object', protectedBy({ waitsFor: [POD] }), 'protected', /pod\/db-0.*loses it/],
  ['one that waits for no object', protectedBy(), 'protected'],
  ['one whose users cannot be read', protectedBy({ unread: 'pods (timeout)' }), 'unreadable', /timeout/],
  ['no hold', finalizer.refusalByHold(POD), GO],
  ['a hold', finalizer.refusalByHold(HELD), 'held', /shop\/db-0/],
  ['a live Node', finalizer.refusalByLiveNode(factsOf(LIVE), NOW), 'node-alive', /drain worker-3/],
  ['a Node that is down', finalizer.refusalByLiveNode(factsOf(SILENT), NOW), GO],
  ['with a stateful pod', unfenced(SILENT, [POD]), 'node-not-fenced', /recover worker-3/],
  ['with pods that cannot be read', unfenced(SILENT, [], 'forbidden'), 'node-not-fenced'],
  ['with no stateful pod', unfenced(SILENT, []), GO],
  ['with a valid fence', unfenced(dated(30), [POD]), GO],
  ['an attachment in use', finalizer.refusalByAttachment(ATTACHMENT, [POD]), 'attachment-in-use', /shop\/db-0/],
  ['an unused attachment', finalizer.refusalByAttachment(ATTACHMENT, []), GO],
  ['a stateful pod that may run', finalizer.refusalByRunningPod(POD, { exclusive: true }), 'pod-may-run'],
  ['one that has stopped', finalizer.refusalByRunningPod(POD, { exclusive: true, containersStopped: true }), GO],
  ['a stateless pod', finalizer.refusalByRunningPod(POD, { exclusive: false }), GO],
]);

// It has no method that sends a request, so a write would throw.
const NO_API = { clock: { monotonic: () => 0 } };

// biome-ignore format: a table reads best with one row to a line
table('writes that are refused before any request', [
  ['a finalizer of an object that is not Terminating', removeFinalizer(NO_API, POD, { finalizer: 'a.b/c' }), 'not-terminating'],
  ['a scale-down under a new retention policy', scaleToZero(NO_API, db(), db(retaining('Delete'))), 'plan-changed'],
  ['a delete under one', deleteAsPlanned(NO_API, 'StatefulSet', db(), db(retaining('Retain', 'Delete'))), 'plan-changed'],
  ['a removal before its turn', new WatchdogsGate({ api: NO_API }).remove({}, { maxPerMinute: 1 }).then(({ refusal }) => refusal), 'budget'],
]);
