import type { TextDecoder } from 'node:util';
import { bytesOf, cannotRead, decoderFor, labelOf, MEBIBYTE } from './text.ts';

const MAX_LINE_LENGTH = MEBIBYTE;

/** Decodes bytes as they come, however they are cut up. */
async function* textOf(chunks: AsyncIterable<Buffer>, label: string): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  let head = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (decoder) {
      yield decoder.decode(chunk, { stream: true });
      continue;
    }
    head = Buffer.concat([head, chunk]);
    if (head.length < 2) continue;
    decoder = decoderFor(head, label);
    yield decoder.decode(head, { stream: true });
  }
  yield decoder ? decoder.decode() : head.toString();
}

/** Calls `onLine` for each line that is not empty, holding one at a time. A very long line is cut short. */
export async function splitLines(
  chunks: AsyncIterable<Buffer>,
  label: string,
  onLine: (line: string) => void,
): Promise<void> {
  let open = '';
  for await (const text of textOf(chunks, label)) {
    const lines = text.split(/[\r\n]/);
    lines[0] = open.length < MAX_LINE_LENGTH ? open + lines[0] : open;
    open = lines.pop() ?? '';
    for (const line of lines) if (line) onLine(line);
  }
  if (open) onLine(open);
}

/** Streams a file of any size or, for `-`, standard input. */
export async function readLines(file: string, onLine: (line: string) => void): Promise<void> {
  try {
    await splitLines(bytesOf(file), labelOf(file), onLine);
  } catch (error) {
    throw cannotRead(file, error);
  }
}
