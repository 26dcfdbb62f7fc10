import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { clusterName, withCluster } from '#src/kube/connection-flags.js';
import { helm, kubectl, pluginCommand, typeAndNames } from '#src/kube/kubectl.js';
import { CASES } from '#test/support/cases.js';
import { graceguard, ROOT } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { astray, COMMAND_START, commandsIn } from '#test/support/printed-commands.js';
import { explainEverything, SAVED_CLUSTERS } from '#test/support/saved-clusters.js';

const PROD = { context: 'prod', kubeconfig: 'clusters/all.yaml' };
const resolved = { context: 'prod', server: 'https://me:pw@k8s.example.com' };

t.test('each tool gets the flags in its own spelling, quoted, and no credential', async (t) => {
  const flags = {
    context: "bob's prod",
    server: 'https://me:p@ss@k8s.example.com',
    token: 'hidden',
    insecureSkipTlsVerify: true,
    as: 'alice',
    asGroup: ['a', 'b'],
  };
  const ending = `--context 'bob'\\''s prod' --server https://k8s.example.com --insecure-skip-tls-verify --as alice --as-group a --as-group b`;
  withCluster({ flags }, () => {
    t.equal(kubectl('shop', 'delete', 'pod', 'db'), `kubectl -n shop delete pod db ${ending}`);
    t.equal(kubectl(undefined, 'exec', 'db', '--', 'ls'), `kubectl exec db ${ending} -- ls`);
    t.equal(pluginCommand('shop', 'why', 'db'), `kubectl graceguard why db -n shop ${ending}`);
  });
  t.equal(
    withCluster({ flags: { context: 'prod', cluster: 'eu', as: 'alice' }, resolved }, () => helm('shop', 'list')),
    'helm list -n shop --kube-context prod --kube-apiserver https://k8s.example.com --kube-as-user alice',
  );
  t.equal(kubectl(undefined, 'get', 'nodes'), 'kubectl get nodes', 'no flag is made up');
});

t.test('a name that starts with a dash is never a flag', async (t) => {
  t.equal(kubectl('shop', 'delete', 'role', '--all', '--wait=false'), 'kubectl -n shop delete role/--all --wait=false');
  t.equal(kubectl('shop', 'patch', 'pdb', '-A', '-p', 'x'), 'kubectl -n shop patch pdb/-A -p x');
  t.same(typeAndNames('role', ['a', '--all']), ['role/a', 'role/--all']);
  t.same(typeAndNames('role', ['a', 'b']), ['role', 'a', 'b']);
});

t.test('the cluster is named by what chose it', async (t) => {
  const nameWith = (flags) => withCluster({ flags, resolved }, clusterName);
  t.equal(nameWith({}), 'context prod (https://k8s.example.com)');
  t.equal(nameWith({ cluster: 'eu' }), 'cluster eu (https://k8s.example.com)');
  t.equal(nameWith({ server: resolved.server }), 'https://k8s.example.com');
});

t.test('answers for two contexts in one process keep their own flags', async (t) => {
  const answer = (context) =>
    withCluster({ flags: { context } }, () => nextTurn().then(() => kubectl(undefined, 'get', 'pv')));
  t.same(await Promise.all(['a', 'b'].map(answer)), ['kubectl get pv --context a', 'kubectl get pv --context b']);
});

t.test('every command that the fixtures lead to reaches the chosen cluster', async (t) => {
  const answers = await withCluster({ flags: { ...PROD, token: 'hidden' } }, () =>
    Promise.all(SAVED_CLUSTERS.map(({ list }) => explainEverything(list))),
  );
  const commands = [...new Set(commandsIn(answers.map(({ chains }) => chains)))];
  t.ok(commands.length > 50, `${commands.length} different commands`);
  t.same(astray(commands, PROD), []);
});

t.test('the command line passes its flags on, in text, JSON and errors', async (t) => {
  const flags = ['--context=prod', '--kubeconfig', PROD.kubeconfig, '--token', 'hidden'];
  const { file, now } = CASES.find(({ items }) => JSON.stringify(items).includes('NodeStatusUnknown'));
  for (const args of [
    ['why', '-f', file, '--now', now],
    ['why', '-f', file, '--now', now, '-o', 'json'],
    ['why', '-f', fileOf('NAME   READY   STATUS    RESTARTS   AGE\ndb-0   1/1     Running   0          1d\n')],
    ['resolve', 'deployment/db'],
    ['recover', 'pod/db', '--powered-off'],
  ]) {
    const { output } = await graceguard([...args, ...flags]);
    const commands = commandsIn(output);
    t.ok(commands.length > 0, args.join(' '));
    t.same(astray(commands, PROD), []);
    t.notMatch(output, 'hidden');
  }
});

t.test('only the builder writes a command, and nothing calls it at import', async (t) => {
  // The API server prints the export's messages, and `inspect` and the agent run on a node. They take no --context.
  const exempt = /^(kube\/kubectl|admission\/export\/.*|cli\/inquiries\/inspect)\.ts$/;
  const isCommentOrHelp = (line) => /^\s*(\/\/|\/?\*)|\$0|\.(option|argument)\(|\bdescription(\(|: ')/.test(line);
  const atImport = /^(export )?const (?!.*=>).*\b(kubectl|helm|(plugin|why|recover)Command)\(/;
  const offenders = readdirSync(join(ROOT, 'src'), { recursive: true })
    .filter((file) => file.endsWith('.ts') && !exempt.test(file))
    .flatMap((file) =>
      readFileSync(join(ROOT, 'src', file), 'utf8')
        .split('\n')
        .filter((line) => !isCommentOrHelp(line) && (COMMAND_START.test(line) || atImport.test(line)))
        .map((line) => `${file}: ${line.trim()}`),
    );
  t.same(offenders, []);
});
