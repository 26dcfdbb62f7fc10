import { controllerOf, type KubeObject, kindKey, readObject, type TypeRef } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { backoff } from '../../util/backoff.ts';
import { messageOf } from '../../util/errors.ts';
import type { Logger } from '../../util/logger.ts';
import { Repeats } from '../../util/repeats.ts';
import { SECOND } from '../../util/time.ts';
import { type Api, ApiError, statusOf } from './api.ts';
import { pagesOf } from './pages.ts';
import { metadataOnly, pathOf } from './paths.ts';
import { type WatchEvent, WatchStreamError, watchEvents } from './watch-stream.ts';

/** A page is the most that healthy objects ever cost in memory, and each may have 256 KiB of annotations. */
const PAGE_SIZE = 100;
/** In characters of JSON. */
const LARGEST_LABELS = 4096;
const LONGEST_DURATION = 100;
const IDLE_TIMEOUT = 150 * SECOND;
/**
 * An idle kind may get no bookmarks. So the server is asked to end each watch within this share of the idle timeout,
 * which shows that the connection is alive.
 */
const WATCH_SHARE = 0.5;
const FIRST_PAUSE = SECOND / 2;
const LONGEST_PAUSE = 15 * SECOND;
/** An optional kind that fails this often in a row, as behind a dead conversion webhook, is no longer waited for. */
const MAX_OPTIONAL_FAILURES = 4;

export interface WatchOptions {
  readonly idleTimeout?: number;
  /** Makes the kind optional: once it is forbidden or not served, it is listed again only after these milliseconds. */
  readonly retryRefused?: number;
  /** Chooses what to track, instead of tracking Terminating objects. Whole objects are then read. */
  readonly keeps?: (raw: unknown) => boolean;
}

/** One terminating object. It keeps its identity for as long as the object exists, across relists. */
export interface Tracked {
  readonly type: TypeRef;
  /** Its `kindKey`. */
  readonly kind: string;
  readonly uid: string;
  /** What the watchdog needs of its metadata, as last seen. */
  object: Outline;
}

export interface Outline extends KubeObject {
  /** Its labels were too large to keep, so whoever needs them must read the object. */
  readonly labelsOmitted?: boolean;
}

/** Of a bounded size, however large the object is. */
function outlineOf(object: KubeObject): Outline {
  const { annotations, labels = {}, finalizers: _finalizers, ownerReferences: _owners, ...rest } = object.metadata;
  const [owner, stuckAfter] = [controllerOf(object), annotations?.[ANNOTATIONS.stuckAfter]];
  const labelsOmitted = JSON.stringify(labels).length > LARGEST_LABELS;
  const metadata = {
    ...rest,
    ...(!labelsOmitted && { labels }),
    ...(owner && { ownerReferences: [owner] }),
    ...(stuckAfter &&
      stuckAfter.length <= LONGEST_DURATION && { annotations: { [ANNOTATIONS.stuckAfter]: stuckAfter } }),
  };
  return { ...object, metadata, labelsOmitted };
}

/** The watch cannot go on from where it was. */
function needsRelist(error: unknown): boolean {
  if (error instanceof WatchStreamError) return true;
  // A server that was out of reach may be back with a restored etcd, whose versions have already overtaken ours.
  const status = statusOf(error);
  return status !== undefined && (status === 0 || status === 410 || status >= 500);
}

/** Lists and watches one kind in every namespace, and keeps only the metadata of what is being deleted. */
export class TerminatingWatch {
  /** By UID. */
  readonly tracked = new Map<string, Tracked>();
  /** A list has been completed since the start or the last `relist`, or we may not list this kind at all. */
  settled = false;
  readonly #api: Api;
  readonly #type: TypeRef;
  readonly #options: WatchOptions;
  readonly #log: Logger;
  #version: string | undefined;
  #round = new AbortController();
  #goodAt: number;
  #failures = 0;
  readonly #repeats = new Repeats();

  constructor(api: Api, type: TypeRef, log: Logger, options: WatchOptions = {}) {
    this.#api = api;
    this.#type = type;
    this.#options = options;
    this.#goodAt = api.clock.monotonic();
    this.#log = log;
  }

  /** Milliseconds since the API server last showed that we are up to date. */
  get staleness(): number {
    return this.#api.clock.monotonic() - this.#goodAt;
  }

  /** Drops whatever is under way, and starts again from a list. */
  relist(): void {
    this.settled = false;
    this.#round.abort();
  }

