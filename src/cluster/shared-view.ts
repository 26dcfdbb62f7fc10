import type { Kind, Pod } from '../model/kinds.ts';
import { type ClusterView, failed, lookupKey, type Query, type Unknown } from '../model/view.ts';
import { probeKey } from './dump-format.ts';

/**
 * Shares lookups, those under way included. With a lifetime, in milliseconds from when a lookup was started, an answer
 * is then dropped, so that a long-lived view holds only what was asked for lately.
 */
export function memoized(view: ClusterView, lifetime = Number.POSITIVE_INFINITY): ClusterView {
  const memo = new Map<string, Promise<unknown>>();
  const once = <T>(key: string, ask: () => Promise<T>): Promise<T> => {
    const known = memo.get(key);
    if (known) return known as Promise<T>;
    const answer = ask();
    memo.set(key, answer);
    if (Number.isFinite(lifetime)) setTimeout(() => memo.delete(key), lifetime).unref();
    return answer;
  };
  const { probe } = view;
  return {
    ...view,
    get: <K extends Kind>(kind: K, name: string, namespace?: string) =>
      once(lookupKey(kind, { name, namespace }), () => view.get(kind, name, namespace)),
    list: <K extends Kind>(kind: K, query: Query = {}) => once(lookupKey(kind, query), () => view.list(kind, query)),
    ...(probe && { probe: (pod: Pod) => once(probeKey(pod), () => probe(pod)) }),
  };
}

/** Gives all lookups one deadline, counted from the first. A request that looks nothing up starts no timer. */
export function withDeadline(view: ClusterView, milliseconds: number): ClusterView {
  let expiry: Promise<Unknown> | undefined;
  let expired: Unknown | undefined;
  const race = <T>(ask: () => Promise<T>): Promise<T | Unknown> => {
    expiry ??= new Promise((resolve) => {
      setTimeout(() => {
        expired = failed('out of time');
        resolve(expired);
      }, milliseconds).unref();
    });
    return expired ? expiry : Promise.race([ask(), expiry]);
  };
  return {
    get: (kind, name, namespace) => race(() => view.get(kind, name, namespace)),
    list: (kind, query) => race(() => view.list(kind, query)),
    now: () => view.now(),
  };
}
