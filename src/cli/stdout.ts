import { fstatSync, ftruncateSync, writeFileSync } from 'node:fs';
import { messageOf, UserError } from '../util/errors.ts';
import { clearProgress } from './stderr.ts';

const STDOUT = 1;

/** Undoes a failed write, because partial output could be mistaken for complete output. */
function writeWhole(chunk: Buffer): Error | undefined {
  const { size } = fstatSync(STDOUT);
  try {
    writeFileSync(STDOUT, chunk);
  } catch (error) {
    if (fstatSync(STDOUT).size > size) ftruncateSync(STDOUT, size);
    return error as Error;
  }
}

function unwritten(error: unknown): UserError {
  return new UserError(`could not write to standard output: ${messageOf(error)}`);
}

/** Makes every write to standard output, `console.log` and help included, either complete or call `onFailure`. */
export function guardStdout(onFailure: (error: UserError) => void): void {
  // Node does not check for a partial write to a file. `bigint` avoids a Node bug: after a plain stat of a pipe,
  // realpath stops following symlinks.
  if (fstatSync(STDOUT, { bigint: true }).isFile())
    process.stdout._write = (chunk: Buffer, _encoding, done) => done(writeWhole(chunk));
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader that stops early, such as `head`, is no error. The command runs on, so that its exit code is true.
    if (error.code !== 'EPIPE') onFailure(unwritten(error));
  });
}

export function print(text: string, done?: (error?: Error | null) => void): void {
  clearProgress();
  process.stdout.write(text, done);
}

/** For output that is of no use in part: a reader that stops early is a failure too. */
export function printWhole(text: string): Promise<void> {
  return new Promise((resolve, reject) => print(text, (error) => (error ? reject(unwritten(error)) : resolve())));
}
