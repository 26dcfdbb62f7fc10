import { unlessThrown } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';

const NEWLINE = 0x0a;
/** etcd stores at most 1.5 MiB for an object, and JSON escaping can make that six times longer. */
const LONGEST_LINE = 16 * 1024 * 1024;
const TYPES = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR'] as const;

export interface WatchEvent {
  readonly type: (typeof TYPES)[number];
  readonly object: Record<string, unknown>;
}

/** The stream held something that is not a watch event, so a change may have been missed. */
export class WatchStreamError extends Error {}

function parseLine(line: string): WatchEvent {
  const event: WatchEvent | undefined = unlessThrown(() => Object(JSON.parse(line)));
  if (!event) throw new WatchStreamError('the watch sent a line that is not JSON');
  if (TYPES.includes(event.type) && isRecord(event.object)) return event;
  throw new WatchStreamError('the watch sent something that is not an event');
}

/** One event a line. A last line with no newline was cut off, and is dropped: the next watch sends it again. */
export async function* watchEvents(chunks: AsyncIterable<Buffer>, longest = LONGEST_LINE): AsyncGenerator<WatchEvent> {
  let parts: Buffer[] = [];
  let length = 0;
  const keep = (part: Buffer): void => {
    length += part.length;
    if (length > longest) throw new WatchStreamError(`the watch sent a line of over ${longest} bytes`);
    parts.push(part);
  };
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      keep(chunk.subarray(start, end));
      const line = Buffer.concat(parts).toString();
      [parts, length, start] = [[], 0, end + 1];
      if (line.trim()) yield parseLine(line);
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  }
}
