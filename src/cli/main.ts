#!/usr/bin/env node
// Starts the bundle that scripts/bundle.js makes of program.ts.
import { codeCacheName, compileBundle, runBundle } from './launch/bundle.ts';

// An `import` of Node's own modules would load every part that they otherwise load on demand.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const url = new URL('../bundle/program.js', import.meta.url);
const cache = new URL(codeCacheName(), url);
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
runBundle(compileBundle(readFileSync(url), url, cachedData), url);
