// What is derived from a custom object, and so may be saved in a dump.
import t from 'tap';
import { derivedFromCustom } from '#src/kube/schema/custom.js';

t.test("a spec's digest cannot be made again by whoever gets the dump", async (t) => {
  const raw = { kind: 'Database', spec: { name: 'orders', url: 'postgres://app:hunter2@db/orders' } };
  const { resourceDigests } = derivedFromCustom(raw);
  t.equal(resourceDigests.length, 1);
  t.same(derivedFromCustom(structuredClone(raw)).resourceDigests, resourceDigests, 'within one run, twins match');
  const another = await import(`${import.meta.resolve('#src/kube/schema/custom.js')}?another-run`);
  t.notSame(another.derivedFromCustom(raw).resourceDigests, resourceDigests);
});