  /** Ends only when the signal is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.#round.abort());
    while (!signal.aborted) {
      this.#round = new AbortController();
      [this.#version, this.settled] = [undefined, false];
      await this.#follow(this.#round.signal);
    }
  }

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      let asked: number | undefined;
      try {
        await (this.#version === undefined ? this.#list(signal) : this.#checkVersion(signal));
        signal.throwIfAborted();
        await this.#watch(signal);
      } catch (error) {
        if (signal.aborted) return;
        this.#noteFailure(error);
        asked = this.#isRefusal(error) ? this.#options.retryRefused : (error as ApiError).retryAfter;
      }
      // Even a watch that ended cleanly waits, or a proxy that closes each one at once would make a busy loop.
      const pause = Math.max(asked ?? 0, backoff(++this.#failures, FIRST_PAUSE, LONGEST_PAUSE));
      await this.#api.clock.sleep(pause, signal);
    }
  }

  /**
   * The API server accepts a watch from a version that it has not reached, and sends nothing. So its current version is
   * asked first, with a list of one name, which costs the same in any cluster.
   */
  async #checkVersion(signal: AbortSignal): Promise<void> {
    const { metadata } = await this.#api.send<Partial<KubeObject>>({
      path: pathOf(this.#type, 'default'),
      query: { fieldSelector: 'metadata.name=graceguard-version-check' },
      headers: metadataOnly('PartialObjectMetadataList'),
      signal,
    });
    const current = metadata?.resourceVersion;
    if (Number(current) < Number(this.#version))
      throw new WatchStreamError(
        `the cluster went back from version ${this.#version} to ${current}, as in an etcd restore`,
      );
  }

  #isRefusal(error: unknown): boolean {
    return this.#options.retryRefused !== undefined && (statusOf(error) === 403 || statusOf(error) === 404);
  }

  #headers(as: Parameters<typeof metadataOnly>[0]): Record<string, string> {
    return this.#options.keeps ? {} : metadataOnly(as);
  }

  #noteFailure(error: unknown): void {
    const givenUp = this.#options.retryRefused !== undefined && this.#failures >= MAX_OPTIONAL_FAILURES;
    if (needsRelist(error) || this.#isRefusal(error)) this.#version = undefined;
    if (statusOf(error) === 403 || this.#isRefusal(error) || givenUp) this.settled = true;
    const message = messageOf(error);
    const level = statusOf(error) === 410 ? 'debug' : this.#repeats.levelFor(message);
    this.#log[level]({ kind: kindKey(this.#type), error: message }, 'watch interrupted');
  }

  /** Nothing changes until the last page is in, so a list that fails halfway loses nothing. */
  async #list(signal: AbortSignal): Promise<void> {
    const options = { signal, size: PAGE_SIZE, headers: this.#headers('PartialObjectMetadataList') };
    const listed: Outline[] = [];
    let version = '';
    for await (const page of pagesOf(this.#api, this.#type, {}, options)) {
      listed.push(...page.items.flatMap((item) => this.#ifTerminating(item) ?? []));
      version = page.resourceVersion;
    }
    const present = new Set(listed.map(({ metadata }) => metadata.uid));
    for (const uid of this.tracked.keys()) if (!present.has(uid)) this.tracked.delete(uid);
    for (const object of listed) this.#keep(object);
    this.#version = version;
    this.#goodAt = this.#api.clock.monotonic();
    this.settled = true;
    this.#log.debug({ kind: kindKey(this.#type), terminating: listed.length }, 'listed');
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { idleTimeout = IDLE_TIMEOUT } = this.#options;
    const abort = new AbortController();
    const idle = setTimeout(() => abort.abort(), idleTimeout);
    const timeoutSeconds = Math.ceil((idleTimeout / SECOND) * WATCH_SHARE * (1 - Math.random() / 4));
    const began = this.#api.clock.monotonic();
    try {
      const response = await this.#api.stream({
        path: pathOf(this.#type),
        query: { watch: true, resourceVersion: this.#version, allowWatchBookmarks: true, timeoutSeconds },
        headers: this.#headers('PartialObjectMetadata'),
        signal: AbortSignal.any([signal, abort.signal]),
      });
      for await (const event of watchEvents(response)) {
        idle.refresh();
        this.#apply(event);
      }
      if (this.#api.clock.monotonic() - began > (timeoutSeconds * SECOND) / 2) this.#noteSuccess();
    } catch (error) {
      throw abort.signal.aborted ? new WatchStreamError('the watch stopped responding') : error;
    } finally {
      clearTimeout(idle);
    }
  }

  #apply({ type, object }: WatchEvent): void {
    if (type === 'ERROR') throw new ApiError(Number(object.code) || 0, String(object.message ?? 'the watch failed'));
    const { uid = '', resourceVersion } = (object as Partial<KubeObject>).metadata ?? {};
    if (typeof resourceVersion !== 'string') throw new WatchStreamError('the watch sent an event with no version');
    const terminating = type === 'DELETED' || type === 'BOOKMARK' ? undefined : this.#ifTerminating(object);
    if (terminating) this.#keep(terminating);
    else this.tracked.delete(uid);
    this.#version = resourceVersion;
    this.#noteSuccess();
  }

  #noteSuccess(): void {
    this.#goodAt = this.#api.clock.monotonic();
    this.#failures = 0;
    this.#repeats.clear();
  }

  #ifTerminating(raw: unknown): Outline | undefined {
    const metadata = (raw as Partial<KubeObject> | null)?.metadata;
    const kept = this.#options.keeps?.(raw) ?? metadata?.deletionTimestamp;
    return kept ? outlineOf(readObject(this.#type, { metadata })) : undefined;
  }

  #keep(object: Outline): void {
    const { uid = '' } = object.metadata;
    const known = this.tracked.get(uid);
    if (known) known.object = object;
    else this.tracked.set(uid, { type: this.#type, kind: kindKey(this.#type), uid, object });
  }
}
