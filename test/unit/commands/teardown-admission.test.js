import t from 'tap';
import { admissionRefusals } from '#src/commands/teardown/admission.js';
import { resourceTypeOf } from '#src/kube/kinds.js';
import { emptyView } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { db, NOW, object } from '#test/unit/rules/world.js';

const SCALE_FIRST = '[statefulset-scale-first] It still has 2 replicas.';

/** The command has no policy of its own. */
function refusalsWhenDenied(lines, webhook = 'validate.graceguard.dev') {
  const denial = new Error(`admission webhook "${webhook}" denied the request: ${lines.join('\n')}`);
  return admissionRefusals([db()], {
    api: { dryRunDelete: () => Promise.reject(denial) },
    policy: new Policy({}),
    view: emptyView(() => NOW),
    typeOf: ({ kind }) => resourceTypeOf(kind),
    registrations: { all: [{ object: object('ValidatingWebhookConfiguration', 'graceguard') }], unread: [] },
  });
}

t.test("the webhook's custom rules stop a teardown before its first step", async (t) => {
  t.same(await refusalsWhenDenied([SCALE_FIRST, '[keep] Keep it.', 'Ask us.']), [
    { code: 'denied', text: 'The webhook would deny a delete: [keep] Keep it. Ask us.' },
  ]);
});

t.test('so does protection, and what the teardown clears up itself is left out', async (t) => {
  t.same(await refusalsWhenDenied(['[deletion-protection] It is protected.', SCALE_FIRST]), [
    { code: 'protected', text: 'The webhook would deny a delete: [deletion-protection] It is protected.' },
  ]);
  t.same(await refusalsWhenDenied([SCALE_FIRST, 'Ask us.']), []);
  t.same(await refusalsWhenDenied(['[order] Delete the pods first.'], 'other.example.com'), []);
});
