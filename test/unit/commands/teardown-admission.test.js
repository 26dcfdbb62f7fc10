import t from 'tap';
import { admissionRefusals } from '#src/commands/teardown/admission.js';
import { resourceTypeOf } from '#src/kube/kinds.js';
import { emptyView, found } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { compileRule } from '#src/rules/custom/compile.js';
import { customRule, on } from '#test/support/custom-rules.js';
import { merged } from '#test/support/objects.js';
import { ago, db, NOW, object } from '#test/unit/rules/world.js';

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

/** No webhook is registered, and the cluster does not say who the user is. */
function refusalsUnder(file, roots) {
  const policy = { mode: 'enforce', contact: 'Ask us.', ...file };
  return admissionRefusals(roots, {
    api: { send: () => Promise.reject(new Error('not served')) },
    policy: new Policy(
      policy,
      undefined,
      [],
      file.customRules?.map((spec) => compileRule(spec).rule),
    ),
    view: {
      ...emptyView(() => NOW),
      get: async (_, name) => found(roots.find(({ metadata }) => metadata.name === name)),
    },
    typeOf: ({ kind }) => resourceTypeOf(kind),
    registrations: { all: [], unread: [] },
  });
}

const named = (name, metadata) => merged(db(), { metadata: { name, uid: name, ...metadata } });
const excused = (rule) => named('c', { annotations: { 'graceguard.dev/allow': rule } });

t.test('a teardown that would pass the limit on mass deletion does not start', async (t) => {
  const limit = (action) => ({ rules: { 'mass-deletion': { action, max: 2 } } });
  const two = [named('a'), named('b')];
  t.match(await refusalsUnder(limit('deny'), [...two, named('c')]), {
    length: 1,
    0: { code: 'mass-deletion', text: /^This deletes 3 .* allows 2 in 10m\./, contact: 'Ask us.' },
  });
  for (const [title, policy, roots] of [
    ['at the limit', limit('deny'), two],
    ['a rule that only warns', limit('warn'), [...two, named('c')]],
    ['warn mode', { ...limit('deny'), mode: 'warn' }, [...two, named('c')]],
    ['one that is Terminating', limit('deny'), [...two, named('c', { deletionTimestamp: ago(1) })]],
    ['one with break glass', limit('deny'), [...two, excused('mass-deletion')]],
    ['a kind that does not count', limit('deny'), [...two, object('Service', 'c')]],
  ])
    t.same(await refusalsUnder(policy, roots), [], title);
});

t.test("nor does one that the command's own custom rules deny", async (t) => {
  const rule = customRule('keep', on('DELETE', 'statefulsets.apps'), "oldObject.metadata.name != 'c'");
  const keep = (action) => ({ customRules: [{ ...rule, action }] });
  t.match(await refusalsUnder(keep('deny'), [named('a'), named('c')]), {
    length: 1,
    0: { code: 'denied', text: /^\[keep\] StatefulSet shop\/c.* annotate .*keep \S+$/, contact: 'Ask us.' },
  });
  t.same(await refusalsUnder(keep('warn'), [named('c')]), []);
  t.same(await refusalsUnder(keep('deny'), [excused('keep')]), []);
});
