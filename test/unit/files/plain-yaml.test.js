import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { parsePlainYaml } from '#src/files/plain-yaml.js';
import { parseYaml } from '#src/files/yaml.js';

const excerptOf = (text) => ({ text, label: 'f', line: 5, strict: true, aliased: { values: 0 } });

function pathsIn(value, path = []) {
  if (typeof value !== 'object' || value === null) return [path, [...path, 'absent']];
  const keys = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
  return [path, [...path, 'absent'], ...keys.flatMap((key) => pathsIn(value[key], [...path, key]))];
}

const described = ({ value, lineOf }) => ({ value, lines: pathsIn(value).map(lineOf) });

/** Throws if js-yaml refuses what the plain reader took. */
const agrees = (text, plain) => isDeepStrictEqual([described(plain)], parseYaml(excerptOf(text)).map(described));

t.test('an ordinary manifest needs no js-yaml', async (t) => {
  const text = `---
# Source: chart/templates/web.yaml
kind: Deployment
metadata:
  annotations: {}
  labels: &labels
    app.kubernetes.io/name: 'web' # a comment

spec:
  replicas: 010
  paused: off
  selector: *labels
  containers:
  - name: web
    image: registry:5000/web:1.2
    args:
      - --port=80
      - "a: b"
  - env: []
`;
  const plain = parsePlainYaml(excerptOf(text));
  t.match(plain.value.spec, { replicas: 8, paused: false, selector: { 'app.kubernetes.io/name': 'web' } });
  t.equal(plain.lineOf(['spec', 'containers', 0, 'args', 1]), 5 + 17);
  t.ok(agrees(text, plain));
});

t.test('whatever it reads, js-yaml reads alike, with the same lines', async (t) => {
  const plain = [
    '',
    '',
    '',
    'x',
    'a b',
    'x:y',
    'x # c',
    'x#c',
    '# c',
    '"q"',
    "'q' ",
    '-1',
    '--f',
    'no',
    'null',
    '{}',
    '[]',
  ];
  const odd = [
    'x: y',
    'x:',
    '"q" x',
    '"q"#c',
    "'a''b'",
    '"\\n"',
    '-',
    '- x',
    '---',
    '...',
    '|',
    '&a',
    '*a',
    '{{ x }}',
    '[x]',
  ];
  const line = fc.tuple(
    fc.constantFrom('', '', '', ' ', '  ', '  ', '    '),
    fc.constantFrom('', '', '- ', '-   '),
    fc.constantFrom('', 'a: ', 'b: ', 'c: ', 'd:', 'e.f/g:  ', 'y: ', 'true: ', 'length: ', 'constructor: '),
    fc.constantFrom(...plain, ...plain, ...plain, ...odd),
  );
  const texts = fc
    .tuple(fc.constantFrom('', '---\n'), fc.array(line, { maxLength: 5 }), fc.constantFrom('', '\n'))
    .map(([start, lines, end]) => start + lines.map((parts) => parts.join('')).join('\n') + end);
  const nested = fc.array(line, { maxLength: 2 }).map((lines) => {
    const [before = '', after = ''] = lines.map((parts) => parts.join(''));
    return `p: &a\n  q: 1\n${before}\nr: *a\n${after}`;
  });
  const seed = Number(process.env.GRACEGUARD_SEED ?? 1);
  const taken = fc
    .sample(fc.oneof(texts, nested), { seed, numRuns: 10_000 })
    .flatMap((text) => [parsePlainYaml(excerptOf(text)) ?? []].flat().map((document) => ({ text, document })));
  t.ok(taken.filter(({ text }) => text.trim().split('\n').length > 2).length > 100, 'it took enough to tell');
  t.same(
    taken.filter(({ text, document }) => !agrees(text, document)).map(({ text }) => text),
    [],
  );
});
