// The main script of the standalone binary, which is Node with the bundles inside it.
import { join } from 'node:path';
import { getRawAsset } from 'node:sea';
import { pathToFileURL } from 'node:url';
import { compileBundle, runBundle } from './bundle.ts';

// The node collector runs `process.execPath` on the child.js beside its bundle. Here, the binary is their folder.
const name = process.argv[2] === join(process.execPath, 'child.js') ? 'child.js' : 'program.js';
const url = pathToFileURL(join(process.execPath, name));
const asset = (key: string): Buffer => Buffer.from(getRawAsset(key) as ArrayBuffer);
runBundle(compileBundle(asset(name), url, name === 'program.js' ? asset('cache') : undefined), url);
