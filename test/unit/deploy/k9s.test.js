// Runs the plugins' command lines as k9s does, with a kubectl that prints its arguments.
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { fixture } from '#test/support/cases.js';
import { graceguard, ROOT } from '#test/support/cli.js';
import { folderOf } from '#test/support/files.js';
import { run } from '#test/support/process.js';

const { plugins } = parse(readFileSync(join(ROOT, 'deploy/k9s/plugins.yaml'), 'utf8'));
const bin = folderOf({ kubectl: '#!/bin/sh\nprintf "<%s>" "$@"\nexit 1\n' });
chmodSync(join(bin, 'kubectl'), 0o755);

const POD = {
  RESOURCE_NAME: 'pods',
  RESOURCE_GROUP: '',
  NAME: 'db-0',
  NAMESPACE: 'shop',
  CONTEXT: 'prod',
  KUBECONFIG: '',
};
/** k9s ignores the case of these, so a shell variable must not share a name with one. */
const OTHER_VARIABLES = { CLUSTER: '?', USER: '?', GROUPS: '?', FILTER: '?', RESOURCE_VERSION: '?' };

async function press(verb, selected, KUBECONFIG = '') {
  const { command, args } = plugins[`graceguard-${verb}`];
  const variables = { ...OTHER_VARIABLES, ...POD, ...selected };
  const expand = (arg) =>
    arg.replace(/\$([\w-]+)|\$\{([\w-]+)\}/g, (all, a, b) => variables[(a ?? b).toUpperCase()] ?? all);
  const env = { PATH: [bin, process.env.PATH].join(delimiter), KUBECONFIG };
  const { code, stdout } = await run(command, args.map(expand), { env, cwd: bin, input: '\n' });
  return { code, stdout, words: [...stdout.matchAll(/<(.*?)>/g)].map(([, word]) => word) };
}

t.test('each key passes the selected object and its cluster', async (t) => {
  const hostile = `a b $(touch made) "' \`touch made\`; *`;
  const inShop = ['--context', 'prod', '--namespace', 'shop'];
  const cases = [
    [{}, ['pods/db-0', ...inShop]],
    [{ RESOURCE_NAME: 'nodes', NAME: 'w1', NAMESPACE: '-' }, ['nodes/w1', '--context', 'prod']],
    [{ RESOURCE_NAME: 'widgets', RESOURCE_GROUP: 'example.com' }, ['widgets.example.com/db-0', ...inShop]],
    [{ NAME: hostile, NAMESPACE: '', CONTEXT: hostile }, [`pods/${hostile}`, '--context', hostile]],
    [{ KUBECONFIG: '/my config' }, ['pods/db-0', ...inShop, '--kubeconfig', '/my config']],
    [{ KUBECONFIG: '/a:/b' }, ['pods/db-0', ...inShop], '/a:/b'],
  ];
  for (const verb of ['why', 'impact'])
    for (const [selected, words, variable] of cases)
      t.strictSame((await press(verb, selected, variable)).words, ['graceguard', verb, ...words]);
  t.notOk(existsSync(join(bin, 'made')), 'no name was run');
});

t.test('the answer stays on the screen, and "stuck" is no error to k9s', async (t) => {
  t.match(await press('why', {}), { code: 0, stdout: /<shop>\nPress Enter/ });
  t.match((await press('impact', { NAME: 'true' })).stdout, /k9s turns names such as t/);
});

t.test('both commands take that command line', async (t) => {
  const file = fixture('real-node/statefulset-on-dead-node.json');
  const selected = { RESOURCE_NAME: 'statefulsets', RESOURCE_GROUP: 'apps', NAME: 'stuck', NAMESPACE: 'sts' };
  for (const [verb, flag] of Object.entries({ why: '-f', impact: '--state' })) {
    const { words } = await press(verb, selected);
    t.match((await graceguard([...words.slice(1), flag, file])).stdout, /statefulset\/stuck/);
  }
});
