// `--all-contexts` on two real API servers, beside contexts that hang or cannot log in.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { quote } from '#src/util/text.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { FakeNode } from '#test/lab/nodes.js';
import { NO_TERMINAL } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { terminatingPod } from '#test/lab/watchdog.js';
import { graceguard, MAIN, writePolicy } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { workload } from '#test/support/objects.js';
import { astray, commandsIn } from '#test/support/printed-commands.js';
import { scratch, start } from '#test/support/process.js';

t.test('--all-contexts', { skip: missing() }, async (t) => {
  const [east, west] = await Promise.all([0, 1].map(() => Lab.start({ controllers: false })));
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket.on('error', () => undefined)));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    for (const socket of sockets) socket.destroy();
    silent.close();
    return Promise.all([east.stop(), west.stop()]);
  });

  for (const lab of [east, west]) {
    await (await FakeNode.create(lab, 'worker')).silence();
    await terminatingPod(lab, { name: 'db', node: 'worker' });
  }
  await terminatingPod(east, { name: 'only-east', node: 'worker' });
  await east.namespace('shop');
  await east.admin.create(
    workload('Deployment', { namespace: 'shop', name: 'web', spec: { terminationGracePeriodSeconds: 0 } }),
  );
  await east.admin.create((await defineKind(east, 'Widget', 'example.com')).make('default', 'w'));

  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const reach = (lab, more) => ({ lab, server: lab.url, user: { token: lab.token('alice') }, ...more });
  const both = { east: reach(east), west: reach(west) };
  const dead = reach(east, { server: `https://127.0.0.1:${silent.address().port}` });
  const plugin = (script) => ({
    exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', args: ['-c', script] },
  });

  function kubeconfigOf(contexts) {
    const each = (make) => Object.entries(contexts).map(([name, entry]) => ({ name, ...make(entry, name) }));
    const config = {
      clusters: each(({ lab, server }) => ({
        cluster: { server, 'certificate-authority': join(lab.dir, 'apiserver.crt') },
      })),
      users: each(({ user }) => ({ user })),
      contexts: each(({ namespace }, name) => ({ context: { cluster: name, user: name, namespace } })),
    };
    return fileOf(JSON.stringify(config));
  }

  async function ask(contexts, words) {
    const kubeconfig = kubeconfigOf(contexts);
    const args = [...words.split(' '), '--all-contexts', '--kubeconfig', kubeconfig, '--policy', policy];
    const result = await graceguard(args);
    const json = /-o (json|sarif)/.test(words) ? JSON.parse(result.stdout) : undefined;
    const states = json?.contexts?.map(({ context, state }) => `${context} ${state}`);
    return { ...result, json, states, kubeconfig };
  }

  await t.test('each cluster is answered, and each command goes to its own', async (t) => {
    const { code, stdout, kubeconfig } = await ask(both, 'why db');
    t.equal(code, 1);
    const [overview, ...answers] = stdout.split(/^== Context \w+ ==$/m);
    t.match(overview, /^CONTEXT +STATE +SUMMARY\neast +found +pod\/db .*unreachable\)\nwest +found +pod\/db /);
    for (const [index, context] of ['east', 'west'].entries()) {
      const commands = commandsIn(answers[index]);
      t.ok(commands.length > 0);
      t.strictSame(astray(commands, { context, kubeconfig }), []);
    }
  });

  await t.test('a context that does not answer is named, and the others are answered', async (t) => {
    const { code, json, states, stderr, kubeconfig } = await ask({ dead, ...both }, 'why -A -o json');
    t.equal(code, 2);
    t.strictSame(states, ['dead failed', 'east found', 'west found']);
    t.match(json.errors, [/^context dead: .* did not answer in time/]);
    t.match(stderr, /no complete answer from 1 of 3 contexts: dead/);
    t.strictSame(
      json.diagnoses.map(({ context, name }) => `${context} ${name}`),
      ['east db', 'east only-east', 'west db'],
    );
    for (const entry of json.diagnoses) t.strictSame(astray(commandsIn(entry), { ...entry, kubeconfig }), []);
  });

  await t.test('a server or a login that hangs is given up, and the command ends', async (t) => {
    const proxy = await LabProxy.start(east);
    t.teardown(() => proxy.stop());
    proxy.intercept(({ path }) => path !== '/version' && new Promise(() => undefined));
    const contexts = {
      stalls: reach(east, { server: proxy.url }),
      waits: reach(east, { user: plugin('exec sleep 600') }),
      refused: reach(east, { user: { token: 'wrong' } }),
    };
    const { code, stdout } = await ask(contexts, 'why -o markdown --context-timeout 3s --request-timeout 10m');
    t.equal(code, 2);
    t.match(stdout, /\| stalls \| failed \| the answer took over 3s/);
    t.match(stdout, /\| waits \| failed \| the login took over 3s/);
    t.match(stdout, /\| refused \| failed \| .* does not accept your credentials/);
  });

  await t.test('a name, a type or a namespace that only one cluster has is no failure', async (t) => {
    for (const [words, code, state] of [
      ['only-east', 1, 'found'],
      ['widget/w', 0, 'ok'],
      ['-n shop', 0, 'ok'],
    ])
      t.has(await ask(both, `why ${words} -o json`), { code, states: [`east ${state}`, 'west absent'] }, words);
    const some = await ask(both, 'why only-east db -o markdown');
    t.equal(some.code, 1);
    t.match(some.stdout, /# Context west\n\n## `pod\/db`.*`pod\/only-east` in namespace default was not found/s);
  });

  await t.test('a name that no cluster has is an error, and one that cannot be looked up is not absent', async (t) => {
    t.match(await ask(both, 'why typo'), { code: 2, stderr: /no context has what you named.*pod\/typo/ });
    t.match(await ask(both, 'why db typo'), { code: 2, stderr: /no context has typo/, stdout: /pod\/db/ });
    const blind = { ...both, west: reach(west, { user: { token: west.token('bob') } }) };
    t.has(await ask(blind, 'why only-east -A -o json'), { code: 2, states: ['east found', 'west failed'] });
  });

  await t.test('audit', async (t) => {
    const { code, json, states, kubeconfig } = await ask({ ...both, dead }, 'audit -A -o json --request-timeout 5s');
    t.equal(code, 2);
    t.strictSame(states, ['east found', 'west found', 'dead failed']);
    t.ok(json.findings.some(({ context, name }) => context === 'east' && name === 'web'));
    t.ok(json.stuck.some(({ context, name }) => context === 'west' && name === 'db'));
    t.ok(json.objects > 0);
    for (const entry of [...json.stuck, ...json.findings])
      t.strictSame(astray(commandsIn(entry), { context: entry.context, kubeconfig }), []);
    const inShop = await ask(both, 'audit -n shop');
    t.match(inShop, { code: 0, stdout: /^east +ok +1 object: 0 stuck.*\nwest +absent +there is no namespace shop/m });
    const sarif = await ask({ west: both.west, refused: reach(east, { user: { token: 'wrong' } }) }, 'audit -o sarif');
    t.match(sarif.json.runs, [
      { automationDetails: { id: 'west/' }, invocations: [{ executionSuccessful: true }], results: [{}] },
      { automationDetails: { id: 'refused/' }, invocations: [{ executionSuccessful: false }] },
    ]);
  });

  await t.test('plugins that prompt take turns at the terminal', { skip: NO_TERMINAL }, async (t) => {
    const log = join(scratch(), 'log');
    const prompting = (lab) => {
      const script = `echo start >>${log}; printf 'Token: ' >&2; read -r token; echo end >>${log}
        echo '{"status":{"token":"'"$token"'"}}'`;
      return reach(lab, { user: plugin(script) });
    };
    const kubeconfig = kubeconfigOf({ east: prompting(east), west: prompting(west) });
    const line = [process.execPath, MAIN, 'why', 'db', '--all-contexts', '--kubeconfig', kubeconfig].map(quote);
    const child = start('script', ['--quiet', '--return', '--command', line.join(' '), '/dev/null'], {
      env: { SHELL: '/bin/sh', NO_COLOR: '1' },
    });
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text) => {
      output += text;
      const [, context] = /logging in to context (\w+)\s+Token: $/.exec(output) ?? [];
      if (context) child.stdin.write(`${both[context].user.token}\n`);
    });
    await once(child, 'close');
    t.equal(readFileSync(log, 'utf8'), 'start\nend\nstart\nend\n');
    t.match(output, /== Context east ==.*== Context west ==/s);
  });
});

t.test('flags that need one cluster are refused before any is asked', async (t) => {
  const refusals = [
    ['why --context a', /--all-contexts.*cannot be used with.*--context/],
    ['why --token a', /cannot be used with.*--token/],
    ['why -f a.json', /cannot be used with.*--filename/],
    ['why --wait', /cannot be used with.*--wait/],
    ['why --inspect-node', /cannot be used with.*--inspect-node/],
    ['audit -o openreports', /objects for one cluster/],
    ['audit', /found no context/],
  ];
  for (const [words, stderr] of refusals)
    t.match(await graceguard([...words.split(' '), '--all-contexts']), { code: 2, stderr }, words);
  t.match(await graceguard(['why', '--context-timeout', '5s']), { code: 2, stderr: /needs --all-contexts/ });
});
