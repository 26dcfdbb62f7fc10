import pMap from 'p-map';

/** For reads of a cluster: several run at once, but not so many that the API server throttles them. */
export function mapAsync<T, R>(items: Iterable<T>, map: (item: T) => Promise<R>): Promise<R[]> {
  return pMap(items, map, { concurrency: 8 });
}

export async function flatMapAsync<T, R>(items: Iterable<T>, map: (item: T) => Promise<readonly R[]>): Promise<R[]> {
  return (await mapAsync(items, map)).flat();
}
