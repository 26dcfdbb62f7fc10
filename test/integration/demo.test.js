import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { ROOT } from '#test/support/cli.js';
import { run } from '#test/support/process.js';

t.test('the demo keeps a disk and recovers a node, as the README quotes it', { skip: missing() }, async (t) => {
  const { code, stdout } = await run(process.execPath, [join(ROOT, 'test/lab/demo.js')]);
  t.equal(code, 0);
  const [impact, refused, kept, finished, volumes] = stdout.split(/^\$ /m).slice(1);
  t.match(impact, /^kubectl graceguard impact .*data-ledger-0.*kubectl patch pv pv-ledger/s, 'impact shows the disk');
  t.match(refused, /^kubectl graceguard teardown .*Refused.*data-ledger-0/s);
  t.match(kept, /^kubectl patch pv pv-ledger .*pv-ledger patched/s);
  t.ok(refused.includes(kept.split('\n')[0]), 'that command is the one that the refusal printed');
  t.match(finished, /^kubectl graceguard teardown .*Torn down/s);
  t.match(volumes, /pv-ledger +Retain +Released/);
  t.match(stdout, /denied the request: \[statefulset-scale-first\][\s\S]*Torn down/);
  t.match(stdout, /queue-0 +worker-1 +Running[\s\S]*worker-2 no longer has the out-of-service taint/);
  const loosely = (text) =>
    text
      .replace(/\b\d+[sm]\b/g, 'T')
      .replace(/\s+/g, ' ')
      .trim();
  const quoted = [...readFileSync(join(ROOT, 'README.md'), 'utf8').matchAll(/```console\n([\s\S]*?)```/g)].flatMap(
    ([, block]) => block.split(/\n\n|\n\.\.\.\n/),
  );
  t.ok(quoted.length > 0);
  for (const block of quoted) t.ok(loosely(stdout).includes(loosely(block)), block.split('\n')[0]);
});
