import { statSync } from 'node:fs';
import { posix } from 'node:path';
import { pipeline } from 'node:stream';
import { UserError } from '../util/errors.ts';
import { noteSpent } from './spent-bytes.ts';
import { bytesOf, checkSize, MEBIBYTE, textOf } from './text.ts';

const MAX_ARCHIVE_BYTES = 2048 * MEBIBYTE;
const MAX_ENTRIES = 200_000;
/** Lists of similar pods compress about 100 times. gzip's maximum is about 1000 times. */
const MAX_EXPANSION = 200;
/** What is read takes memory. The rest, mostly logs, only takes time. */
const READ = { what: 'YAML and JSON', floor: 4 * MEBIBYTE, ceiling: 1024 * MEBIBYTE };
const ALL = { what: 'files', floor: 512 * MEBIBYTE, ceiling: 16_384 * MEBIBYTE };

export const isTar = (file: string): boolean => /\.(tar|tar\.gz|tgz)$/i.test(file);

/** Counts bytes, and refuses an archive once they are too many for its size. */
function limitOn(file: string, { what, floor, ceiling }: typeof READ): (bytes: number) => void {
  const { size } = statSync(file);
  const advice = 'Unpack the part that you need, and pass that folder.';
  if (size > MAX_ARCHIVE_BYTES)
    throw new UserError(`${file} is over the limit of ${MAX_ARCHIVE_BYTES / MEBIBYTE} MiB for an archive. ${advice}`);
  const most = Math.min(floor + size * MAX_EXPANSION, ceiling);
  let total = 0;
  return (bytes) => {
    total += bytes;
    if (total <= most) return;
    const limit = `${Math.floor(most / MEBIBYTE)} MiB of ${what}`;
    throw new UserError(`${file} unpacks to more than ${limit}, the limit for an archive of its size. ${advice}`);
  };
}

export async function* unpacked(file: string, limits = READ): AsyncGenerator<Buffer> {
  const count = limitOn(file, limits);
  for await (const chunk of bytesOf(file)) {
    count(chunk.length);
    noteSpent(chunk);
    yield chunk;
  }
}

interface PackedFile {
  readonly name: string;
  readonly size: number;
  /** Must be read to its end before the next file. */
  readonly bytes: AsyncIterable<Buffer>;
}

/** Streams the wanted files of a tar archive. Its links are not followed. */
export async function* filesInArchive(file: string, wanted: (name: string) => boolean): AsyncGenerator<PackedFile> {
  const countAll = limitOn(file, ALL);
  const tar = (await import('tar-stream')).extract();
  // The iterator carries any error.
  pipeline(unpacked(file, ALL), tar as unknown as NodeJS.WritableStream, () => {});
  let entries = 0;
  for await (const entry of tar) {
    const { size, type } = entry.header;
    const name = posix.normalize(`./${entry.header.name}`);
    if (++entries > MAX_ENTRIES)
      throw new UserError(`${file} is over the limit of ${MAX_ENTRIES} files in an archive.`);
    // A header gives the size before any of it is unpacked.
    countAll(size);
    if (type === 'file' && wanted(name)) yield { name, size, bytes: entry as AsyncIterable<Buffer> };
    else entry.resume();
  }
}

/** The text of the wanted files, one at a time. */
export async function* entriesOf(
  file: string,
  wanted: (name: string) => boolean,
): AsyncGenerator<[name: string, text: string]> {
  const countRead = limitOn(file, READ);
  for await (const { name, size, bytes } of filesInArchive(file, wanted)) {
    countRead(size);
    checkSize(`${file}/${name}`, size);
    yield [name, await textOf(bytes, name)];
  }
}
