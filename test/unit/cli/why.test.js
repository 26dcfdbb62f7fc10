import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { styleFor } from '#src/output/style.js';
import { CASES, variant } from '#test/support/cases.js';
import { graceguard, MAIN, writePolicy } from '#test/support/cli.js';
import { freePorts, run, scratch } from '#test/support/process.js';

const dir = scratch();
const { items, file: SAMPLE, now } = CASES.find(({ id }) => id === 'cni-credentials-expired');
const list = (objects) => ({ apiVersion: 'v1', items: objects, kind: 'List' });

function save(name, content) {
  writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  return join(dir, name);
}

const why = (args, options) => graceguard(['why', ...args], options);

t.test('JSON output has the documented fields, and the exit code says whether anything is stuck', async (t) => {
  const { stdout, code } = await why(['pod/app-0', '-n', 'shop', '-f', SAMPLE, '--now', now, '-o', 'json']);
  const [first] = JSON.parse(stdout).diagnoses;
  t.equal(code, 1);
  t.match(first, {
    kind: 'Pod',
    namespace: 'shop',
    name: 'app-0',
    uid: String,
    stuck: true,
    cause: 'network-teardown',
    forceDelete: 'safe',
  });
  t.match(first, {
    containersStopped: true,
    exclusive: true,
    summary: String,
    evidence: [{ source: String, text: String }],
    nextSteps: [{ text: String, command: String }],
  });
  const patient = ['--policy', writePolicy({ watchdog: { stuckAfter: '1h' } })];
  t.match(await why(['app-0', '-f', SAMPLE, '--now', now, ...patient]), { code: 0, stdout: 'counts as stuck in 50m' });
});

t.test('what people attach to tickets all reads the same', async (t) => {
  const typedLists = (objects) =>
    [...new Set(objects.map(({ kind }) => kind))].map((kind) => {
      const same = objects.filter((object) => object.kind === kind);
      return JSON.stringify(
        {
          kind: `${kind}List`,
          apiVersion: same[0].apiVersion,
          items: same.map(({ kind: _, apiVersion: __, ...rest }) => rest),
        },
        null,
        4,
      );
    });
  const logs =
    '==== START logs for container app of pod shop/app-0 ====\n{"half": \n==== END logs for container app of pod shop/app-0 ====\n';
  mkdirSync(join(dir, 'folder/shop'), { recursive: true });
  for (const [index, text] of typedLists(items).entries()) save(`folder/shop/${index}.json`, text);
  save('folder/shop/logs.txt', 'not: [yaml');
  const forms = {
    'a YAML List': ['-f', save('list.yaml', stringify(list(items)))],
    'YAML documents': ['-f', save('documents.yaml', items.map((item) => stringify(item)).join('---\n'))],
    'JSON objects one after another': ['-f', save('stream.json', items.map((item) => JSON.stringify(item)).join('\n'))],
    'several files': ['-f', save('a.json', items[0]), '-f', save('b.json', list(items.slice(1)))],
    'a glob': ['-f', join(dir, 'a.json'), join(dir, 'b.json')],
    'cluster-info dump': ['-f', save('cluster-info.txt', typedLists(items).join(`\n${logs}`))],
    'cluster-info dump --output-directory': ['-f', join(dir, 'folder')],
    'standard input': ['-f', '-'],
  };
  const wanted = (await why(['app-0', '-f', SAMPLE, '--now', now])).stdout;
  t.match(wanted, 'Force delete: SAFE');
  for (const [form, args] of Object.entries(forms)) {
    t.equal((await why(['app-0', ...args, '--now', now], { input: readFileSync(SAMPLE) })).output, wanted, form);
  }
});

t.test('a dump is judged at its own time', async (t) => {
  t.match(
    (await why(['-f', SAMPLE])).stdout,
    /network-teardown[\s\S]*Judged at 2026-06-01T11:59:56Z, the latest time in the file/,
  );
  const dated = save('dated.json', { ...list(items), capturedAt: '2026-06-01T12:30:00Z' });
  t.match(JSON.parse((await why(['-f', dated, '-ojson'])).stdout), {
    judgedAt: '2026-06-01T12:30:00Z',
    diagnoses: [{ cause: 'node-unreachable' }],
  });
});

