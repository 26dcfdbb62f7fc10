// A log that has been read. Entries are parsed only when they are looked at, so a question costs what it finds.
import { stripVTControlCharacters } from 'node:util';
import type { LogName, LogTail } from '../../kube/logs.ts';
import { continuesEntry, type Entry, parseEntry } from './entry.ts';
import { indexWords, type WordIndex } from './word-index.ts';

const NEWLINE = 0x0a;
const ESCAPE = 0x1b;
/** A longer stack trace is taken as several entries. */
const MAX_ENTRY_LINES = 300;
const MAX_ENTRY_BYTES = 64 * 1024;
const LONG_ENTRY_BYTES = 4096;
/** Only this many of the oldest entries are tried for a time. */
const MAX_UNTIMED = 50;

/** An entry, and its offsets in the log. */
export interface Placed extends Entry {
  readonly start: number;
  readonly end: number;
}

export class Log {
  readonly name: LogName;
  /** Older lines were left out. */
  readonly cut: boolean;
  readonly #bytes: Buffer;
  readonly #now: number;
  readonly #linesWith: WordIndex;
  /** By line. A long entry may name many objects, and is then asked for by each. */
  readonly #longEntries = new Map<number, Placed>();

  constructor(name: LogName, { bytes, cut }: LogTail, now: number) {
    this.name = name;
    this.cut = cut;
    // A colour code would join the word after it.
    this.#bytes = bytes.includes(ESCAPE) ? withoutEscapes(bytes) : bytes;
    this.#now = now;
    this.#linesWith = indexWords(this.#bytes);
  }

  get size(): number {
    return this.#bytes.length;
  }

  /** The time of the oldest line that has one. */
  get startsAt(): number | undefined {
    let entry = this.#entryAt(0);
    for (let tried = 1; entry && entry.at === undefined && tried < MAX_UNTIMED; tried++) entry = this.after(entry);
    return entry?.at;
  }

  /** The entries that contain this text, newest first. */
  *containing(text: string): Generator<Placed> {
    let newer = this.size;
    for (const line of this.#linesWith(text)) {
      const entry = line < newer ? this.#entryAt(line) : undefined;
      if (entry) yield entry;
      newer = Math.min(newer, entry?.start ?? newer);
    }
  }

  /** At most this many entries from before an offset, newest first. */
  before(offset: number, most: number): Placed[] {
    const entries: Placed[] = [];
    for (let end = offset; end > 0 && entries.length < most; end = entries.at(-1)?.start ?? 0)
      entries.push(this.#entryAt(this.#lineBefore(end)) as Placed);
    return entries;
  }

  after({ end }: Placed): Placed | undefined {
    return this.#entryAt(end);
  }

  #lineBefore(line: number): number {
    return line < 2 ? 0 : this.#bytes.lastIndexOf(NEWLINE, line - 2) + 1;
  }

  #textAt(line: number): string {
    return this.#bytes.toString('utf8', line, this.#bytes.indexOf(NEWLINE, line));
  }

  /** The entry that a line is part of. */
  #entryAt(line: number): Placed | undefined {
    if (line >= this.size || this.#longEntries.has(line)) return this.#longEntries.get(line);
    const lines = [this.#textAt(line)];
    let [start, end] = [line, this.#bytes.indexOf(NEWLINE, line) + 1];
    const hasRoom = (): boolean => lines.length < MAX_ENTRY_LINES && end - start < MAX_ENTRY_BYTES;
    while (start > 0 && hasRoom() && continuesEntry(lines[0] as string)) {
      start = this.#lineBefore(start);
      lines.unshift(this.#textAt(start));
    }
    while (end < this.size && hasRoom() && continuesEntry(this.#textAt(end))) {
      lines.push(this.#textAt(end));
      end = this.#bytes.indexOf(NEWLINE, end) + 1;
    }
    const entry = { ...parseEntry(lines, this.#now), start, end };
    if (end - start > LONG_ENTRY_BYTES) this.#longEntries.set(line, entry);
    return entry;
  }
}

/** In place and a line at a time, so that a code that never ends takes no other line with it. */
function withoutEscapes(bytes: Buffer): Buffer {
  let length = 0;
  for (let line = 0, end = 0; line < bytes.length; line = end + 1) {
    end = bytes.indexOf(NEWLINE, line);
    // Each byte is one character in latin1. Node would also take the byte 0x9b of a UTF-8 character for a code.
    const text = bytes.toString('latin1', line, end).replace(/(?![\x80-\x9f])\p{Cc}[ -~]+/gu, stripVTControlCharacters);
    length += bytes.write(`${text}\n`, length, 'latin1');
  }
  return bytes.subarray(0, length);
}
