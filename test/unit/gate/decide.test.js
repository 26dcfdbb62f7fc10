import t from 'tap';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { diagnosePod } from '#src/diagnosis/pods/diagnose.js';
import { gatherPodFacts } from '#src/evidence/pods/gather.js';
import { describePod } from '#src/explain/pods/pod.js';
import { NodeAbsences } from '#src/gate/decisions/node-absences.js';
import { decide, justification } from '#src/gate/decisions/pod.js';
import { failed, found } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { containerStatus, merged } from '#test/support/objects.js';
import {
  ago,
  dbPod,
  FENCE,
  FENCED,
  finished,
  LIVE,
  lease,
  NOW,
  node,
  running,
  SILENT,
  tainted,
  terminating,
} from '#test/unit/rules/world.js';

const DB = terminating(dbPod(0, { spec: { volumes: [] } }), 900);
const WEB = terminating(running('web'), 900);
const exited = (exitCode, more = {}) =>
  merged(
    finished(DB),
    merged(
      {
        status: {
          containerStatuses: [
            containerStatus('app', { terminated: { exitCode, reason: 'Error', finishedAt: ago(800) } }),
          ],
        },
      },
      more,
    ),
  );
const mounting = (source) => merged(WEB, { spec: { volumes: [{ name: 'data', ...source }] } });
const withMetadata = (target, metadata) => merged(target, { metadata });

const GONE = { gone: ['Node//worker-3'], resolve: { causes: ['node-gone'] } };
const REPLACEABLE = { resolve: { replaceablePods: true } };
const OUTAGE = { nodeCount: found({ total: 9, notReady: 2 }) };
const UNDECIDED = { overrides: [{ match: { namespaceSelector: { matchLabels: { a: 'b' } } }, mode: 'audit' }] };
const GO = undefined;

// [what it shows, the pod, the rest of the cluster, other inputs, the refusal for the watchdog, and for a person]
// biome-ignore format: a table reads best with one row to a line
const TABLE = [
  ['observed exits', exited(137), LIVE, {}, GO, GO],
  ['a fence', DB, FENCED, {}, GO, GO],
  ['a silent node', DB, SILENT, {}, 'unsafe', 'unsafe'],
  ['a pod that still runs', DB, LIVE, {}, 'unsafe', 'unsafe'],
  ['a pod that nobody deleted', dbPod(0), FENCED, {}, 'too-early', 'not-terminating'],
  ['a hold', withMetadata(DB, { annotations: { 'graceguard.dev/hold': '' } }), FENCED, {}, 'held', 'held'],
  ['a finalizer', withMetadata(DB, { finalizers: ['a.b/c'] }), FENCED, {}, 'useless', 'useless'],
  ['removal off', DB, FENCED, { resolve: { enabled: false } }, 'disabled', GO],
  ['not stuck for long enough', DB, FENCED, { resolve: { after: '1h' } }, 'too-early', GO],
  ['a cause that is not listed', DB, FENCED, { resolve: { causes: [] } }, 'cause-not-listed', GO],
  ['an override that may apply', DB, FENCED, UNDECIDED, 'policy-undecided', 'policy-undecided'],
  ['a mass outage', DB, FENCED, OUTAGE, 'mass-outage', GO],
  ['nodes that cannot be counted', DB, FENCED, { nodeCount: failed('forbidden') }, 'unreadable', GO],
  ['a fence that the node controller does not bear out', DB, [node(tainted(FENCE), 'False'), lease(600)], {}, 'doubt', 'doubt'],
  ['exits, with no Lease', exited(0), [node()], {}, 'doubt', 'doubt'],
  ['exits, with the sandbox up', exited(0, { metadata: { generation: 2 }, status: { phase: 'Running', observedGeneration: 2, conditions: [{ type: 'PodReadyToStartContainers', status: 'True' }] } }), LIVE, {}, 'doubt', 'doubt'],
  ['a made-up exit', exited(255), LIVE, {}, 'unsafe', 'unsafe'],
  ['hostPID', exited(0, { spec: { hostPID: true } }), LIVE, {}, 'unsafe', 'unsafe'],
  ['a shared PID namespace', exited(0, { spec: { shareProcessNamespace: true } }), LIVE, {}, 'unsafe', 'unsafe'],
  ['a heartbeat after the fence', DB, [node(tainted({ ...FENCE, timeAdded: ago(9000) }), 'Unknown'), lease(600)], {}, 'unsafe', 'unsafe'],
  ['a deleted Node, at first sight', DB, [], GONE, 'second-look', 'second-look'],
  ['a deleted Node, 39s later', DB, [], { ...GONE, nodeGoneFor: 39_000 }, 'second-look', 'second-look'],
  ['a deleted Node, 40s later', DB, [], { ...GONE, nodeGoneFor: 40_000 }, GO, GO],
  ['a deleted Node that renews its Lease', DB, [lease(5)], { ...GONE, nodeGoneFor: 40_000 }, 'unsafe', 'unsafe'],
  ['a replaceable pod, by default', WEB, SILENT, {}, 'unsafe', 'unsafe'],
  ['a replaceable pod', mounting({ emptyDir: {} }), SILENT, REPLACEABLE, GO, GO],
  ['the same, in a mass outage', WEB, SILENT, { ...REPLACEABLE, ...OUTAGE }, 'mass-outage', 'mass-outage'],
  ['the same, where the nodes cannot be counted', WEB, SILENT, { ...REPLACEABLE, nodeCount: failed('forbidden') }, 'unreadable', 'unreadable'],
  ['the same, with a Lease that cannot be understood', WEB, [SILENT[0], merged(lease(600), { spec: { renewTime: 5 } })], REPLACEABLE, 'doubt', 'doubt'],
  ['the same, with no Lease', WEB, [SILENT[0]], REPLACEABLE, 'doubt', 'doubt'],
  ['the same, while Ready is still True', WEB, [node(), lease(600)], REPLACEABLE, 'doubt', 'doubt'],
  ...['iscsi', 'fc', 'awsElasticBlockStore', 'nfs', 'notYetInvented'].map((type) => [`a writable ${type} volume`, mounting({ [type]: {} }), SILENT, REPLACEABLE, 'unsafe', 'unsafe']),
  ['an orphan of a StatefulSet', withMetadata(WEB, { labels: { 'statefulset.kubernetes.io/pod-name': 'web' } }), SILENT, REPLACEABLE, 'unsafe', 'unsafe'],
];

