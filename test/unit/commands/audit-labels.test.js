import t from 'tap';
import { protectionFindings } from '#src/commands/audit/protection.js';
import { State } from '#src/commands/check/state.js';
import { Policy } from '#src/policy/policy.js';
import { merged } from '#test/support/objects.js';
import { CLAIM, NAMESPACE, NOW } from '#test/unit/rules/world.js';

t.test('audit names a protect label whose value protects nothing', async (t) => {
  for (const [value, count] of [
    ['True', 2],
    ['yes', 2],
    ['', 2],
    ['false', 0],
  ])
    for (const namespace of [undefined, 'shop']) {
      const policy = new Policy({});
      const state = new State(policy);
      for (const each of [NAMESPACE, CLAIM])
        state.add(merged(each, { metadata: { labels: { 'graceguard.dev/protect': value } } }));
      const view = state.view(NOW, { complete: true });
      const findings = await protectionFindings({ policy, view, namespace, types: [] });
      t.equal(findings.length, count, `"${value}" in ${namespace ?? 'all namespaces'}`);
      for (const finding of findings)
        t.match(finding, { message: /only the value true protects/, fix: /--overwrite .*protect=true$/ });
    }
});
