// How much of the deciding code the unit tests cover, from the summary that tap has just written.
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';

export const FLOOR = 90;
const FOLDERS = ['src/diagnosis', 'src/impact', 'src/rules', 'src/gate/decisions'];

/** V8 counts no branch inside a function that never ran, so lines are measured too. A folder with no data gets NaN. */
export function coverageByFolder() {
  const files = Object.entries(JSON.parse(readFileSync('.tap/report/coverage-summary.json', 'utf8')));
  return FOLDERS.map((folder) => {
    const own = files.filter(([path]) => relative('.', path).startsWith(`${folder}/`));
    const sum = (unit, key) => own.reduce((total, [, file]) => total + file[unit][key], 0);
    const percent = (unit) => (100 * sum(unit, 'covered')) / sum(unit, 'total');
    return { folder, branches: percent('branches'), lines: percent('lines') };
  });
}
