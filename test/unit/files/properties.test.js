import { deepStrictEqual, ok, strictEqual } from 'node:assert';
import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { stringify } from 'yaml';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { readDump } from '#src/cluster/dump/read.js';
import { dotted, undotted } from '#src/files/document.js';
import { splitLines } from '#src/files/lines.js';
import { parseDocuments } from '#src/files/parse.js';
import { textOf } from '#src/files/text.js';
import { UserError } from '#src/util/errors.js';
import { readFixture } from '#test/support/cases.js';
import { damaged, fileOf, holds, SAVINGS } from '#test/support/files.js';

const awkward = fc.string({ unit: fc.constantFrom(...'ab"\\{}[],: \n#é') });
const { tree } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, awkward, fc.integer(), fc.boolean(), tie('tree')),
  tree: fc.oneof(
    fc.array(tie('value'), { maxLength: 4 }),
    fc.dictionary(awkward, tie('value'), { maxKeys: 4, noNullPrototype: true }),
  ),
}));
const parsed = async (text) => [...parseDocuments(text, 'x')];

/** Each path in a value, with the line on which JSON.stringify indents it. */
function* linesIn(value, path = [], counter = { line: 1 }) {
  yield [path, counter.line++];
  if (typeof value !== 'object' || Object.keys(value).length === 0) return;
  for (const [key, item] of Object.entries(value))
    yield* linesIn(item, [...path, Array.isArray(value) ? Number(key) : key], counter);
  counter.line++;
}

t.test('documents', async (t) => {
  await holds(
    t,
    'JSON values in a row are read back, whatever their strings hold',
    fc.asyncProperty(fc.array(tree, { minLength: 1 }), fc.constantFrom('', '\n', '\n---\n'), async (values, gap) => {
      const documents = await parsed(values.map((value) => JSON.stringify(value)).join(gap));
      deepStrictEqual(
        documents.map(({ value }) => value),
        values,
      );
    }),
  );
  await holds(
    t,
    'every key of a JSON value is traced to its line, read as JSON or as YAML',
    fc.asyncProperty(tree, fc.boolean(), async (value, asYaml) => {
      const [{ lineOf }] = await parsed(`${asYaml ? '--- ' : ''}${JSON.stringify(value, null, 1)}`);
      for (const [path, line] of linesIn(value)) strictEqual(lineOf(path), line);
    }),
  );
  await holds(
    t,
    'a path survives being written with dots',
    fc.property(fc.array(fc.oneof(fc.nat(), fc.stringMatching(/^[a-zA-Z]+$/))), (path) =>
      deepStrictEqual(undotted(dotted(path)), path),
    ),
  );
});

t.test('a damaged dump is read or refused, and never crashes the reader', async (t) => {
  const dump = readFixture('stuck/incident-statefulset.json');
  const file = fileOf('');
  for (const [format, text] of Object.entries({ JSON: JSON.stringify(dump, null, 1), YAML: stringify(dump) })) {
    const property = fc.asyncProperty(damaged(text), async (content) => {
      writeFileSync(file, content);
      const outcome = await readDump([file], () => {}).catch((error) => error);
      if (outcome instanceof DumpContents) outcome.ownTime();
      else ok(outcome instanceof UserError && outcome.message.includes(file), outcome);
    });
    await holds(t, format, property, 150);
  }
});

t.test('text', async (t) => {
  const line = fc.string({ unit: fc.constantFrom(...'a {é漢😀') }).map((text) => `x${text}y`);
  const saved = fc
    .tuple(fc.array(line, { minLength: 1 }), fc.constantFrom(...Object.values(SAVINGS)))
    .map(([lines, save]) => ({ lines, bytes: Buffer.from(save(`${lines.join('\n')}\n`)) }));
  await holds(
    t,
    'decodes to the same lines however it was saved',
    fc.asyncProperty(saved, async ({ lines, bytes }) =>
      deepStrictEqual((await textOf([bytes], 'x')).trimEnd().split(/\r\n?|\n/), lines),
    ),
  );
  await holds(
    t,
    'streams to the same lines wherever its chunks are cut',
    fc.asyncProperty(saved, fc.integer({ min: 1, max: 9 }), async ({ lines, bytes }, size) => {
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const seen = [];
      await splitLines(chunks, 'x', (text) => seen.push(text));
      deepStrictEqual(seen, lines);
    }),
  );
  const lengths = [];
  const endless = [...Array(64).fill(Buffer.alloc(2 ** 16, 'a')), Buffer.from('\nnext')];
  await splitLines(endless, 'x', ({ length }) => lengths.push(length));
  t.same(lengths, [2 ** 20, 4], 'a line of 4 MiB is cut short, and the next is whole');
  const linesOf = async (bytes) => {
    const lines = [];
    await splitLines([bytes], 'x', (text) => lines.push(text.replaceAll('\0', '')));
    return lines;
  };
  t.same(await linesOf(Buffer.from('\0\0one\nt\0wo\n')), ['one', 'two'], 'a log that was rotated in place is read');
  await t.rejects(linesOf(Buffer.from('one\n', 'utf16le')), /not a text file/);
});
