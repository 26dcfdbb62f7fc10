import { join } from 'node:path';
import { scratch } from '#test/support/process.js';
import { buildBinary } from '../../scripts/release/binary.js';

let binary;

/** The standalone binary, which is built once for all benchmarks. */
export function standaloneBinary() {
  if (!binary) {
    binary = join(scratch(), 'kubectl-graceguard');
    buildBinary(binary);
  }
  return binary;
}
