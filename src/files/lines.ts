import { pipeline } from 'node:stream';
import { DecodeStream } from 'encoding-sniffer';
import { bytesOf, cannotRead, labelOf, MEBIBYTE, refuseBinary } from './text.ts';

const MAX_LINE_LENGTH = MEBIBYTE;

/** Calls `onLine` for each non-empty line. A very long line is cut, whereas node:readline would buffer all of it. */
export async function splitLines(
  bytes: AsyncIterable<Buffer>,
  label: string,
  onLine: (line: string) => void,
): Promise<void> {
  let open: string | undefined;
  for await (const text of pipeline(bytes, new DecodeStream({ transportLayerEncodingLabel: 'utf-8' }), () => {})) {
    const lines: string[] = text.split(/[\r\n]/);
    // Only the first line must be text: rotation and crashes leave runs of NULs in a good log.
    if (open === undefined) refuseBinary(lines[0]?.replace(/^\0+/, '') ?? '', label);
    open ??= '';
    lines[0] = open.length < MAX_LINE_LENGTH ? open + lines[0] : open;
    open = lines.pop() ?? '';
    for (const line of lines) if (line) onLine(line);
  }
  if (open) onLine(open);
}

/** Streams a file of any size or, for `-`, standard input. */
export async function readLines(file: string, onLine: (line: string) => void): Promise<void> {
  await splitLines(bytesOf(file), labelOf(file), onLine).catch((error: unknown) => {
    throw cannotRead(file, error);
  });
}
