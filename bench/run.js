// `npm run bench [NAME...]`: prints the tables of docs/development/performance.md. All load goes to loopback, for a bounded time.
import { cpus, totalmem } from 'node:os';

const BENCHMARKS = [
  'webhook',
  'custom-rules',
  'api-server',
  'rules',
  'why',
  'controllers',
  'logs',
  'footprint',
  'check',
  'commands',
  'impact',
  'mask',
  'watchdog',
  'agent',
];

const chosen = process.argv.length > 2 ? process.argv.slice(2) : BENCHMARKS;
const unknown = chosen.filter((name) => !BENCHMARKS.includes(name));
if (unknown.length > 0) {
  console.error(`No benchmark named ${unknown.join(', ')}. Choose from: ${BENCHMARKS.join(', ')}`);
  process.exit(2);
}

console.log(
  `Node ${process.versions.node}, ${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
);
for (const name of chosen) {
  console.log(`\n## ${name}\n`);
  await (await import(`./${name}.js`)).default();
}
