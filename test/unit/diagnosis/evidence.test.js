// What a diagnosis tells its reader beside the cause, and how it bears evidence that is missing or odd.

import t from 'tap';
import { variant } from '#test/support/cases.js';
import { podDiagnosisIn } from './pod-diagnosis.js';

const at = (time) => `2026-06-01T${time}Z`;
const set = (object, fields) => void Object.assign(object, fields);
const ready = (node) => node.status.conditions[0];
const exit = (pod) => pod.status.containerStatuses[0].state.terminated;
const unreadable = (key) => (objects) => set(objects.self, { notes: { failed: [{ key, reason: 'forbidden' }] } });
const refused =
  (step, by) =>
  ({ Pod, self }) =>
    set(self, { notes: { refusals: [{ key: `probe/${Pod.metadata.uid}`, step, by, name: 'keeper', message: 'no' }] } });

/** The node's Ready condition is all that can bear the reboot out: no exit is dated after the deletion. */
const rebootedWith = (change) => (objects) => {
  exit(objects.Pod).finishedAt = at('11:00:00');
  change(objects);
};

const usingGpu =
  (sliceSpec, notes) =>
  ({ Pod, items, self }) => {
    const allocation = { devices: { results: [{ driver: 'gpu.example.com' }] } };
    set(Pod.status, { resourceClaimStatuses: [{ name: 'gpu', resourceClaimName: 'gpu' }] });
    set(self, { notes });
    items.push(
      { kind: 'ResourceClaim', metadata: { name: 'gpu', namespace: 'shop' }, status: { allocation } },
      { kind: 'ResourceSlice', metadata: { name: 'slice' }, spec: { driver: 'gpu.example.com', ...sliceSpec } },
    );
  };

const EXITED = 'cni-credentials-expired';
const FINISHED = 'finished-a-day-before-deadline';
const NOT_READY = 'pleg-unhealthy';
const REBOOTED = 'incident-taint-then-reboot';
const SILENT = 'incident-statefulset';
const LEASE = 'Lease/kube-node-lease/node-a';

