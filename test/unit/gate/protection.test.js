import t from 'tap';
import { withProtection } from '#src/commands/operation/protection.js';
import { lookUpImpact } from '#src/evidence/impact/impact.js';
import { refusalsByProtection } from '#src/gate/protection.js';
import { renderOutcome } from '#src/output/operation-text.js';
import { Policy } from '#src/policy/policy.js';
import { merged } from '#test/support/objects.js';
import { viewOf } from '../rules/engine.js';
import { ago, CLAIM, dbPod, NAMESPACE, running, terminating } from '../rules/world.js';

const marked = (object, annotations) =>
  merged(object, { metadata: { labels: { 'graceguard.dev/protect': 'true' }, annotations } });
const ALLOW = { 'graceguard.dev/allow': 'deletion-protection', 'graceguard.dev/allow-until': ago(-600) };
const BY_TIER = { protect: [{ match: { namespaceSelector: { matchLabels: { tier: 'gold' } }, kinds: [CLAIM.kind] } }] };
const OFF = { overrides: [{ match: { namespaces: ['shop'] }, rules: { 'deletion-protection': { action: 'off' } } }] };
const STUCK = terminating(dbPod(0));

async function refusalsOf(object, { policy, podsMove = object.kind === 'Pod', ...world }) {
  const view = viewOf({ cluster: [], ...world });
  const impact = await lookUpImpact([{ type: 'delete', object }], view, 'built-in');
  return refusalsByProtection(impact, { policy: new Policy(policy), view, podsMove });
}

t.test('an operation or the watchdog leaves what is protected, in any mode', async (t) => {
  for (const [name, object, world, codes] of [
    ['a labelled PVC', marked(CLAIM), {}, ['protected']],
    ['its namespace', NAMESPACE, { cluster: [marked(CLAIM)] }, ['protected']],
    ['the last pod of a Terminating PVC', STUCK, { cluster: [terminating(marked(CLAIM))] }, ['protected']],
    ['a pod whose PVC stays', STUCK, { cluster: [marked(CLAIM)] }, []],
    ['a labelled pod that is replaced', marked(dbPod(0)), {}, []],
    ['the same pod in a teardown', marked(dbPod(0)), { podsMove: false }, ['protected']],
    ['a labelled pod with no controller', terminating(marked(running('solo'))), {}, ['protected']],
    ['break glass on the PVC', marked(CLAIM, ALLOW), {}, []],
    ['break glass on only its namespace', marked(NAMESPACE, ALLOW), { cluster: [marked(CLAIM)] }, ['protected']],
    ['break glass that is off', marked(CLAIM, ALLOW), { policy: { breakGlass: false } }, ['protected']],
    [
      'break glass with no reason',
      marked(CLAIM, ALLOW),
      { policy: { breakGlass: { requireReason: true } } },
      ['protected'],
    ],
    ['an override that turns the rule off', marked(CLAIM), { policy: OFF }, []],
    ['a namespace that is not selected', CLAIM, { policy: BY_TIER, cluster: [NAMESPACE] }, []],
    ['labels that cannot be read', CLAIM, { policy: BY_TIER, failing: ['Namespace'] }, ['cannot-see']],
  ])
    t.same(
      (await refusalsOf(object, world)).map(({ code }) => code),
      codes,
      name,
    );
});

t.test('a refusal has the contact, and the way past it that the policy allows', async (t) => {
  const [refusal] = await refusalsOf(marked(CLAIM), { policy: { contact: 'Ask in #platform.' } });
  t.match(refusal, {
    text: /shop\/data-db-0 is protected.*first run:$/,
    contact: 'Ask in #platform.',
    command: /annotate .*allow=deletion-protection/,
  });
  const [closed] = await refusalsOf(marked(CLAIM), { policy: { breakGlass: false } });
  t.match(closed.text, /label .*graceguard.dev\/protect-/);
  t.equal(closed.command, undefined);
});

t.test('the contact is printed last, after the command', async (t) => {
  const reasons = await refusalsOf(marked(CLAIM), { policy: { contact: 'Ask in #platform.' } });
  const outcome = { result: 'refused', reasons, steps: [], remaining: [], warnings: [] };
  t.match(
    renderOutcome({ steps: [] }, outcome, (_, text) => text),
    /first run:\n +kubectl .*\n {2}Ask in #platform\.\n$/,
  );
});

t.test("the command keeps an object's active exceptions, and drops an expired one with its reason", async (t) => {
  const refusalWith = async (until) => {
    const annotations = { 'graceguard.dev/allow': 'other', 'graceguard.dev/allow-reason': 'old' };
    return (await refusalsOf(marked(CLAIM, { ...annotations, 'graceguard.dev/allow-until': until }), {}))[0];
  };
  t.match((await refusalWith(ago(-600))).command, /allow=other,deletion-protection \S+$/);
  t.match((await refusalWith(ago(600))).command, /allow=deletion-protection \S+ graceguard.dev\/allow-reason-$/);
  t.match((await refusalWith(undefined)).text, 'its exception for other will then expire too');
});

t.test('a plan stops if protection is added after the prompt, and a refused one shows no commands', async (t) => {
  const impactOf = (object) => ({ objects: [{ object, link: 'named' }] });
  const plan = { operation: 'teardown', refusals: [], steps: [{ commands: ['kubectl delete pvc data-db-0'] }] };
  const guard = (object) => withProtection({ ...plan, impact: impactOf(object) }, new Policy(), () => viewOf({}));
  const open = await guard(CLAIM);
  t.same(open.refusals, []);
  t.equal(await open.refusalNow(impactOf(CLAIM)), undefined);
  t.match(await open.refusalNow(impactOf(marked(CLAIM))), { code: 'protected' });
  const refused = await guard(marked(CLAIM));
  t.same([refused.refusals.length, refused.steps[0].commands], [1, []]);
});
