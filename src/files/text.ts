import { createReadStream, readFileSync, statSync } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { messageOf, UserError } from '../util/errors.ts';

export const STDIN = '-';
export const MEBIBYTE = 1024 * 1024;
export const MAX_FILE_BYTES = 256 * MEBIBYTE;

export function labelOf(file: string): string {
  return file === STDIN ? 'standard input' : file;
}

/** A NUL is in nearly every binary file, and in UTF-16 that has no byte order mark. */
export function refuseBinary(text: string, label: string): string {
  if (!text.includes('\0')) return text;
  throw new UserError(
    `${label} is not a text file in UTF-8, or in UTF-16 with a byte order mark. If it is compressed, unpack it first.`,
  );
}

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
  Z_BUF_ERROR: 'it ends early, and looks truncated',
  Z_DATA_ERROR: 'it is damaged, or is not a gzip file',
};

export function cannotRead(file: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const reason = REASONS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
  return new UserError(`cannot read ${labelOf(file)}: ${reason}`);
}

export function checkSize(file: string, size: number): void {
  if (size <= MAX_FILE_BYTES) return;
  throw new UserError(`${labelOf(file)} is over the limit of ${MAX_FILE_BYTES / MEBIBYTE} MiB for one file. Split it.`);
}

/** As kubectl reads a file: UTF-8, or UTF-16 with a byte order mark, which Windows PowerShell's `>` writes. */
export function readWhole(file: string): string {
  try {
    checkSize(file, statSync(file).size);
    return legacyHookDecode(readFileSync(file));
  } catch (error) {
    throw cannotRead(file, error);
  }
}

export function readTextSync(file: string): string {
  return refuseBinary(readWhole(file), file);
}

export async function textOf(bytes: AsyncIterable<Buffer>, file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    checkSize(file, size);
    chunks.push(chunk);
  }
  return legacyHookDecode(Buffer.concat(chunks));
}

/** The bytes of a file, a pipe or, for `-`, standard input; unpacked, if the name says gzip. */
export function bytesOf(file: string): Readable {
  const bytes = file === STDIN ? process.stdin : createReadStream(file);
  // The returned stream carries any error.
  return /\.t?gz$/i.test(file) ? pipeline(bytes, createGunzip({ chunkSize: MEBIBYTE / 4 }), () => {}) : bytes;
}
