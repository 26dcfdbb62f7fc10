// Collects in a child process. A read that hangs in this one would take a thread for good, and even block its exit.
import { type ChildProcess, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { ReportStatus } from '../kube/nodes/node-report.ts';
import { systemClock } from '../util/clock.ts';
import { messageOf } from '../util/errors.ts';
import type { ChildRequest } from './child.ts';
import type { Selection } from './collect.ts';
import { label } from './host.ts';

const CHILD = fileURLToPath(new URL('child.js', import.meta.url));
/** Children that SIGKILL has not ended. With this many, no more are started. */
const MAX_UNKILLABLE = 3;
/** Shares of the timeout: for one read, and of what is left, for all of a child's reads. */
const READ_SHARE = 1 / 8;
const BUDGET_SHARE = 0.6;

type Attempt = { readonly status: ReportStatus } | { readonly hungOn: string } | { readonly error: string };

/** A second hang in one process is most likely a lock on all its files. */
function toSkip(path: string, earlier: readonly string[]): string {
  const folder = /^proc\/\d+(?=\/)/.exec(path)?.[0];
  return folder && earlier.some((hung) => hung.startsWith(`${folder}/`)) ? folder : path;
}

export class Collector {
  readonly #root: string;
  readonly #timeout: number;
  readonly #children = new Set<ChildProcess>();

  constructor(root: string, timeout: number) {
    this.#root = root;
    this.#timeout = timeout;
  }

  /** Answers within the timeout. After a read that hangs it starts again without that file, and says so in a gap. */
  async collect(selection: Selection): Promise<ReportStatus> {
    const deadline = systemClock.monotonic() + this.#timeout;
    const skip: string[] = [];
    const hung = (): NonNullable<ReportStatus['gaps']> =>
      skip.map((path) => ({ code: 'hung', detail: label(`a read of /${path} hung`) }));
    const nothing = (detail: string): ReportStatus => ({ gaps: [...hung(), { code: 'limit', detail }] });
    while (this.#children.size < MAX_UNKILLABLE) {
      const left = deadline - systemClock.monotonic();
      if (left <= 0) return nothing('time ran out, and nothing was collected');
      const attempt = await this.#attempt({ ...selection, root: this.#root, skip, budget: left * BUDGET_SHARE }, left);
      if ('error' in attempt) return nothing(label(`nothing was collected: ${attempt.error}`));
      if ('status' in attempt) return { ...attempt.status, gaps: [...hung(), ...(attempt.status.gaps ?? [])] };
      skip.push(toSkip(attempt.hungOn, skip));
    }
    return nothing('earlier collectors cannot be killed, so no new one was started');
  }

  stop(): void {
    for (const child of this.#children) child.kill('SIGKILL');
  }

  #attempt(request: ChildRequest, timeout: number): Promise<Attempt> {
    const child = spawn(process.execPath, [CHILD], { stdio: ['pipe', 'ignore', 'ignore', 'pipe'] });
    const output = child.stdio[3] as Readable;
    this.#children.add(child);
    child.on('close', () => this.#children.delete(child));
    child.stdin?.on('error', () => undefined).end(JSON.stringify(request));
    let stall: NodeJS.Timeout;
    return new Promise<Attempt>((resolve) => {
      let last: string | undefined;
      stall = setTimeout(
        () => last?.startsWith('"') && resolve({ hungOn: JSON.parse(last) }),
        this.#timeout * READ_SHARE,
      );
      setTimeout(resolve, timeout, { error: 'time ran out' }).unref();
      createInterface({ input: output }).on('line', (line) => {
        last = line;
        stall.refresh();
      });
      child.on('error', (error) => resolve({ error: messageOf(error) }));
      child.on('close', (code, signal) =>
        resolve(code === 0 && last ? { status: JSON.parse(last) } : { error: `it ended with ${signal ?? code}` }),
      );
    }).finally(() => {
      clearTimeout(stall);
      child.kill('SIGKILL');
      output.destroy();
      child.unref();
    });
  }
}
