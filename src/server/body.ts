import type { Readable } from 'node:stream';
import { MEBIBYTE } from '../files/text.ts';
import { messageOf } from '../model/errors.ts';
import { SECOND } from '../model/time.ts';

/** The API server accepts 3 MiB, stores 1.5 MiB, and its JSON escaping can swell both six times. */
const MAX_BODY_BYTES = 32 * MEBIBYTE;
/** The API server's own limit. */
const MAX_DEPTH = 10_000;
/** More values than fit in two objects of a legal size. Parsed, each can take twenty times its bytes. */
const MAX_VALUES = 1_600_000;
/** Bodies up to this size never wait for one another. */
const SMALL_BYTES = 256 * 1024;
const LARGE_BYTES_AT_ONCE = 40 * MEBIBYTE;
const MOST_WAITING = 64;
const UPLOAD_TIMEOUT = 5 * SECOND;

class RefusedBody extends Error {
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
const NESTING = new Int8Array(256);
for (const open of [0x5b, 0x7b]) [NESTING[open], NESTING[open + 2]] = [1, -1];

/** Refuses, before parsing, what would take far more memory parsed than it does as text. */
function checkStructure(bytes: Buffer): void {
  let [depth, values] = [0, 0];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) at += Number(bytes[at] === BACKSLASH);
      continue;
    }
    depth += NESTING[byte] as number;
    values += Number(byte === COMMA || NESTING[byte] === 1);
    if (depth > MAX_DEPTH) throw new RefusedBody(400, `the body is nested more than ${MAX_DEPTH} levels deep`);
    if (values > MAX_VALUES) throw new RefusedBody(413, `the body holds more than ${MAX_VALUES} values`);
  }
}

function parse(bytes: Buffer): unknown {
  if (bytes.length > MAX_DEPTH) checkStructure(bytes);
  try {
    // JSON.parse makes `__proto__` an ordinary key, which is what it is in a legal object.
    return JSON.parse(bytes.toString());
  } catch (error) {
    // The parser's own message quotes the body.
    const position = /at position \d+/.exec(messageOf(error))?.[0];
    throw new RefusedBody(
      400,
      bytes.length === 0 ? 'the body is empty' : `the body is not valid JSON${position ? ` ${position}` : ''}`,
    );
  }
}

function tooLarge(): RefusedBody {
  return new RefusedBody(413, `the body is over the limit of ${MAX_BODY_BYTES / MEBIBYTE} MiB`);
}

interface Turn {
  readonly bytes: number;
  readonly start: () => void;
}

type Done = (error: Error | null, body?: unknown) => void;

/** Reads JSON bodies within a fixed amount of memory: large ones take turns, and are not read until theirs comes. */
export class BodyReader {
  readonly #waiting = new Set<Turn>();
  readonly #reading = new Set<Turn>();

  read(stream: Readable, contentLength: string | undefined, done: Done): void {
    const declared = Number(contentLength ?? Number.NaN);
    if (declared > MAX_BODY_BYTES) {
      done(tooLarge());
      return;
    }
    let chunks: Buffer[] | undefined = [];
    let size = 0;
    let turn: Turn | undefined;
    const timer = setTimeout(
      () => finish(new RefusedBody(408, `the body did not arrive within ${UPLOAD_TIMEOUT / SECOND} seconds`)),
      UPLOAD_TIMEOUT,
    );

    const finish = (failure?: Error): void => {
      if (!chunks) return;
      const received = chunks;
      chunks = undefined;
      clearTimeout(timer);
      if (failure) stream.pause();
      let body: unknown;
      let error = failure ?? null;
      try {
        if (!error) body = parse(received.length === 1 ? (received[0] as Buffer) : Buffer.concat(received));
      } catch (refusal) {
        error = refusal as Error;
      }
      if (turn) this.#leave(turn);
      done(error, body);
    };

    const queue = (): void => {
      if (this.#waiting.size >= MOST_WAITING) {
        finish(new RefusedBody(429, 'too many large reviews at once'));
        return;
      }
      stream.pause();
      const start = (): void => {
        timer.refresh();
        stream.resume();
      };
      turn = { bytes: declared || MAX_BODY_BYTES, start };
      this.#waiting.add(turn);
      this.#admit();
    };

    stream.on('data', (chunk: Buffer) => {
      chunks?.push(chunk);
      size += chunk.length;
      if (size > MAX_BODY_BYTES) finish(tooLarge());
      else if (size > SMALL_BYTES && !turn && chunks) queue();
    });
    stream.on('end', () => finish());
    stream.on('error', () => finish(new RefusedBody(400, 'the upload broke off')));
  }

  #leave(turn: Turn): void {
    this.#waiting.delete(turn);
    this.#reading.delete(turn);
    this.#admit();
  }

  #admit(): void {
    for (const turn of this.#waiting) {
      if ([...this.#reading].reduce((total, { bytes }) => total + bytes, turn.bytes) > LARGE_BYTES_AT_ONCE) continue;
      this.#waiting.delete(turn);
      this.#reading.add(turn);
      turn.start();
    }
  }
}
