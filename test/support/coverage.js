// How much of the deciding code the unit tests cover, from the summary that tap has just written.
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';

export const FLOOR = 90;
const FOLDERS = ['src/diagnosis', 'src/impact', 'src/rules', 'src/gate/decisions'];

/** A folder with no measured branch has no percentage, and so is under the floor. */
export function branchCoverage() {
  const files = Object.entries(JSON.parse(readFileSync('.tap/report/coverage-summary.json', 'utf8')));
  return FOLDERS.map((folder) => {
    const own = files.filter(([path]) => relative('.', path).startsWith(`${folder}/`));
    const sum = (key) => own.reduce((total, [, { branches }]) => total + branches[key], 0);
    return { folder, percent: (100 * sum('covered')) / sum('total') };
  });
}
