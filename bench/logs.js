// What reading a controller's log costs `why`: requests for many objects, and memory for a huge log.
import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { Lab } from '#test/lab/control-plane.js';
import { installLoggingOperator, reconcilerError } from '#test/lab/logging-operator.js';
import { markRunning } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { MAIN, writePolicy } from '#test/support/cli.js';
import { pod } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';
import { median, printTable, whole } from './support/figures.js';
import { range } from './support/range.js';

const ROUNDS = 3;
const USAGE = new URL('support/usage.js', import.meta.url).href;
const POLICY = writePolicy({ watchdog: { stuckAfter: '0s' } });
const ERROR = 'the bucket is not empty';
const LOG_BYTES = 100e6;

/** A run that finds nothing stuck is an error, and so is one that misses the `expected` text. */
async function why(words, expected = '') {
  const args = ['--import', USAGE, MAIN, 'why', ...words, '--policy', POLICY];
  const { code, stdout, stderr } = await run(process.execPath, args, { timeout: 300_000 });
  if (code !== 1 || !stdout.includes(expected)) throw new Error(`why ${words.join(' ')}: ${stdout}${stderr}`);
  return JSON.parse(stderr.split('\n').at(-1));
}

async function medianOf(key, words, expected) {
  const runs = await pMap(range(0, ROUNDS), () => why(words, expected), { concurrency: 1 });
  return median(runs.map((each) => each[key]));
}

async function requests(lab, proxy, { widgets, kubelet, leader }) {
  const { admin } = lab;
  await lab.namespace('crowd');
  const crowd = range(0, 1000).map((index) => widgets.make('crowd', `widget-${index}`));
  await pMap(crowd, async (widget) => admin.delete(await admin.create(widget)), { concurrency: 32 });
  await admin.delete({ kind: 'Namespace', metadata: { name: 'crowd' } });
  const lines = range(0, 10).flatMap(() => crowd.map((widget) => reconcilerError(widget, ERROR)));
  kubelet.set(leader, 'manager', lines);
  const plain = await admin.create(pod('shop', 'plain', { spec: { nodeName: 'deleted' } }));
  await admin.delete(await markRunning(admin, plain), { gracePeriodSeconds: 1 });

  const rows = [];
  for (const [words, expected] of [[['namespace/crowd'], ERROR], [['pod/plain', '-n', 'shop']]]) {
    for (const flags of [['--no-logs'], []]) {
      const [calls, reads] = [proxy.requests.length, kubelet.requests.length];
      const { cpu } = await why([...words, ...flags, '--kubeconfig', proxy.kubeconfig()], flags[0] ? '' : expected);
      const command = `\`why ${[words[0], ...flags].join(' ')}\``;
      rows.push([command, proxy.requests.length - calls, kubelet.requests.length - reads, whole(cpu)]);
    }
  }
  printTable(['1,000 objects in `crowd`', 'API calls', 'Logs read', 'CPU, ms'], rows);
}

/** Lines about other objects, and then the error. */
function logOf(widget, lineLength, bytes) {
  const others = range(0, 1000).map((index) => {
    const line = reconcilerError({ metadata: { namespace: 'shop', name: `other-${index}` } }, '');
    return line.replace('""', `"${'an unrelated failure '.repeat(lineLength).slice(0, lineLength - line.length)}"`);
  });
  return [...range(0, bytes / lineLength).map((index) => others[index % 1000]), reconcilerError(widget, ERROR)];
}

function bundleWith(objects, { metadata }, lines) {
  const folder = join(scratch(), 'bundle');
  const logs = join(folder, 'cluster-resources/pods/logs', metadata.namespace, metadata.name);
  mkdirSync(logs, { recursive: true });
  writeFileSync(join(folder, 'objects.json'), objects);
  for (let from = 0; from < lines.length; from += 1000)
    appendFileSync(join(logs, 'manager.log'), `${lines.slice(from, from + 1000).join('\n')}\n`);
  execFileSync('tar', ['czf', `${folder}.tgz`, '-C', folder, '.']);
  return folder;
}

async function memory(lab, { widgets, kubelet, leader }) {
  const widget = await lab.admin.create(widgets.make('shop', 'blue'));
  await lab.admin.delete(widget);
  const kinds = 'widgets,deployments,pods,leases,clusterroles,clusterrolebindings,customresourcedefinitions';
  const { stdout: objects } = await lab.kubectl(`get ${kinds} -A -o json`);
  const rows = [['Live'], ['Folder'], ['Archive']];
  for (const lines of [logOf(widget, 250, 2500), logOf(widget, 250, LOG_BYTES), logOf(widget, 10_000, LOG_BYTES)]) {
    kubelet.set(leader, 'manager', lines);
    const folder = bundleWith(objects, leader, lines);
    const sources = [
      ['--kubeconfig', lab.kubeconfig()],
      ['-f', folder],
      ['-f', `${folder}.tgz`],
    ];
    for (const [index, source] of sources.entries())
      rows[index].push(await medianOf('resident', ['widget/blue', '-n', 'shop', ...source], ERROR));
  }
  printTable(
    ['Peak memory, MiB', 'A log of 10 lines', '100 MB, in lines of 250 bytes', '100 MB, in lines of 10 kB'],
    rows.map(([name, small, ...huge]) => [name, whole(small), ...huge.map((each) => `+${whole(each - small)}`)]),
  );
}

export default async function logs() {
  const lab = await Lab.start({ controllers: false });
  const [proxy, operator] = await Promise.all([
    LabProxy.start(lab),
    installLoggingOperator(lab),
    lab.namespace('shop'),
  ]);
  try {
    await memory(lab, operator);
    console.log();
    await requests(lab, proxy, operator);
  } finally {
    await Promise.all([proxy.stop(), operator.kubelet.stop(), lab.stop()]);
  }
}
