import { type SourceObject, visitObjects } from '../../files/objects.ts';
import { sourcesIn } from '../../files/sources.ts';
import { labelOf } from '../../files/text.ts';
import { refuseUnreadableTimes } from '../../files/times.ts';
import { UserError } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';
import { plural } from '../../util/text.ts';
import { DumpContents } from './contents.ts';
import { inferKind } from './kindless.ts';

const MAX_WARNINGS = 20;

interface FileContents {
  readonly lists: Record<string, unknown>[];
  readonly objects: SourceObject[];
  /** Objects whose kind cannot be inferred. */
  readonly kindless: SourceObject[];
}

/** Reads all of a file or none of it, because half a dump would look complete. */
function parse(text: string, file: string): FileContents {
  const found: FileContents = { lists: [], objects: [], kindless: [] };
  visitObjects(text, file, {
    onList: (list) => found.lists.push(list),
    onObject: (object) => found.objects.push(object),
    onKindless: (object) => {
      const kind = inferKind(object.value, file);
      if (kind) found.objects.push({ ...object, value: { ...object.value, kind } });
      else if (Reflect.get(Object(object.value.metadata), 'name')) found.kindless.push(object);
    },
  });
  return found;
}

const isDeleted = ({ value: { metadata } }: SourceObject): boolean =>
  isRecord(metadata) && Boolean(metadata.deletionTimestamp);

class DumpReader {
  readonly contents = new DumpContents();
  readonly warnings: string[] = [];
  /** Warnings about skipped input that may contain Terminating objects. */
  readonly riskySkips: string[] = [];
  filesWithObjects = 0;
  sawDeletion = false;

  /** A folder or an archive may hold bad files and other files, but one that was `named` must hold objects. */
  async read(file: string, read: () => Promise<string>, named: boolean): Promise<void> {
    let text = '';
    let found: FileContents;
    try {
      text = await read();
      found = parse(text, file);
    } catch (error) {
      if (named || !(error instanceof UserError)) throw error;
      const mayHoldPods = /(^|[\\/])pods([\\/][^\\/]+|\.\w+)$/.test(file) || /deletionTimestamp|containers/.test(text);
      return this.#skip('a file', error.message, mayHoldPods);
    }
    const { lists, objects } = found;
    this.#noteGaps(found, text, labelOf(file), named);
    for (const list of lists) this.contents.addList(list, labelOf(file));
    for (const object of objects) {
      const mistyped = refuseUnreadableTimes(object);
      if (mistyped) this.#skip('a field', mistyped, false);
      this.contents.add(object.value);
    }
    this.sawDeletion ||= objects.some(isDeleted);
    if (lists.length + objects.length > 0) this.filesWithObjects++;
  }

  #noteGaps({ lists, objects, kindless }: FileContents, text: string, label: string, named: boolean): void {
    if (kindless[0]) {
      const problem = `${label}:${kindless[0].lineOf([])}: the object has no "kind".`;
      if (named && objects.length === 0) throw new UserError(problem);
      this.#skip(plural(kindless.length, 'object'), problem, kindless.some(isDeleted));
    } else if (lists.length + objects.length === 0) {
      if (named) throw new UserError(`${label} is empty, or contains no Kubernetes object.`);
      if (text.includes('deletionTimestamp'))
        this.#skip('a file', `${label} mentions a deletionTimestamp, but contains no Kubernetes object or List.`, true);
    }
  }

  #skip(what: string, problem: string, mayBeTerminating: boolean): void {
    // These come first, so that a long list is not cut before them.
    (mayBeTerminating ? this.riskySkips : this.warnings).push(`skipped ${what}: ${problem}`);
  }
}

/** Reads files, folders and archives. `warn` is told what was skipped. */
export async function readDump(paths: readonly string[], warn: (line: string) => void): Promise<DumpContents> {
  const reader = new DumpReader();
  const onPacked = (file: string): void => {
    reader.warnings.push(`skipped a file: ${file} is an archive. Unpack it, or pass it directly if it is tar or gzip.`);
  };
  try {
    for (const path of paths)
      for await (const { file, read } of sourcesIn(path, { onPacked })) await reader.read(file, read, file === path);
  } finally {
    const lines = [...reader.riskySkips, ...reader.warnings];
    for (const line of lines.slice(0, MAX_WARNINGS)) warn(line);
    if (lines.length > MAX_WARNINGS) warn(`and ${plural(lines.length - MAX_WARNINGS, 'more warning')}`);
  }
  if (reader.filesWithObjects === 0) throw new UserError(`${paths[0]} is empty, or contains no Kubernetes object.`);
  // Otherwise the answer would be that all is well.
  if (reader.riskySkips.length > 0 && !reader.sawDeletion)
    throw new UserError('the skipped files may contain Terminating objects. Fix them, or pass only the other files.');
  return reader.contents;
}
