import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../model/backoff.ts';
import { messageOf } from '../model/errors.ts';
import { type Kind, type KubeObject, readObject } from '../model/kinds.ts';
import type { Logger } from '../model/logger.ts';
import { SECOND } from '../model/time.ts';
import { type Api, ApiError, statusOf } from './api.ts';
import { pagesOf } from './pages.ts';
import { metadataOnly, pathOf } from './paths.ts';
import { type WatchEvent, WatchStreamError, watchEvents } from './watch-stream.ts';

/** A page is the most that healthy objects ever cost in memory. */
const PAGE_SIZE = 250;
const IDLE_TIMEOUT = 150 * SECOND;
/**
 * A kind in which nothing changes may get no bookmark either. So the server is asked to end each watch within this share
 * of the idle timeout, and its doing so is the sign of life.
 */
const WATCH_SHARE = 0.5;
const FIRST_PAUSE = SECOND / 2;
const LONGEST_PAUSE = 15 * SECOND;

/** One terminating object. It keeps its identity for as long as the object exists, across relists. */
export interface Tracked {
  readonly kind: Kind;
  readonly uid: string;
  /** Only its metadata, as last seen. */
  object: KubeObject;
}

/** The watch cannot go on from where it was. */
function needsRelist(error: unknown): boolean {
  // A version that is too large means that etcd was restored from a backup.
  return error instanceof WatchStreamError || statusOf(error) === 410 || /too large resource/i.test(messageOf(error));
}

/** Lists and watches one kind in every namespace, and keeps only the metadata of what is being deleted. */
export class TerminatingWatch {
  /** By UID. */
  readonly tracked = new Map<string, Tracked>();
  /** The first list is complete, or we may not list this kind at all. */
  settled = false;
  readonly #api: Api;
  readonly #kind: Kind;
  readonly #log: Logger;
  readonly #idleTimeout: number;
  #version: string | undefined;
  #goodAt = performance.now();
  #failures = 0;
  #complaint: string | undefined;

  constructor(api: Api, kind: Kind, log: Logger, idleTimeout = IDLE_TIMEOUT) {
    this.#api = api;
    this.#kind = kind;
    this.#log = log;
    this.#idleTimeout = idleTimeout;
  }

  /** Milliseconds since the API server last showed that we are up to date. */
  get staleness(): number {
    return performance.now() - this.#goodAt;
  }

  /** Ends only when the signal is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      let asked = 0;
      try {
        if (this.#version === undefined) await this.#list(signal);
        await this.#watch(signal);
      } catch (error) {
        if (signal.aborted) return;
        this.#noteFailure(error);
        asked = (error instanceof ApiError && error.retryAfter) || 0;
      }
      // Even a watch that ended cleanly waits, or a proxy that closes each one at once would make a busy loop.
      const pause = Math.max(asked, backoff(++this.#failures, FIRST_PAUSE, LONGEST_PAUSE));
      await sleep(pause, undefined, { signal }).catch(() => undefined);
    }
  }

  #noteFailure(error: unknown): void {
    if (needsRelist(error)) this.#version = undefined;
    if (statusOf(error) === 403) this.settled = true;
    const complaint = messageOf(error);
    const level = complaint === this.#complaint || statusOf(error) === 410 ? 'debug' : 'warn';
    this.#log[level]({ kind: this.#kind, error: complaint }, 'watch interrupted');
    this.#complaint = complaint;
  }

  /** Nothing changes until the last page is in, so a list that fails halfway loses nothing. */
  async #list(signal: AbortSignal): Promise<void> {
    const options = { signal, size: PAGE_SIZE, headers: metadataOnly('PartialObjectMetadataList') };
    const listed: KubeObject[] = [];
    let version = '';
    for await (const page of pagesOf(this.#api, this.#kind, {}, options)) {
      listed.push(...page.items.flatMap((item) => this.#ifTerminating(item) ?? []));
      version = page.resourceVersion;
    }
    const present = new Set(listed.map(({ metadata }) => metadata.uid));
    for (const uid of this.tracked.keys()) if (!present.has(uid)) this.tracked.delete(uid);
    for (const object of listed) this.#keep(object);
    this.#version = version;
    this.#goodAt = performance.now();
    this.settled = true;
    this.#log.debug({ kind: this.#kind, terminating: listed.length }, 'listed');
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const abort = new AbortController();
    const stop = (): void => abort.abort();
    const idle = setTimeout(stop, this.#idleTimeout);
    const timeoutSeconds = Math.ceil((this.#idleTimeout / SECOND) * WATCH_SHARE * (1 - Math.random() / 4));
    const began = performance.now();
    signal.addEventListener('abort', stop);
    try {
      const response = await this.#api.stream({
        path: pathOf(this.#kind),
        query: {
          watch: true,
          resourceVersion: this.#version,
          allowWatchBookmarks: true,
          timeoutSeconds,
        },
        headers: metadataOnly('PartialObjectMetadata'),
        signal: abort.signal,
      });
      for await (const event of watchEvents(response)) {
        idle.refresh();
        this.#apply(event);
      }
      if (performance.now() - began > (timeoutSeconds * SECOND) / 2) this.#noteSuccess();
    } catch (error) {
      throw abort.signal.aborted ? new WatchStreamError('the watch went silent') : error;
    } finally {
      clearTimeout(idle);
      signal.removeEventListener('abort', stop);
    }
  }

  #apply({ type, object }: WatchEvent): void {
    if (type === 'ERROR') throw new ApiError(Number(object.code) || 0, String(object.message ?? 'the watch failed'));
    const { uid = '', resourceVersion } = (object as Partial<KubeObject>).metadata ?? {};
    if (typeof resourceVersion !== 'string') throw new WatchStreamError('the watch sent an event with no version');
    const terminating = type === 'DELETED' ? undefined : this.#ifTerminating(object);
    if (terminating) this.#keep(terminating);
    else this.tracked.delete(uid);
    this.#version = resourceVersion;
    this.#noteSuccess();
  }

  #noteSuccess(): void {
    this.#goodAt = performance.now();
    this.#failures = 0;
    this.#complaint = undefined;
  }

  #ifTerminating(raw: unknown): KubeObject | undefined {
    const metadata = (raw as Partial<KubeObject> | null)?.metadata;
    return metadata?.deletionTimestamp ? readObject(this.#kind, { metadata }) : undefined;
  }

  #keep(object: KubeObject): void {
    const { uid = '' } = object.metadata;
    const known = this.tracked.get(uid);
    if (known) known.object = object;
    else this.tracked.set(uid, { kind: this.#kind, uid, object });
  }
}
