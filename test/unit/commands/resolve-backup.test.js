import t from 'tap';
import { alsoSaved } from '#src/commands/resolve/finalizer.js';
import { NO_IMPACT } from '#src/impact/types.js';
import { FORBIDDEN, found } from '#src/kube/view.js';
import { CLAIM, object, volume } from '#test/unit/rules/world.js';

t.test('resolve saves the retained PV of each PVC that it saves', async (t) => {
  const owner = object('Service', 'owner');
  const withPolicy = (persistentVolumeReclaimPolicy) => found(volume({ persistentVolumeReclaimPolicy }));
  for (const [name, target, taken, lookup, saved] of [
    ['a PVC that goes with its owner', owner, [CLAIM], withPolicy('Retain'), ['data-db-0', 'pv-1']],
    ['a PVC that has the finalizer', CLAIM, [], withPolicy('Retain'), ['pv-1']],
    ['a PV that goes with its disk', owner, [CLAIM], withPolicy('Delete'), ['data-db-0']],
    ['a PV that the user may not read', owner, [CLAIM], FORBIDDEN, ['data-db-0']],
  ]) {
    const impact = { ...NO_IMPACT, objects: taken.map((each) => ({ object: each, via: target, link: 'owner' })) };
    const more = await alsoSaved({ target, objects: [target] }, impact, { get: async () => lookup });
    t.same(
      more.map(({ metadata }) => metadata.name),
      saved,
      name,
    );
  }
});
