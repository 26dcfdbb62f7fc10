// Every read of the machine. It never calls stat() or follows a link: on dead storage either can hang forever.
import { closeSync, constants, openSync, readdirSync, readlinkSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { GapCode } from '../kube/nodes/node-report.ts';
import { systemClock } from '../util/clock.ts';
import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const BUFFER = Buffer.allocUnsafe(MAX_FILE_BYTES);

/** Why a read gave nothing. A process or a cgroup can be `gone` at any moment, and that is no fault. */
export type Failure = 'gone' | 'denied' | 'failed';

export interface HostOptions {
  /** The folder that holds `proc` and `sys`. */
  readonly root: string;
  /** Files and folders on which an earlier attempt hung. */
  readonly skip: readonly string[];
  /** Milliseconds after which every read fails, so that what was learnt by then is still reported. */
  readonly budget: number;
  readonly beforeRead: (path: string) => void;
}

function failureOf(error: unknown): Failure {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT' || code === 'ESRCH') return 'gone';
  return code === 'EACCES' || code === 'EPERM' ? 'denied' : 'failed';
}

/** Files under /proc have no size, so one is read until it ends or passes the limit. */
function readUpTo(file: string, limit: number): string {
  const fd = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    let length = 0;
    for (let read = 1; read > 0; length += read) read = readSync(fd, BUFFER, length, limit - length, null);
    return BUFFER.toString('utf8', 0, length);
  } finally {
    closeSync(fd);
  }
}

/** Masks and shortens text that a process controls. */
export function label(text: string, length = 300): string {
  return sanitize(mask(text)).slice(0, length);
}

/** Each read gives undefined if it fails, and `failure` then says why. */
export class Host {
  failure: Failure | undefined;
  readonly gaps = new Map<GapCode, string>();
  readonly #options: HostOptions;
  readonly #deadline: number;

  constructor(options: HostOptions) {
    this.#options = options;
    this.#deadline = systemClock.monotonic() + options.budget;
  }

  /** Notes something that could not be seen. The first of each kind is kept. */
  gap(code: GapCode, detail: string): void {
    if (!this.gaps.has(code)) this.gaps.set(code, label(detail));
  }

  /** A whole file. One that is too long fails, since a part could pass for all of it. */
  text(path: string): string | undefined {
    return this.#read(path, (file) => {
      const text = readUpTo(file, MAX_FILE_BYTES);
      if (Buffer.byteLength(text) < MAX_FILE_BYTES) return text;
      this.gap('limit', `/${path} is over ${MAX_FILE_BYTES / 2 ** 20} MiB, and was not read`);
      throw new RangeError(path);
    });
  }

  firstLine(path: string): string | undefined {
    return this.#read(path, (file) => readUpTo(file, 512).split('\n', 1)[0] ?? '');
  }

  names(path: string): string[] | undefined {
    return this.#read(path, (folder) => readdirSync(folder));
  }

  /** Only for cgroups, where the listing itself gives each entry's type. */
  folders(path: string): string[] | undefined {
    return this.#read(path, (folder) =>
      readdirSync(folder, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? [entry.name] : [])),
    );
  }

  link(path: string): string | undefined {
    return this.#read(path, (file) => readlinkSync(file));
  }

  #read<T>(path: string, read: (file: string) => T): T | undefined {
    const { root, skip, beforeRead } = this.#options;
    this.failure = 'failed';
    if (skip.some((hung) => path === hung || path.startsWith(`${hung}/`))) return undefined;
    if (systemClock.monotonic() > this.#deadline) {
      this.gap('limit', `time ran out before /${path} was read`);
      return undefined;
    }
    beforeRead(path);
    try {
      const value = read(join(root, path));
      this.failure = undefined;
      return value;
    } catch (error) {
      this.failure = failureOf(error);
      return undefined;
    }
  }
}
