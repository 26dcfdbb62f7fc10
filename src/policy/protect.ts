import { groupOf } from '../kube/kinds.ts';
import { NAME_LABEL } from '../kube/selector.ts';
import type { Protection } from '../rules/rule.ts';
import { parseExpiry, parseTime } from '../util/time.ts';
import type { ProtectEntry } from './format.ts';
import { namespaceMatcher, subjectMatcher } from './match.ts';

/** A bare date starts with that day, in UTC. */
export function parseStart(text: string | undefined): number | undefined {
  return parseTime(text) ?? parseTime(`${text}T00:00:00Z`);
}

export function protectionOf(entry: ProtectEntry): Protection {
  const { kinds, ...match } = entry.match;
  const [inNamespace, matches] = [namespaceMatcher(match), subjectMatcher(match)];
  const from = parseStart(entry.starts) ?? Number.NEGATIVE_INFINITY;
  const until = parseExpiry(entry.expires) ?? Number.POSITIVE_INFINITY;
  const isKind = (kind: string, group?: string): boolean =>
    !kinds || kinds.includes(kind) || kinds.includes(`${kind}.${group}`);
  return {
    entry,
    isActive: (now) => from <= now && now < until,
    mayCover: ({ kind, apiVersion }, namespace) =>
      isKind(kind, groupOf(apiVersion)) && (!namespace || inNamespace(namespace)),
    covers(given) {
      const { kind, group, name, labels } = given;
      if (!isKind(kind, group)) return false;
      const isNamespace = kind === 'Namespace' && !group;
      const own = { namespace: name, namespaceLabels: labels && { ...labels, [NAME_LABEL]: name } };
      const subject = isNamespace ? { ...given, ...own } : given;
      return inNamespace(subject.namespace) && matches(subject);
    },
  };
}
