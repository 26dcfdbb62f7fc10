import t from 'tap';
import { A_PERSON, removalOf } from '#src/admission/simulated.js';
import { Policy } from '#src/policy/policy.js';
import { RecentDeletes } from '#src/rules/shared/recent-deletes.js';
import { judgeQuicklyFirst } from '#src/webhook/quick-denial.js';
import { judgeCase, viewOf } from './engine.js';
import { deleting, object } from './world.js';

const LIMIT = { max: 2, per: 1000 };

t.test('concurrent requests neither pass the limit nor fall short of it', async (t) => {
  const policy = { protect: [{ match: { namespaces: ['prod-*'], kinds: ['Namespace'] } }] };
  const shared = { cluster: [], options: { action: 'deny' }, policy, deletes: new RecentDeletes() };
  const names = ['prod', 'team'].flatMap((stem) => Array.from({ length: 30 }, (_, index) => `${stem}-${index}`));
  const judgements = await Promise.all(
    names.map((name) => judgeCase('mass-deletion', { ...shared, request: deleting(object('Namespace', name)) })),
  );
  const teams = judgements.filter(({ request }) => request.name.startsWith('team'));
  t.equal(teams.filter(({ findings }) => findings.length === 0).length, 10);
});

t.test('in the webhook, a burst is denied without waiting for the lists of those that may pass', async (t) => {
  const protect = [{ match: { namespaces: ['prod'], kinds: ['Namespace'] } }];
  const policy = new Policy({ mode: 'enforce', protect, rules: { 'mass-deletion': { action: 'deny', max: 2 } } });
  const context = { policy, view: viewOf({ cluster: [] }), deletes: new RecentDeletes(), onRuleError: t.fail };
  const waiting = [];
  const outcomeOf = async (name) => {
    const request = removalOf('Namespace', object('Namespace', name), A_PERSON);
    return new Promise((resolve, reject) => {
      const inFull = () => new Promise((finish) => resolve(waiting.push(finish) && 'listing'));
      judgeQuicklyFirst(request, context, inFull).then(({ findings }) => resolve(findings[0]?.rule), reject);
    });
  };
  const outcomes = await Promise.all(['prod', 'a', 'b', 'c'].map(outcomeOf));
  t.same(outcomes, ['deletion-protection', 'listing', 'listing', 'mass-deletion']);
  waiting[0]({ findings: [] });
  t.equal(await outcomeOf('c'), 'listing', 'a delete that was not counted in the end frees its place');
});

t.test('the window slides', async (t) => {
  const deletes = new RecentDeletes();
  deletes.add('alice', 'a', LIMIT, 0);
  deletes.add('alice', 'b', LIMIT, 600);
  t.same(
    [700, 1000].map((now) => deletes.waitFor('alice', 'c', LIMIT, now)),
    [300, 0],
  );
  deletes.add('alice', 'c', LIMIT, 1000);
  t.equal(deletes.waitFor('alice', 'd', LIMIT, 1000), 600);
});

t.test('past its bound it forgets the idlest caller, and not one that keeps trying', async (t) => {
  const deletes = new RecentDeletes();
  for (const caller of ['idle', 'busy']) for (const name of ['a', 'b']) deletes.add(caller, name, LIMIT, 0);
  for (let index = 0; index < 30_000; index++) {
    deletes.add(`caller-${index}`, 'a', LIMIT, 0);
    deletes.waitFor('busy', 'c', LIMIT, 0);
  }
  t.same(
    ['idle', 'busy'].map((caller) => deletes.waitFor(caller, 'c', LIMIT, 0)),
    [0, 1000],
  );
});
