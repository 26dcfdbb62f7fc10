import type { TypeRef } from '../../kube/kinds.ts';
import type { Query } from '../../kube/view.ts';
import type { Api, ApiError, Call } from './api.ts';
import { pathOf, selectorsOf } from './paths.ts';
import { readServed } from './versions.ts';

const PAGE_SIZE = 500;

interface Page {
  /** Raw objects. Those in a list have no `kind` or `apiVersion`. */
  readonly items: readonly unknown[];
  /** Of the first page, so that a watch from it misses no change to any. */
  readonly resourceVersion: string;
  readonly last: boolean;
  /** Of its JSON. */
  readonly length: number;
}

export interface PageOptions extends Pick<Call, 'signal' | 'headers'> {
  /** Of the first page. */
  readonly size?: number | undefined;
  /** Later pages are sized to be about this long, since an object may be a kilobyte or a megabyte. */
  readonly bytes?: number;
  /** Wraps each request, to queue it. */
  readonly inTurn?: <T>(send: () => Promise<T>) => Promise<T>;
}

type RawList = { readonly items?: unknown[] | null; readonly metadata?: Record<string, string> };

export async function* pagesOf(
  api: Api,
  kind: TypeRef,
  query: Query = {},
  options: PageOptions = {},
): AsyncGenerator<Page> {
  const { size = PAGE_SIZE, bytes, inTurn = (send) => send(), ...call } = options;
  let token: string | undefined;
  let limit = size;
  let resourceVersion = '';
  do {
    let length = 0;
    const onLength = (read: number): void => {
      length = read;
    };
    const path = pathOf(kind, query.namespace);
    const read = (from?: string): Promise<RawList> =>
      readServed(api, { ...call, path, query: { ...selectorsOf(query), limit, continue: from }, onLength });
    // etcd forgets a snapshot within minutes. The list then goes on from the same object in a newer one.
    const resume = (error: ApiError): Promise<RawList> =>
      error.continueToken ? read(error.continueToken) : Promise.reject(error);
    const list = await inTurn(() => read(token).catch(resume));
    // A run of small objects may be followed by large ones, so pages grow only by steps.
    if (bytes && list.items?.length)
      limit = Math.min(PAGE_SIZE, 4 * limit, Math.ceil((list.items.length * bytes) / length));
    token = list.metadata?.continue || undefined;
    resourceVersion ||= list.metadata?.resourceVersion ?? '';
    yield { items: list.items ?? [], resourceVersion, last: !token, length };
  } while (token);
}
