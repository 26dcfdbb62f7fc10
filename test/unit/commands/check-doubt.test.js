import t from 'tap';
import { A_PERSON, removalOf } from '#src/admission/simulated.js';
import { verdictOn } from '#src/commands/check/verdict.js';
import { resourceTypeOf } from '#src/kube/kinds.js';
import { emptyView } from '#src/kube/view.js';
import { parsePolicy } from '#src/policy/load.js';
import { customRule, on } from '#test/support/custom-rules.js';
import { NOW, object } from '#test/unit/rules/world.js';

t.test('a custom rule that cannot be decided asks only for what it reads', async (t) => {
  const rule = customRule('routed', on('DELETE', 'services'), 'size(lookups.all) == 0', {
    lookups: { all: { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' } },
  });
  const text = JSON.stringify({
    apiVersion: 'graceguard.dev/v1',
    kind: 'Policy',
    mode: 'enforce',
    customRules: [rule],
  });
  const policy = await parsePolicy([{ file: 'p.json', text }], 'p.json');
  const context = { policy, view: emptyView(() => NOW), now: NOW, onRuleError: (_, error) => t.error(error) };
  const { doubt } = await verdictOn(removalOf(resourceTypeOf('Service'), object('Service', 'web'), A_PERSON), context);
  t.equal(
    doubt,
    'Rule routed needs to read ingresses. Pass --state with the output of: kubectl get --raw /apis/networking.k8s.io/v1/ingresses',
  );
});
