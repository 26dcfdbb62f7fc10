import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ROOT } from '#test/support/cli.js';
import { run, scratch, start, stop } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

t.test('the npm package works outside the checkout, with nothing else installed', async (t) => {
  const cwd = scratch();
  const packed = await run('npm', ['pack', '--json', '--ignore-scripts', '--pack-destination', cwd], { cwd: ROOT });
  const [{ filename, files }] = JSON.parse(packed.stdout);
  const wanted = /^(dist\/cli\/main\.js|dist\/bundle\/.*|policies\/.*|package\.json|README\.md|LICENSE)$/;
  t.same(
    files.map(({ path }) => path).filter((path) => !wanted.test(path)),
    [],
    'it holds nothing else',
  );

  await run('tar', ['xzf', filename], { cwd });
  const { bin } = JSON.parse(readFileSync(join(cwd, 'package/package.json'), 'utf8'));
  const licences = readFileSync(join(cwd, 'package/dist/bundle/LICENSES.txt'), 'utf8');
  t.match(licences, /==== @kubernetes\/client-node .*\s+Apache License/, 'it carries the licences of what it bundles');
  const program = join(cwd, 'package', bin.graceguard);
  t.match(await run(program, ['--help'], { cwd }), { code: 0, stdout: /doctor/ }, 'every command loads');

  const dump = join(ROOT, 'test/fixtures/stuck/incident-statefulset.json');
  t.match(await run(program, ['why', '-A', '-f', dump, '--now=2026-06-01T12:00:00Z'], { cwd }), {
    code: 1,
    stdout: /node-unreachable/,
  });

  const flags = ['--port=0', '--metrics-port=0', '--policy=package/policies/recommended.yaml'];
  const server = start(program, ['serve', ...flags], { cwd });
  let log = '';
  server.stdout.on('data', (text) => {
    log += text;
  });
  await until('serve to start or exit', () => log.includes('"serving"') || server.exitCode !== null);
  t.match(log, /"mode":"enforce".*"serving"/);
  t.equal(await stop(server, 'SIGTERM'), 0);
});

t.test('the lock file names no download address, so it works with any registry', async (t) => {
  t.notMatch(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'), /"resolved":/);
});
