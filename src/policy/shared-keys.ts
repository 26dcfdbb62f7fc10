// The top-level keys that several files of a policy folder set. One team's file can change such a key for everyone.

import { groupBy, unique } from '../util/collections.ts';
import { isRecord } from '../util/prune.ts';
import { listNames } from '../util/text.ts';
import { ADDED_LISTS, type PolicyFile } from './format.ts';

const NOT_SETTINGS = ['apiVersion', 'kind', 'metadata', '$schema', 'match', 'reason', 'expires'];
const ADDED_UP = [...ADDED_LISTS, 'automation'];

interface Decision {
  /** Such as `mode` or `rules.volume-in-use.action`. */
  readonly path: string;
  readonly file: string;
  readonly value: unknown;
}

export interface SharedKey {
  readonly key: string;
  readonly files: readonly string[];
  /** Which file wins, for each value that several files set. Empty if the entries add up. */
  readonly decisions: readonly Decision[];
}

function leavesOf(value: unknown, path: string, file: string): Decision[] {
  return isRecord(value)
    ? Object.entries(value).flatMap(([key, item]) => leavesOf(item, `${path}.${key}`, file))
    : [{ path, file, value }];
}

/** `parts` are in the order in which they are merged. */
export function sharedKeysOf(parts: readonly { readonly file: string; readonly value: unknown }[]): SharedKey[] {
  // An override that matches everything sets its keys for everyone, after all the files.
  const general = parts.flatMap(({ file, value }) =>
    ((value as PolicyFile).overrides ?? [])
      .filter(({ match }) => Object.keys(match).length === 0)
      .map((override) => ({ file, value: override })),
  );
  const settings = [...parts, ...general].flatMap(({ file, value }) =>
    Object.entries(value as object).map(([key, item]) => ({ key, item, file })),
  );
  const filesOf = (entries: readonly { readonly file: string }[]): string[] => unique(entries.map(({ file }) => file));
  return [...groupBy(settings, ({ key }) => key)].flatMap(([key, entries]) => {
    if (NOT_SETTINGS.includes(key) || filesOf(entries).length < 2) return [];
    const leaves = ADDED_UP.includes(key) ? [] : entries.flatMap(({ item, file }) => leavesOf(item, key, file));
    const decisions = [...groupBy(leaves, ({ path }) => path).values()].filter((alike) => filesOf(alike).length > 1);
    return { key, files: filesOf(entries), decisions: decisions.flatMap((alike) => alike.slice(-1)) };
  });
}

export function describeSharedKey({ key, files, decisions }: SharedKey): string {
  const lead = `${key} is set by ${listNames(files, 5)}`;
  if (ADDED_UP.includes(key)) return `${lead}: they add up${key === 'overrides' ? ', and a later one wins' : ''}.`;
  const winners = decisions.map(({ path, file, value }) => `${file} decides ${path}: ${JSON.stringify(value)}`);
  return `${lead}: ${winners.join('; ') || 'each file sets a different part'}.`;
}
