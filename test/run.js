// Runs test files side by side, shows each file and each failure, and ends with "N passed, N failed".
// With no file named, it runs them all, and holds the coverage of the unit tests to the floor.
import { readdirSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import pMap from 'p-map';
import { installAll } from './lab/binaries.js';
import { coverageByFolder, FLOOR, startCoverage } from './support/coverage.js';
import { runFile } from './support/run-file.js';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    unit: { type: 'boolean' },
    grep: { type: 'string', short: 'g', multiple: true, default: [] },
    'fail-skip': { type: 'boolean' },
    // A cluster test spends much of its time waiting for Kubernetes.
    jobs: { type: 'string', short: 'j', default: String(Math.min(availableParallelism() + 1, 8)) },
  },
});

function testsIn(path) {
  if (!statSync(path).isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true }).filter((name) => name.endsWith('.test.js'));
  return names.map((name) => join(path, name));
}

const isUnit = (file) => file.includes(join('test', 'unit'));
const paths = positionals.length > 0 ? positionals : ['test/unit', ...(flags.unit ? [] : ['test/integration'])];
// The long files start first, so that none is left to run alone at the end.
const files = paths.flatMap(testsIn).sort((a, b) => isUnit(a) - isUnit(b) || statSync(b).size - statSync(a).size);
const coverage = positionals.length + flags.grep.length === 0 ? startCoverage() : undefined;
const counts = { passed: 0, failed: 0, skipped: 0 };

async function report(file) {
  const began = performance.now();
  const options = { grep: flags.grep, failSkip: flags['fail-skip'], env: isUnit(file) ? coverage : undefined };
  const result = await runFile(file, options);
  for (const outcome of Object.keys(counts)) counts[outcome] += result[outcome];
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  console.log(`${result.details}${result.failed > 0 ? 'FAIL' : 'ok  '} ${file} (${seconds}s)`);
}

if (!files.every(isUnit)) installAll();
await pMap(files, report, { concurrency: Number(flags.jobs) });

for (const { folder, branches, lines } of coverage ? coverageByFolder() : []) {
  const holds = branches >= FLOOR && lines >= FLOOR;
  counts[holds ? 'passed' : 'failed']++;
  const covered = `${branches.toFixed(1)}% of branches, ${lines.toFixed(1)}% of lines`;
  console.log(`${holds ? 'ok  ' : 'FAIL'} ${folder}: ${covered} (the floor is ${FLOOR}%)`);
}

console.log(`${counts.passed} passed, ${counts.failed} failed${counts.skipped ? `, ${counts.skipped} skipped` : ''}`);
process.exitCode = counts.failed > 0 ? 1 : 0;
