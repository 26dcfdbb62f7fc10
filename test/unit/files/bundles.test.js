// Support bundles, must-gathers and other folders and archives of saved objects.
import { randomBytes } from 'node:crypto';
import { truncateSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { pack } from 'tar-stream';
import { stringify } from 'yaml';
import { inferKind } from '#src/cluster/dump/kindless.js';
import { readDump } from '#src/cluster/dump/read.js';
import { graceguard } from '#test/support/cli.js';
import { fileOf, folderOf } from '#test/support/files.js';
import { pod } from '#test/support/objects.js';

const MEBIBYTE = 2 ** 20;
const json = JSON.stringify;
const deleted = { deletionTimestamp: '2026-01-02T00:00:30Z', deletionGracePeriodSeconds: 30 };
const STUCK = pod('shop', 'db-0', { metadata: deleted, spec: { nodeName: 'a' } });
const WELL = pod('shop', 'web');
const NODE = {
  ...{ apiVersion: 'v1', kind: 'Node', metadata: { name: 'a' } },
  status: { conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: '2026-01-05T00:00:00Z' }] },
};
const list = (kind, items) => ({ apiVersion: 'v1', kind: `${kind}List`, items });
const bare = ({ apiVersion: _apiVersion, kind: _kind, ...rest }) => rest;
const why = (path, options) => graceguard(['why', '-A', '-f', path], options);

function tarOf(files) {
  const tar = pack();
  for (const [name, content] of Object.entries(files)) tar.entry({ name }, content);
  tar.entry({ name: 'link.json', type: 'symlink', linkname: 'nodes.json' });
  tar.finalize();
  return buffer(tar);
}

const BUNDLE = {
  './bundle/cluster-resources/nodes.json': json([bare(NODE)]),
  './bundle/cluster-resources/pods/shop.json': json({ metadata: {}, items: [bare(STUCK), bare(WELL)] }),
  './bundle/cluster-resources/pods/._shop.json': '\0\x05\x16\x07',
  './bundle/cluster-resources/pods-errors.json': '["forbidden"]',
  './bundle/cluster-resources/custom-resources/things.yaml': '- ip: ***HIDDEN***\n',
  './bundle/logs/db-0.log': '\0 not { YAML',
  './bundle/host.tar.gz': '',
};
const MUST_GATHER = {
  [`must-gather/${'image-sha256-'.repeat(9)}/namespaces/shop/core/pods.yaml`]: `---\n${stringify(list('Pod', [STUCK]))}`,
  'must-gather/namespaces/shop/pods/db-0/db-0.yaml': stringify(STUCK),
  'must-gather/cluster-scoped-resources/core/nodes/a.yaml': stringify(NODE),
};

t.test('a bundle gives the same answer as its objects, packed or not', async (t) => {
  const clean = json(list('', [STUCK, NODE]));
  const { code, stdout } = await why(fileOf(clean));
  t.match({ code, stdout }, { code: 1, stdout: 'db-0 has been stuck' });
  const tar = await tarOf(BUNDLE);
  const forms = { folder: folderOf(BUNDLE), tar: fileOf(tar, 'b.tar'), tgz: fileOf(gzipSync(tar), 'b.TGZ') };
  for (const [form, path] of Object.entries(forms)) {
    const result = await why(path);
    t.same([result.code, result.stdout], [code, stdout], form);
    t.same(result.stderr.match(/[\w.]+(?=:1: not valid YAML| is an archive)|\n$/g).sort(), [
      '\n',
      'host.tar.gz',
      'things.yaml',
    ]);
  }
  for (const path of [fileOf(gzipSync(await tarOf(MUST_GATHER)), 'm.tar.gz'), fileOf(gzipSync(clean), 'c.json.gz')])
    t.same(await why(path).then((result) => [result.code, result.stdout, result.stderr]), [code, stdout, '']);
});

