// Finds the lines of a log that have a word. It is a hash chain in typed arrays: a Map of every word would take many
// times the size of the log.

const BUCKETS = 2 ** 16;
const NEWLINE = 0x0a;
const BACKSLASH = 0x5c;
const WORD = /[A-Za-z0-9-]+/g;
const IS_WORD_BYTE = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[A-Za-z0-9-]/.test(String.fromCharCode(byte))),
);

/** Calls `visit` with the hash of each word, and the offset of its line. */
function eachWord(bytes: Uint8Array, visit: (hash: number, line: number) => void): void {
  let [hash, line] = [0, 0];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    // The `n` of an escaped newline is no part of the next word.
    if (IS_WORD_BYTE[byte] && bytes[at - 1] !== BACKSLASH) hash = Math.imul(hash ^ byte, 0x01000193) | 1;
    else if (hash !== 0) {
      visit(hash, line);
      hash = 0;
    }
    if (byte === NEWLINE) line = at + 1;
  }
}

/** Gives the offsets of the lines that may have a name, newest first. Some of them will not have it. */
export type WordIndex = (name: string) => Generator<number>;

export function indexWords(bytes: Buffer): WordIndex {
  let count = 1;
  eachWord(bytes, () => count++);
  const [newest, older, lines] = [new Uint32Array(BUCKETS), new Uint32Array(count), new Uint32Array(count)];
  const bucketOf = (hash: number): number => hash >>> 16;
  count = 1;
  eachWord(bytes, (hash, line) => {
    const head = newest[bucketOf(hash)] as number;
    if (head !== 0 && lines[head] === line) return;
    older[count] = head;
    lines[count] = line;
    newest[bucketOf(hash)] = count++;
  });

  return function* (name) {
    const [longest = ''] = (name.match(WORD) ?? []).sort((a, b) => b.length - a.length);
    let next = 0;
    eachWord(Buffer.from(`${longest}\n`), (hash) => {
      next = newest[bucketOf(hash)] as number;
    });
    for (; next !== 0; next = older[next] as number) {
      const line = lines[next] as number;
      // A common word may share the bucket, and this test is much cheaper than parsing the line.
      if (bytes.subarray(line, bytes.indexOf(NEWLINE, line)).includes(name)) yield line;
    }
  };
}
