import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Api } from '../cluster/client/api.ts';
import type { PageOptions } from '../cluster/client/pages.ts';
import { type Deadline, deadlineIn } from '../cluster/views/deadline.ts';
import { liveView } from '../cluster/views/live.ts';
import { type Memo, memoized } from '../cluster/views/memo.ts';
import { MEBIBYTE } from '../files/text.ts';
import type { Request } from '../kube/admission/request.ts';
import { isWhole } from '../kube/kinds.ts';
import { around, type ClusterView, type Query } from '../kube/view.ts';
import { SECOND } from '../util/time.ts';
import { onlyListableKinds } from './listable-kinds.ts';

/** For all of one request's lookups. The API server waits five seconds for us. */
const LOOKUP_DEADLINE = 3.5 * SECOND;
const MAX_SCANNED = 20_000;
/** These two bound the memory that lists take while they are parsed, however many requests are scanning. */
const PAGE_BYTES = 2 * MEBIBYTE;
const PAGES_AT_ONCE = 3;
/** A custom rule's list keeps whole objects, up to 8 MiB of them. */
const WHOLE_LISTS_AT_ONCE = 4;
/** A node's pods should fit one page: a later page can make the API server scan every pod in etcd. */
const FIRST_PAGE = { selective: 250, other: 30 };
/** How old an answer may be when it is shared within a burst. */
const SHARED_FOR = 3 * SECOND;
/** One caller doing the same thing to this many objects, with no pause, is a drain or a mass delete. */
const BURST_SIZE = 6;
const MAX_CALLERS = 1000;

export interface RequestView {
  readonly view: ClusterView;
  /** Whether any answer may have been read for an earlier request. */
  readonly wasShared: () => boolean;
  /** Only what was read for this request, within the same deadline. */
  readonly own: () => ClusterView;
}

/** A Node write or a force delete can start a second copy of a pod, so it never uses another request's reads. */
function mayShare({ kind, deleteOptions }: Request): boolean {
  return kind !== 'Node' && deleteOptions.gracePeriodSeconds !== 0;
}

/** Gives each request a view with one deadline and one memo. The requests of a burst share the memo. */
export function requestViews(api: Api): (request: Request) => RequestView {
  const runs = new LRUCache<string, Set<string>>({ max: MAX_CALLERS, ttl: SECOND });
  const inTurn = pLimit(PAGES_AT_ONCE);
  const wholeInTurn = pLimit(WHOLE_LISTS_AT_ONCE);
  const onlyListable = onlyListableKinds(api);
  let burstMemo: Memo | undefined;

  /** Lists of Events skip the queue: one object has few, and a denial may be waiting for them. */
  const paging = (kind: string, { fields }: Query): PageOptions => ({
    size: fields ? FIRST_PAGE.selective : FIRST_PAGE.other,
    bytes: PAGE_BYTES,
    ...(kind !== 'Event' && { inTurn }),
  });

  function isBurst({ user, operation, resource, namespace, name, collection }: Request): boolean {
    if (collection) return true;
    const key = `${user.username} ${operation} ${resource}`;
    const names = runs.get(key) ?? new Set();
    if (names.size < BURST_SIZE) names.add(`${namespace}/${name}`);
    runs.set(key, names);
    return names.size >= BURST_SIZE;
  }

  function sharedMemo(): Memo {
    if (!burstMemo) {
      burstMemo = new Map();
      setTimeout(() => {
        burstMemo = undefined;
      }, SHARED_FOR).unref();
    }
    return burstMemo;
  }

  // Most requests look nothing up, so nothing is set up until one does.
  return (request) => {
    let shared: Memo | undefined;
    let deadline: Deadline | undefined;
    let made: ClusterView | undefined;
    const viewWith = (memo: Memo | undefined): ClusterView => {
      deadline ??= deadlineIn(LOOKUP_DEADLINE);
      const live = onlyListable(liveView(api, { maxScanned: MAX_SCANNED, signal: deadline.signal, paging }));
      const queued = around(live, ({ type, name }, ask) => (isWhole(type) && !name ? wholeInTurn(ask) : ask()));
      return deadline.bound(memoized(queued, memo));
    };
    const actual = (): ClusterView => {
      if (!made && mayShare(request) && isBurst(request)) shared = sharedMemo();
      made ??= viewWith(shared);
      return made;
    };
    const view: ClusterView = {
      get: (kind, name, namespace) => actual().get(kind, name, namespace),
      list: (kind, query) => actual().list(kind, query),
      now: () => api.clock.now(),
    };
    return { view, wasShared: () => shared !== undefined, own: () => (shared || !made ? viewWith(undefined) : made) };
  };
}
