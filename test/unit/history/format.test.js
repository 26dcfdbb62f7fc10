import { deepStrictEqual, strictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { reportMarkdown, reportText } from '#src/commands/report/formats.js';
import { reportOf, totalOf } from '#src/commands/report/report.js';
import { Tally } from '#src/commands/report/tally.js';
import { bounded, historyText, parseHistory } from '#src/history/format.js';
import { rowsOf } from '#src/history/rows.js';
import { fixture } from '#test/support/cases.js';
import { decisionLine } from '#test/support/decisions.js';
import { holds } from '#test/support/files.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const NOW = Date.parse('2027-01-08T12:30:00Z');
const STORED = readFileSync(fixture('released/history-1.json'), 'utf8');
const BYPASSED = { finding: { enforced: 'audit', loweredBy: ['break-glass'] } };

const rows = (fields, age = 0) => rowsOf(JSON.parse(decisionLine(fields)), NOW - age);
const stored = (all) => bounded({ from: '2020-01-01T00:00:00Z', batches: [], rows: all }, NOW);

function reportOn(history, since) {
  const tally = Object.assign(new Tally(since), { historyFrom: history.from });
  for (const row of history.rows) tally.addRow(row);
  return reportOf(tally, '2099-01-01');
}

t.test('a history of format 1 opens', async (t) => {
  const history = parseHistory(STORED, 'it');
  t.strictSame(JSON.parse(historyText(history)), JSON.parse(STORED));
  const report = reportOn(history);
  t.has(report.summary, { decisions: 53, denied: 45, alreadyDenied: 5, warned: 7, breakGlass: 1, withoutDetail: 3 });
  t.match(report.breakGlass, [{ user: 'alice', reason: 'INC-42', name: 'db', rules: ['statefulset-scale-first'] }]);
  t.same(report.overrides[0].rules, { 'grace-period-limits': { maxSeconds: 604800 } });
  t.match(reportText(report), /history starts at 2027-01-04T08[\s\S]*history was full: 3 requests/);

  const recent = reportOn(history, NOW - DAY);
  t.has(recent.summary, { denied: 2, warned: 0, breakGlass: 1 }, 'older rows are left out');
  t.match(reportText(recent), /graceguard denied 2 requests[\s\S]*alice .* DELETE StatefulSet shop\/db +INC-42/);
  t.notMatch(reportText(recent), 'history starts');
  t.match(reportText(reportOn(history, NOW)), "No decision in the webhook's history since 2027-01-08T12:30:00Z");
});

t.test('one that cannot be read is an error, not an empty history', async (t) => {
  const changed = (change) => JSON.stringify({ ...JSON.parse(STORED), ...change });
  t.throws(() => parseHistory(changed({ version: 2, rows: 7 }), 'it'), /format 2, from a newer graceguard/);
  const row = JSON.parse(STORED).rows[0];
  const damaged = [
    { rows: null },
    { from: 'then' },
    { rows: [{ ...row, requests: '7' }] },
    { rows: [{ ...row, outcome: 'x' }] },
  ];
  for (const text of ['', 'null', STORED.slice(0, 200), ...damaged.map(changed)])
    t.throws(() => parseHistory(text, 'it'), /damaged history/);
});

t.test('rows are added up by the hour, then by the day, and then dropped', async (t) => {
  const ages = [0, HOUR / 4, HOUR, 3 * DAY, 3 * DAY + 5 * HOUR, 34 * DAY, 36 * DAY];
  const history = stored(ages.flatMap((age) => rows({}, age)));
  t.same(
    history.rows.map(({ requests }) => requests),
    [2, 1, 2, 1],
  );
  t.equal(history.from, '2026-12-04T12:30:00Z');
});

t.test('a flood stays within the size, keeps every count, and costs only its own details', async (t) => {
  const earlier = [
    ...rows({ user: 'bob' }, 20 * DAY),
    ...rows({ ...BYPASSED, user: 'bot', allowReason: 'INC-7' }, 30 * DAY),
  ];
  const flood = Array.from({ length: 5000 }, (_, index) =>
    rows(
      {
        user: 'bot',
        namespace: `n-${index}`,
        name: '\u{1f4a5}'.repeat(60),
        finding: { action: index % 2 ? 'deny' : 'audit' },
      },
      index * 590_000,
    ),
  );
  const history = stored([...earlier, ...flood.flat()]);
  t.ok(Buffer.byteLength(historyText(history)) <= 256 * 1024);
  const { summary, byUser, breakGlass, denials } = reportOn(history);
  t.equal(summary.denied, 5001);
  t.equal(summary.withoutDetail + totalOf(denials), 5001);
  t.match(byUser[1], { user: 'bob', requests: 1 });
  t.match(breakGlass, [{ user: 'bot', reason: 'INC-7' }]);
  t.ok(
    denials.some(({ namespace }) => namespace === 'n-0'),
    'its newest rows stay',
  );
});

t.test('names and reasons stay text', async (t) => {
  const hostile = { ...BYPASSED, user: '__proto__', name: 'a|b\n', allowReason: '\x1b[31m<b>"}]\n# x' };
  const report = reportOn(parseHistory(historyText(stored(rows(hostile))), 'it'));
  t.match(report.breakGlass, [{ user: '__proto__', reason: hostile.allowReason }]);
  t.notMatch(reportText(report), '\x1b');
  t.match(
    reportMarkdown(report),
    '| \\_\\_proto\\_\\_ | statefulset-scale-first | DELETE StatefulSet shop/a\\|b | \\<b\\>"}\\] # x |',
  );
});

t.test('properties', async (t) => {
  const decision = fc.record({
    user: fc.constantFrom('alice', 'bob', '"'),
    name: fc.constantFrom(...'abcdefghijkl'),
    finding: fc.constantFrom({}, { action: 'deny' }, { enforced: 'warn' }, BYPASSED.finding),
    time: fc.nat(30 * DAY).map((age) => new Date(NOW - age).toISOString()),
  });
  await holds(
    t,
    'however the writes are batched, the history gives the same report as the log',
    fc.property(fc.array(fc.array(decision, { maxLength: 12 }), { maxLength: 5 }), (batches) => {
      const log = new Tally();
      let history = stored([]);
      for (const batch of batches) {
        for (const each of batch) log.addLine(decisionLine(each));
        const added = batch.flatMap((each) => rows(each, NOW - Date.parse(each.time)));
        history = parseHistory(historyText(stored([...history.rows, ...added])), 'it');
      }
      const [{ summary: kept, ...fromHistory }, { summary, ...fromLog }] = [
        reportOn(history),
        reportOf(log, '2099-01-01'),
      ];
      deepStrictEqual(fromHistory, fromLog);
      for (const key of ['decisions', 'denied', 'alreadyDenied', 'warned', 'breakGlass', 'first', 'last'])
        strictEqual(kept[key], summary[key]);
    }),
    100,
  );
});
