import t from 'tap';
import { FORCE_IS_USELESS } from '#src/diagnosis/pods/diagnose.js';
import { OBJECT_CAUSES, POD_CAUSES } from '#src/diagnosis/types.js';
import { headingsOf, page, pagesIn, rowsOf } from './markdown.js';

const ALL = [...POD_CAUSES, ...OBJECT_CAUSES];
/** A pod can have these, and a force delete would remove it. */
const FORCEABLE = ['eviction-blocked', 'never-evicted', 'replacement-waits', 'cannot-tell'];

t.test('every cause has a runbook, and every runbook a cause', async (t) => {
  t.strictSame(pagesIn('docs/causes'), ALL.toSorted());
});

t.test('the index is in match order, and says where forcing is useless', async (t) => {
  t.strictSame(
    rowsOf(page('docs/causes/README.md')).map(([id, , force]) => [id, force === 'Useless']),
    [
      ...POD_CAUSES.map((id) => [id, FORCE_IS_USELESS.includes(id)]),
      ...OBJECT_CAUSES.map((id) => [id, !FORCEABLE.includes(id)]),
    ],
  );
});

t.test('every runbook has the same parts', async (t) => {
  for (const id of ALL)
    t.strictSame(headingsOf(page(`docs/causes/${id}.md`)), [id, 'Symptoms', 'Cause', 'Fix', 'Force delete'], id);
});
