import type { Http2SecureServer } from 'node:http2';
import type { FastifyInstance } from 'fastify';
import { MEBIBYTE } from '../files/text.ts';
import { messageOf } from '../util/errors.ts';
import { SECOND } from '../util/time.ts';
import { ByteBudget } from './byte-budget.ts';

/** The API server accepts 3 MiB, stores 1.5 MiB, and its JSON escaping can swell both six times. */
export const MAX_BODY_BYTES = 32 * MEBIBYTE;
/** The API server's own limit. */
const MAX_DEPTH = 10_000;
/** More values than fit in two objects of a legal size. Parsed, each can take twenty times its bytes. */
const MAX_VALUES = 1_600_000;
/** Bodies up to this size never wait for one another. */
const SMALL_BYTES = 256 * 1024;
const UPLOAD_SECONDS = 5;

/** fastify answers with an error's `statusCode`. */
function refusal(statusCode: number, message: string): Error {
  return Object.assign(new Error(message), { statusCode });
}

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
/** How each byte changes the depth. In ASCII, `]` and `}` come two after `[` and `{`. */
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
    if (depth > MAX_DEPTH) throw refusal(400, `the body is nested more than ${MAX_DEPTH} levels deep`);
    if (values > MAX_VALUES) throw refusal(413, `the body has more than ${MAX_VALUES} values`);
  }
}

function parse(bytes: Buffer): unknown {
  if (bytes.length > MAX_DEPTH) checkStructure(bytes);
  try {
    // JSON.parse makes `__proto__` an ordinary key, which is what it is in a legal object.
    return JSON.parse(bytes.toString());
  } catch (error) {
    if (bytes.length === 0) throw refusal(400, 'the body is empty');
    // The parser's own message quotes the body, so only its position is passed on.
    throw refusal(400, `the body is not valid JSON${/ at position \d+/.exec(messageOf(error))?.[0] ?? ''}`);
  }
}

let reading: Promise<void> | undefined;

/**
 * Waits until every connection that has data now has been read. The reviews are then parsed together, judged together
 * and answered together, so that the code of each step stays in the CPU's caches. A lone review goes on at once.
 */
function othersRead(): Promise<void> {
  reading ??= new Promise((resolve) => {
    setImmediate(() => {
      reading = undefined;
      resolve();
    });
  });
  return reading;
}

/** Limits the memory and time that reading JSON bodies takes. A large body waits for its turn. */
export function limitBodies(app: FastifyInstance<Http2SecureServer>): void {
  const budget = new ByteBudget();
  const timers = new WeakMap<object, NodeJS.Timeout>();
  app.addHook('preParsing', (request, reply, _payload, done) => {
    const late = (): void => void reply.send(refusal(408, `the body did not arrive within ${UPLOAD_SECONDS} seconds`));
    const timer = setTimeout(late, UPLOAD_SECONDS * SECOND);
    timers.set(request, timer);
    const bytes = Number(request.headers['content-length'] ?? MAX_BODY_BYTES);
    const start = (): void => {
      timer.refresh();
      done();
    };
    const turn = bytes > SMALL_BYTES && bytes <= MAX_BODY_BYTES ? { bytes, start } : undefined;
    reply.raw.once('close', () => {
      clearTimeout(timer);
      if (turn) budget.leave(turn);
    });
    if (!turn) done();
    else if (!budget.join(turn)) done(refusal(429, 'too many large reviews at once'));
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    'application/json',
    { parseAs: 'buffer', bodyLimit: MAX_BODY_BYTES },
    async (request: object, bytes: Buffer) => {
      clearTimeout(timers.get(request));
      if (bytes.length <= SMALL_BYTES) await othersRead();
      return parse(bytes);
    },
  );
}
