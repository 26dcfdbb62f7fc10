// Saved cases with one thing changed: [what it shows, the case, the change, cause, forceDelete, more to expect].
import { ownedBy } from '#test/support/objects.js';

const at = (time) => `2026-06-01T${time}Z`;
const state = (pod) => pod.status.containerStatuses[0].state;
const CONTAINER_ERROR =
  'error killing pod: failed to "KillContainer" for "app" with KillContainerError: "context deadline exceeded"';
const EXITED = 'cni-credentials-expired';
const FINISHED = 'finished-a-day-before-deadline';
const FENCED = 'statefulset-on-fenced-node';
const REBOOTED = 'incident-taint-then-reboot';
const STATELESS = 'incident-upgrade';
const SILENT = 'event-of-earlier-pod';

const eventOn = (pod, reason, message, time) => ({
  kind: 'Event',
  metadata: { name: `${reason}${time}`, namespace: 'shop', creationTimestamp: at(time) },
  involvedObject: { kind: 'Pod', name: 'app-0', uid: pod.metadata.uid },
  reason,
  message,
  lastTimestamp: at(time),
});

const set = (object, fields) => void Object.assign(object, fields);

const sandbox = (pod, status) => set(pod.status, { conditions: [{ type: 'PodReadyToStartContainers', status }] });
const plain = (pod) => {
  set(pod.metadata, { ownerReferences: [] });
  set(pod.spec, { volumes: [] });
};

function mount(pod, source, readOnly = false) {
  set(pod.spec, { volumes: [{ name: 'data', ...source }] });
  set(pod.spec.containers[0], { volumeMounts: [{ name: 'data', readOnly }] });
}

