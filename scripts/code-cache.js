// Saves V8's compiled code beside the bundle. V8 compiles a function at its first call, so this first runs the commands
// that people wait for.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

/** It is not built yet when the scripts are type-checked. @type {typeof import('../src/cli/launch/bundle.js')} */
const { codeCacheName, compileBundle, runBundle } = await import(pathToFileURL('dist/cli/launch/bundle.js').href);

const SAMPLE = 'scripts/code-cache-sample.yaml';
const COMMANDS = [
  ['why', 'db-0', '-f', SAMPLE],
  ['check', SAMPLE],
];

const url = pathToFileURL('dist/bundle/program.js');
const script = compileBundle(readFileSync(url), url);
for (const args of COMMANDS) {
  process.argv.splice(2, Number.POSITIVE_INFINITY, ...args);
  runBundle(script, url);
  await setImmediate();
  await once(process, 'beforeExit');
  if (process.exitCode === 2) throw new Error(`graceguard ${args.join(' ')} failed`);
  process.exitCode = 0;
}
writeFileSync(new URL(codeCacheName(), url), script.createCachedData());
