// When a detach, a delete or the removal of a finalizer is offered for a PVC, a PV or a VolumeAttachment.
import t from 'tap';
import { diagnoseAttachment, diagnoseClaim, diagnoseVolume } from '#src/diagnosis/storage.js';
import { ABSENT, failed, found, omitted } from '#src/kube/view.js';
import { merged } from '#test/support/objects.js';
import { CLAIM, dbPod, node, object, volume } from '../rules/world.js';
import { deleted, holder, namesOf, statusOf } from './waits.js';

const FAILED = failed('500');
const ATTACHER = 'external-attacher/ebs';
const ATTACHMENT = object('VolumeAttachment', 'csi-1', { spec: { nodeName: 'worker-3' } });

t.test('a PVC that no pod was seen to use', async (t) => {
  const rows = [
    ['live', CLAIM, found([]), undefined],
    ['live, and the list failed', CLAIM, FAILED, 'cannot-tell'],
    ['deleted', deleted(CLAIM), found([]), undefined],
    ['deleted, and the list failed', deleted(CLAIM), FAILED, 'held-by-pod'],
    ['deleted, in a file without pods', deleted(CLAIM), omitted(''), 'held-by-pod'],
    ["deleted, with another's finalizer", deleted(CLAIM, 'example.com/x'), FAILED, undefined],
  ];
  for (const [title, claim, users, cause] of rows)
    t.same(diagnoseClaim({ claim, users, pods: [] }, []), cause && { cause }, title);
});

t.test('a Terminating PVC that pods use', async (t) => {
  const claim = deleted(CLAIM);
  const other = merged(claim, { metadata: { name: 'logs' } });
  const held = (each, pv = found(volume())) => ({ claim: found(each), volume: pv });
  const decide = (more) => diagnoseClaim({ claim, pods: [dbPod(0), deleted(dbPod(1))], toStop: [{}], ...more }, []);
  t.same(namesOf(decide({ released: [] }).toDelete), ['db-0'], 'only a pod that is not yet deleted is to be deleted');
  const rows = [
    ['with every PVC that goes too', { released: [held(claim), held(other)] }, ['data-db-0', 'logs']],
    [
      'but no PVC that stays',
      { released: [held(claim), held(CLAIM), { claim: ABSENT, volume: FAILED }] },
      ['data-db-0'],
    ],
    ['a PV that could not be read may exist', { released: [held(claim, FAILED)] }, ['data-db-0']],
    ['not to a deleted PV', { released: [held(claim, found(deleted(volume()))), held(other)] }, []],
    ['not to a PV that is gone', { released: [held(claim, ABSENT)] }, []],
    ['not if unseen pods may stop too', { released: [held(claim)], toStop: [{ incomplete: true }] }, []],
  ];
  for (const [title, facts, names] of rows) t.same(namesOf(decide(facts).toRebind), names, `rebind: ${title}`);
});

t.test('a PV', async (t) => {
  const attached = [holder('VolumeAttachment', 'volume-attached')];
  const byPod = [holder('PersistentVolumeClaim', 'held-by-pod')];
  const error = (message) => ({ volume: volume(), reclaimError: { message } });
  const rows = [
    ['bound to an unused PVC', { users: [] }, [], 'content-finalizer', true],
    ['bound to a PVC in use', { users: [dbPod(0)] }, [], 'held-by-pod', true],
    ['bound to a deleted PVC', { users: [], claim: found(deleted(CLAIM)) }, byPod, 'held-by-pod', false],
    ['not deleted itself', { users: [], volume: volume() }, byPod, 'held-by-pod', false],
    ['its disk is in use', error('VolumeInUse'), [], 'volume-attached'],
    ['its reclaim fails, while attached', error('denied'), attached, 'volume-attached'],
    ['its reclaim fails otherwise', error('denied'), byPod, 'content-finalizer'],
    ['attached', { attachments: found([ATTACHMENT]) }, attached, 'volume-attached'],
    ['perhaps attached', { volume: deleted(volume(), ATTACHER), attachments: FAILED }, [], 'cannot-tell'],
    ['known to be detached', { volume: deleted(volume(), ATTACHER) }, [], undefined],
    ['without an attacher', { attachments: FAILED }, [], undefined],
  ];
  for (const [title, more, holders, cause, deleteClaim] of rows) {
    const facts = { volume: deleted(volume()), claim: found(CLAIM), attachments: found([]), ...more };
    const blocker = diagnoseVolume(facts, holders);
    t.strictSame([blocker?.cause, blocker?.deleteClaim], [cause, deleteClaim], title);
  }
});

t.test('a detach is offered only if no pod can be using the disk', async (t) => {
  const users = [dbPod(0)];
  const [running, stuck] = [[holder('Pod', 'not-terminating')], [holder('Pod', 'kill-failed', true)]];
  const ending = deleted(ATTACHMENT, ATTACHER);
  const rows = [
    ['in use', { users }, running, 'not-terminating'],
    ['in use, and deleted', { users, attachment: ending }, running, 'volume-attached'],
    ['used by a stuck pod', { users }, stuck, 'volume-attached'],
    ['pods unread', { unread: 'pods' }, [], 'cannot-tell'],
    ['PV unread, and deleted', { unread: 'persistentvolumes', attachment: ending }, [], 'cannot-tell'],
    ['unused', {}, [], 'volume-attached', 'delete'],
    ['node gone', { nodeState: 'gone', node: statusOf() }, [], 'volume-attached', 'delete'],
    ['node unreachable', { nodeState: 'unreachable' }, [], 'volume-attached', 'recover-node'],
    ['deleted', { attachment: ending }, [], 'volume-attached', 'remove-finalizer'],
    ['deleted, with no finalizer', { attachment: deleted(ATTACHMENT) }, [], 'volume-attached', 'at-provider'],
  ];
  for (const [title, more, holders, cause, detach] of rows) {
    const facts = { attachment: ATTACHMENT, node: statusOf(node()), nodeState: 'up', users: [], ...more };
    const blocker = diagnoseAttachment(facts, holders);
    t.strictSame([blocker.cause, blocker.detach], [cause, detach], title);
  }
});
