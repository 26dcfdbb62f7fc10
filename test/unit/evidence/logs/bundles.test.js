// Logs in support bundles, as folders and as archives, and what a dump keeps of them.
import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { readDump } from '#src/cluster/dump/read.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { logSearch } from '#src/evidence/logs/search.js';
import { graceguard } from '#test/support/cli.js';
import { deleted, minutesAgo, NOW, OPERATOR, operatorPod } from '#test/support/logs.js';
import { scratch } from '#test/support/process.js';

const POD = 'operator-5d9-aaaaa';
const failure = (why) => `E0310 11:58:00.000000 1 a.go:1] failed to sync shop/db: ${why}`;
const section = (container, text) =>
  ['START', 'END'].map((edge) => `==== ${edge} logs for container ${container} of pod ops/${POD} ====\n`).join(text);
const SECTIONS =
  section('web', 'hello\n') + section('manager', failure('quota')) + section('istio-proxy', failure('no'));
const restarted = { lastState: { terminated: { exitCode: 1, finishedAt: minutesAgo(1) } } };
const objects = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [OPERATOR, ...items] });
const OBJECTS = objects(operatorPod(POD, { containers: ['web', 'manager', 'istio-proxy'], status: restarted }));

function save(files) {
  const folder = join(scratch(), 'bundle');
  for (const [path, text] of Object.entries({ 'objects.json': OBJECTS, ...files })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

async function findIn(t, path) {
  const contents = await readDump([path], t.fail);
  return logSearch(contents.logs, dumpView(contents, NOW))({ object: deleted(), writers: [OPERATOR] });
}

const TROUBLESHOOT = `cluster-resources/pods/logs/ops/${POD}/manager`;
const MUST_GATHER = `quay-io-image/namespaces/ops/pods/${POD}/manager/manager/logs`;
const LAYOUTS = {
  'troubleshoot.sh': [{ [`${TROUBLESHOOT}.log`]: failure('quota') }, false],
  'troubleshoot.sh, previous': [
    { [`${TROUBLESHOOT}.log`]: '', [`${TROUBLESHOOT}-previous.log`]: failure('quota') },
    true,
  ],
  'troubleshoot.sh, with no pods': [{ 'objects.json': objects(), [`${TROUBLESHOOT}.log`]: failure('quota') }, false],
  'must-gather': [{ [`${MUST_GATHER}/current.log`]: `${minutesAgo(2)} ${failure('quota')}` }, false],
  'must-gather, previous': [{ [`${MUST_GATHER}/previous.log`]: failure('quota') }, true],
  'cluster-info dump': [{ [`ops/${POD}/logs.txt`]: SECTIONS }, false],
  'cluster-info dump, as it is printed': [{ 'objects.json': `${OBJECTS}\n${SECTIONS}` }, false],
  'a long log': [{ [`${TROUBLESHOOT}.log`]: `${'hello '.repeat(50)}\n`.repeat(50_000) + failure('quota') }, false],
};

for (const [layout, [files, previous]] of Object.entries(LAYOUTS))
  t.test(layout, async (t) => {
    const folder = save(files);
    execFileSync('tar', ['czf', `${folder}.tgz`, '-C', dirname(folder), 'bundle']);
    for (const path of [folder, `${folder}.tgz`]) {
      const { error, unread } = await findIn(t, path);
      t.equal(error?.text, 'failed to sync shop/db: quota');
      t.same([error?.log, unread], [{ namespace: 'ops', pod: POD, container: 'manager', previous }, []]);
    }
  });

t.test('a link in a bundle is not followed', async (t) => {
  const folder = save({ 'private.txt': failure('quota'), [`${TROUBLESHOOT}.txt`]: '' });
  symlinkSync(join(folder, 'private.txt'), join(folder, `${TROUBLESHOOT}.log`));
  const { error, unread } = await findIn(t, folder);
  t.equal(error, undefined);
  t.match(unread[0].reason, /not a regular file/);
});

t.test('a log that was saved with the object alone is read', async (t) => {
  const { metadata, ...widget } = deleted();
  const object = { ...widget, metadata: { ...metadata, finalizers: ['example.com/cleanup'] } };
  const whyWith = async (line) => {
    const folder = save({ 'objects.json': JSON.stringify(object), [`${TROUBLESHOOT}.log`]: line });
    const words = ['why', 'widget/db', '-n', 'shop', '-f', folder, '--now', minutesAgo(0), '-o', 'json'];
    return JSON.parse((await graceguard(words)).stdout).diagnoses[0];
  };
  t.match(await whyWith(failure('Secret "key" not found')), {
    controller: { state: 'running', name: `pod/${POD}` },
    nextSteps: [{ text: /^Restore Secret shop\/key/ }],
  });
  t.match(await whyWith('nothing about it'), { controller: { state: 'unknown' } });
});
