import t from 'tap';
import { openReportsOf } from '#src/output/findings/open-reports.js';

const finding = (more) => ({ rule: 'r', action: 'warn', enforced: 'warn', kind: 'Pod', namespace: 'shop', ...more });

t.test('findings are split into reports that stay small, and a clean namespace gets an empty one', async (t) => {
  const denial = finding({ action: 'deny', enforced: 'deny', kind: 'Namespace', namespace: undefined });
  const { items } = openReportsOf([...Array(201).fill(finding()), denial], ['shop', 'clean'], 1500);
  t.same(
    items.map(({ kind, metadata, summary }) => [kind, metadata.namespace, metadata.name, summary.fail, summary.warn]),
    [
      ['ClusterReport', undefined, 'graceguard', 1, 0],
      ['Report', 'clean', 'graceguard', 0, 0],
      ['Report', 'shop', 'graceguard', 0, 200],
      ['Report', 'shop', 'graceguard-2', 0, 1],
    ],
  );
  t.match(items[0].results, [{ policy: 'r', result: 'fail', severity: 'high', timestamp: { seconds: 1, nanos: 0 } }]);
});
