// What the longer tests of diagnosis/causes/ make of a pod.
import t from 'tap';
import { killFailure } from '#src/diagnosis/causes/kill-failed.js';
import { wasRejected } from '#src/diagnosis/causes/kubelet-rejected.js';
import { missingPlugins } from '#src/diagnosis/causes/plugin-missing.js';
import { startupStage } from '#src/diagnosis/causes/startup-blocked.js';
import { finalizerLeadOf } from '#src/diagnosis/pods/finalizers.js';
import { explainSlowShutdown } from '#src/explain/causes/within-grace.js';

const podWith = (phase, state, container) => ({
  metadata: {},
  spec: { containers: [{ name: 'app', ...container }] },
  status: { phase, containerStatuses: state && [{ name: 'app', state }] },
});
const RUNNING = podWith('Running', { running: {} });
const EXITED = podWith('Running', { terminated: {} });
const waiting = (reason, container) => podWith('Pending', { waiting: { reason } }, container);
const CREATING = waiting('ContainerCreating');
const event = (reason, message = '', lastAt = 10) => ({ reason, message, lastAt });
const situation = (pod, events = [], more = {}) => ({
  pod,
  events,
  deletion: { began: 5 },
  missingDrivers: [],
  ...more,
});

t.test('a failed kill names its likeliest suspect', async (t) => {
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['a timeout', RUNNING, [], { blames: 'container', message: 'deadline exceeded' }, 'blocked-process'],
    ['a denied signal', RUNNING, [], { blames: 'container', message: 'Permission denied' }, 'denied-signal'],
    ['a probe found it stopped', RUNNING, [event('Unhealthy', 'no running task found')], { blames: 'container', message: 'permission denied' }, 'missed-exit'],
    ['a handler that was removed', EXITED, [], { blames: 'sandbox', message: 'no runtime for "gpu" is configured' }, 'lost-handler'],
    ['no file descriptors', RUNNING, [], { blames: 'container', message: 'pipe2: too many open files' }, 'exhausted'],
    ['a paused container', RUNNING, [], { blames: 'container', message: 'Container ab12 is paused' }, 'paused'],
    ['a process that is gone', RUNNING, [], { blames: 'container', message: 'process already finished: not found' }, 'missed-exit'],
    ['only the sandbox is left', EXITED, [], { blames: 'sandbox', message: '' }, 'shim'],
    ['the sandbox, with a container running', RUNNING, [], { blames: 'sandbox', message: '' }, 'blocked-process'],
    ['a network error is another cause', EXITED, [], { blames: 'network', message: '' }, undefined],
  ];
  for (const [title, pod, events, kill, suspect] of rows)
    t.equal(killFailure(situation(pod, events, { kill }))?.suspect, suspect, title);
});

t.test('a rejection is told from an eviction', async (t) => {
  const rows = [
    [{ phase: 'Failed', reason: 'OutOfcpu' }, true],
    [{ phase: 'Failed', reason: 'Evicted', message: 'Pod The node had condition: [DiskPressure].' }, true],
    [{ phase: 'Failed', message: "Pod Node didn't have enough resource: cpu" }, true],
    [{ phase: 'Failed', reason: 'Evicted', message: 'Pod ephemeral local storage usage exceeds the limit' }, false],
    [{ phase: 'Running', reason: 'NodeAffinity' }, false],
    [undefined, false],
  ];
  for (const [status, rejected] of rows) t.equal(wasRejected({ pod: { status } }), rejected, JSON.stringify(status));
});

t.test('a missing driver is the cause only if no container runs', async (t) => {
  const unprepared = event('FailedPrepareDynamicResources', 'plugin gpu.example.com is not registered');
  const csi = { missingDrivers: [{ name: 'ebs' }] };
  const rows = [
    ['a CSI driver, after the exit', situation(EXITED, [], csi), ['ebs']],
    ['a CSI driver, before it', situation(RUNNING, [], csi), undefined],
    ['a DRA driver, in a pod that never started', situation(CREATING, [unprepared]), ['gpu.example.com']],
    ['the same, in a pod that runs', situation(RUNNING, [unprepared]), undefined],
    ['the same, with a start since', situation(EXITED, [event('Started'), unprepared]), undefined],
  ];
  for (const [title, given, names] of rows) t.same(missingPlugins(given)?.names, names, title);
});

