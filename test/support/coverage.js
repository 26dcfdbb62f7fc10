// How much of the deciding code the unit tests cover.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { relative, resolve } from 'node:path';

export const FLOOR = 90;
const FOLDERS = ['diagnosis', 'impact', 'rules', 'gate/decisions'];

/** Clears the last run's data, and gives the environment in which a test adds its own. */
export function startCoverage() {
  rmSync('coverage', { recursive: true, force: true });
  return { NODE_V8_COVERAGE: resolve('coverage/tmp') };
}

/** V8 counts no branch inside a function that never ran, so lines are measured too. A folder with no data gets NaN. */
export function coverageByFolder() {
  const only = FOLDERS.map((folder) => `--include=dist/${folder}/**/*.js`);
  execFileSync('node_modules/.bin/c8', ['report', '--all', '--src=dist', '--reporter=json-summary', ...only]);
  const files = Object.entries(JSON.parse(readFileSync('coverage/coverage-summary.json', 'utf8')));
  return FOLDERS.map((name) => {
    const folder = `src/${name}`;
    const own = files.filter(([path]) => relative('.', path).startsWith(`${folder}/`));
    const sum = (unit, key) => own.reduce((total, [, file]) => total + file[unit][key], 0);
    const percent = (unit) => (100 * sum(unit, 'covered')) / sum(unit, 'total');
    return { folder, branches: percent('branches'), lines: percent('lines') };
  });
}
