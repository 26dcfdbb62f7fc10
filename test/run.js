// Runs tap, shows each file and each failure, and ends with "N passed, N failed".
// With no file named, it runs the unit tests, holds their coverage to the floor, and then runs the integration tests.
// `--unit` leaves the last out.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { Parser } from 'tap-parser';
import { stringify } from 'yaml';
import { installAll } from './lab/binaries.js';
import { coverageByFolder, FLOOR } from './support/coverage.js';

const NO_COVERAGE = ['--disable-coverage', '--coverage-report=none'];

const counts = { passed: 0, failed: 0, skipped: 0 };

async function runTap(args) {
  const tap = spawn('node_modules/.bin/tap', ['--reporter=tap', ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  let failedBefore = counts.failed;
  const parser = tap.stdout.pipe(new Parser());
  parser.on('extra', (text) => process.stdout.write(text));
  parser.on('result', ({ ok, skip, todo, fullname, diag }) => {
    const outcome = !ok || todo ? 'failed' : skip ? 'skipped' : 'passed';
    counts[outcome]++;
    if (outcome === 'failed') console.log(`failed: ${fullname}\n${stringify(diag ?? todo).replace(/^/gm, '    ')}`);
    else if (skip && !/^filter\b/.test(skip)) console.log(`skipped: ${fullname}: ${skip}`);
  });
  parser.on('assert', ({ ok, name, time, diag }) => {
    // A file that dies between assertions has failed none of them.
    if (!ok && counts.failed === failedBefore) counts.failed++;
    failedBefore = counts.failed;
    const end = diag?.signal ?? diag?.exitCode;
    console.log(`${ok ? 'ok  ' : 'FAIL'} ${name} (${((time ?? 0) / 1000).toFixed(1)}s${end ? `, exit ${end}` : ''})`);
  });
  const [code] = await once(tap, 'close');
  if (code !== 0) counts.failed ||= 1;
}

function runWithLab(args) {
  installAll();
  // tap can crash while it clears the coverage of an earlier run.
  rmSync('.tap', { recursive: true, force: true });
  return runTap([...NO_COVERAGE, ...args]);
}

function checkCoverage() {
  for (const { folder, branches, lines } of coverageByFolder()) {
    const holds = branches >= FLOOR && lines >= FLOOR;
    counts[holds ? 'passed' : 'failed']++;
    const covered = `${branches.toFixed(1)}% of branches, ${lines.toFixed(1)}% of lines`;
    console.log(`${holds ? 'ok  ' : 'FAIL'} ${folder}: ${covered} (the floor is ${FLOOR}%)`);
  }
}

const isUnit = process.argv.includes('--unit');
const args = process.argv.slice(2).filter((arg) => arg !== '--unit');
const isChosen = args.some((arg) => !arg.startsWith('-') || /^(-g|--grep)/.test(arg));

if (isChosen && isUnit) await runTap(['--include=test/unit/**/*.test.js', ...NO_COVERAGE, ...args]);
else if (isChosen) await runWithLab(args);
else {
  await runTap(['--include=test/unit/**/*.test.js', '--coverage-report=json-summary', ...args]);
  checkCoverage();
  if (!isUnit) await runWithLab(['--include=test/integration/**/*.test.js', ...args]);
}

console.log(`${counts.passed} passed, ${counts.failed} failed${counts.skipped ? `, ${counts.skipped} skipped` : ''}`);
process.exitCode = counts.failed > 0 ? 1 : 0;
