import t from 'tap';
import { ROOT } from '#test/support/cli.js';
import { run } from '#test/support/process.js';

/** Logs a line and shuts down, while the threads that write lines are busy. */
async function lastLines(level) {
  const script = `
    import { pbkdf2 } from 'node:crypto';
    import { shutDown } from '#src/cli/daemons/daemon.js';
    import { createLogger } from '#src/daemon/log.js';
    const log = createLogger('${level}');
    pbkdf2('a', 'b', 200000, 32, 'sha256', () => {});
    log.info({}, 'removed');
    await shutDown(log);`;
  const options = { cwd: ROOT, env: { UV_THREADPOOL_SIZE: '1' } };
  const { code, stdout } = await run(process.execPath, ['--input-type=module', '-e', script], options);
  return [code, ...stdout.split('\n').flatMap((line) => (line ? JSON.parse(line).msg : []))];
}

t.test('a daemon writes its last lines, in order, before it exits', async (t) => {
  t.same(await lastLines('info'), [0, 'removed', 'stopped']);
  t.same(await lastLines('error'), [0], 'and exits where it has none');
});
