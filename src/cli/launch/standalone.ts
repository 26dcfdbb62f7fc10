// The main script of the standalone binary, which is Node with the bundle's files inside it.
import { join } from 'node:path';
import { getRawAsset } from 'node:sea';
import { pathToFileURL } from 'node:url';
import { Bundle } from './bundle.ts';

function read(name: string): Buffer | undefined {
  try {
    return Buffer.from(getRawAsset(name) as ArrayBuffer);
  } catch {
    return undefined;
  }
}

// The node collector runs `process.execPath` on the child.js beside the program. Here, the binary is their folder.
const isChild = process.argv[2] === join(process.execPath, 'child.js');
new Bundle(pathToFileURL(`${process.execPath}/`), read).start(isChild ? 'child' : 'program');
