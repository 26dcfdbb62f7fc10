// Runs one test file with plain Node, and counts what it reports. tap's own runner would add its loaders to every file,
// which costs seconds each.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Parser } from 'tap-parser';
import { stringify } from 'yaml';

/** A cluster file takes minutes on two cores. */
const SECONDS = 1200;

/** Gives `{ passed, failed, skipped, details }`. A file that dies, or that asserts nothing, has failed. */
export async function runFile(file, { grep = [], failSkip = false, env } = {}) {
  const child = spawn(process.execPath, [file], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, ...env, TAP_TIMEOUT: String(SECONDS), TAP_GREP: grep.join('\n') },
    timeout: SECONDS * 1000,
  });
  const result = { passed: 0, failed: 0, skipped: 0, details: '' };
  const count = (outcome, detail) => {
    result[outcome]++;
    if (detail) result.details += `${outcome}: ${detail}\n`;
  };
  const parser = child.stdout.pipe(new Parser());
  parser.on('extra', (text) => {
    result.details += text;
  });
  parser.on('result', ({ ok, skip, todo, fullname, diag }) => {
    if (!ok || todo) count('failed', `${fullname}\n${stringify(diag ?? todo).replace(/^/gm, '    ')}`);
    else if (!skip) count('passed');
    else if (!/^filter\b/.test(skip)) count(failSkip ? 'failed' : 'skipped', `${fullname}: skipped: ${skip}`);
  });
  const [[code, signal], [summary]] = await Promise.all([once(child, 'close'), once(parser, 'complete')]);
  if (result.failed > 0) return result;
  if (code !== 0 || !summary.ok) count('failed', `${file} ended early, with ${signal ?? `exit code ${code}`}`);
  else if (result.passed + result.skipped + grep.length === 0) count('failed', `${file} asserts nothing`);
  return result;
}
