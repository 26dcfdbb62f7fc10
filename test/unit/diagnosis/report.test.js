// What a node's report proves, vetoes and explains.
import t from 'tap';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { diagnosePod } from '#src/diagnosis/pods/diagnose.js';
import { gatherPodFacts } from '#src/evidence/pods/gather.js';
import { describePod } from '#src/explain/pods/pod.js';
import { decide } from '#src/gate/decisions/pod.js';
import { nodeReport } from '#src/kube/nodes/node-report.js';
import { FORBIDDEN, found } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { containerStatus, merged, ownedBy, pod } from '#test/support/objects.js';

const NOW = Date.parse('2027-01-31T09:30:00Z');
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
const EXIT = (exitCode) => ({ terminated: { exitCode, reason: 'Error', startedAt: ago(3000), finishedAt: ago(800) } });
const states = (state, phase = 'Running') => ({
  status: { phase, containerStatuses: [containerStatus('app', state)] },
});
const spec = (more) => ({ spec: more });
const container = (more) => spec({ containers: [{ name: 'app', ...more }] });

const POD = pod('shop', 'db-0', {
  metadata: {
    ...ownedBy('StatefulSet', 'db'),
    uid: 'u',
    resourceVersion: '7',
    generation: 2,
    deletionTimestamp: ago(870),
    deletionGracePeriodSeconds: 30,
  },
  spec: { nodeName: 'n', securityContext: {} },
  status: { observedGeneration: 2, ...states({ running: { startedAt: ago(3000) } }).status },
});
const SANDBOX = { id: 's', role: 'sandbox', populated: true };
const EMPTY = {
  uid: 'u',
  resourceVersion: '7',
  complete: true,
  containers: [SANDBOX, { id: 'app', populated: false }],
};
const alive = (...processes) => ({
  containers: [
    SANDBOX,
    { id: 'app', populated: true, processes: processes.map((one) => ({ pid: 3506, name: 'postgres', ...one })) },
  ],
});
const NFS = { type: 'nfs4', source: 'files.example.com:/db', connection: 'none' };
const SILENT = { ready: 'Unknown', renewed: 600 };
const FENCED = { ...SILENT, taints: [{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }] };

/** `seen` changes what the report says of the pod, and `status` the rest of it. `status: null` is no report. */
async function judge({ pod: change = {}, seen = {}, status = {}, name = 'n', node: given, lookup, resolve } = {}) {
  const { ready = 'True', renewed = 5, taints } = given ?? {};
  const conditions = [{ type: 'Ready', status: ready, lastTransitionTime: ago(550) }];
  const report = {
    collectedAt: ago(20),
    bootID: 'boot',
    uptimeSeconds: 5000,
    pods: [{ ...EMPTY, ...seen }],
    ...status,
  };
  const contents = new DumpContents();
  for (const item of [
    merged(POD, change),
    { kind: 'Node', metadata: { name: 'n' }, spec: { taints }, status: { conditions, nodeInfo: { bootID: 'boot' } } },
    {
      kind: 'Lease',
      metadata: { name: 'n', namespace: 'kube-node-lease' },
      spec: { leaseDurationSeconds: 40, renewTime: ago(renewed) },
    },
    ...(status ? [nodeReport(name, report)] : []),
  ])
    contents.add(item);
  const view = dumpView(contents, NOW);
  const target = (await view.get('Pod', 'db-0', 'shop')).value;
  const facts = { ...(await gatherPodFacts(target, view, new Policy().workloads)), ...(lookup && { report: lookup }) };
  const { settings } = new Policy({ watchdog: { resolve: { enabled: true, ...resolve } } }).resolve(
    {
      namespace: 'shop',
      labels: {},
    },
    NOW,
  );
  const diagnosis = describePod(diagnosePod(facts, settings.watchdog));
  const input = { pod: target, node: facts.node, diagnosis, policy: { settings, undecided: [] }, now: NOW };
  const surroundings = { actor: 'watchdog', nodeCount: found({ total: 9, notReady: 0 }), nodeGoneFor: 0 };
  return { ...diagnosis, refusal: decide(input, surroundings)?.code };
}

t.test('an empty pod is proven stopped, and removed only where runtime-stale is listed', async (t) => {
  t.has(await judge(), {
    cause: 'runtime-stale',
    forceDelete: 'safe',
    proof: 'node-report',
    refusal: 'cause-not-listed',
  });
  t.equal((await judge({ resolve: { causes: ['runtime-stale'] } })).refusal, undefined);
  t.has(
    await judge({ pod: states(EXIT(255), 'Failed') }),
    { proof: 'node-report' },
    'after an exit that may be made up',
  );
  t.has(
    await judge({ pod: { ...states(EXIT(0)), ...spec({ hostPID: true }) } }),
    { proof: 'node-report' },
    'with hostPID',
  );
});

