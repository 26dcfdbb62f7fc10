import type { User } from '../kube/admission/request.ts';
import type { LabelSelector } from '../kube/kinds.ts';
import { NAME_LABEL, needsLabels, selects } from '../kube/selector.ts';
import type { Labels } from '../util/prune.ts';
import type { Callers, Match } from './format.ts';

/** What overrides are matched against. Labels that are undefined are not known, which differs from having none. */
export interface Subject {
  /** A Namespace is in itself. Undefined for a Node or a PV. */
  readonly namespace: string | undefined;
  readonly kind?: string | undefined;
  readonly name?: string | undefined;
  readonly namespaceLabels?: Labels | undefined;
  readonly labels: Labels | undefined;
  /** Undefined where nobody is calling, as in the watchdog. */
  readonly user?: User | undefined;
}

/** Undefined where the answer needs labels that are not known. */
export type Matcher = (subject: Subject) => boolean | undefined;

function fitsGlob(parts: readonly string[], name: string): boolean {
  const [first = '', last = ''] = [parts[0], parts.at(-1)];
  if (!name.startsWith(first) || !name.endsWith(last)) return false;
  let at = first.length;
  for (const part of parts.slice(1, -1)) {
    const next = name.indexOf(part, at);
    if (next < 0) return false;
    at = next + part.length;
  }
  return at <= name.length - last.length;
}

/** Names in which `*` stands for any run of characters. */
export function globs(patterns: readonly string[]): (name: string) => boolean {
  const exact = new Set(patterns);
  const wild = patterns.filter((pattern) => pattern.includes('*')).map((pattern) => pattern.split('*'));
  return (name) => exact.has(name) || wild.some((parts) => fitsGlob(parts, name));
}

export function callerMatcher({ users = [], groups = [] }: Callers): (user: User) => boolean {
  const [isUser, isGroup] = [globs(users), globs(groups)];
  return (user) => isUser(user.username) || (groups.length > 0 && user.groups.some(isGroup));
}

/** The selector, with its `matchLabels` written as expressions. */
export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): typeof matchExpressions {
  const equalities = Object.entries(matchLabels).map(([key, value = '']) => ({ key, operator: 'In', values: [value] }));
  return [...equalities, ...matchExpressions];
}

export function needsNamespaceLabels({ namespaceSelector }: Match): boolean {
  return needsLabels(namespaceSelector);
}

/** The part of a match that depends only on the namespace, so that it can be worked out once for each. */
export function namespaceMatcher(match: Match): (namespace: string | undefined, labels?: Labels) => boolean {
  const { namespaces, namespaceSelector } = match;
  const named = namespaces && globs(namespaces);
  const byName = !needsNamespaceLabels(match);
  return (namespace, labels) => {
    if (namespace === undefined) return !namespaces && !namespaceSelector;
    const known = byName ? { [NAME_LABEL]: namespace } : labels;
    return named?.(namespace) !== false && (!namespaceSelector || !known || selects(namespaceSelector, known));
  };
}

/** A test that fails decides the match, even where another cannot be answered. */
export function subjectMatcher(match: Match): Matcher {
  const { kinds, names, objectSelector, namespaceSelector = {} } = match;
  const isName = names && globs(names);
  const isCaller = (match.users || match.groups) && callerMatcher(match);
  const byLabels = needsNamespaceLabels(match);
  return ({ kind = '', name, user, labels, namespaceLabels }) => {
    if (
      kinds?.includes(kind) === false ||
      (isName && !(name && isName(name))) ||
      (isCaller && !(user && isCaller(user)))
    )
      return false;
    const ofObject = !objectSelector || (labels && selects(objectSelector, labels));
    const ofNamespace = !byLabels || (namespaceLabels && selects(namespaceSelector, namespaceLabels));
    return ofObject !== false && ofNamespace && ofObject;
  };
}
