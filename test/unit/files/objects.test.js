import { symlinkSync, truncateSync } from 'node:fs';
import { join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { visitObjects } from '#src/files/objects.js';
import { sourcesIn } from '#src/files/sources.js';
import { UserError } from '#src/util/errors.js';
import { fileOf, folderOf, SAVINGS } from '#test/support/files.js';

const MEBIBYTE = 2 ** 20;
const GRACE = ['spec', 'terminationGracePeriodSeconds'];
const podNamed = (name) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: { [GRACE[1]]: 5 } });
const podYaml = (name) => `apiVersion: v1\nkind: Pod\nmetadata:\n  name: ${name}\nspec:\n  ${GRACE[1]}: 5\n`;
const PODS = [podNamed('a'), podNamed('b')];
const YAML = `${podYaml('a')}---\n${podYaml('b')}`;
const LIST = `${JSON.stringify({ apiVersion: 'v1', items: PODS, kind: 'List' }, null, 2)}\n`;

async function objectsIn(path) {
  const objects = [];
  const keep = (object) => objects.push(object);
  for await (const { file, read } of sourcesIn(path))
    visitObjects(await read(), file, { onObject: keep, onKindless: keep });
  return objects;
}

const read = (content) => objectsIn(fileOf(content));
const valuesOf = async (content) => (await read(content)).map(({ value }) => value);

t.test('a file gives the same objects and lines however it was saved', async (t) => {
  for (const [format, text, lines] of [
    ['YAML', YAML, [6, 13]],
    ['JSON', LIST, [11, 21]],
  ]) {
    for (const [how, save] of Object.entries({ 'nothing changed': (same) => same, ...SAVINGS })) {
      const found = (await read(save(text))).map(({ value, lineOf }) => [value, lineOf(GRACE)]);
      const wanted = PODS.map((pod, index) => [pod, lines[index]]);
      t.strictSame(found, wanted, `${format} with ${how}`);
    }
  }
});

t.test('objects are found however they are wrapped', async (t) => {
  const [a, b] = PODS.map((pod) => JSON.stringify(pod));
  const bare = PODS.map(({ metadata, spec }) => ({ metadata, spec }));
  const cases = {
    'empty and comment-only documents': `---\n# one\n---\n\n---\n${YAML}---\n# two\n...\n---\n`,
    'files joined with their BOMs': `\ufeff${podYaml('a')}\ufeff---\n\ufeff${podYaml('b')}`,
    'a Ctrl-Z at the end': `${YAML}\x1a`,
    directives: `%YAML 1.1\n# one\n---\n${podYaml('a')}...\n%YAML 1.2\n---\n${podYaml('b')}`,
    'JSON with a trailing comma and a comment': `[${a}, # one\n${b},]`,
    'a typed list whose items have an empty kind': JSON.stringify({
      apiVersion: 'v1',
      kind: 'PodList',
      items: bare.map((item) => ({ ...item, kind: '' })),
    }),
    'cluster-info dump, with a binary log and its last line': `${a}\n==== START logs for container x ====\n\0\n---\nx==== END logs for container x ====\n${b}\nCluster info dumped to standard output\n`,
    'cluster-info dump in YAML': `${YAML}Cluster info dumped to standard output\n`,
    'a YAML List': `apiVersion: v1\nitems:\n- ${a}\n- ${b}\nkind: List\n`,
    'a List in a List': `{"kind": "List", "items": [${a}, {"kind": "List", "items": [${b}]}]}`,
    'a typed list': JSON.stringify({ apiVersion: 'v1', kind: 'PodList', items: bare }),
    'an array': `[${a}, ${b}]`,
    'JSON lines': `${a}\n${b}\n`,
    'JSON documents': `${a}\n---\n${b}\n`,
    'JSON and then YAML': `${a}\n---\n${podYaml('b')}`,
    'documents that are not objects': `replicaCount: 3\n---\njust text\n---\n${YAML}`,
    'cluster-info dump': `${a}\n==== START logs for container x ====\n{ oops\n==== END logs for container x ====\n${b}`,
    'a repeated key, of which the last wins': YAML.replace('name: a', 'name: old\n  name: a'),
  };
  for (const [name, text] of Object.entries(cases)) t.strictSame(await valuesOf(text), PODS, name);
  t.same(await valuesOf(''), [], 'an empty file has none');
});

t.test('anchors and merge keys are resolved, and lines lead to the anchor', async (t) => {
  const text = `kind: List\nshared: &spec\n  ${GRACE[1]}: 5\nitems:\n- {kind: Pod, spec: *spec}\n- kind: Pod\n  spec:\n    <<: *spec\n    hostNetwork: true\n`;
  const [aliased, merged] = await read(text);
  t.strictSame(merged.value.spec, { [GRACE[1]]: 5, hostNetwork: true });
  t.same([aliased.lineOf(GRACE), merged.lineOf(GRACE), merged.lineOf(['spec', 'hostNetwork'])], [3, 3, 9]);
  t.equal(merged.lineOf(['spec', 'volumes', 0]), 7, 'a key that is not there gives the nearest line above it');
});

t.test('an alias may name a scalar, or a mapping that is only a tag', async (t) => {
  const [{ v }] = await valuesOf('kind: X\na: &a 1\nb: &b !!map\nv: [*a, *b]\n');
  t.strictSame(v, [1, {}]);
});

