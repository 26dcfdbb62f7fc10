// Runs every test file, or those given, and ends with "N passed, N failed". With --no-skips, a skip is a failure.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Parser } from 'tap-parser';
import { installAll } from './lab/binaries.js';

const JOBS = 2;

const strict = process.argv.includes('--no-skips');
const given = process.argv.slice(2).filter((arg) => !arg.startsWith('--'));
const all = readdirSync('test', { recursive: true }).filter(
  (file) => file.endsWith('.test.js') && !file.startsWith('node'),
);
// The cluster tests are the slowest, so they start first.
const files =
  given.length > 0
    ? given
    : all
        .sort((a, b) => b.startsWith('cluster') - a.startsWith('cluster') || a.localeCompare(b))
        .map((file) => join('test', file));
const totals = { passed: 0, failed: 0, skipped: 0 };

function outcomeOf({ ok, skip, todo }) {
  if (!ok || todo || (skip && strict)) return 'failed';
  return skip ? 'skipped' : 'passed';
}

function describe({ skip, fullname, diag }) {
  const { at, diff, stack, found, wanted, pattern } = diag ?? {};
  const detail = skip || diff || (pattern || wanted ? JSON.stringify({ found, wanted, pattern }) : stack) || '';
  return `${fullname}${at ? ` (${at.fileName}:${at.lineNumber})` : ''}\n${String(detail).replace(/^/gm, '    ')}`;
}

/** Each file is a tap program. It is run directly: the tap runner's loaders add a second to each, for nothing in plain JavaScript. */
async function runFile(file) {
  const started = performance.now();
  const child = spawn(process.execPath, [file], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { TAP_TIMEOUT: '1200', ...process.env },
  });
  const counts = { passed: 0, failed: 0, skipped: 0 };
  const notes = [];
  const parser = new Parser();
  parser.on('result', (result) => {
    const outcome = outcomeOf(result);
    counts[outcome]++;
    if (outcome !== 'passed') notes.push(`  ${outcome}: ${describe(result)}`);
  });
  child.stdout.pipe(parser);
  const [[code], [results]] = await Promise.all([once(child, 'close'), once(parser, 'complete')]);
  if (counts.failed === 0 && (code !== 0 || !results.ok || counts.passed + counts.skipped === 0)) {
    counts.failed++;
    notes.push(`  failed: it exited with ${code} after ${counts.passed} assertions`);
  }
  for (const outcome of Object.keys(totals)) totals[outcome] += counts[outcome];
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  console.log(
    [`${counts.failed > 0 ? 'FAIL' : 'ok  '} ${file} (${counts.passed} assertions, ${seconds}s)`, ...notes].join('\n'),
  );
}

installAll();
const queue = files.values();
await Promise.all(
  Array.from({ length: JOBS }, async () => {
    for (const file of queue) await runFile(file);
  }),
);
console.log(
  `${totals.passed} passed, ${totals.failed} failed${totals.skipped > 0 ? `, ${totals.skipped} skipped` : ''}`,
);
process.exitCode = totals.failed > 0 ? 1 : 0;