t.test('but not', async (t) => {
  const hostPath = (path) => spec({ volumes: [{ name: 'h', hostPath: { path } }] });
  // biome-ignore format: a table reads best with one row to a line
  const cases = {
    'by a kubelet that has not seen the deletion': { pod: { status: { observedGeneration: 1 } } },
    'by a kubelet too old to say': { pod: { status: { observedGeneration: undefined } } },
    'on a silent node': { node: SILENT },
    'from before the deletion': { pod: { metadata: { deletionTimestamp: ago(-20) } } },
    'from before a restart': { pod: states({ running: { startedAt: ago(10) } }) },
    'from before the last change to the pod': { seen: { resourceVersion: '6' } },
    'from the future': { status: { collectedAt: ago(-600) } },
    'with no boot ID': { status: { bootID: undefined } },
    'with a field of the wrong type': { seen: { strays: 'none' } },
    'if a part was unread': { seen: { complete: false } },
    'if a cgroup was unread': { seen: { containers: [{ id: 'app' }] } },
    "with no container's cgroup": { seen: { containers: [] } },
    'if the sandbox is really the container': { seen: { containers: [{ ...SANDBOX, id: 'app' }] } },
    'with a container that the API does not know': { seen: { containers: [...EMPTY.containers, { id: 'new', populated: true }] } },
    'with a process outside its cgroup': { seen: { strays: [{ pid: 9 }] } },
    'if the mounts were unread': { status: { gaps: [{ code: 'mounts', detail: 'hidden' }] } },
    'with writes that may yet reach NFS': { seen: { mounts: [NFS] } },
    'while a container waits to start': { pod: states({ waiting: { reason: 'ContainerCreating' } }) },
    'for a privileged pod': { pod: container({ securityContext: { privileged: true } }) },
    'with a privileged debug container': { pod: spec({ ephemeralContainers: [{ name: 'app', securityContext: { privileged: true } }] }) },
    'with SYS_ADMIN': { pod: container({ securityContext: { capabilities: { add: ['CAP_SYS_ADMIN'] } } }) },
    ...Object.fromEntries(['/', '/var', '/sys/fs/cgroup', '/var/run/docker.sock'].map((path) => [`with ${path}`, { pod: hostPath(path) }])),
    'under another runtime': { pod: spec({ runtimeClassName: 'kata' }) },
    'from a dump that left out privileges': { pod: spec({ securityContext: undefined }) },
  };
  for (const [name, input] of Object.entries(cases))
    t.has(await judge(input), { forceDelete: 'unsafe', containersStopped: false }, name);
});

t.test('a report that is old, or about something else, changes nothing', async (t) => {
  const reports = {
    old: { status: { collectedAt: ago(121) } },
    'another boot': { status: { bootID: 'x' } },
    'another node': { name: 'm' },
    'another pod': { seen: { uid: 'v' } },
  };
  for (const [name, report] of Object.entries(reports)) {
    t.same(await judge(report), await judge({ status: null }), `${name}: no proof`);
    const exited = states(EXIT(0), 'Succeeded');
    t.same(
      await judge({ ...report, pod: exited, seen: { ...alive({}), ...report.seen } }),
      await judge({ pod: exited, status: null }),
      `${name}: no veto`,
    );
  }
});

t.test('a live process vetoes every removal', async (t) => {
  const resolve = { causes: ['not-reaped', 'node-fenced', 'kubelet-rejected'], replaceablePods: true };
  const plain = { metadata: { ownerReferences: [] } };
  const cases = {
    exits: { pod: states(EXIT(0), 'Succeeded') },
    'a fence': { node: FENCED },
    "the kubelet's word": {
      pod: { ...plain, status: { phase: 'Failed', reason: 'NodeAffinity', containerStatuses: [] } },
    },
    replaceablePods: { pod: plain, node: SILENT },
  };
  for (const [name, input] of Object.entries(cases)) {
    t.equal((await judge({ ...input, resolve, status: null })).refusal, undefined, `${name} is enough with no report`);
    t.has(await judge({ ...input, resolve, seen: alive({}) }), { forceDelete: 'unsafe', refusal: 'unsafe' }, name);
  }
  t.has(
    await judge({ ...cases.exits, resolve, lookup: FORBIDDEN }),
    { refusal: 'doubt' },
    'and may be in a report that could not be read',
  );
});

t.test('explains, and gives the command', async (t) => {
  const data = container({
    volumeMounts: [{ name: 'data', mountPath: '/data/' }],
    lifecycle: { preStop: { exec: {} } },
  });
  const blocked = (mount) => alive({ killed: true, blocked: { call: 'write', mount: { path: '/data', ...mount } } });
  const withData = merged(data, spec({ volumes: [{ name: 'data' }] }));
  const hook = (secondsAfterBoot) => alive({ secondsAfterBoot: 100 }, { pid: 77, entered: true, secondsAfterBoot });
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    [{ seen: blocked(NFS) }, 'Process 3506 (postgres) was sent SIGKILL and cannot exit: it is writing to volume data, on NFS server files.example.com, which is not answering.', /drain/],
    [{ seen: { ...alive({ killed: true, blocked: {} }), mounts: [{ type: 'tmpfs' }, { ...NFS, path: '/var/lib/kubelet/pods/u/volumes/kubernetes.io~nfs/data' }] } }, /cannot exit: it is waiting for storage, most likely volume data, on NFS server files.example.com, which is not answering/, /drain/],
    [{ seen: blocked({ type: 'fuse.s3', device: '0:26', waiting: 1 }) }, /FUSE mount .* not answering/, /connections\/26\/abort/],
    [{ seen: hook(4125) }, /preStop hook of app is still running, as process 77/, 'kill -9 77'],
    [{ seen: hook(200) }, /Container app still runs/, 'kill -9 3506'],
    [{ seen: { containers: [{ ...alive({}).containers[1], frozen: true }] }, status: { cgroupVersion: 1 } }, /cgroup is frozen/, /THAWED/],
    [{ seen: { containers: [{ ...alive({}).containers[1], stoppedShim: { pid: 88, state: 'T' } }] } }, /shim .* 88/, 'kill -CONT 88'],
    [{ seen: alive({ pid: -1, leaderEnded: true }) }, /main thread/, 'none'],
  ];
  for (const [input, summary, command] of cases) {
    const diagnosis = await judge({ pod: withData, ...input });
    t.match(diagnosis.summary, summary);
    t.match(diagnosis.nextSteps.find((step) => step.command)?.command ?? 'none', command);
  }
});
