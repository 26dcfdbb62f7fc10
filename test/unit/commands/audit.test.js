import t from 'tap';
import { AUDIT_FORMATS } from '#src/commands/audit/formats.js';
import { Gaps } from '#src/commands/audit/gaps.js';
import { FORBIDDEN } from '#src/kube/view.js';

t.test('a forbidden read could hide something, unless it only lists exceptions', async (t) => {
  const widgets = { apiVersion: 'acme.io/v1', kind: 'Widget', resource: 'widgets', namespaced: true };
  for (const [type, purpose, blind] of [
    [widgets, 'search', ['widgets.acme.io']],
    ['Namespace', 'verdict', ['namespaces']],
    ['Namespace', 'exceptions', []],
  ]) {
    const gaps = new Gaps();
    gaps.add(type, FORBIDDEN, purpose);
    t.same(gaps.coverage().blind, blind, purpose);
  }
});

t.test('an audit with something stuck does not say "no findings"', async (t) => {
  const diagnosis = { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'a' };
  const outcome = { findings: [], exceptions: [], unread: [], objects: 0, namespace: 'shop' };
  t.match(AUDIT_FORMATS.text({ ...outcome, stuck: [] }), 'no findings');
  t.notMatch(AUDIT_FORMATS.text({ ...outcome, stuck: [{ diagnosis }] }), 'no findings');
});
