// The default values of earlier releases, which `helm upgrade --reuse-values` puts in the place of values.yaml.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '#test/support/cli.js';
import { scratch } from '#test/support/process.js';
import { CHART } from './chart.js';

const FOLDER = join(ROOT, 'test/fixtures/chart-values');

export const RELEASED_VALUES = readdirSync(FOLDER).map((name) => ({ name, file: join(FOLDER, name) }));

/** A copy of the chart whose values.yaml is this file. Without `templates`, it installs only its values. */
export function chartWithValues(file, { templates = true } = {}) {
  const folder = join(scratch(), 'graceguard');
  if (templates) cpSync(CHART, folder, { recursive: true });
  else cpSync(join(CHART, 'Chart.yaml'), join(folder, 'Chart.yaml'));
  cpSync(file, join(folder, 'values.yaml'));
  return folder;
}
