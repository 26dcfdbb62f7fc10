import pMap from 'p-map';
import {
  byName,
  type KubeObject,
  kindKey,
  nameOf,
  type ObjectOf,
  readObject,
  resourceTypeOf,
  type TypeRef,
} from '../../kube/kinds.ts';
import {
  ABSENT,
  type ClusterView,
  cutShort,
  FORBIDDEN,
  failed,
  found,
  type ListLookup,
  type Lookup,
  passesFilters,
  type Query,
  type Unknown,
} from '../../kube/view.ts';
import { messageOf } from '../../util/errors.ts';
import { type Api, statusOf } from '../client/api.ts';
import { discover } from '../client/discovery.ts';
import { type PageOptions, pagesOf } from '../client/pages.ts';
import { metadataOnly, pathOf } from '../client/paths.ts';
import { readServed } from '../client/versions.ts';
import { withOptionalReports } from './report-api.ts';

interface LiveOptions {
  /** A list that has scanned this many objects stops, and is unknown. */
  readonly maxScanned?: number;
  /** Ends every lookup that is under way, as out of time. */
  readonly signal?: AbortSignal;
  readonly paging?: (kind: string, query: Query) => PageOptions;
  /** Shrinks each listed object before the next page is read. If it throws, the list is cut short. */
  readonly abridge?: <T extends KubeObject>(object: T) => T;
  readonly onProgress?: (resource: string, scanned: number) => void;
}

/** Roles and bindings are small, and the search for a controller needs all of them. */
function defaultPaging(kind: string): PageOptions {
  return /^(Cluster)?Role(Binding)?$/.test(kind) ? { size: 5000 } : {};
}

export function failureOf(error: unknown): Unknown {
  return statusOf(error) === 403 ? FORBIDDEN : failed(messageOf(error));
}

/** Asks the API server on every call. Wrap it in `memoized` to share answers. */
export function liveView(api: Api, options: LiveOptions = {}): ClusterView {
  const { maxScanned = Number.POSITIVE_INFINITY, signal, abridge = (object) => object } = options;
  const { paging = defaultPaging } = options;

  async function get<T extends TypeRef>(type: T, name: string, namespace?: string): Promise<Lookup<ObjectOf<T>>> {
    if (/^\.{0,2}$/.test(name)) return failed('not a valid name');
    try {
      const headers = holdsData(type) ? metadataOnly('PartialObjectMetadata') : {};
      return found(
        readObject(type, await readServed(api, { path: pathOf(type, namespace, name), headers, signal })),
        api.clock.now(),
      );
    } catch (error) {
      if (signal?.aborted) return cutShort('out of time');
      // A proxy, or a server without this API, also answers 404. Only the API server's own names the object.
      return statusOf(error) === 404 && messageOf(error).includes(`"${name}" not found`) ? ABSENT : failureOf(error);
    }
  }

  function list<T extends TypeRef>(type: T, query: Query = {}): Promise<ListLookup<ObjectOf<T>>> {
    if (type === 'APIResource') return discover(api, signal).catch(failureOf) as Promise<ListLookup<ObjectOf<T>>>;
    return query.ownedBy ? listOwned(type, query) : scan(type, query, holdsData(type) || Boolean(query.ownerKinds));
  }

  /** Finds them by their metadata, and reads only those whole. */
  async function listOwned<T extends TypeRef>(type: T, query: Query): Promise<ListLookup<ObjectOf<T>>> {
    const owned = await scan(type, query, true);
    if (owned.state !== 'found') return owned;
    const reread = (item: KubeObject): Promise<Lookup<ObjectOf<T>>> => get(type, nameOf(item), item.metadata.namespace);
    const lookups = await pMap(owned.value, reread, { concurrency: 8 });
    const items = lookups.flatMap((lookup) => (lookup.state === 'found' ? [lookup.value] : []));
    const failure = lookups.find((lookup) => lookup.state === 'unknown');
    return failure ? { ...failure, partial: items } : found(items, api.clock.now());
  }

  async function scan<T extends TypeRef>(
    type: T,
    query: Query,
    onlyMetadata: boolean,
  ): Promise<ListLookup<ObjectOf<T>>> {
    const { kind, resource } = resourceTypeOf(type);
    const headers = onlyMetadata ? metadataOnly('PartialObjectMetadataList') : {};
    const wanted = (item: unknown): boolean => passesFilters(item as KubeObject, query);
    const items: ObjectOf<T>[] = [];
    let scanned = 0;
    try {
      for await (const page of pagesOf(api, type, query, { ...paging(kind, query), headers, signal })) {
        items.push(...page.items.filter(wanted).map((item) => abridge(readObject(type, item))));
        scanned += page.items.length;
        options.onProgress?.(resource, scanned);
        if (scanned >= maxScanned && !page.last)
          return { ...cutShort(`stopped after ${scanned} ${resource}`), partial: items };
      }
      return found(items.sort(byName), api.clock.now());
    } catch (error) {
      return {
        ...(signal?.aborted ? cutShort(`out of time after ${scanned} ${resource}`) : failureOf(error)),
        partial: items,
      };
    }
  }

  return withOptionalReports({ get, list, now: () => api.clock.now() }, api, signal);
}

/** Only the metadata of these kinds is ever requested. */
function holdsData(type: TypeRef): boolean {
  return ['Secret.', 'ConfigMap.'].includes(kindKey(type));
}
