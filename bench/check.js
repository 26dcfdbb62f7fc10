// The CPU that `check` takes beside kubectl, which only reads the same manifests and prints their names.
import { findProgram } from '#test/lab/binaries.js';
import { MAIN } from '#test/support/cli.js';
import { run } from '#test/support/process.js';
import { standaloneBinary } from './support/binary.js';
import { median, printTable, whole } from './support/figures.js';
import { deploymentsFile } from './support/manifests.js';

const ROUNDS = 7;
const DEPLOYMENTS = 3000;

/** User and system time of all threads, in milliseconds. A run that miscounts is an error. */
async function cpuOf({ name, command, wanted }) {
  const script = 'TIMEFORMAT="%3U %3S"; time "$@"';
  const { stdout, stderr } = await run('bash', ['-c', script, 'bash', ...command], { env: { LC_ALL: 'C' } });
  if (!stdout.includes(wanted)) throw new Error(`${name} did not print "${wanted}": ${stderr}`);
  const [user, system] = stderr.trim().split(/\s/).slice(-2).map(Number);
  return (user + system) * 1000;
}

export default async function check() {
  const file = deploymentsFile(DEPLOYMENTS);
  const programs = [
    {
      name: '`kubectl label --local -o name`',
      command: [findProgram('kubectl'), 'label', '--local', '-f', file, 'a=b', '-o', 'name'],
      wanted: `/app-${DEPLOYMENTS - 1}\n`,
      samples: [],
    },
    ...Object.entries({ npm: [process.execPath, MAIN], binary: [standaloneBinary()] }).map(([kind, program]) => ({
      name: `\`check\`, ${kind}`,
      command: [...program, 'check', file],
      wanted: `${DEPLOYMENTS} checked: ${DEPLOYMENTS / 10} warnings`,
      samples: [],
    })),
  ];
  for (let round = 0; round < ROUNDS; round++) for (const each of programs) each.samples.push(await cpuOf(each));
  const base = median(programs[0].samples);
  printTable(
    [`${whole(DEPLOYMENTS)} Deployments in YAML`, 'CPU, ms', 'Times kubectl'],
    programs.map(({ name, samples }) => [name, whole(median(samples)), (median(samples) / base).toFixed(2)]),
  );
}