// biome-ignore format: a table reads best with one row to a line
export const VARIANTS = [
  // What proves that containers have stopped.
  ['a status the kubelet made up', EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'ContainerStatusUnknown' }), 'network-teardown', 'unsafe'],
  ['a task that containerd lost', EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'Unknown', exitCode: 255 }), 'network-teardown', 'unsafe'],
  ['an exit that CRI-O did not record', EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'Error', exitCode: -1 }), 'network-teardown', 'unsafe'],
  ['a sidecar with no status', EXITED, ({ Pod }) => set(Pod.spec, { initContainers: [{ name: 'proxy', restartPolicy: 'Always' }] }), 'network-teardown', 'unsafe'],
  ['a debug container that still runs', EXITED, ({ Pod }) => set(Pod.status, { ephemeralContainerStatuses: [{ name: 'debug', state: { running: {} } }] }), 'network-teardown', 'unsafe'],
  ['a kubelet that has not seen the deletion', EXITED, ({ Pod }) => set(Pod.status, { observedGeneration: 1 }), 'network-teardown', 'unsafe'],
  ['an old kubelet whose Events show that it has', EXITED, ({ Pod }) => set(Pod.status, { observedGeneration: undefined }), 'network-teardown', 'safe'],
  ['an old crash, and no sign of the kubelet', EXITED, ({ Pod, drop }) => { drop('Event'); set(Pod.status, { observedGeneration: undefined }); }, 'kubelet-silent', 'unsafe'],
  ['a probe restart is not the deletion', EXITED, ({ Pod, drop, self }) => { drop('Event'); set(Pod.status, { observedGeneration: undefined }); self.items.push(eventOn(Pod, 'Killing', 'Container app failed liveness probe, will be restarted', '11:55:00')); }, 'kubelet-silent', 'unsafe'],
  ['a phase and generation that the pod collector wrote', EXITED, ({ Pod, drop }) => { drop('Event'); set(Pod.status, { phase: 'Failed', conditions: [{ type: 'DisruptionTarget', status: 'True', reason: 'DeletionByPodGC' }] }); }, 'volume-cleanup', 'unsafe'],
  ['a container that never started, in a failed pod', FINISHED, ({ Pod }) => set(Pod.status, { phase: 'Failed', containerStatuses: [{ name: 'app', state: { waiting: { reason: 'PodInitializing' } } }] }), 'not-reaped', 'safe'],
  ['a finished pod on a node that has since gone silent', FINISHED, ({ Lease }) => set(Lease.spec, { renewTime: at('11:58:00') }), 'node-unreachable', 'unsafe'],
  ['no Lease in the file goes by Ready', EXITED, ({ drop }) => drop('Lease'), 'network-teardown', 'safe', { doubt: /no current Lease/ }],
  ['unless Ready is itself stale', EXITED, ({ Node, drop }) => { drop('Lease'); set(Node.status.conditions[0], { lastHeartbeatTime: at('11:00:00') }); }, 'network-teardown', 'unsafe'],
  ['a Lease from the future', EXITED, ({ Lease }) => set(Lease.spec, { renewTime: at('12:05:00') }), 'network-teardown', 'unsafe'],
  ['a pod that was never scheduled', SILENT, ({ Pod }) => { Pod.status = { phase: 'Pending' }; delete Pod.spec.nodeName; }, 'not-reaped', 'safe'],
  ['a crashed pod that nobody has deleted', EXITED, ({ Pod }) => delete Pod.metadata.deletionTimestamp, 'not-terminating', 'unsafe', { stuck: false }],

  // Vetoes.
  ['exit 255, which runtimes make up', EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'Error', exitCode: 255 }), 'network-teardown', 'unsafe', { veto: 'made-up-exit' }],
  ["virtual-kubelet's -137", EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'Error', exitCode: -137 }), 'network-teardown', 'unsafe', { veto: 'made-up-exit' }],
  ['the reason NotFound', EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'NotFound', exitCode: 1 }), 'network-teardown', 'unsafe', { veto: 'made-up-exit' }],
  ['exit 137, which is observed', EXITED, ({ Pod }) => set(state(Pod).terminated, { reason: 'Error', exitCode: 137 }), 'network-teardown', 'safe'],
  ['exit 255 in a pod that is not exclusive', FINISHED, ({ Pod }) => { plain(Pod); set(state(Pod).terminated, { reason: 'Error', exitCode: 255 }); }, 'not-reaped', 'safe'],
  ['exit 255 before a reboot', REBOOTED, ({ Pod }) => set(state(Pod).terminated, { reason: 'Error', exitCode: 255 }), 'node-rebooted', 'safe', { proof: 'reboot' }],
  ['hostPID, even with the sandbox gone', EXITED, ({ Pod }) => { sandbox(Pod, 'False'); set(Pod.spec, { hostPID: true }); }, 'network-teardown', 'unsafe', { veto: 'host-pid' }],
  ['hostPID on a fenced node', FENCED, ({ Pod }) => set(Pod.spec, { hostPID: true }), 'node-fenced', 'safe'],
  ...[{ shareProcessNamespace: true }, { runtimeClassName: 'kata' }].flatMap((spec) => [
    [`${Object.keys(spec)}, with the sandbox up`, EXITED, ({ Pod }) => { sandbox(Pod, 'True'); set(Pod.spec, spec); }, 'network-teardown', 'unsafe', { veto: 'sandbox-not-gone' }],
    [`${Object.keys(spec)}, with no word of the sandbox`, EXITED, ({ Pod }) => { set(Pod.status, { conditions: [] }); set(Pod.spec, spec); }, 'network-teardown', 'unsafe', { veto: 'sandbox-not-gone' }],
    [`${Object.keys(spec)}, with the sandbox gone`, EXITED, ({ Pod }) => { sandbox(Pod, 'False'); set(Pod.spec, spec); }, 'network-teardown', 'safe'],
  ]),
  ['a heartbeat 61s after the fence', FENCED, ({ Node, Lease }) => { set(Node.spec.taints[0], { timeAdded: at('11:50:00') }); set(Lease.spec, { renewTime: at('11:51:01') }); }, 'node-fenced', 'unsafe', { veto: 'alive-after-fence' }],
  ['a heartbeat 60s after the fence', FENCED, ({ Node, Lease }) => { set(Node.spec.taints[0], { timeAdded: at('11:50:00') }); set(Lease.spec, { renewTime: at('11:51:00') }); }, 'node-fenced', 'safe'],
  ['a status posted after the fence, with no Lease', FENCED, ({ Node, drop }) => { drop('Lease'); set(Node.spec.taints[0], { timeAdded: at('11:50:00') }); set(Node.status.conditions[0], { lastHeartbeatTime: at('11:55:00') }); }, 'node-fenced', 'unsafe', { veto: 'alive-after-fence' }],
  ['a deleted Node whose Lease is renewed', 'node-deleted', ({ self, items }) => { set(self, { notes: { absent: ['Node//node-a'] } }); items.push({ kind: 'Lease', metadata: { name: 'node-a', namespace: 'kube-node-lease' }, spec: { renewTime: at('11:59:55') } }); }, 'node-gone', 'unsafe', { veto: 'lease-outlives-node' }],
  ['a deleted Node whose Lease could not be read', 'node-deleted', ({ self }) => set(self, { notes: { absent: ['Node//node-a'], failed: [{ key: 'Lease/kube-node-lease/node-a', reason: 'forbidden' }] } }), 'node-gone', 'unsafe'],

  // Volumes, and pods that have lost their StatefulSet.
  ...['iscsi', 'fc', 'rbd', 'awsElasticBlockStore', 'gcePersistentDisk', 'azureDisk', 'cinder', 'vsphereVolume', 'flexVolume'].map((type) =>
    [`an inline ${type} disk`, STATELESS, ({ Pod }) => mount(Pod, { [type]: {} }, true), 'network-teardown', 'unsafe', { exclusive: true, replaceable: false }]),
  ['a disk that is attached read-only', STATELESS, ({ Pod }) => mount(Pod, { iscsi: { readOnly: true } }), 'network-teardown', 'safe', { exclusive: false, replaceable: true }],
  ...['nfs', 'cephfs', 'csi', 'hostPath', 'notYetInvented'].map((type) =>
    [`a writable ${type} volume`, STATELESS, ({ Pod }) => mount(Pod, { [type]: {} }), 'network-teardown', 'safe', { exclusive: false, replaceable: false }]),
  ['an unknown type, though only read', STATELESS, ({ Pod }) => mount(Pod, { notYetInvented: {} }, true), 'network-teardown', 'safe', { replaceable: false }],
  ['NFS that is only read', STATELESS, ({ Pod }) => mount(Pod, { nfs: {} }, true), 'network-teardown', 'safe', { replaceable: true }],
  ...['emptyDir', 'configMap', 'secret', 'projected', 'downwardAPI'].map((type) =>
    [`a private ${type} volume`, STATELESS, ({ Pod }) => mount(Pod, { [type]: {} }), 'network-teardown', 'safe', { replaceable: true }]),
  ['an orphan of a StatefulSet', STATELESS, ({ Pod }) => set(Pod.metadata, { ownerReferences: [], labels: { 'statefulset.kubernetes.io/pod-name': 'app-0' } }), 'network-teardown', 'unsafe', { exclusive: true, replaceable: false }],

  // Kill Events.
  ['a container error after the exits conflicts with them', EXITED, ({ kill }) => set(kill, { message: CONTAINER_ERROR }), 'kill-failed', 'unsafe'],
  ['a container error that an exit has overtaken', EXITED, ({ kill }) => set(kill, { message: CONTAINER_ERROR, lastTimestamp: at('11:50:02'), firstTimestamp: at('11:50:02') }), 'kubelet-silent', 'safe'],
  ['a container error that a terminal phase has overtaken', FINISHED, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedKillPod', CONTAINER_ERROR, '11:51:00')), 'not-reaped', 'safe'],
  ['a network error that a container error followed', STATELESS, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedKillPod', CONTAINER_ERROR, '11:59:50')), 'kill-failed', 'unsafe'],
  ['both in the same second', STATELESS, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedKillPod', CONTAINER_ERROR, '11:59:40')), 'kill-failed', 'unsafe'],
  ['a container error that a network error followed', STATELESS, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedKillPod', CONTAINER_ERROR, '11:51:00')), 'network-teardown', 'safe'],
  ['a network error over 15 minutes old', STATELESS, ({ self, Lease }) => { self.now = at('12:20:00'); Lease.spec.renewTime = at('12:19:55'); }, 'kubelet-silent', 'unsafe'],
  ['a network error with no UID', STATELESS, ({ kill }) => delete kill.involvedObject.uid, 'kubelet-silent', 'unsafe'],
  ['a network error from another node', STATELESS, ({ kill }) => set(kill.source, { host: 'node-z' }), 'kubelet-silent', 'unsafe'],
  ['the runtime cannot report', SILENT, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedSync', 'error determining status: rpc error: code = DeadlineExceeded', '11:58:00')), 'kill-failed', 'unsafe'],
  ['a FailedSync from before the deletion', SILENT, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedSync', 'error determining status', '11:40:00')), 'kubelet-silent', 'unsafe'],
  ['the newer Event API, with a series', STATELESS, ({ kill }) => {
    const { involvedObject: regarding, message, metadata, reason } = kill;
    for (const key of Object.keys(kill)) delete kill[key];
    set(kill, { apiVersion: 'events.k8s.io/v1', kind: 'Event', metadata: { ...metadata, creationTimestamp: at('11:30:00') }, regarding, reason, note: `(combined from similar events): ${message}`, eventTime: at('11:30:00.000001'), series: { count: 40, lastObservedTime: at('11:59:00.000001') } });
  }, 'network-teardown', 'safe'],

  // Who is exclusive.
  ['a Recreate Deployment', STATELESS, ({ Deployment }) => set(Deployment.spec.strategy, { type: 'Recreate' }), 'network-teardown', 'unsafe', { exclusive: true }],
  ['a controller that we do not know', STATELESS, ({ Pod }) => set(Pod.metadata, ownedBy('Cluster', 'pg', 'example.com/v1')), 'network-teardown', 'unsafe', { exclusive: true }],
  ["another group's DaemonSet", STATELESS, ({ Pod }) => set(Pod.metadata, ownedBy('DaemonSet', 'x', 'example.com/v1')), 'network-teardown', 'unsafe'],
  ['a Deployment that has been replaced', STATELESS, ({ Deployment }) => set(Deployment.metadata, { uid: 'another' }), 'network-teardown', 'unsafe'],
  ['a Job that waits for its pods', STATELESS, ({ Pod, items }) => { set(Pod.metadata, ownedBy('Job', 'j', 'batch/v1')); items.push({ kind: 'Job', metadata: { name: 'j', namespace: 'shop' }, spec: { podReplacementPolicy: 'Failed' } }); }, 'network-teardown', 'unsafe'],
  ['a claim that is not in the file', STATELESS, ({ Pod }) => set(Pod.spec, { volumes: [{ name: 'd', persistentVolumeClaim: { claimName: 'd' } }] }), 'network-teardown', 'unsafe'],
  ['a ReadWriteMany claim', STATELESS, ({ Pod, items }) => { set(Pod.spec, { volumes: [{ name: 'd', persistentVolumeClaim: { claimName: 'd' } }] }); items.push({ kind: 'PersistentVolumeClaim', metadata: { name: 'd', namespace: 'shop' }, spec: { accessModes: ['ReadWriteMany'] } }); }, 'network-teardown', 'safe', { exclusive: false, replaceable: false }],
  ['a rejected StatefulSet pod', 'incident-rejected-pod', ({ Pod }) => set(Pod.metadata, ownedBy('StatefulSet', 'db')), 'kubelet-rejected', 'unsafe'],
  ['a mirror pod', SILENT, ({ Pod }) => set(Pod.metadata, { ...ownedBy('Node', 'node-a', 'v1'), annotations: { 'kubernetes.io/config.mirror': 'x' } }), 'mirror-pod', 'useless', { exclusive: false }],
  ['a StatefulSet pod that claims to be one', 'cni-event-but-database-running', ({ Pod }) => set(Pod.metadata, { annotations: { 'kubernetes.io/config.mirror': 'x' } }), 'network-teardown', 'unsafe', { exclusive: true }],

  // Nodes.
  ['an absence that dump recorded', 'node-deleted', ({ self }) => set(self, { notes: { absent: ['Node//node-a'] } }), 'node-gone', 'safe'],
  ['a fenced node whose Lease is being renewed', FENCED, ({ Lease }) => set(Lease.spec, { renewTime: at('11:59:58') }), 'node-unreachable', 'unsafe'],
  ['a fence on a node that still shows Ready', FENCED, ({ Node }) => set(Node.status.conditions[0], { status: 'True' }), 'node-unreachable', 'unsafe'],
  ['a fence on a kubelet that says it is not Ready', 'pleg-unhealthy', ({ Node }) => Node.spec.taints.push({ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }), 'node-not-ready', 'unsafe'],
  ['a fence that the node controller does not yet bear out', FENCED, ({ Node }) => set(Node.status.conditions[0], { status: 'False' }), 'node-fenced', 'safe', { doubt: /node controller/ }],
  ["the cloud's shutdown taint", FENCED, ({ Node }) => set(Node.spec.taints[0], { key: 'node.cloudprovider.kubernetes.io/shutdown' }), 'node-unreachable', 'unsafe'],
  ['the same, when trusted', FENCED, ({ Node, self }) => { set(Node.spec.taints[0], { key: 'node.cloudprovider.kubernetes.io/shutdown' }); self.trustCloudShutdown = true; }, 'node-fenced', 'safe'],
  ['a fenced pod with a finalizer', FENCED, ({ Pod }) => set(Pod.metadata, { finalizers: ['example.com/x'] }), 'node-fenced', 'useless', { containersStopped: true }],
  ['a reboot, with a container running again', REBOOTED, ({ Pod }) => set(Pod.status.containerStatuses[0], { state: { running: {} } }), 'node-rebooted', 'unsafe'],
  ['a reboot, and a stateless pod whose status is from before it', REBOOTED, ({ Pod }) => { delete Pod.metadata.ownerReferences; set(Pod.status.containerStatuses[0], { state: { running: { startedAt: at('10:00:00') } } }); }, 'node-rebooted', 'safe'],
  ['a reboot, and a stateless pod that has started since', REBOOTED, ({ Pod }) => { delete Pod.metadata.ownerReferences; set(Pod.status.containerStatuses[0], { state: { running: { startedAt: at('11:55:00') } } }); }, 'node-rebooted', 'unsafe'],
  ['a reboot, and a container only reported as waiting', REBOOTED, ({ Pod }) => set(Pod.status.containerStatuses[0], { state: { waiting: {} } }), 'node-rebooted', 'safe', { doubt: /rests on an Event/ }],
  ['a reboot that ended a hung kill', REBOOTED, ({ Pod, items }) => items.push(eventOn(Pod, 'FailedKillPod', CONTAINER_ERROR, '11:52:00')), 'node-rebooted', 'safe', { doubt: undefined }],
  ['a Rebooted Event that began before the deletion', REBOOTED, ({ items }) => set(items.at(-1).metadata, { creationTimestamp: at('11:40:00') }), 'kubelet-silent', 'unsafe'],
  ['a Rebooted Event for another boot', REBOOTED, ({ Node }) => set(Node.status.nodeInfo, { bootID: 'another' }), 'kubelet-silent', 'unsafe'],
  ["a Rebooted Event in the pod's own namespace", REBOOTED, ({ items }) => set(items.at(-1).metadata, { namespace: 'shop' }), 'kubelet-silent', 'unsafe'],

  // The clock.
  ['just short of stuckAfter', SILENT, ({ Pod }) => set(Pod.metadata, { deletionTimestamp: at('11:59:01') }), 'within-grace', 'unsafe', { stuck: false }],
  ['exactly stuckAfter', SILENT, ({ Pod }) => set(Pod.metadata, { deletionTimestamp: at('11:59:00') }), 'kubelet-silent', 'unsafe', { stuck: true }],
  ["the pod's own timer", SILENT, ({ Pod }) => set(Pod.metadata, { annotations: { 'graceguard.dev/stuck-after': '1h' } }), 'within-grace', 'unsafe', { stuck: false }],
  ['a node that died long before a fresh deletion', 'incident-statefulset', ({ Pod }) => set(Pod.metadata, { deletionTimestamp: at('12:01:50') }), 'node-unreachable', 'unsafe', { stuck: false }],
  ['a deadline that overflowed into 1759', SILENT, ({ Pod }) => set(Pod.metadata, { deletionGracePeriodSeconds: 1e10, deletionTimestamp: '1758-10-01T06:02:06Z' }), 'within-grace', 'unsafe', { stuck: false }],
  ['the largest grace period', SILENT, ({ Pod }) => set(Pod.metadata, { deletionGracePeriodSeconds: 2 ** 63 }), 'within-grace', 'unsafe', { stuck: false }],

  // The last rows.
  ['an eviction is not a rejection', FINISHED, ({ Pod }) => set(Pod.status, { phase: 'Failed', reason: 'Evicted', message: 'Pod ephemeral local storage usage exceeds the total limit' }), 'not-reaped', 'safe'],
  ['a rejection under the reason Evicted', 'incident-rejected-pod', ({ Pod }) => set(Pod.status, { reason: 'Evicted', message: 'Pod The node had condition: [DiskPressure]. ' }), 'kubelet-rejected', 'safe'],
  ['an image pull', 'poststart-hangs', ({ Pod, items }) => { delete Pod.spec.containers[0].lifecycle; items.push(eventOn(Pod, 'Pulling', 'Pulling image', '11:49:00')); }, 'startup-blocked', 'unsafe', { summary: /still pulling an image/ }],
  ['a DRA driver with no slice on the node', FINISHED, ({ Pod, items }) => {
    set(Pod.spec, { resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] });
    items.push({ kind: 'ResourceClaim', metadata: { name: 'gpu', namespace: 'shop' }, status: { allocation: { devices: { results: [{ driver: 'gpu.example.com' }] } } } }, { kind: 'ResourceSlice', metadata: { name: 's' }, spec: { driver: 'gpu.example.com', nodeName: 'node-z' } });
  }, 'plugin-missing', 'safe', { summary: /gpu.example.com/ }],
];