t.test('what may be terminating is never passed over for a clean answer', async (t) => {
  const cases = {
    'a cut list': { 'all.json': json(list('Pod', [STUCK])).slice(0, -9) },
    'pods in UTF-16 with no mark': { 'pods/shop.json': Buffer.from(json(STUCK), 'utf16le') },
    'an object of no known kind': { 'things.json': json([{ metadata: { name: 'x', ...deleted } }]) },
    'watch events': { 'watch.json': json({ type: 'MODIFIED', object: STUCK }) },
  };
  for (const [name, files] of Object.entries(cases)) {
    const warnings = [];
    const reading = readDump([folderOf({ 'web.json': json(WELL), ...files })], (line) => warnings.push(line));
    await t.rejects(reading, /skipped files may contain Terminating/, name);
    t.match(warnings, [Object.keys(files)[0]]);
  }
  const quiet = () => {};
  await t.resolves(readDump([folderOf({ 'web.json': json(WELL), 'x.yaml': 'a: [' })], quiet), 'another bad file');
  await t.rejects(readDump([fileOf(json(STUCK)), fileOf('a: [')], quiet), /not valid YAML/, 'one that was named');
  const late = json({ ...NODE, metadata: { name: 'a', creationTimestamp: 'noon' } });
  await t.rejects(readDump([folderOf({ 'a.json': json(STUCK), 'b.json': late })], quiet), /RFC 3339/, 'a bad time');
});

t.test('a field of the wrong type is named', async (t) => {
  const mistyped = pod('shop', 'db-0', { metadata: { ...deleted, deletionGracePeriodSeconds: '30' } });
  t.match(await why(fileOf(json(mistyped))), {
    code: 1,
    stderr: ':1: Pod shop/db-0: metadata.deletionGracePeriodSeconds must be a number, not "30"',
  });
});

t.test('a kind that was left out is told from the fields or the file', async (t) => {
  const [inShop, outside] = [{ namespace: 'shop' }, {}].map((more) => ({ metadata: { name: 'x', ...more }, spec: {} }));
  const cases = [
    [bare(STUCK), '-', 'Pod'],
    [{ ...outside, status: { nodeInfo: {} } }, 'x.json', 'Node'],
    [{ metadata: inShop.metadata, involvedObject: {} }, 'x.json', 'Event'],
    [inShop, 'b/pvcs/shop.json', 'PersistentVolumeClaim'],
    [inShop, 'b/leases/jobs.json', 'Lease'],
    [inShop, 'b/shop/statefulsets.yaml', 'StatefulSet'],
    [outside, 'b/pvs.json', 'PersistentVolume'],
    [inShop, 'b/longhorn/nodes.json', undefined],
    [{ metadata: outside.metadata, usage: {} }, 'metrics/nodes.json', undefined],
  ];
  for (const [raw, file, kind] of cases) t.equal(inferKind(raw, file), kind, file);
});

t.test('a pod with nothing to date its file is not called well', async (t) => {
  t.match(await why(fileOf(json(STUCK))), { code: 1, stdout: /db-0 is Terminating.*\(cannot-tell\)/ });
});

t.test('an archive that is too large, swells or is damaged is refused, in a small heap', async (t) => {
  const headerOf = (name, size) => {
    const tar = pack();
    tar.entry({ name, size });
    return new Promise((resolve) => tar.once('data', resolve));
  };
  // Members of a gzip file may follow one another.
  const blanks = (fill, mebibytes) => Buffer.concat(Array(mebibytes).fill(gzipSync(Buffer.alloc(MEBIBYTE, fill))));
  const swelling = async (name, mebibytes) =>
    fileOf(Buffer.concat([gzipSync(await headerOf(name, mebibytes * MEBIBYTE)), blanks(32, mebibytes)]), 'b.tgz');
  const huge = fileOf('', 'b.tar');
  truncateSync(huge, 2049 * MEBIBYTE);
  const whole = await tarOf({ 'pods.json': json(STUCK), 'x.log': randomBytes(100_000) });
  const cases = [
    [huge, /over the limit of 2048 MiB for an archive/],
    [await swelling('pods.json', 200), /unpacks to more than \d+ MiB of YAML and JSON/],
    [await swelling('x.log', 2000), /unpacks to more than \d+ MiB of files/],
    [fileOf(blanks(32, 200), 'pods.json.gz'), /unpacks to more than/],
    [fileOf(gzipSync(whole).subarray(0, 50_000), 'b.tgz'), /b.tgz: it ends early/],
    [fileOf(whole.subarray(0, 50_000), 'b.tar'), /b.tar: Unexpected end/],
    [fileOf(whole, 'b.tar.gz'), /not a gzip file/],
    [fileOf(await tarOf({ 'x.log': '' }), 'b.tar'), /contains no .yaml/],
  ];
  for (const [path, stderr] of cases)
    t.match(await why(path, { env: { NODE_OPTIONS: '--max-old-space-size=64' } }), { code: 2, stderr }, String(stderr));
});
