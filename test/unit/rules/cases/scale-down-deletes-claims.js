import { merged } from '#test/support/objects.js';
import { CLAIM, db, passes, retaining, scaling, updating, volume, warns } from '../world.js';

export const gist = /deletes \d+ PVC/;

const losing = db(retaining('Delete'));
const from = (spec) => updating(merged(losing, { spec }), { spec: { replicas: 2 } });

export const cases = [
  warns('kubectl scale, naming the claims', scaling(losing, 1), {
    cluster: [losing],
    says: ['2 PVCs (data-db-1, data-db-2)', '"whenScaled":"Retain"'],
  }),
  warns('scaling to 0, where the Scale has no replicas', scaling(losing, 0), { cluster: [losing], says: '3 PVCs' }),
  warns('the disks that go with them', scaling(losing, 0), {
    cluster: [losing, CLAIM, volume({ persistentVolumeReclaimPolicy: 'Delete' })],
    says: 'destroys 1 disk',
  }),
  warns('PVCs whose PVs are retained, with no word of a disk', scaling(losing, 0), {
    cluster: [losing, CLAIM, volume({ persistentVolumeReclaimPolicy: 'Retain' })],
    never: 'disk',
  }),
  warns('an update, with no cluster', from({}), { says: '1 PVC (data-db-2)' }),
  warns('a set whose ordinals start later', from({ ordinals: { start: 5 } }), { says: 'data-db-7' }),
  warns(
    'a set with two claims a pod',
    from({ volumeClaimTemplates: [{ metadata: { name: 'data' } }, { metadata: { name: 'wal' } }] }),
    { says: 'data-db-2, wal-db-2' },
  ),
  passes('a set that retains its claims', scaling(db(), 0), { cluster: [db(retaining('Retain', 'Delete'))] }),
  passes(
    'an update that sets Retain as it scales',
    updating(losing, merged(retaining('Retain'), { spec: { replicas: 0 } })),
  ),
  passes('a set with no claims', from({ volumeClaimTemplates: [] })),
  passes('scaling up', scaling(losing, 4), { cluster: [losing] }),
  passes('a Scale whose set cannot be read', scaling(losing, 0), { cluster: [losing], failing: true }),
];