// [what it shows, the case, the change, cause, forceDelete, what the evidence and steps say or never say, and the doubt]
// biome-ignore format: a table reads best with one row to a line
const TABLE = [
  ['a Node that is newer than its pod', SILENT, ({ Node }) => set(Node.metadata, { creationTimestamp: at('11:00:00') }), 'node-unreachable', 'unsafe', { says: /registered after the pod started.*may still be the same machine/ }],
  ['a Node that is older', SILENT, () => undefined, 'node-unreachable', 'unsafe', { never: /registered after/ }],
  ['a silent node whose Lease is renewed again', SILENT, ({ Lease }) => set(Lease.spec, { renewTime: at('11:59:56') }), 'node-unreachable', 'unsafe', { says: /may be coming back/ }],
  ['a silent node that is being rebooted', SILENT, ({ Node }) => { set(Node.metadata, { annotations: { 'weave.works/kured-reboot-in-progress': at('11:10:00') } }); set(Node.spec, { unschedulable: true }); }, 'node-unreachable', 'unsafe', { says: /marked for a reboot/ }],
  ['a silent node with no Lease and no dates', SILENT, ({ Node, drop }) => { drop('Lease'); Node.status.conditions = [{ type: 'Ready', status: 'Unknown' }]; }, 'node-unreachable', 'unsafe', { says: /does not report its status/ }],
  ['a node that is shutting down', NOT_READY, ({ Node }) => set(ready(Node), { message: 'node is shutting down' }), 'node-not-ready', 'unsafe', { says: /finish shutting down/, never: /crictl/ }],
  ['not Ready, with only a reason', NOT_READY, ({ Node }) => delete ready(Node).message, 'node-not-ready', 'unsafe', { says: /kubelet reports: KubeletNotReady.*crictl/s }],

  ['a webhook that refuses the delete', FINISHED, refused('delete', 'webhook'), 'admission-blocked', 'useless', { says: /dry run of .* got: no.*get validatingwebhookconfigurations/s }],
  ['a policy that refuses to let finalizers go', FINISHED, refused('finalizer', 'policy'), 'admission-blocked', 'useless', { says: /removal of finalizers.*get validatingadmissionpolicy keeper/s }],
  ['a dry run that failed', FINISHED, (objects) => unreadable(`probe/${objects.Pod.metadata.uid}`)(objects), 'not-reaped', 'safe', { says: /dry run of the pod's final delete.*forbidden/ }],

  ['exits, where the Lease cannot be read', EXITED, unreadable(LEASE), 'network-teardown', 'unsafe', { says: /Lease of node-a.*forbidden/ }],
  ['exits, where the Node cannot be read', EXITED, unreadable('Node//node-a'), 'network-teardown', 'unsafe', { says: /the node may be down/ }],
  ['an exit with no container ID', EXITED, ({ Pod }) => { delete Pod.status.containerStatuses[0].containerID; delete exit(Pod).containerID; delete exit(Pod).reason; }, 'network-teardown', 'unsafe'],
  ['a waiting container that has run before, in a failed pod', FINISHED, ({ Pod }) => set(Pod.status, { phase: 'Failed', containerStatuses: [{ name: 'app', state: { waiting: {} }, lastState: { running: {} } }] }), 'not-reaped', 'unsafe'],

  ['a reboot that the node bears out', REBOOTED, rebootedWith(() => undefined), 'node-rebooted', 'safe'],
  ['a reboot, where Ready has not changed since the deletion', REBOOTED, rebootedWith(({ Node }) => set(ready(Node), { lastTransitionTime: at('11:00:00') })), 'node-rebooted', 'safe', { doubt: /rests on an Event/ }],
  ['a reboot, where Ready has no date', REBOOTED, rebootedWith(({ Node }) => delete ready(Node).lastTransitionTime), 'node-rebooted', 'safe', { doubt: /rests on an Event/ }],

  ['a DRA driver on another node only', FINISHED, usingGpu({ nodeName: 'node-b' }), 'plugin-missing', 'safe', { says: /DRA driver gpu.example.com/ }],
  ['a DRA driver on its node', FINISHED, usingGpu({ nodeName: 'node-a' }), 'not-reaped', 'safe'],
  ['a DRA device on the network', FINISHED, usingGpu({}), 'not-reaped', 'safe'],
  ['slices that cannot be read', FINISHED, usingGpu({ nodeName: 'node-b' }, { failed: [{ key: 'ResourceSlice//?' }] }), 'not-reaped', 'safe'],

  ['a deleted claim whose volume cannot be read', SILENT, (objects) => { set(objects.PersistentVolumeClaim.metadata, { deletionTimestamp: at('11:00:00') }); unreadable('PersistentVolume//pv-1')(objects); }, 'node-unreachable', 'unsafe', { says: /disk may be destroyed.*patch pv pv-1/s }],
  ['a deleted claim whose volume is known to be gone', SILENT, ({ PersistentVolumeClaim, drop, self }) => { set(PersistentVolumeClaim.metadata, { deletionTimestamp: at('11:00:00') }); drop('PersistentVolume'); set(self, { notes: { absent: ['PersistentVolume//pv-1'] } }); }, 'node-unreachable', 'unsafe', { never: /destroyed/ }],
];

t.test('odd or missing evidence gives the right verdict, and is pointed out', async (t) => {
  for (const [title, id, change, cause, forceDelete, { says, never, doubt } = {}] of TABLE) {
    const diagnosis = await podDiagnosisIn(variant(id, change));
    const text = [...diagnosis.evidence, ...diagnosis.nextSteps]
      .flatMap(({ text, command }) => [text, command])
      .join('\n');
    t.same([diagnosis.cause, diagnosis.forceDelete], [cause, forceDelete], title);
    if (says) t.match(text, says, `${title}: what it says`);
    if (never) t.notMatch(text, never, `${title}: what it must not say`);
    if (doubt) t.match(diagnosis.doubt, doubt, `${title}: the doubt`);
    else t.equal(diagnosis.doubt, undefined, `${title}: no doubt`);
  }
});
