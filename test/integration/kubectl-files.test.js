// Each form is read by the real kubectl and by graceguard, and both must get the same value.
import t from 'tap';
import { parseDocuments } from '#src/files/parse.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { fileOf } from '#test/support/files.js';
import { run } from '#test/support/process.js';

const FORMS = {
  'a quoted string that goes on at the indent of its key': 'v:\n  a: "one\n  two"\n  b: \'one\nthree\'',
  'a list that goes on at the indent of its key': 'v:\n  a: ["one",\n  "two"\n  ]\n  b: {c: 1,\n  d: 2}',
  'a comment with no space before it': 'v:\n  a: "one"# note\n  b: [1]# note\n  c: d#e',
  'a comment on the separator': 'v: 1\n---# note',
  'a commit that looks like a number': 'v: [12e4567, 12e45, 1e, 0x, e2, .]',
  words: 'v: [y, N, yes, yEs, On, OFF, true, tRUE, ~, Null, nULL, =, <<]',
  integers: 'v: [0o17, 017, 089, 0x1F, 0X1f, -0x1f, 0b11, -0b11, +5, 1_0, _1, 1__0, 0_8, 00, -0]',
  floats: 'v: [1., 1e3, 1E+3, 1.e3, .5e1, -.5, +.5, 1_0.5, 1.2.3, 017.5]',
  'dates and times': 'v: [2027-06-30, 2027-06-30T00:00:00Z, 12:30, 1:30:00]',
  tags: 'v: [!!str 5, !!int "5", !!float 5, !!bool "yes", !!binary aGk=, !!timestamp 2027-06-30, !x 5, !x {a: 1}, ! 5]',
  'a tag with no value': 'v: 1\nw: !!map',
  'keys that are not strings': 'v: {on: 1, 010: 2, 1.50: 3}',
  'a repeated key': 'v: {a: {b: 1}, a: {c: 2}}',
  'a merge key before a key': 'w: &w {a: 1, b: 1}\nv:\n  <<: *w\n  a: 2',
  'a merge key after a key': 'w: &w {a: 1, b: 1}\nv:\n  a: 2\n  <<: *w\n  b: 2',
  'a merge of several': 'w: &w {a: 1}\nx: &x {a: 2, b: 2}\nv:\n  b: 3\n  <<: [*w, *x]',
  'an anchor that is set again': 'w: &w 1\nx: &w 2\nv: *w',
  tabs: 'v:\n  a:\t1\t# note\n  b: [1,\n\t2]',
  'block scalars':
    'v:\n  a: |+\n    one\n\n  b: >-\n    one\n    two\n\n     three\n  c: |2\n      one\n  d:\n    |\n    one',
  escapes: 'v: "\\x41\\u00e9\\U0001F600\\e\\ \\\n  a"',
  'colons in flow style': 'v: [a:1, b: 2, {"c":3}, http://d:80/e]',
  'an explicit key': 'v:\n  ? a\n  : 1',
  'a key named __proto__': 'v: {__proto__: {a: 1}}',
};

t.test('YAML is read as kubectl reads it', { skip: missing(['kubectl']) }, async (t) => {
  const forms = Object.entries(FORMS);
  const text = forms.map(([, form]) => `apiVersion: x/v1\nkind: X\nmetadata: {name: x}\n${form}\n`).join('---\n');
  const args = ['label', '--local', '-f', fileOf(text), 'a=b', '-o', 'json'];
  const { stdout, stderr } = await run(findProgram('kubectl'), args);
  t.equal(stderr, '');
  const theirs = stdout.split(/^(?=\{)/m).map((json) => JSON.parse(json).v);
  const ours = [...parseDocuments(text, 'x')].map(({ value }) => value.v);
  t.same([ours.length, theirs.length], [forms.length, forms.length]);
  for (const [index, [name]] of forms.entries()) t.strictSame(ours[index], theirs[index], name);
});

t.test('in a policy, a key wins over a merge key that follows it', async (t) => {
  const [{ value }] = parseDocuments('a: 2\n<<: {a: 1}\n', 'x', { strict: true });
  t.same(value, { a: 2 });
});
