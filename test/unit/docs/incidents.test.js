import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { graceguard, ROOT } from '#test/support/cli.js';
import { blocksOf, page } from './markdown.js';

const sessions = blocksOf(page('test/unit/docs/incident-transcripts.md'), 'console').map((block) => {
  const [, command, output] = /^\$ graceguard (.*)\n([\s\S]*)/.exec(block);
  return { command, output };
});

t.test('every incident has a transcript, and is on the page', async (t) => {
  t.strictSame(
    sessions.map(({ command }) => /incident-\S+/.exec(command)[0]).sort(),
    readdirSync(join(ROOT, 'test/fixtures/stuck'))
      .filter((file) => file.startsWith('incident-'))
      .sort(),
  );
  for (const { command } of sessions) t.match(page('docs/guides/incidents.md'), /incident-\S+/.exec(command)[0]);
});

for (const { command, output } of sessions) {
  t.test(`${command} prints its transcript`, async (t) => {
    const result = await graceguard(command.split(' '), { cwd: ROOT, env: { FORCE_COLOR: undefined } });
    t.equal(result.output, output);
    t.equal(result.code, 1);
  });
}
