// When an out-of-service taint proves that a pod has stopped.

import t from 'tap';
import { variant } from '#test/support/cases.js';
import { podDiagnosisIn } from './pod-diagnosis.js';

const KEY = 'node.kubernetes.io/out-of-service';
const at = (time) => `2026-06-01T${time}Z`;
const FENCE = { key: KEY, value: 'nodeshutdown', effect: 'NoExecute' };
const UNREACHABLE = { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute', timeAdded: at('11:01:00') };
const wrote = (manager, time) => [{ manager, time: at(time), fieldsV1: { 'f:spec': { 'f:taints': {} } } }];

/** The node was last heard from at 11:00. */
async function ask({ taints = [FENCE, UNREACHABLE], managedFields, tolerations = [{ operator: 'Exists' }] }) {
  const each = variant('statefulset-on-fenced-node', ({ Node, Lease, Pod }) => {
    Object.assign(Node.metadata, { managedFields });
    Node.spec.taints = taints;
    Node.status.conditions[0].lastHeartbeatTime = at('11:00:00');
    Lease.spec.renewTime = at('11:00:00');
    Pod.spec.tolerations = tolerations;
  });
  return podDiagnosisIn(each);
}

// biome-ignore format: a table reads best with one row to a line
const ROWS = [
  ['no date', {}, 'undated-fence'],
  ['no date, and tolerated for a time', { tolerations: [{ key: KEY, operator: 'Exists', tolerationSeconds: 86_400 }] }, 'undated-fence'],
  ['no date, and an effect that evicts nothing', { tolerations: [], taints: [{ ...FENCE, effect: 'NoSchedule' }] }, 'undated-fence'],
  ['no date, but it would have evicted the pod', { tolerations: [] }, undefined],
  ['timeAdded after the last heartbeat', { taints: [{ ...FENCE, timeAdded: at('11:10:00') }] }, undefined],
  ['kubectl taint after the last heartbeat', { managedFields: wrote('kubectl-taint', '11:10:00') }, undefined],
  ['kubectl taint before the last heartbeat', { managedFields: wrote('kubectl-taint', '09:00:00') }, 'alive-after-fence'],
  ['kubectl taint of another key', { managedFields: wrote('kubectl-taint', '11:10:00'), taints: [{ key: 'x', effect: 'NoSchedule' }, FENCE] }, 'undated-fence'],
  ['the node controller wrote last', { managedFields: wrote('kube-controller-manager', '11:05:00') }, 'undated-fence'],
  ['an autoscaler added its own taint', { managedFields: wrote('cluster-autoscaler', '11:10:00'), taints: [FENCE, { key: 'ToBeDeleted', effect: 'NoSchedule' }] }, 'undated-fence'],
  ['a remediator added only the fence', { managedFields: wrote('manager', '11:10:00') }, undefined],
  ['any write before the last heartbeat', { tolerations: [], managedFields: wrote('kube-controller-manager', '09:00:00') }, 'alive-after-fence'],
];

t.test('a fence proves nothing for a pod that may have run behind it since an earlier outage', async (t) => {
  for (const [title, change, veto] of ROWS) {
    const diagnosis = await ask(change);
    t.same([diagnosis.forceDelete, diagnosis.veto], [veto ? 'unsafe' : 'safe', veto], title);
  }
});

t.test('a pod that only its finalizer blocks gets every step of that way out, and no removal', async (t) => {
  const each = variant('statefulset-on-fenced-node', ({ Node, Lease, Pod }) => {
    Node.spec.taints = [{ ...FENCE, timeAdded: at('09:00:00') }];
    Lease.spec.renewTime = at('11:00:00');
    Object.assign(Pod.metadata, { finalizers: ['example.com/x'], deletionGracePeriodSeconds: 0 });
  });
  const { cause, nextSteps } = await podDiagnosisIn(each);
  t.same([cause, ...nextSteps.map(({ code }) => code)], ['finalizer', 'inspect', 'repair', 'fence']);
});

t.test('the way out is to fence the node again', async (t) => {
  const { nextSteps } = await ask({});
  t.same(
    nextSteps.map(({ code }) => code),
    ['repair', 'fence', 'do-not'],
  );
  t.match(nextSteps[0].command, `${KEY}-`);
});
