// Keeps the end of a log of any size, in a fixed amount of memory.
import { noteSpent } from '../../files/spent-bytes.ts';
import { MEBIBYTE } from '../../files/text.ts';
import type { LogTail } from '../../kube/logs.ts';

export const TAIL_BYTES = 4 * MEBIBYTE;
const LONGEST_LINE = 16 * 1024;
/** The oldest lines are dropped this many bytes at a time. */
const SLACK = MEBIBYTE;
const NEWLINE = 0x0a;
const EQUALS = 0x3d;
/** `kubectl cluster-info dump` puts each container's log between two such lines. */
export const SECTION = /==== (START|END) logs for container (\S+) of pod ([^\s/]+)\/(\S+) ====/;

/** Windows PowerShell's `>` saves a log as UTF-16. */
async function* inUtf8(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  let decoder: InstanceType<typeof TextDecoder> | false | undefined;
  for await (const chunk of chunks) {
    const mark = chunk.toString('hex', 0, 2);
    decoder ??= /fffe|feff/.test(mark) && new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-16be');
    yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk;
  }
}

/** A long line loses its end. With `container`, only that section of a `cluster-info dump` is kept. */
export async function tailOf(chunks: AsyncIterable<Buffer> | Iterable<Buffer>, container?: string): Promise<LogTail> {
  // Its pages take no memory until they are written.
  const kept = Buffer.allocUnsafeSlow(TAIL_BYTES + SLACK + LONGEST_LINE + 1);
  let [lineStart, end, cut, isWanted] = [0, 0, false, container === undefined];

  function endLine(): void {
    const mayBeMarker = container !== undefined && kept.subarray(end - 2, end).includes(EQUALS);
    const marker = mayBeMarker ? SECTION.exec(kept.toString('latin1', lineStart, end)) : null;
    // A log that ends with no newline has the marker on its last line.
    if (marker) end = lineStart + marker.index;
    if (isWanted && end > lineStart) kept[end++] = NEWLINE;
    else end = lineStart;
    if (marker) isWanted = marker[1] === 'START' && marker[2] === container;
    if (end > TAIL_BYTES + SLACK) {
      const from = kept.indexOf(NEWLINE, end - TAIL_BYTES) + 1;
      kept.copyWithin(0, from, end);
      [end, cut] = [end - from, true];
    }
    lineStart = end;
  }

  for await (const chunk of inUtf8(chunks)) {
    noteSpent(chunk);
    for (let from = 0; from < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, from);
      const to = newline < 0 ? chunk.length : newline;
      end += chunk.copy(kept, end, from, Math.min(to, from + LONGEST_LINE - (end - lineStart)));
      if (newline >= 0) endLine();
      from = to + 1;
    }
  }
  endLine();
  return { bytes: end < SLACK ? Buffer.from(kept.subarray(0, end)) : kept.subarray(0, end), cut };
}
