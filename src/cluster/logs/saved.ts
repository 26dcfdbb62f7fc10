// The container logs in support bundles. Only their names are noted at first, and a log is read when it is asked for.
import { createReadStream, lstatSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { filesInArchive } from '../../files/archive.ts';
import type { OtherFile } from '../../files/sources.ts';
import { cannotRead } from '../../files/text.ts';
import { type LogName, type LogSource, type LogTail, logKey } from '../../kube/logs.ts';
import { type Found, failed, found, omitted, type Unknown } from '../../kube/view.ts';
import { SECTION, TAIL_BYTES, tailOf } from './tail.ts';

/** Each gives the namespace, the pod, the container, and whether it is the previous instance. */
const LAYOUTS = [
  // troubleshoot.sh
  /(?:^|\/)pods\/logs\/([^/]+)\/([^/]+)\/([^/]+?)(-previous)?\.log$/,
  // must-gather
  /(?:^|\/)namespaces\/([^/]+)\/pods\/([^/]+)\/([^/]+)\/\3\/logs\/(?:current|(previous))(?:\.insecure)?\.log$/,
  // kubectl cluster-info dump, which has all of a pod's containers in one file
  /(?:^|\/)([^/]+)\/([^/]+)\/logs\.txt$/,
];
const EVERY_CONTAINER = '';

type Reader = (container: string | undefined) => Promise<LogTail>;

async function fromFile(file: string, container: string | undefined): Promise<LogTail> {
  const stats = lstatSync(file);
  // A link or a pipe in somebody else's bundle could lead anywhere.
  if (!stats.isFile()) throw new Error('it is not a regular file');
  const start = container === undefined ? Math.max(0, stats.size - 3 * TAIL_BYTES) : 0;
  const { bytes, cut } = await tailOf(createReadStream(file, { start }), container);
  return start > 0 ? { bytes: bytes.subarray(bytes.indexOf('\n') + 1), cut: true } : { bytes, cut };
}

interface Wish {
  readonly entry: string;
  readonly container: string | undefined;
  resolve(tail: Promise<LogTail>): void;
}

/** An archive can only be read from its start, so one pass serves all the logs that are wanted by then. */
function archiveReader(archive: string): (entry: string) => Reader {
  let wishes: Wish[] = [];
  let passes = Promise.resolve();

  async function pass(): Promise<void> {
    await nextTurn();
    const open = new Map<string, Wish>();
    // Each section of one file takes a pass of its own.
    wishes = wishes.filter((wish) => open.has(wish.entry) || !open.set(wish.entry, wish));
    let failure: unknown = new Error('the archive has changed');
    try {
      for await (const { name, bytes } of open.size > 0 ? filesInArchive(archive, (each) => open.has(each)) : []) {
        const tail = await tailOf(bytes, open.get(name)?.container);
        open.get(name)?.resolve(Promise.resolve(tail));
        open.delete(name);
        if (open.size === 0) return;
      }
    } catch (error) {
      failure = error;
    }
    for (const { resolve } of open.values()) resolve(Promise.reject(failure));
  }

  return (entry) => (container) =>
    new Promise((resolve) => {
      wishes.push({ entry, container, resolve });
      passes = passes.then(pass);
    });
}

export class SavedLogs implements LogSource {
  readonly saved: LogName[] = [];
  readonly #readers = new Map<string, { readonly file: string; readonly read: Reader }>();
  readonly #archives = new Map<string, (entry: string) => Reader>();

  /** Takes any file of a folder or an archive, and keeps it if its path is that of a log. */
  addFile({ file, archive }: OtherFile): void {
    const path = file.replaceAll('\\', '/');
    const [, namespace, pod = '', container = EVERY_CONTAINER, previous] =
      LAYOUTS.map((layout) => layout.exec(path)).find(Boolean) ?? [];
    if (!namespace) return;
    if (archive && !this.#archives.has(archive)) this.#archives.set(archive, archiveReader(archive));
    const packed = archive && this.#archives.get(archive)?.(file.slice(archive.length + 1));
    const log = { namespace, pod, container, previous: Boolean(previous) };
    this.#add(log, file, packed || ((section) => fromFile(file, section)));
  }

  /** Takes the text of a file of objects. `kubectl cluster-info dump` prints logs between its lists. */
  addText(text: string, file: string): void {
    let start = 0;
    for (const { 0: marker, 1: edge, 2: container = '', 3: namespace = '', 4: pod = '', index } of text.matchAll(
      new RegExp(SECTION, 'g'),
    )) {
      const from = Math.max(start, index - 3 * TAIL_BYTES);
      const read = (): Promise<LogTail> => tailOf([Buffer.from(text.slice(from, index))]);
      if (edge === 'END') this.#add({ namespace, pod, container, previous: false }, file, read);
      start = index + marker.length;
    }
  }

  async read(log: LogName): Promise<Found<LogTail> | Unknown> {
    const own = this.#readers.get(logKey(log));
    const reader = own ?? this.#readers.get(logKey({ ...log, container: EVERY_CONTAINER }));
    if (!reader) return omitted('not in the file');
    try {
      return found(await reader.read(own ? undefined : log.container));
    } catch (error) {
      return failed(cannotRead(reader.file, error).message);
    }
  }

  #add(log: LogName, file: string, read: Reader): void {
    // must-gather writes its `.insecure.log` only where the usual read failed, and leaves the usual file empty.
    if (!this.#readers.has(logKey(log))) this.saved.push(log);
    else if (!file.endsWith('.insecure.log')) return;
    this.#readers.set(logKey(log), { file, read });
  }
}
