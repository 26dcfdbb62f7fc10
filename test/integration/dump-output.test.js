import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { finishedPod } from '#test/lab/watchdog.js';
import { graceguard, MAIN } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { pod } from '#test/support/objects.js';
import { run, start } from '#test/support/process.js';

t.test('output that does not arrive whole', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  for (const name of ['a', 'b', 'c']) await lab.admin.create(pod('default', name));
  const cluster = ['--kubeconfig', lab.kubeconfig()];
  const dump = ['dump', '-o', 'yaml', ...cluster];
  const into = (OUT, limit) =>
    run('sh', ['-c', `ulimit -f ${limit}; exec "$@" > "$OUT"`, 'sh', process.execPath, MAIN, ...dump], {
      env: { OUT },
    });
  const unread = async (args) => {
    const child = start(process.execPath, [MAIN, ...args]);
    child.stdout.destroy();
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    return { code, stderr };
  };
  const failed = { code: 2, stderr: /^graceguard: could not write to standard output: [^\n]*\n$/ };

  const file = fileOf('');
  t.match(await into(file, 1), failed, 'past a file size limit');
  t.equal(readFileSync(file, 'utf8'), '', 'no part of it is left');
  if (process.platform === 'linux') t.match(await into('/dev/full', 1), failed, 'on a full disk');
  t.match(await unread(dump), failed, 'into a closed pipe');

  t.match(await into(file, 1000), { code: 0, stderr: /Saved/ });
  t.match(await graceguard(['why', '-f', file]), { code: 0 }, 'a whole dump opens');
  const whole = readFileSync(file, 'utf8');
  const cut = fileOf(whole.slice(0, whole.lastIndexOf('  - apiVersion')));
  t.match(await graceguard(['why', '-f', cut]), { code: 2, stderr: /truncated/ }, 'one cut between objects does not');

  const node = await FakeNode.create(lab, 'worker');
  t.teardown(() => node.stop());
  const metadata = { annotations: { 'graceguard.dev/stuck-after': '0s' } };
  const done = await finishedPod(lab, { name: 'done', node: 'worker' }, { metadata });
  t.match(await unread(['resolve', 'done', '--yes', ...cluster]), { code: 0 }, 'resolve with no reader');
  t.notOk(await lab.admin.find('Pod', done.metadata.name, 'default'), 'has done what its exit code says');
});
