import { LRUCache } from 'lru-cache';
import { indexBy, unique } from '../util/collections.ts';
import type { Labels } from '../util/prune.ts';
import { parseExpiry } from '../util/time.ts';
import type { Match, Override } from './format.ts';
import { type Matcher, namespaceMatcher, type Subject, subjectMatcher } from './match.ts';

export interface CompiledOverride {
  readonly index: number;
  readonly layer: Override;
  readonly expiresAt: number;
  readonly inNamespace: ReturnType<typeof namespaceMatcher>;
  /** All of the match but `inNamespace`. */
  readonly matches: Matcher;
}

/** A subject can match only if it has one of these keys. */
function keysOf({ users = [], groups = [], objectSelector }: Match): string[] {
  const callers = [...users.map((name) => `user ${name}`), ...groups.map((name) => `group ${name}`)];
  if (callers.length > 0 && !callers.join().includes('*')) return callers;
  const [label] = Object.entries(objectSelector?.matchLabels ?? {});
  return label ? [`label ${label.join('=')}`, 'unknown labels'] : ['anyone'];
}

/** A policy's overrides, indexed by label, caller and namespace, so that a request is matched against only a few. */
export class Overrides {
  readonly all: readonly CompiledOverride[];
  readonly #index: Map<string, CompiledOverride[]>;
  readonly #byNamespace = new LRUCache<string, { labels: Labels | undefined; overrides: CompiledOverride[] }>({
    max: 4096,
  });

  constructor(overrides: readonly Override[]) {
    this.all = overrides.map((layer, index) => ({
      index,
      layer,
      expiresAt: parseExpiry(layer.expires) ?? Number.POSITIVE_INFINITY,
      inNamespace: namespaceMatcher(layer.match),
      matches: subjectMatcher(layer.match),
    }));
    this.#index = indexBy(this.all, ({ layer }) => keysOf(layer.match));
  }

  /** In the file's order. Each has passed `inNamespace`, and none that was left out could match. */
  candidatesFor(subject: Subject): readonly CompiledOverride[] {
    if (this.all.length === 0) return [];
    const { namespace, labels, user } = subject;
    const others = this.#unindexedFor(subject);
    const keys = [
      ...(labels ? Object.entries(labels).map(([key, value]) => `label ${key}=${value}`) : ['unknown labels']),
      ...(user ? [`user ${user.username}`, ...user.groups.map((name) => `group ${name}`)] : []),
    ];
    const indexed = keys
      .flatMap((key) => this.#index.get(key) ?? [])
      .filter(({ inNamespace }) => inNamespace(namespace));
    return indexed.length === 0 ? others : unique([...others, ...indexed]).sort((a, b) => a.index - b.index);
  }

  /** Those that the namespace does not rule out. Labels are compared by identity, which each new read changes. */
  #unindexedFor({ namespace, namespaceLabels: labels }: Subject): readonly CompiledOverride[] {
    const known = this.#byNamespace.get(namespace ?? '');
    if (known && known.labels === labels) return known.overrides;
    const overrides = this.#index.get('anyone')?.filter(({ inNamespace }) => inNamespace(namespace, labels)) ?? [];
    this.#byNamespace.set(namespace ?? '', { labels, overrides });
    return overrides;
  }
}
