import pMap from 'p-map';

/** For reads of a cluster: several run at once, but not so many that the API server throttles them. */
export async function flatMapAsync<T, R>(items: Iterable<T>, map: (item: T) => Promise<readonly R[]>): Promise<R[]> {
  return (await pMap(items, map, { concurrency: 8 })).flat();
}
