// The packaged chart, and the same as plain manifests.
import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseDocument } from 'yaml';
import { PROJECT } from './project.js';

/**
 * Without `image`, both name the chart's placeholder.
 * @type {(folder: string, work: string, image?: string) => Promise<void>}
 */
export async function buildChart(folder, work, image) {
  const { findProgram, missing } = await import(pathToFileURL('test/lab/binaries.js').href);
  if (missing(['helm'])) throw new Error(`the chart ${missing(['helm'])}`);
  const chart = join(work, 'chart');
  cpSync('deploy/chart', chart, { recursive: true });
  if (image) {
    const file = join(chart, 'values.yaml');
    const placeholder = /^ {2}# No image is published.*\n {2}repository: .*/m;
    writeFileSync(file, readFileSync(file, 'utf8').replace(placeholder, `  repository: ${image}`));
    if (parseDocument(readFileSync(file, 'utf8')).getIn(['image', 'repository']) !== image)
      throw new Error(`could not name the image ${image} in the chart's values.yaml.`);
  }
  /** @type {(...args: string[]) => string} */
  const helm = (...args) => execFileSync(findProgram('helm'), args, { encoding: 'utf8' });
  const { version } = PROJECT;
  helm('package', chart, '--destination', work);
  // Helm's name for it is also the npm package's.
  copyFileSync(join(work, `graceguard-${version}.tgz`), join(folder, `graceguard-chart-${version}.tgz`));
  const rendered = helm('template', 'graceguard', chart, '--namespace', 'graceguard', '--kube-version', '1.34.0');
  writeFileSync(
    join(folder, `graceguard-${version}.yaml`),
    readFileSync('deploy/manifests/namespace.yaml', 'utf8') + rendered,
  );
}
