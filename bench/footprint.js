// What it costs to start: the CPU of `why POD` beside kubectl's, and the memory of each daemon at rest. Linux only.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { findProgram } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { terminatingPod } from '#test/lab/watchdog.js';
import { MAIN, ROOT, startDaemon, startServe, writePolicy } from '#test/support/cli.js';
import { run, scratch } from '#test/support/process.js';
import { standaloneBinary } from './support/binary.js';
import { median, peakMiB, printTable, whole } from './support/figures.js';

const ROUNDS = 15;
const REST = 20_000;
/** The least that any Node program must do here. */
const ONE_REQUEST = `https.get(process.argv[1], { ca: fs.readFileSync(process.argv[2]) }, (answer) => {
  console.log(answer.resume().statusCode);
})`;

/** User and system time of every thread, in milliseconds. */
async function cpuOf({ words, wanted }) {
  const { stdout, stderr } = await run('bash', ['-c', 'TIMEFORMAT="%3U %3S"; time "$@"', 'bash', ...words]);
  if (!wanted.test(stdout)) throw new Error(`${words.join(' ')} printed: ${stdout}${stderr}`);
  const [user, system] = stderr.trim().split('\n').at(-1).split(' ').map(Number);
  return (user + system) * 1000;
}

/** As the npm package runs on a Node other than the one that built it. */
function withoutCodeCache() {
  const folder = scratch();
  for (const path of ['package.json', 'dist/cli/main.js', 'dist/bundle'])
    cpSync(join(ROOT, path), join(folder, path), { recursive: true, filter: (file) => !file.endsWith('.cache') });
  return join(folder, 'dist/cli/main.js');
}

async function startUp(lab, kubeconfig) {
  (await FakeNode.create(lab, 'worker')).silence();
  const stuck = await terminatingPod(lab, { name: 'db', node: 'worker' });
  const flag = `--kubeconfig=${kubeconfig}`;
  const why = (name, ...program) => ({
    name: `\`why POD\`, ${name}`,
    words: [...program, 'why', 'db', flag],
    wanted: /Force delete/,
  });
  const commands = [
    {
      name: '`kubectl describe pod`',
      words: [findProgram('kubectl'), 'describe', 'pod', 'db', flag, `--cache-dir=${scratch()}`],
      wanted: /Terminating/,
    },
    { name: '`node -e 0`', words: [process.execPath, '-e', '0'], wanted: /^$/ },
    {
      name: 'Node, one HTTPS request',
      words: [process.execPath, '-e', ONE_REQUEST, lab.url, join(lab.dir, 'apiserver.crt')],
      wanted: /^\d{3}/,
    },
    why('npm', process.execPath, MAIN),
    why('npm, built by another Node', process.execPath, withoutCodeCache()),
    why('binary', standaloneBinary()),
  ];
  const times = commands.map(() => []);
  // The first round fills kubectl's discovery cache, and is not counted.
  for (let round = 0; round <= ROUNDS; round++)
    for (const [at, command] of commands.entries()) times[at].push(await cpuOf(command));
  await lab.admin.delete(stuck, { gracePeriodSeconds: 0 });
  const medians = times.map((each) => median(each.slice(1)));
  printTable(
    ['Command', 'CPU, ms', "Times kubectl's"],
    commands.map(({ name }, at) => [name, whole(medians[at]), (medians[at] / medians[0]).toFixed(2)]),
  );
}

function residentMiB({ child }) {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024;
}

/** As the chart runs them: with a policy file, and with serve keeping its own certificate in a Secret. */
async function atRest(lab, kubeconfig) {
  await lab.admin.create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'default', name: 'tls' } });
  const cluster = ['--kubeconfig', kubeconfig];
  const daemons = {
    serve: await startServe({ args: [...cluster, '--tls-secret=tls', '--service=default/graceguard'] }),
    watchdog: await startDaemon(['watchdog', '--metrics-port=0', '--policy', writePolicy({}), ...cluster], 'watching'),
  };
  try {
    for (const daemon of Object.values(daemons)) await daemon.metrics();
    await sleep(REST);
    const bare = Number((await run(process.execPath, ['-p', 'process.memoryUsage.rss()'])).stdout) / 2 ** 20;
    printTable(
      ['At rest, with a cluster', 'Resident, MiB', "Times bare Node's", 'Peak while starting, MiB'],
      Object.entries(daemons).map(([name, daemon]) => [
        `\`${name}\``,
        whole(residentMiB(daemon)),
        (residentMiB(daemon) / bare).toFixed(1),
        whole(peakMiB(daemon)),
      ]),
    );
  } finally {
    await Promise.all(Object.values(daemons).map((daemon) => daemon.stop('SIGTERM')));
  }
}

export default async function footprint() {
  const lab = await Lab.start({ controllers: false });
  try {
    // People's kubeconfigs are YAML, which costs more to read than the lab's JSON.
    const kubeconfig = lab.kubeconfig();
    writeFileSync(kubeconfig, stringify(JSON.parse(readFileSync(kubeconfig, 'utf8'))));
    await startUp(lab, kubeconfig);
    console.log();
    await atRest(lab, kubeconfig);
  } finally {
    await lab.stop();
  }
}