async function inputFor(target, cluster, { gone = [], resolve, overrides }) {
  const contents = new DumpContents();
  for (const object of [target, ...cluster]) contents.add(object);
  contents.addList({ graceguard: { absent: gone } }, 'a row');
  const view = dumpView(contents, NOW);
  const pod = (await view.get('Pod', target.metadata.name, 'shop')).value;
  const file = { watchdog: { resolve: { enabled: true, ...resolve } }, overrides };
  const policy = new Policy(file).resolve({ namespace: 'shop', labels: {} }, NOW);
  const facts = await gatherPodFacts(pod, view, policy.settings.watchdog.workloads);
  return {
    pod,
    node: facts.node,
    diagnosis: describePod(diagnosePod(facts, policy.settings.watchdog)),
    policy,
    now: NOW,
  };
}

t.test("the gate's decision", async (t) => {
  for (const [title, target, cluster, more, ...wanted] of TABLE) {
    const { nodeCount = found({ total: 10, notReady: 1 }), nodeGoneFor = 0 } = more;
    const input = await inputFor(target, cluster, more);
    const reasons = ['watchdog', 'person'].map((actor) => decide(input, { actor, nodeCount, nodeGoneFor })?.code);
    t.strictSame(reasons, wanted, title);
  }
});

t.test('any sign of life between two looks at a deleted Node starts the wait again', async (t) => {
  const nodeIn = async (cluster, more = GONE) => (await inputFor(DB, cluster, more)).node;
  const [gone, renewing, back] = [await nodeIn([]), await nodeIn([lease(5)]), await nodeIn(LIVE, {})];
  const waits = (...looks) => {
    const absences = new NodeAbsences();
    return looks.map(([seconds, seen]) => absences.note(seen, NOW, seconds * 1000) / 1000);
  };
  t.same(waits([0, gone], [41, gone]), [0, 41]);
  t.same(waits([0, gone], [20, renewing], [41, gone]), [0, 0, 0]);
  t.same(waits([0, gone], [20, back], [41, gone]), [0, 0, 0]);
  t.same(waits([0, gone], [3600, gone]), [0, 0], 'and so does a long gap');
});

t.test('a removal without proof is never recorded as proven', async (t) => {
  t.match(justification(await inputFor(WEB, SILENT, REPLACEABLE)), /may still be running.*replaceablePods/);
  t.match(justification(await inputFor(WEB, FENCED, REPLACEABLE)), /marked as powered off/);
});
