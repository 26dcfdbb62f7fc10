// What blocks a workload, or a pod that cannot start.
import t from 'tap';
import { diagnoseStart, edgesOfStart } from '#src/diagnosis/workloads/start.js';
import { diagnoseWorkload } from '#src/diagnosis/workloads/workload.js';
import { ABSENT, failed, found } from '#src/kube/view.js';
import { CLAIM, db, dbPod, node, object, running } from '../rules/world.js';
import { deleted, holder, namesOf, ready, statusOf } from './waits.js';

const ORDERED = { podManagementPolicy: 'OrderedReady' };

t.test('a pod that cannot start', async (t) => {
  const attachments = [object('VolumeAttachment', 'csi-1')];
  const rival = (pod, state = 'True') => ({ rivals: [{ pod, node: statusOf(node({}, state)) }] });
  const [old, missing] = [running('old'), 'persistentvolumeclaim "data" not found'];
  const rows = [
    ['a free PVC', {}, {}, undefined, []],
    ['a PVC that is gone', { claim: ABSENT }, { message: missing }, 'gone', []],
    ['but no StatefulSet would recreate it', { claim: ABSENT }, { message: missing, pod: old }, undefined, []],
    ['a failed read is not a PVC that is gone', { claim: failed('500') }, {}, undefined, []],
    ['unread', { claim: failed('500'), ...rival(deleted(old)) }, { message: 'Multi-Attach' }, 'unread', ['old']],
    ['a Terminating PVC', { claim: found(deleted(CLAIM)) }, {}, 'terminating', ['data-db-0']],
    ['a local PV on a lost node', { lostNode: statusOf() }, {}, 'lost-node', []],
    ['a running rival', { attachments, ...rival(old) }, {}, 'in-use', []],
    ['a rival on a dead node', { attachments, ...rival(old, 'Unknown') }, {}, 'attached', ['csi-1']],
    ['a Terminating rival', rival(deleted(old)), {}, 'attached', ['old']],
  ];
  for (const [title, use, { message = '', pod = dbPod(0) }, code, edges] of rows) {
    const facts = { pod, errors: [{ message }], claims: [{ name: 'data', claim: found(CLAIM), ...use }] };
    const holders = edges.map(() => holder('Pod', 'within-grace'));
    const blocker = diagnoseStart(facts, holders);
    t.strictSame([blocker?.problems[0].code, namesOf(edgesOfStart(facts))], [code, edges], title);
    if (blocker) t.equal(blocker.onlyWaits, edges.length > 0);
  }
});

t.test('a workload', async (t) => {
  const revision = (hash) => ({ metadata: { labels: { 'controller-revision-hash': hash } } });
  const rolling = (spec = {}) => db({ spec: { ...ORDERED, replicas: 1, ...spec }, status: { updateRevision: 'new' } });
  const [one, old] = [db({ spec: { ...ORDERED, replicas: 1 } }), dbPod(0, revision('old'))];
  const shrinking = [ready(dbPod(0)), dbPod(1), dbPod(2)];
  const stuck = [holder('Pod', 'kill-failed', true)];
  const partial = (pods) => ({ ...failed('500'), partial: pods });
  const rows = [
    ['healthy', db(), found([ready(dbPod(0))]), [], 'not-terminating'],
    ['its pods are unread', db(), partial([]), [], 'cannot-tell'],
    ['deleted', deleted(db()), found([]), [], undefined],
    ['a stuck pod', db(), found([deleted(dbPod(0))]), stuck, 'held-by-pod'],
    ['a replacement that waits', db(), found([dbPod(0)]), stuck, 'replacement-waits'],
    ['a stalled scale-down', one, found(shrinking), [], 'held-by-pod', 'db-2'],
    ['a scale-down behind a replica', one, found([dbPod(0), ready(dbPod(1))]), [], 'held-by-pod', 'db-1'],
    ['no scale-down is judged from part of a list', one, partial(shrinking), [], 'cannot-tell'],
    ['a stalled rollout', rolling(), found([old]), [], 'replacement-waits', 'db-0'],
    [
      'a pod of the new revision',
      rolling({ replicas: 2 }),
      found([dbPod(0, revision('new')), dbPod(1)]),
      [],
      'not-terminating',
    ],
    ['Parallel', rolling({ podManagementPolicy: 'Parallel' }), found([old]), [], 'not-terminating'],
    ['OnDelete', rolling({ updateStrategy: { type: 'OnDelete' } }), found([old]), [], 'not-terminating'],
    [
      'a partition',
      rolling({ updateStrategy: { rollingUpdate: { partition: 1 } } }),
      found([old]),
      [],
      'not-terminating',
    ],
  ];
  for (const [title, workload, pods, holders, cause, toDelete] of rows) {
    const blocker = diagnoseWorkload({ workload, pods, unhealthy: pods.value ?? [] }, holders);
    const offered = blocker?.scaleDown?.next ?? blocker?.outdated;
    t.strictSame([blocker?.cause, offered?.metadata.name], [cause, toDelete], title);
  }
});
