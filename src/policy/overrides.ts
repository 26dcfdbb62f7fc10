import { LRUCache } from 'lru-cache';
import { selects } from '../kube/selector.ts';
import type { Labels } from '../util/prune.ts';
import { parseExpiry } from '../util/time.ts';
import type { Override } from './format.ts';
import { type Matcher, namespaceMatcher, needsNamespaceLabels, type Subject, subjectMatcher } from './match.ts';

export interface CompiledOverride {
  readonly index: number;
  readonly layer: Override;
  readonly expiresAt: number;
  readonly inNamespace: (namespace: string | undefined) => boolean;
  /** All of the match but `inNamespace`. */
  readonly matches: Matcher;
}

type Index = Map<string | undefined, CompiledOverride[]>;

interface InNamespace {
  readonly byName: readonly CompiledOverride[];
  labels: Labels | undefined;
  byLabels: readonly CompiledOverride[];
}

function addTo(index: Index, keys: readonly string[], override: CompiledOverride): void {
  for (const key of keys) index.set(key, [...(index.get(key) ?? []), override]);
}

/** A policy's overrides, indexed by label, caller and namespace, so that a request is matched against only a few. */
export class Overrides {
  readonly all: readonly CompiledOverride[];
  readonly #byLabel = new Map<string, Index>();
  readonly #byUser: Index = new Map();
  readonly #byGroup: Index = new Map();
  readonly #unindexed: CompiledOverride[] = [];
  readonly #byNamespace = new LRUCache<string, InNamespace>({ max: 4096 });

  constructor(overrides: readonly Override[]) {
    this.all = overrides.map((layer, index) => ({
      index,
      layer,
      expiresAt: parseExpiry(layer.expires) ?? Number.POSITIVE_INFINITY,
      inNamespace: namespaceMatcher(layer.match),
      matches: subjectMatcher(layer.match),
    }));
    for (const override of this.all) this.#file(override);
  }

  /** In the file's order. Each has passed `inNamespace`, and none that was left out could match. */
  candidatesFor(subject: Subject): readonly CompiledOverride[] {
    const { namespace, labels, user } = subject;
    const indexed: CompiledOverride[] = [];
    const take = (overrides: readonly CompiledOverride[] | undefined): void => {
      if (overrides) indexed.push(...overrides.filter(({ inNamespace }) => inNamespace(namespace)));
    };
    for (const [key, index] of this.#byLabel) take(labels ? index.get(labels[key]) : [...index.values()].flat());
    take(this.#byUser.get(user?.username));
    for (const group of user?.groups ?? []) take(this.#byGroup.get(group));
    const others = this.#unindexedFor(subject);
    return indexed.length === 0 ? others : [...new Set([...others, ...indexed])].sort((a, b) => a.index - b.index);
  }

  #file(override: CompiledOverride): void {
    const { users = [], groups = [], objectSelector } = override.layer.match;
    const [label] = Object.entries(objectSelector?.matchLabels ?? {});
    const callers = [...users, ...groups];
    if (callers.length > 0 && !callers.some((name) => name.includes('*'))) {
      addTo(this.#byUser, users, override);
      addTo(this.#byGroup, groups, override);
    } else if (label) {
      const [key, value] = label;
      const index: Index = this.#byLabel.get(key) ?? new Map();
      addTo(index, [value], override);
      this.#byLabel.set(key, index);
    } else this.#unindexed.push(override);
  }

  /** Those that the namespace does not rule out. Labels are compared by identity, which each new read changes. */
  #unindexedFor({ namespace, namespaceLabels }: Subject): readonly CompiledOverride[] {
    let entry = this.#byNamespace.get(namespace ?? '');
    if (!entry) {
      const byName = this.#unindexed.filter(({ inNamespace }) => inNamespace(namespace));
      entry = { byName, labels: undefined, byLabels: byName };
      this.#byNamespace.set(namespace ?? '', entry);
    }
    if (!namespaceLabels) return entry.byName;
    if (entry.labels !== namespaceLabels) {
      entry.labels = namespaceLabels;
      entry.byLabels = entry.byName.filter(
        ({ layer: { match } }) =>
          !needsNamespaceLabels(match) || selects(match.namespaceSelector ?? {}, namespaceLabels),
      );
    }
    return entry.byLabels;
  }
}
