import t from 'tap';
import { diagnoseGhost } from '#src/diagnosis/ghost.js';
import { isFault, mountFindings, processFindings } from '#src/diagnosis/report/findings.js';
import { storageWaitOf } from '#src/diagnosis/report/storage.js';
import { answerOf } from '#src/explain/answer.js';
import { step } from '#src/explain/explanation.js';
import { explainGhost } from '#src/explain/report/ghost.js';
import { renderWaitGraphs } from '#src/output/why-text.js';

const NOW = Date.parse('2026-01-02T00:10:00Z');
const running = (process, container) => ({
  containers: [{ id: 'a', populated: true, processes: [{ pid: 7, name: 'db', ...process }], ...container }],
});
const codesOf = (findings) => findings.map((each) => `${each.code}${isFault(each) ? '!' : ''}`);
const DISK = { type: 'ext4', path: '/data' };
const NFS = { type: 'nfs4', path: '/files', connection: 'unanswered' };

t.test('findings about processes, and which are faults', async (t) => {
  const cases = [
    [{}, running({}), []],
    [{ cgroupVersion: 1 }, running({ blocked: {} }, { frozen: true }), ['frozen-cgroup!']],
    [{ cgroupVersion: 2 }, running({}, { frozen: true }), []],
    [{}, running({ blocked: {} }), ['blocked']],
    [{}, running({ blocked: {}, killed: true }), ['blocked!']],
    [{}, running({ leaderEnded: true }), ['leader-ended!']],
    [{}, { strays: [{ pid: 9 }] }, ['stray']],
    [{}, running({}, { stoppedShim: { pid: 3 } }), ['shim-stopped!']],
    [
      { daemons: [{ state: 'T' }, { state: 'S' }], kubeletMissing: true },
      undefined,
      ['daemon-stopped!', 'no-kubelet!'],
    ],
  ];
  for (const [status, pod, codes] of cases) t.same(codesOf(processFindings(status, pod)), codes);
});

t.test('findings about mounts', async (t) => {
  const holders = [{ pid: 9 }];
  const cases = [
    [undefined, []],
    [[DISK], ['mounted']],
    [[{ ...DISK, holders }], ['busy!']],
    [[{ ...NFS, holders }], ['dead-server!', 'busy!']],
    [[{ ...NFS, type: 'nfs', holders }], ['busy!']],
  ];
  for (const [mounts, codes] of cases) t.same(codesOf(mountFindings({ mounts })), codes);
});

t.test('a repair names a mount only if it is clear which', async (t) => {
  const frozen = { wchan: 'percpu_rwsem_wait' };
  const other = { type: 'xfs', path: '/logs' };
  const cases = [
    ['the report names it', { mount: DISK }, [NFS], DISK],
    ['one server does not answer', {}, [DISK, NFS], NFS],
    ['only a local filesystem can be frozen', frozen, [NFS, DISK], DISK],
    ['either of two may be frozen', frozen, [DISK, other], undefined],
    ['two healthy disks', {}, [DISK, other], undefined],
    ['no mounts', {}, undefined, undefined],
  ];
  for (const [title, blocked, mounts, wanted] of cases) {
    t.equal(storageWaitOf({ process: { blocked }, container: { mounts } }, {}).mount, wanted, title);
    const ofPod = mounts && [{ type: 'tmpfs' }, ...mounts];
    t.equal(storageWaitOf({ process: { blocked } }, { mounts: ofPod }).mount, wanted, `${title}, from the pod`);
  }
});

t.test('a deleted pod that still runs is stuck, and is killed, only by a current report', async (t) => {
  const pod = { uid: 'u', name: 'db-0', namespace: 'shop', ...running({}) };
  const ghost = { node: 'n', status: { collectedAt: '2026-01-02T00:10:00Z' }, pod, confidence: 'certain' };
  const commandsOf = (each) => explainGhost(each, NOW).nextSteps.map(({ command }) => command);
  t.match(diagnoseGhost(ghost, NOW), { cause: 'ghost', stuck: true, stuckAt: NOW, exclusive: false });
  t.same(commandsOf(ghost), ['kill -9 7']);
  t.match(diagnoseGhost({ ...ghost, stale: true, twin: {} }, NOW), { cause: 'cannot-tell', exclusive: true });
  t.notMatch(commandsOf({ ...ghost, stale: true }).join(), 'kill');
  t.match(diagnoseGhost({ ...ghost, status: {}, pod: { uid: 'u' } }, NOW), { name: 'u', stuckAt: NOW });
});

t.test('an answer reads Cause, Fix, Avoid, unless a warning applies to a later repair', async (t) => {
  const metadata = { name: 'w', deletionTimestamp: '2026-01-02T00:00:00Z' };
  const [repair, warning] = [step('repair', 'Repair it', 'true'), step('do-not', 'Do not restart it.')];
  const textOf = (steps) => {
    const object = { apiVersion: 'v1', kind: 'Service', metadata };
    const words = { summary: 'It fails.', steps };
    return renderWaitGraphs([answerOf(object, { cause: 'content-finalizer' }, words, { stuckAfter: 0, now: NOW })]);
  };
  t.match(
    textOf([repair]),
    /^service\/w has been stuck in Terminating for 10m \(content-finalizer\)\n\nCause: It fails/,
  );
  t.same(textOf([repair]).match(/^\w+:/gm), ['Cause:', 'Fix:']);
  t.same(textOf([repair, warning]).match(/^\w+:/gm), ['Cause:', 'Fix:', 'Avoid:']);
  t.same(textOf([warning, repair]).match(/^\w+:/gm), ['Cause:', 'Avoid:', 'Fix:']);
});
