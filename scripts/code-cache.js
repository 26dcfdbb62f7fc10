// Saves V8's compiled code beside the bundle. V8 compiles a function at its first call, so this first runs the commands
// that people wait for.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

/** It is not built yet when the scripts are type-checked. @type {typeof import('../src/cli/launch/bundle.js')} */
const { bundleIn, codeCacheOf } = await import(pathToFileURL('dist/cli/launch/bundle.js').href);

const SAMPLE = 'scripts/code-cache-sample.yaml';
const COMMANDS = [
  ['why', 'db-0', '-f', SAMPLE],
  ['check', SAMPLE, '--policy', 'scripts/code-cache-policy.yaml'],
];

const bundle = bundleIn(pathToFileURL('dist/bundle/'));
for (const args of COMMANDS) {
  process.argv.splice(2, Number.POSITIVE_INFINITY, ...args);
  bundle.run('program');
  // Node says `beforeExit` again only if there has been something to wait for.
  await setImmediate();
  await once(process, 'beforeExit');
  if (process.exitCode === 2) throw new Error(`graceguard ${args.join(' ')} failed`);
  process.exitCode = 0;
}
for (const [name, script] of bundle.scripts)
  writeFileSync(`dist/bundle/${codeCacheOf(name)}`, script.createCachedData());
