import pMap from 'p-map';
import { MEBIBYTE } from '../../files/text.ts';
import { byName, isWhole, type KubeObject, kindKey, readObject, resourceTypeOf } from '../../kube/kinds.ts';
import { REPORT_API_VERSION } from '../../kube/nodes/node-report.ts';
import {
  ABSENT,
  type AnyLookup,
  type ClusterView,
  cutShort,
  FORBIDDEN,
  failed,
  found,
  type ListLookup,
  type Lookup,
  objectIn,
  passesFilters,
  type Query,
  type Question,
  type Unknown,
  viewOf,
} from '../../kube/view.ts';
import { messageOf } from '../../util/errors.ts';
import { SECOND } from '../../util/time.ts';
import { type Api, statusOf } from '../client/api.ts';
import { discover } from '../client/discovery.ts';
import { type PageOptions, pagesOf } from '../client/pages.ts';
import { metadataOnly, pathOf } from '../client/paths.ts';
import { readServed } from '../client/versions.ts';

/** Whole objects are not pruned, so their lists are bounded by size. */
const MAX_WHOLE_BYTES = 8 * MEBIBYTE;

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

const reportsServed = new WeakMap<Api, { readonly served: boolean; readonly until: number }>();

/**
 * Without the agent there is no NodeReport CRD, and RBAC lets nobody read one. That 403 would look like missing
 * evidence, so discovery, which anyone may read, is checked first.
 */
async function servesReports(api: Api, signal: AbortSignal | undefined): Promise<boolean> {
  const known = reportsServed.get(api);
  if (known && api.clock.monotonic() < known.until) return known.served;
  const served = Boolean(await api.find({ path: `/apis/${REPORT_API_VERSION}`, signal }));
  reportsServed.set(api, { served, until: api.clock.monotonic() + 30 * SECOND });
  return served;
}

export function failureOf(error: unknown): Unknown {
  return statusOf(error) === 403 ? FORBIDDEN : failed(messageOf(error));
}

/** Asks the API server on every call. Wrap it in `memoized` to share answers. */
export function liveView(api: Api, options: LiveOptions = {}): ClusterView {
  const {
    maxScanned = Number.POSITIVE_INFINITY,
    signal,
    abridge = (object) => object,
    paging = defaultPaging,
  } = options;
  const now = (): number => api.clock.now();

  async function get({ type, name = '', namespace }: Question): Promise<Lookup<KubeObject>> {
    if (/^\.{0,2}$/.test(name)) return failed('not a valid name');
    try {
      const headers = holdsData(type) ? metadataOnly('PartialObjectMetadata') : {};
      const raw = await readServed(api, { path: pathOf(type, namespace, name), headers, signal });
      return found(readObject(type, raw), now());
    } catch (error) {
      if (signal?.aborted) return cutShort('out of time');
      // A proxy, or a server without this API, also answers 404. Only the API server's own names the object.
      return statusOf(error) === 404 && messageOf(error).includes(`"${name}" not found`) ? ABSENT : failureOf(error);
    }
  }

  /** Finds them by their metadata, and reads only those whole. */
  async function listOwned(query: Question): Promise<ListLookup<KubeObject>> {
    const owned = await list(query);
    if (owned.state !== 'found') return owned;
    const questions = owned.value.map(({ metadata: { name, namespace } }) => ({ type: query.type, name, namespace }));
    const lookups = await pMap(questions, get, { concurrency: 8 });
    const items = lookups.flatMap((lookup) => objectIn(lookup) ?? []);
    const failure = lookups.find((lookup) => lookup.state === 'unknown');
    return failure ? { ...failure, partial: items } : found(items, now());
  }

  async function list({ type, ...query }: Question): Promise<ListLookup<KubeObject>> {
    const { kind, resource } = resourceTypeOf(type);
    const headers =
      holdsData(type) || query.ownedBy || query.ownerKinds ? metadataOnly('PartialObjectMetadataList') : {};
    const wanted = (item: unknown): boolean => passesFilters(item as KubeObject, query);
    const items: KubeObject[] = [];
    let [scanned, bytes] = [0, 0];
    const isOverLimit = (last: boolean): boolean =>
      (scanned >= maxScanned && !last) || (isWhole(type) && bytes > MAX_WHOLE_BYTES);
    try {
      for await (const page of pagesOf(api, type, query, { ...paging(kind, query), headers, signal })) {
        items.push(...page.items.filter(wanted).map((item) => abridge(readObject(type, item))));
        scanned += page.items.length;
        bytes += page.length;
        options.onProgress?.(resource, scanned);
        if (isOverLimit(page.last)) return { ...cutShort(`stopped after ${scanned} ${resource}`), partial: items };
      }
      return found(items.sort(byName), now());
    } catch (error) {
      return {
        ...(signal?.aborted ? cutShort(`out of time after ${scanned} ${resource}`) : failureOf(error)),
        partial: items,
      };
    }
  }

  function read(question: Question): Promise<AnyLookup> {
    if (question.name !== undefined) return get(question);
    if (question.type === 'APIResource') return discover(api, signal).catch(failureOf);
    return question.ownedBy ? listOwned(question) : list(question);
  }

  async function readReports(question: Question): Promise<AnyLookup> {
    try {
      if (await servesReports(api, signal)) return read(question);
      return question.name === undefined ? found([], now()) : ABSENT;
    } catch (error) {
      // Without the CRD the read fails with a bare 404, which would hide the real error.
      const answer = await read(question);
      return answer.state === 'unknown' && answer.code === 'failed' ? { ...answer, reason: messageOf(error) } : answer;
    }
  }

  return viewOf(now, (question) => (question.type === 'NodeReport' ? readReports(question) : read(question)));
}

/** Only the metadata of these kinds is ever requested. */
function holdsData(type: Question['type']): boolean {
  return ['Secret.', 'ConfigMap.'].includes(kindKey(type));
}