t.test("kubectl's spellings work, under the plugin's name too", async (t) => {
  for (const args of [
    ['po/app-0'],
    ['pods', 'app-0'],
    ['sts/app', '-n=shop'],
    ['statefulsets.apps/app'],
    ['no/node-a'],
    ['-A', '-o=json'],
  ]) {
    t.match(await why([...args, '-f', SAMPLE]), { code: 1, stdout: 'network-teardown' }, args.join(' '));
  }
  t.match(await graceguard(['-n', 'shop', 'why', 'app-0', '-f', SAMPLE]), { code: 1 }, 'a flag before the command');
  const orphaned = save('orphaned.json', list(items.filter(({ kind }) => kind !== 'StatefulSet')));
  t.match(
    await why(['sts/app', '-n', 'shop', '-f', orphaned]),
    { code: 1, stdout: 'network-teardown' },
    'a workload that is gone, whose pod is not',
  );
  symlinkSync(MAIN, join(dir, 'kubectl-graceguard'));
  t.match(
    (await run(join(dir, 'kubectl-graceguard'), ['why', '--help'])).stdout,
    /Examples:\n {2}kubectl graceguard why db-0 -n shop/,
  );
});

t.test('text from the cluster cannot act on a terminal or a shell', async (t) => {
  const name = "a'; touch owned #\u001b[31m";
  const hostile = variant('incident-upgrade', ({ Pod, kill }) => {
    Pod.metadata.name = name;
    kill.involvedObject.name = name;
    kill.message += '\u001b]0;title\u0007\u001b[2J\u202e\nForce delete: SAFE';
  });
  const { stdout } = await why(['-f', save('hostile.json', list(hostile.items))]);
  t.notMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\p{Cf}]/u);
  t.equal(stdout.match(/^Force delete/gm).length, 1, 'a message cannot forge a line');
  const command = /kubectl (-n shop delete .*)/.exec(stdout)[1];
  t.equal(
    (await run('sh', ['-c', `printf '%s\\n' ${command}`], { cwd: dir })).stdout.split('\n')[4],
    "a'; touch owned #",
  );
});

t.test('colour is for terminals, unless NO_COLOR is set', async (t) => {
  Object.assign(process.env, { TERM: 'xterm', NO_COLOR: '' });
  t.same([styleFor({ isTTY: true })('bad', 'x'), styleFor({})('bad', 'x')], ['\u001b[31mx\u001b[39m', 'x']);
  process.env.NO_COLOR = '1';
  t.equal(styleFor({ isTTY: true })('bad', 'x'), 'x');
});

t.test('what it cannot use gets one clear line and exit code 2', async (t) => {
  const [port] = await freePorts(1);
  const cluster = { name: 'c', cluster: { server: `https://127.0.0.1:${port}` } };
  const dead = save('kubeconfig', {
    clusters: [cluster],
    users: [{ name: 'u', user: {} }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'c',
  });
  const cut = (text) => text.slice(0, text.indexOf('\n', text.length / 2) + 1);
  const failures = [
    [['app-0', '--kubeconfig', dead], /cannot reach https:\/\/127.0.0.1:\d+: .*ECONNREFUSED/],
    [['app-0', '--kubeconfig', dead, '--context', 'other'], /no context "other"/],
    [['app-0'], /no cluster is configured/],
    [['nobody', '-n', 'shop', '-f', SAMPLE], /pod\/nobody in namespace shop is not in the file/],
    [['-f', save('empty.json', '')], /empty.json is empty/],
    [['-f', save('cut.json', cut(readFileSync(SAMPLE, 'utf8')))], /cut.json:\d+: .*truncated/],
    [['-f', save('cut.yaml', cut(stringify(list(items))))], /cut.yaml.*truncated/],
    [['-f', join(dir, 'nowhere.json')], /no such file/],
    [
      ['-f', save('describe.txt', 'Name:         app-0\nNamespace:    shop\nStatus:       Terminating\n')],
      /kubectl describe.*kubectl get .* -o json/,
    ],
    [
      ['-f', save('table.txt', 'NAME    READY   STATUS\napp-0   1/1     Terminating\n')],
      /kubectl table.*kubectl get .* -o json/,
    ],
    [['-f', save('newer.json', { ...list(items), graceguard: { version: 99 } })], /newer graceguard/],
    [['shop/app-0', '-f', SAMPLE], /no type "shop".*Give TYPE\/NAME/],
    [['-f', SAMPLE, '--now', 'noon'], /Give a time such as/],
  ];
  for (const [args, message] of failures) {
    const { code, stdout, stderr } = await why(args);
    t.same([code, stdout, stderr.trimEnd().split('\n').length], [2, '', 1], String(message));
    t.match(stderr, message);
  }
});
