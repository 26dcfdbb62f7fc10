import t from 'tap';
import { gatherFinalizerFacts } from '#src/evidence/finalizers/facts.js';
import { ABSENT, emptyView, found } from '#src/kube/view.js';
import { ago, NOW, object } from '#test/unit/rules/world.js';

t.test('the dry runs of one namespace do not stand for those of another', async (t) => {
  const asked = [];
  const probe = async ({ metadata: { namespace } }) => {
    asked.push(namespace);
    return namespace === 'guarded' ? found({ step: 'finalizer', by: 'policy', name: 'keeper', message: 'no' }) : ABSENT;
  };
  const reader = { view: emptyView(() => NOW), probe };
  const refuserOf = async (namespace, name) => {
    const metadata = { namespace, finalizers: ['acme.io/cleanup'], deletionTimestamp: ago(900) };
    return (await gatherFinalizerFacts(object('Service', name, { metadata }), reader)).cleanup.refusedRemoval?.name;
  };
  for (let index = 0; index < 30; index++) t.equal(await refuserOf('guarded', `s${index}`), 'keeper');
  t.equal(await refuserOf('open', 's0'), undefined);
  t.same(asked, [...Array(25).fill('guarded'), 'open']);
});
