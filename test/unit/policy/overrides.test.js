import t from 'tap';
import { emptyView, found } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { resolveFor } from '#src/policy/resolve.js';
import { gracePeriodLimits } from '#src/rules/grace-period-limits.js';
import { pod } from '#test/support/objects.js';

const DB = {
  namespace: 'shop-eu',
  kind: 'StatefulSet',
  name: 'db',
  labels: { app: 'db' },
  namespaceLabels: { tier: 'gold' },
  user: { username: 'alice', groups: ['devs'] },
};
const NODE = { namespace: undefined, namespaceLabels: undefined, kind: 'Node', name: 'worker-3' };
const GOLD = { namespaceSelector: { matchLabels: { tier: 'gold' } } };
const lacking = (key) => ({ matchExpressions: [{ key, operator: 'DoesNotExist' }] });

function outcome(override, subject = {}, now = 0) {
  const policy = new Policy({ overrides: [{ mode: 'enforce', ...override }] });
  const { settings, undecided } = policy.resolve({ ...DB, ...subject }, now);
  return undecided.length > 0 ? 'undecided' : settings.mode === 'enforce';
}

t.test('an override applies where every key of its match does', async (t) => {
  const cases = [
    [{}, true],
    [{ namespaces: ['shop'] }, false],
    [{ namespaces: ['other', 'shop-*'] }, true],
    [{ namespaces: ['*'] }, false, NODE],
    [{ kinds: ['Node'], names: ['worker-*'] }, true, NODE],
    [{ kinds: ['Node'] }, false],
    [{ names: ['db-*'] }, false],
    [{ users: ['bob'], groups: ['dev*'] }, true],
    [{ users: ['alice'], namespaces: ['other'] }, false],
    [{ users: ['*'] }, false, { user: undefined }],
    [{ objectSelector: { matchLabels: { app: 'db' } } }, true],
    [{ objectSelector: lacking('app') }, false],
    [{ objectSelector: lacking('app') }, 'undecided', { labels: undefined }],
    [GOLD, true],
    [GOLD, false, { namespaceLabels: {} }],
    [GOLD, 'undecided', { namespaceLabels: undefined }],
    [{ ...GOLD, users: ['bob'] }, false, { namespaceLabels: undefined }],
    [{ namespaceSelector: lacking('tier') }, false, NODE],
    [
      { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop-eu' } } },
      true,
      { namespaceLabels: undefined },
    ],
  ];
  for (const [match, wanted, subject] of cases)
    t.equal(outcome({ match }, subject), wanted, `${JSON.stringify(match)} is ${wanted}`);
});

t.test('an override ends when it expires', async (t) => {
  const at = (expires, time) => outcome({ match: {}, expires }, {}, Date.parse(time));
  t.equal(at('2027-06-30', '2027-06-30T23:59:59Z'), true, 'a date holds through its day');
  t.equal(at('2027-06-30', '2027-07-01T00:00:00Z'), false);
  t.equal(at('2027-06-30T12:00:00+02:00', '2027-06-30T09:59:59Z'), true);
  t.equal(at('2027-06-30T12:00:00+02:00', '2027-06-30T10:00:00Z'), false);
  const policy = new Policy({ overrides: [{ match: {}, mode: 'audit', expires: '2027-06-30' }, { match: {} }] });
  const [before, after] = ['2027-06-01', '2027-08-01'].map(Date.parse);
  t.same(
    [before, after].map((now) => policy.resolve(DB, now).settings.mode),
    ['audit', 'warn'],
    'without a reload',
  );
  t.same(policy.expiredOverrides(after), [policy.file.overrides[0]]);
});

t.test('overrides merge key by key, in order', async (t) => {
  const limits = (options) => ({ rules: { 'grace-period-limits': options } });
  const policy = new Policy({
    ...limits({ minSeconds: 5 }),
    overrides: [
      { match: {}, ...limits({ maxSeconds: 100, action: 'warn' }), watchdog: { resolve: { causes: ['not-reaped'] } } },
      { match: {}, ...limits({ maxSeconds: 200 }) },
    ],
  });
  const { settings } = policy.resolve(DB, 0);
  t.match(settings.rule(gracePeriodLimits), { action: 'warn', options: { minSeconds: 5, maxSeconds: 200 } });
  t.same(settings.watchdog.resolve.causes, ['not-reaped'], 'a list replaces a list');
  t.equal(policy.base.rule(gracePeriodLimits).options.maxSeconds, 86400);
});

t.test('--mode replaces the top-level mode, and as audit it beats everything', async (t) => {
  const file = { events: true, watchdog: { dryRun: false }, overrides: [{ match: {}, mode: 'warn' }] };
  const enforced = new Policy(file, 'enforce');
  t.same([enforced.base.mode, enforced.resolve(DB, 0).settings.mode], ['enforce', 'warn']);
  t.match(new Policy(file, 'audit').resolve(DB, 0).settings, {
    mode: 'audit',
    events: false,
    watchdog: { dryRun: true },
  });
  t.equal(new Policy({ ...file, mode: 'audit' }).base.watchdog.dryRun, false, 'while a file may page in audit mode');
});

t.test("an object's namespace is looked up for its labels", async (t) => {
  const policy = new Policy({ overrides: [{ match: { ...GOLD, kinds: ['Pod'], names: ['db-*'] }, mode: 'audit' }] });
  const blind = emptyView(() => 0);
  const view = { ...blind, get: async () => found({ metadata: { labels: { tier: 'gold' } } }) };
  t.equal((await resolveFor(policy, pod('shop', 'db-0'), view)).settings.mode, 'audit');
  t.match(await resolveFor(policy, pod('shop', 'db-0'), blind), {
    settings: { mode: 'warn' },
    undecided: { length: 1 },
  });
});

t.test('the watchdog is in a dry run everywhere only if no override ends it', async (t) => {
  const where = (layer) => [{ match: { namespaces: ['shop'] }, ...layer }];
  const cases = [
    [{ mode: 'audit' }, true],
    [{ mode: 'enforce' }, false],
    [{ mode: 'enforce', overrides: where({ mode: 'audit' }) }, false],
    [{ mode: 'audit', overrides: where({ watchdog: { stuckAfter: '5m' } }) }, true],
    [{ mode: 'audit', overrides: where({ mode: 'enforce' }) }, false],
    [{ mode: 'audit', overrides: where({ watchdog: { dryRun: false } }) }, false],
    [{ watchdog: { dryRun: true }, overrides: where({ mode: 'enforce' }) }, true],
  ];
  for (const [file, wanted] of cases) t.equal(new Policy(file).isAllDryRun(), wanted, JSON.stringify(file));
});

t.test('a Namespace is matched by its own name and labels, with no lookup', async (t) => {
  const policy = new Policy({ overrides: [{ match: { namespaces: ['shop'], ...GOLD }, mode: 'audit' }], mode: 'warn' });
  const blind = emptyView(() => 0);
  for (const [metadata, mode] of [
    [{ name: 'shop', labels: { tier: 'gold' } }, 'audit'],
    [{ name: 'shop' }, 'warn'],
    [{ name: 'other', labels: { tier: 'gold' } }, 'warn'],
  ]) {
    const { settings, undecided } = await resolveFor(policy, { kind: 'Namespace', metadata }, blind);
    t.same([settings.mode, undecided], [mode, []], JSON.stringify(metadata));
  }
});
