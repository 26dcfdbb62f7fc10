// Captures of a real node, through `inspect` and `why -f`. The expected answers are model-labelled.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fixture } from '#test/support/cases.js';
import { graceguard } from '#test/support/cli.js';
import { scratch } from '#test/support/process.js';

// [the capture, its pod, the summary, the first command, whether it is stuck]
// biome-ignore format: a table reads best with one row to a line
const CAPTURES = [
  ['frozen-filesystem', 'dstate', /^Process 3506 .lab. was sent SIGKILL and cannot exit: it is writing to volume data .* frozen/, 'fsfreeze --unfreeze /mnt/d2', true],
  ['nfs-idle', 'nfs-idle', /cannot unmount volume data, on NFS server 10.0.2.15, which is not answering/, /^umount .*nfs\/data'$/, true],
  ['busy-mount', 'busy-cwd', /volume data of PVC busy .* process 4194 .sleep. has its working directory/, 'kill -TERM 4194', true],
  ['runtime-stopped', 'rt', /process 105 .containerd., is stopped/, 'kill -CONT 105', false],
  ['zombie-leader', 'zombie', /main thread of process 3414 .lab. has ended/, 'kill -9 3414', true],
  ['slow-shutdown', 'slow', /^The pod is waiting for container app to exit/, undefined, false],
];

/** Inspects a capture, and gives a function that runs `why` on its dump and that report. */
async function inspected(name) {
  const folder = scratch();
  execFileSync('tar', ['-xzf', fixture(`node/${name}.tar.gz`), '-C', folder, '--strip-components=1']);
  const [dump, report] = ['api.json', 'report.json'].map((file) => join(folder, file));
  const now = JSON.parse(readFileSync(dump, 'utf8')).capturedAt;
  const { stdout } = await graceguard(['inspect', '--root', folder, '--node=node1', '--now', now, '-o', 'json']);
  writeFileSync(report, stdout);
  return (...args) => graceguard(['why', '-f', dump, '-f', report, ...args]);
}

for (const [name, pod, summary, command, stuck] of CAPTURES)
  t.test(name, async (t) => {
    const why = await inspected(name);
    const { stdout } = await why(pod, '-n', 'default', '-o', 'json');
    const [diagnosis] = JSON.parse(stdout).diagnoses;
    t.match(diagnosis, { summary, stuck, forceDelete: name === 'nfs-idle' ? /^safe/ : 'unsafe' });
    t.match(diagnosis.nextSteps.find((step) => step.command)?.command ?? 'none', command ?? 'none');
  });

t.test('ghost', async (t) => {
  const why = await inspected('ghost');
  const stdout = /still runs on node1 .ghost..*Process 9676 .sh. was sent SIGKILL.*The files do not have this pod/s;
  t.match(await why('--all-kinds'), { code: 1, stdout });
  const late = await why('--all-kinds', '--now=2030-01-01T00:00:00Z');
  t.match(late, { code: 1, stdout: 'cannot-tell', stderr: /report of node1 is .* old.* ignored/ });
  t.notMatch(late.stdout, 'kill -', 'the PIDs in an old report may have been reused');
});

t.test('--all-kinds names a stopped runtime before any pod is stuck', async (t) => {
  const why = await inspected('runtime-stopped');
  t.match((await why('--all-kinds')).output, /Nothing is stuck.*Node node1: .*process 105 .containerd., is stopped/s);
});
