import t from 'tap';
import { allowsNothing, podsForOneEviction } from '#src/evidence/pods/budgets.js';

const CASES = [
  ['minAvailable: 1', 2],
  ['minAvailable: 3', 4],
  ['minAvailable: 50%', 2],
  ['minAvailable: 51%', 3],
  ['minAvailable: 67%', 4],
  ['minAvailable: 80%', 5],
  ['minAvailable: 99%', 100],
  ['minAvailable: 100%', undefined],
  ['maxUnavailable: 0', undefined],
  ['maxUnavailable: 0%', undefined],
];

for (const [demand, pods] of CASES) {
  t.test(`${demand} first allows an eviction with ${pods ?? 'no number of'} pods`, async (t) => {
    const budget = { demands: [demand] };
    t.equal(podsForOneEviction(budget), pods);
    t.equal(allowsNothing(budget, pods), pods === undefined);
    if (pods) t.ok(allowsNothing(budget, pods - 1), 'one pod fewer is too few');
  });
}
