// `npm run release`: builds the files of a release. It publishes nothing.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { parse } from 'yaml';
import { buildArchive, krewManifest, platformOf } from './archive.js';
import { buildChart } from './chart.js';
import { CALLED_FROM, PROJECT } from './project.js';
import { sbom } from './sbom.js';

const options = new Command('npm run release --')
  .option('--out <folder>', 'a new or empty folder (default: release/, which is emptied)')
  .option('--image <name>', 'the image that the chart and the manifests name, without its tag')
  .option('--url <url>', 'where the files will be published, for krew.yaml')
  .option('--archives <folder>', "take the platforms' archives from here, instead of building this platform's")
  .option('--only-archive', "build only this platform's archive")
  .parse()
  .opts();

function emptyFolder() {
  if (!options.out) fs.rmSync('release', { recursive: true, force: true });
  const folder = options.out ? resolve(CALLED_FROM, options.out) : resolve('release');
  fs.mkdirSync(folder, { recursive: true });
  if (fs.readdirSync(folder).length > 0) throw new Error(`${folder} is not empty.`);
  return folder;
}

/** @type {(from: string, folder: string) => void} */
function copyArchives(from, folder) {
  const names = fs.readdirSync(from).filter(platformOf);
  if (names.length === 0) throw new Error(`${from} has no archive of version ${PROJECT.version}.`);
  for (const name of names) fs.copyFileSync(join(from, name), join(folder, name));
}

/** @type {(folder: string) => Map<string, string>} */
function sumsIn(folder) {
  const sumOf = (/** @type {string} */ name) =>
    createHash('sha256')
      .update(fs.readFileSync(join(folder, name)))
      .digest('hex');
  return new Map(
    fs
      .readdirSync(folder)
      .sort()
      .map((name) => [name, sumOf(name)]),
  );
}

/** @type {(folder: string, work: string) => Promise<void>} */
async function release(folder, work) {
  const { version, appVersion } = parse(fs.readFileSync('deploy/chart/Chart.yaml', 'utf8'));
  if (version !== PROJECT.version || appVersion !== PROJECT.version)
    throw new Error(`set version and appVersion in deploy/chart/Chart.yaml to ${PROJECT.version}.`);
  if (options.archives) copyArchives(resolve(CALLED_FROM, options.archives), folder);
  else await buildArchive(folder, work);
  if (options.onlyArchive) return;
  await buildChart(folder, work, options.image);
  execFileSync('npm', ['pack', '--silent', '--ignore-scripts', '--pack-destination', folder]);
  /** @type {(name: string, text: string) => void} */
  const write = (name, text) => fs.writeFileSync(join(folder, name), text);
  write(`graceguard-${version}.cdx.json`, `${JSON.stringify(sbom(), null, 2)}\n`);
  write('krew.yaml', krewManifest(sumsIn(folder), options.url));
  // Last, so that a release that failed halfway has none.
  write('SHA256SUMS', [...sumsIn(folder)].map(([name, sum]) => `${sum}  ${name}\n`).join(''));
}

const work = fs.mkdtempSync(join(tmpdir(), 'graceguard-release-'));
try {
  const folder = emptyFolder();
  await release(folder, work);
  for (const name of fs.readdirSync(folder)) console.log(join(folder, name));
} catch (error) {
  console.error(`release: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
} finally {
  fs.rmSync(work, { recursive: true });
}
