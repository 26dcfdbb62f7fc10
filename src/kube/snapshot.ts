import type { ObjectOf, TypeRef } from './kinds.ts';
import { type ListLookup, type Lookup, omitted, type Query, type Unknown } from './view.ts';

/** What has been read of a cluster so far. Pure code decides from this, and never waits for the API server. */
export interface Snapshot {
  get<T extends TypeRef>(type: T, name: string, namespace?: string): Lookup<ObjectOf<T>>;
  list<T extends TypeRef>(type: T, query?: Query): ListLookup<ObjectOf<T>>;
  /** Milliseconds since the epoch, on the API server's clock where that is known. */
  now(): number;
}

/** The answer to a lookup that is not in the snapshot yet. The decision is made again once it has been read. */
export const NOT_READ: Unknown = omitted('not read yet');