t.test('scalars are read as kubectl reads them', async (t) => {
  const text = 'kind: X\nv: [off, yes, 0644, 1e3, .5, 1_000, 2027-06-30, 12:30, ., e2, 1.2.3, "off"]\n';
  const [{ v }] = await valuesOf(text);
  t.strictSame(v, [false, true, 420, 1000, 0.5, 1000, '2027-06-30', '12:30', '.', 'e2', '1.2.3', 'off']);
});

t.test('what only looks like a mistake is left alone', async (t) => {
  const text = 'kind: ConfigMap\ndata:\n  a: "{{ .Labels }}"\n  b: |\n    ```\n    {{ end }}\n  c: 5\u00a0km\n';
  t.match(await valuesOf(text), [{ data: { a: '{{ .Labels }}', b: '```\n{{ end }}\n', c: '5\u00a0km' } }]);
  t.match(await valuesOf('apiVersion: example.com/v1\nkind: Statefulset\n'), [{ kind: 'Statefulset' }]);
});

t.test('a file that cannot be read gets one line that names the cause', async (t) => {
  const laughs = Array.from({ length: 9 }, (_, at) => `k${at + 1}: &k${at + 1} [${`*k${at},`.repeat(9)}]`);
  const cases = [
    ['kind: Pod\n{{- if .Values.on }}\na: b\n{{- end }}\n', ':2: this is an unrendered template'],
    ['kind: Pod\nmetadata:\n  name: {{ include "name" . }}\n', ':3: this is an unrendered template'],
    [`\`\`\`yaml\n${YAML}\`\`\`\n`, ':1: this is a Markdown code fence'],
    [YAML.replace('kind: ', 'kind:\u00a0'), ':2: this line has a non-breaking space'],
    [YAML.replaceAll('\n  ', '\n\u00a0\u00a0'), ':4: this line has a non-breaking space'],
    [YAML.replaceAll('\n  ', '\n\t'), ':4: not valid YAML: tab characters'],
    [`// note\n${LIST}`, 'comments'],
    [YAML.replace('kind: Pod', 'kind: pod'), ':2: unknown kind "pod"; did you mean "Pod"?'],
    [LIST.replace('"List"', '"LIST"'), 'did you mean "List"?'],
    [LIST.slice(0, 200), 'looks truncated'],
    [`apiVersion: v1\nitems:\n- ${JSON.stringify(PODS[0])}\n`, 'looks truncated'],
    ['a: *nowhere\n', 'not valid YAML'],
    [`k0: &k0 [x]\n${laughs.join('\n')}\n`, 'aliases expand to more than'],
    [`a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(1000)}]\n`, ':2: its aliases expand to more than'],
    ['&self [*self]\n', 'inside its own anchor'],
    ['['.repeat(100_000), 'nested more than 100 levels'],
    [`a: ${'['.repeat(100_000)}`, 'nested more than 100 levels'],
    ['['.repeat(5000) + ']'.repeat(5000), 'nested more than 100 levels'],
    [
      `a: &a ${'['.repeat(60)}${']'.repeat(60)}\nb: ${'['.repeat(60)}*a${']'.repeat(60)}`,
      'nested more than 100 levels',
    ],
    [`${LIST}Error from server\n`, ':27: unexpected text after the JSON'],
    [LIST.replace('"a"', '"a" "b"'), ':8: not valid JSON: comma expected'],
    [`${YAML}---\na: [b\n`, ':15: not valid YAML'],
    [`a: ${'b'.repeat(64 * MEBIBYTE)}`, 'limit of 64 MiB for one YAML document'],
    ['Name:         db-0\nNamespace:    shop\n', 'kubectl describe'],
    ['NAME   READY   STATUS\ndb-0   1/1     Terminating\n', 'kubectl table'],
    [gzipSync(YAML), 'If it is compressed'],
    [Buffer.from(YAML, 'utf16le'), 'not a text file'],
    [Buffer.from([0x7f, 0x45, 0x4c, 0x46, 0, 0]), 'not a text file'],
  ];
  for (const [content, cause] of cases) {
    const error = await read(content).catch((thrown) => thrown);
    t.ok(error instanceof UserError && error.message.includes(cause) && !error.message.includes('\n'), cause, {
      found: error.message,
      wanted: cause,
    });
  }
  const huge = fileOf('');
  truncateSync(huge, 257 * MEBIBYTE);
  await t.rejects(objectsIn(huge), /limit of 256 MiB/);
  await t.rejects(objectsIn(`${huge}.gone`), /no such file/);
});

t.test('a folder gives its YAML and JSON files once, in order', async (t) => {
  const names = ['b.yml', 'a b/my app.YAML', 'c.json', 'README.md', '.git/x.yaml', 'node_modules/x.json'];
  const folder = folderOf(Object.fromEntries(names.map((name) => [name, ''])));
  symlinkSync(folder, join(folder, 'loop'));
  const files = [];
  for await (const { file } of sourcesIn(folder)) files.push(relative(folder, file));
  t.same(files, ['a b/my app.YAML', 'b.yml', 'c.json']);
  await t.rejects(objectsIn(folderOf({ 'README.md': '' })), /contains no \.yaml/);
});
