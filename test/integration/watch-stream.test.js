import fc from 'fast-check';
import t from 'tap';
import { WatchStreamError, watchEvents } from '#src/cluster/client/watch-stream.js';

const RUNS = { seed: 7, numRuns: 300 };

const event = fc.record({
  type: fc.constantFrom('ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR'),
  object: fc.dictionary(fc.string({ unit: 'binary' }), fc.jsonValue({ stringUnit: 'binary', maxDepth: 2 }), {
    maxKeys: 3,
  }),
});
const events = fc.array(event, { maxLength: 6 });
const sizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });

const encode = (list) => Buffer.from(list.map((each) => `${JSON.stringify(each)}\n`).join(''));

async function* chunked(bytes, lengths) {
  for (let [at, turn] = [0, 0]; at < bytes.length; turn++) {
    const end = at + lengths[turn % lengths.length];
    yield bytes.subarray(at, end);
    at = end;
  }
}

async function parse(chunks, longest) {
  const seen = [];
  try {
    for await (const each of watchEvents(chunks, longest)) seen.push(each);
    return { seen };
  } catch (error) {
    return { seen, error };
  }
}

const holds = (name, ...property) => t.test(name, (t) => t.resolves(fc.assert(fc.asyncProperty(...property), RUNS)));

holds('events survive any split into chunks, even inside a character', events, sizes, async (list, lengths) => {
  const { seen, error } = await parse(chunked(encode(list), lengths));
  return !error && encode(seen).equals(encode(list));
});

holds(
  'a stream that is cut off gives its whole lines, and no more',
  events,
  sizes,
  fc.nat(),
  async (list, lengths, at) => {
    const bytes = encode(list).subarray(0, at % (encode(list).length + 1));
    const { seen, error } = await parse(chunked(bytes, lengths));
    return !error && encode(seen).equals(bytes.subarray(0, bytes.lastIndexOf('\n') + 1));
  },
);

const notAnEvent = fc.oneof(
  fc.uint8Array().map((bytes) => Buffer.from([0x3c, ...bytes.filter((byte) => byte !== 0x0a)])),
  fc.json().map((text) => Buffer.from(text)),
  event.map((each) => Buffer.from(JSON.stringify(each).slice(0, -1))),
  event.map((each) => Buffer.from(JSON.stringify({ ...each, type: 'RENAMED' }))),
  event.map((each) => Buffer.from(JSON.stringify({ ...each, object: [each.object] }))),
);

holds(
  'a line that is no event stops the stream there, and is never skipped',
  events,
  notAnEvent,
  sizes,
  async (list, junk, lengths) => {
    const { seen, error } = await parse(
      chunked(Buffer.concat([encode(list), junk, Buffer.from('\n'), encode(list)]), lengths),
    );
    return error instanceof WatchStreamError && encode(seen).equals(encode(list));
  },
);

t.test('a line without end is refused once it passes the limit', async (t) => {
  let sent = 0;
  async function* endless() {
    for (; sent < 1000; sent++) yield Buffer.alloc(100, 'x');
  }
  t.match((await parse(endless(), 1000)).error, { message: /over 1000 bytes/ });
  t.equal(sent, 10);
});

t.test('the limit is for one line, and blank lines are ignored', async (t) => {
  const line = '{"type":"ADDED","object":{}}\r\n\n';
  t.match(await parse(chunked(Buffer.from(line.repeat(50)), [7]), 40), { seen: { length: 50 }, error: undefined });
});