t.test('a pod that is still starting shows at which stage', async (t) => {
  const rows = [
    ['a failed mount', CREATING, [event('FailedMount')], 'failed'],
    ['a pull after that failure', CREATING, [event('Pulling'), event('FailedMount')], 'pull'],
    ['a pull that backs off', waiting('ImagePullBackOff'), [], 'pull'],
    ['a hook', waiting('ContainerCreating', { lifecycle: { postStart: {} } }), [event('Pulled')], 'hook'],
    ['no sign', CREATING, [], 'unknown'],
    ['a Killing Event from before the delete', CREATING, [event('Killing', '', 1)], 'unknown'],
    ['one from after it', CREATING, [event('Killing')], undefined],
    ['no status yet', podWith('Pending'), [], undefined],
    ['no status yet, but a failed sandbox', podWith('Pending'), [event('FailedCreatePodSandBox')], 'failed'],
    ['a crash loop', waiting('CrashLoopBackOff'), [], undefined],
  ];
  for (const [title, pod, events, stage] of rows) t.equal(startupStage(situation(pod, events))?.stage, stage, title);
});

t.test("what is particular to a pod's finalizer", async (t) => {
  const KUEUE = 'kueue.x-k8s.io/managed';
  const unbound = (phase, conditions) => ({ ...podWith(phase), status: { phase, conditions } });
  const grouped = (kind) => ({
    ...EXITED,
    metadata: { labels: { 'kueue.x-k8s.io/pod-group-name': 'a' }, ownerReferences: [{ kind, controller: true }] },
  });
  const peer = (phase) => ({ metadata: { deletionTimestamp: '2026-06-01T00:00:00Z' }, status: { phase } });
  const [silent, timeout] = [{ hopeless: 'silent' }, { error: { text: 'context deadline exceeded' } }];
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['never scheduled', 'a.io/b', unbound('Pending'), silent, [], 'never-ran'],
    ['the same, once PodGC has failed it', 'a.io/b', unbound('Failed', [{ type: 'PodScheduled', status: 'False' }]), silent, [], 'never-ran'],
    ['a failed pod that only lacks a node name', 'a.io/b', unbound('Failed'), silent, [], undefined],
    ['a controller that may still finish', 'a.io/b', unbound('Pending'), {}, [], undefined],
    ['a plain pod of a queue', KUEUE, EXITED, silent, [], 'not-grouped'],
    ['the same, still running', KUEUE, RUNNING, silent, [], undefined],
    ['a group of a StatefulSet', KUEUE, grouped('StatefulSet'), silent, [], 'name-held'],
    ['another group', KUEUE, grouped('RayCluster'), silent, [], 'unreplaced'],
    ['every member has stopped', 'a.io/b', EXITED, timeout, [peer('Failed')], 'all-stopped'],
    ['one member runs', 'a.io/b', EXITED, timeout, [peer('Failed'), peer('Running')], undefined],
    ['another error', 'a.io/b', EXITED, { error: { text: 'forbidden' } }, [peer('Failed')], undefined],
  ];
  for (const [title, name, pod, prospect, peers, code] of rows) {
    const context = { finalizer: { name, controller: { state: 'running' } }, peers };
    t.equal(finalizerLeadOf(situation(pod, [], { stuck: true }), context, prospect)?.code, code, title);
  }
});

t.test('a proxy that waits for connections', async (t) => {
  const stepsFor = (line) => explainSlowShutdown({ evidence: [], steps: [] }, undefined, undefined, line).steps;
  t.match(stepsFor('There are still 2 active connections').find(Boolean).text, 'keep their port out of the proxy');
  t.notOk(stepsFor('There are still 0 active connections').some(Boolean));
});
