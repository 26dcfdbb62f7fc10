import t from 'tap';
import { compile } from '#src/cel/compile.js';
import { budgetLeft, startBudget } from '#src/cel/cost.js';
import { CompileError, DYN } from '#src/cel/types.js';
import { CelError } from '#src/cel/values.js';
import { VARIABLES } from '#src/rules/custom/variables.js';
import { EXPRESSIONS, POD } from '#test/support/cel-expressions.js';

// No result may depend on the zone of the machine, and this one changes its clocks on a day that the cases use.
process.env.TZ = 'America/New_York';

const BUDGET = 3_000_000;
const sent = {
  operation: 'CREATE',
  namespace: 'default',
  kind: { kind: 'Pod' },
  resource: { group: '', resource: 'pods' },
  userInfo: { username: 'alice', groups: ['system:authenticated'] },
  dryRun: true,
  options: { kind: 'CreateOptions' },
};
const namespace = { metadata: { name: 'default', labels: { 'kubernetes.io/metadata.name': 'default' } } };
const variables = new Map(Object.entries({ ...VARIABLES, namespaceObject: { type: DYN, run: () => namespace } }));
const scope = { variables, unavailable: new Map(), onUse: () => undefined };

function verdictOf(expression, object = POD) {
  try {
    const { run } = compile(expression, scope, 'bool');
    startBudget(BUDGET);
    return String(run({ request: { object, sent } }));
  } catch (error) {
    if (error instanceof CompileError) return 'refused';
    if (error instanceof CelError) return 'error';
    if (budgetLeft() < 0) return 'too costly';
    throw error;
  }
}

t.test('expressions give what they give in the API server', async (t) => {
  const ports = POD.spec.containers[1].ports.map((port) => ({ ...port, protocol: 'TCP' }));
  const stored = {
    ...POD,
    spec: { ...POD.spec, containers: POD.spec.containers.with(1, { ...POD.spec.containers[1], ports }) },
  };
  for (const { expression, verdict } of EXPRESSIONS) t.equal(verdictOf(expression, stored), verdict, expression);
});

t.test('the list functions that newer API servers have', async (t) => {
  for (const expression of [
    '[3, 1, 2].sort() == [1, 2, 3] && [1, 2].reverse() == [2, 1] && [1, 2, 1].distinct() == [1, 2]',
    '[[1], [2, 3]].flatten() == [1, 2, 3] && [1, 2, 3].slice(1, 2) == [2] && lists.range(2) == [0, 1]',
    "['bb', 'a'].sortBy(s, s.size()) == ['a', 'bb'] && [optional.of(1), optional.none()].unwrapOpt() == [1]",
  ])
    t.equal(verdictOf(expression), 'true', expression);
});

t.test('work that grows with its input is counted, and no operator ignores an overrun', async (t) => {
  const numbers = Array.from({ length: 5000 }, (_, n) => n);
  const object = {
    numbers,
    copy: [...numbers],
    text: 'a'.repeat(100_000),
    emoji: '😀'.repeat(50_000),
    map: Object.fromEntries(numbers.map((n) => [`key-${n}`, n])),
  };
  const eachTime = [
    'object.numbers.all(m, m >= 0)',
    'object.numbers.exists(m, m.nothing)',
    'object.numbers == object.copy',
    '!(-1 in object.numbers)',
    'size(object.numbers + object.numbers) > 0',
    'size(object.map) > 0',
    'object.numbers.max() > 0',
    'sets.contains(object.numbers, [4999])',
    "!object.text.contains('b')",
    "!object.text.matches('b$')",
    "!''.matches('.{1000}' + string(n) + 'x')",
    "size(object.text.split('')) > 0",
    'size(object.emoji) > 0',
    "object.text.upperAscii() != ''",
    "'%s'.format([object.numbers]) != ''",
    '!isURL(object.text)',
  ].map((body) => `object.numbers.all(n, ${body})`);
  const atOnce = [
    "object.text.replace('a', object.text) != ''",
    "object.numbers.map(n, object.text).join() != ''",
    'size(lists.range(1000000000)) > 0',
    'size(object.numbers.distinct()) > 0',
    "size(object.text.findAll('a')) > 0",
    `[object.text]${'.map(s, s + s + s + s)'.repeat(12)}[0] != ''`,
  ];
  for (const expression of [...eachTime, ...atOnce])
    t.equal(verdictOf(`${expression} || true`, object), 'too costly', expression);
  t.equal(verdictOf('object.numbers.all(n, size(object.numbers) > n)', object), 'true', 'one pass is within the limit');
});

t.test('a row of fields gives the same whether it is written whole or read step by step', async (t) => {
  const object = { a: { n: 1, half: 0.5, text: 'x', none: null, list: [{ n: 2 }], own: { constructor: 'c' } } };
  const starts = ['object', "{'a': {'n': 1}}", 'dyn(optional.of(object))', 'dyn(optional.none())'];
  const names = ['n', 'half', 'text', 'none', 'list', 'own', 'length', 'constructor', 'missing'];
  const forms = (name) => [`.${name}`, `.?${name}`, `[?'${name}']`];
  const outcomeOf = (expression) => {
    const { run } = compile(expression, scope);
    startBudget(BUDGET);
    try {
      return run({ request: { object } });
    } catch (error) {
      return error.message;
    }
  };
  const rows = starts.flatMap((start) =>
    ['.a', '.?a'].flatMap((first) =>
      names.flatMap(forms).flatMap((second) => ['.n', '.?n', "['0']"].map((third) => [start, first, second, third])),
    ),
  );
  // A key that is computed is never part of a row.
  const computed = (step) => step.replace(/^[.[](\??)'?(\w+).*/, "[$1'' + '$2']");
  t.strictSame(
    rows.map((row) => [row.join(''), outcomeOf(row.join(''))]),
    rows.map(([start, ...steps]) => [start + steps.join(''), outcomeOf(start + steps.map(computed).join(''))]),
  );
});

t.test('one place in an expression can meet values of several types', async (t) => {
  const object = { all: ['ab', [1, 2], { a: 1, b: 2 }, 'cd'], some: ['ab', 7, 'cd'] };
  t.equal(verdictOf('object.all.all(each, size(each) == 2)', object), 'true');
  t.equal(verdictOf('object.some.all(each, size(each) == 2)', object), 'error');
});
