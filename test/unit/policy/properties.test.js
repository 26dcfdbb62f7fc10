import { deepStrictEqual, ok, strictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { selects } from '#src/kube/selector.js';
import { parsePolicy } from '#src/policy/load.js';
import { globs, namespaceMatcher, subjectMatcher } from '#src/policy/match.js';
import { Overrides } from '#src/policy/overrides.js';
import { policySchema } from '#src/policy/schema.js';
import { UserError } from '#src/util/errors.js';
import { formatDuration, parseDuration, parseExpiry } from '#src/util/time.js';
import { ROOT } from '#test/support/cli.js';
import { damaged, holds } from '#test/support/files.js';

const SUBJECT = { namespace: 'a', kind: 'Pod', name: 'a', labels: {}, user: { username: 'a', groups: ['a'] } };

async function usableOrRefused(text) {
  const policy = await parsePolicy([{ file: 'p.yaml', text }], 'p.yaml').catch((error) => error);
  if (policy instanceof Error) return ok(policy instanceof UserError && /^p\.yaml[: ]/.test(policy.message), policy);
  const { mode, watchdog } = policy.resolve(SUBJECT, 0).settings;
  ok(['audit', 'warn', 'enforce'].includes(mode));
  ok([watchdog.stuckAfter, watchdog.notify.after, watchdog.resolve.after].every(Number.isFinite));
}

const SCHEMA = policySchema();

/** Values in the shape of the schema, with now and then something else in the place of any part. */
function nearly(schema) {
  if (schema.$ref) return nearly(SCHEMA.definitions[schema.$ref.split('/').at(-1)]);
  const fields = Object.entries(schema.properties ?? {}).map(([key, part]) => [key, nearly(part)]);
  const byType = {
    object: () => fc.record(Object.fromEntries(fields), { requiredKeys: schema.required ?? [] }),
    array: () => fc.array(nearly(schema.items), { minLength: 1, maxLength: 2 }),
    string: () => fc.constantFrom(...(schema.default ? [schema.default] : ['a'])),
    integer: () => fc.integer({ min: 1, max: 99 }),
    boolean: () => fc.boolean(),
  };
  const right = schema.enum ? fc.constantFrom(...schema.enum) : byType[[schema.type].flat()[0]]();
  return fc.oneof({ arbitrary: right, weight: 150 }, { arbitrary: fc.jsonValue({ maxDepth: 1 }), weight: 1 });
}

t.test('a policy is usable, or is refused with its file', async (t) => {
  const strict = readFileSync(join(ROOT, 'policies/strict.yaml'), 'utf8').replaceAll(/^ *#.*\n/gm, '');
  await holds(t, 'when its text is damaged', fc.asyncProperty(damaged(strict), usableOrRefused));
  await holds(t, 'when its values are wrong', fc.asyncProperty(nearly(SCHEMA).map(JSON.stringify), usableOrRefused));
});

t.test('durations and dates', async (t) => {
  const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
  const parts = fc.array(fc.tuple(fc.nat(9999), fc.constantFrom(...Object.keys(UNITS))), {
    minLength: 1,
    maxLength: 5,
  });
  await holds(
    t,
    'a duration is the sum of its parts',
    fc.property(parts, (all) => {
      const sum = all.reduce((total, [amount, unit]) => total + amount * UNITS[unit], 0);
      strictEqual(parseDuration(all.flat().join('')), sum);
    }),
  );
  await holds(
    t,
    'other text is refused, or is a finite time that is not negative',
    fc.property(fc.string({ unit: fc.constantFrom(...'019.-+e smhd\n'), maxLength: 4 }), (text) => {
      const time = parseDuration(text);
      return time === undefined || (Number.isFinite(time) && time >= 0 && /^\d\S*[smhd]$/.test(text));
    }),
    2000,
  );
  await holds(
    t,
    'a printed duration reads back, rounded down by under a tenth',
    fc.property(fc.nat(10_000_000), (seconds) => {
      const back = parseDuration(formatDuration(seconds * 1000)) / 1000;
      return back <= seconds && back >= 0.9 * seconds;
    }),
  );
  await holds(
    t,
    'a date expires at its end, and a day that does not exist is refused',
    fc.property(fc.integer({ min: 2000, max: 2100 }), fc.nat(13), fc.nat(32), (year, month, day) => {
      const text = [year, month, day].map((part) => String(part).padStart(2, '0')).join('-');
      const exists = new Date(Date.UTC(year, month - 1, day)).toISOString().startsWith(text);
      strictEqual(parseExpiry(text), exists ? Date.UTC(year, month - 1, day + 1) : undefined);
    }),
  );
});

t.test('selectors and name patterns', async (t) => {
  const key = fc.constantFrom('app', 'tier', 'constructor', 'toString');
  const value = fc.constantFrom('a', 'b', '');
  const labels = fc.dictionary(key, value, { noNullPrototype: true });
  const one = (requirement, on) => selects({ matchExpressions: [requirement] }, on);
  await holds(
    t,
    'In and Exists go by the labels, and NotIn and DoesNotExist are their opposites',
    fc.property(labels, key, fc.array(value, { minLength: 1 }), (on, key, values) => {
      const held = new Map(Object.entries(on));
      strictEqual(one({ key, operator: 'In', values }, on), values.includes(held.get(key)));
      strictEqual(one({ key, operator: 'NotIn', values }, on), !values.includes(held.get(key)));
      strictEqual(one({ key, operator: 'Exists' }, on), held.has(key));
      strictEqual(one({ key, operator: 'DoesNotExist' }, on), !held.has(key));
    }),
  );
  await holds(
    t,
    'matchLabels is an In for each label',
    fc.property(labels, labels, (matchLabels, on) => {
      const each = Object.entries(matchLabels).every(([key, text]) => one({ key, operator: 'In', values: [text] }, on));
      strictEqual(selects({ matchLabels }, on), each);
    }),
  );
  const word = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
  await holds(
    t,
    'a pattern matches what its regular expression does',
    fc.property(word('ab.*'), word('ab.'), (pattern, name) => {
      const expression = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
      strictEqual(globs([pattern])(name), expression.test(name));
    }),
    3000,
  );
});

t.test('filing the overrides loses none that could apply, and keeps their order', async (t) => {
  const name = fc.constantFrom('a', 'b', 'ab');
  const patterns = fc.array(fc.constantFrom('a', 'b', 'ab', 'a*'), { minLength: 1, maxLength: 2 });
  const labels = fc.dictionary(fc.constantFrom('app', 'constructor'), name, { noNullPrototype: true });
  const selector = fc.record({ matchLabels: labels });
  const match = fc.record(
    { namespaces: patterns, users: patterns, groups: patterns, objectSelector: selector, namespaceSelector: selector },
    { requiredKeys: [] },
  );
  const user = fc.record({ username: name, groups: fc.array(name, { maxLength: 3 }) });
  const subject = fc.record({ namespace: name, labels, namespaceLabels: labels, user }, { requiredKeys: [] });
  await holds(
    t,
    'beside trying every override',
    fc.property(fc.array(match, { maxLength: 12 }), fc.array(subject, { maxLength: 6 }), (matches, subjects) => {
      const overrides = new Overrides(matches.map((match) => ({ match })));
      for (const each of subjects) {
        const possible = (match) => namespaceMatcher(match)(each.namespace) && subjectMatcher(match)(each) !== false;
        const filed = overrides.candidatesFor(each).filter(({ matches }) => matches(each) !== false);
        deepStrictEqual(
          filed.map(({ index }) => index),
          matches.flatMap((match, index) => (possible(match) ? index : [])),
        );
      }
    }),
    1000,
  );
});
