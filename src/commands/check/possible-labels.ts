// The labels that an unknown namespace could have, as far as the policy's selectors can tell them apart.

import type { Request } from '../../kube/admission/request.ts';
import type { LabelSelector } from '../../kube/kinds.ts';
import { NAME_LABEL, selects } from '../../kube/selector.ts';
import { needsNamespaceLabels, requirementsOf } from '../../policy/match.ts';
import type { Policy } from '../../policy/policy.ts';
import { subjectOf } from '../../policy/resolve.ts';
import { groupBy, unique, uniqueBy } from '../../util/collections.ts';
import type { Labels } from '../../util/prune.ts';

/** The combinations grow exponentially with the label keys. Past these limits, the check asks for the Namespace. */
const MAX_COMBINATIONS = 4096;
const MAX_DISTINCT = 64;
/** Stands for every value that no selector names. It is not a valid label value. */
const OTHER_VALUE = '(other)';

/** The first has no label but the name. There are none if there would be too many. */
export function labelCombinations(selectors: readonly LabelSelector[], namespace: string): Labels[] {
  const requirements = selectors.flatMap(requirementsOf).filter(({ key }) => key !== NAME_LABEL);
  let combinations: Labels[] = [{ [NAME_LABEL]: namespace }];
  for (const [key, alike] of groupBy(requirements, (each) => each.key ?? '')) {
    const values = unique(
      alike.flatMap(({ operator, values = [] }) => (operator?.endsWith('In') ? values : OTHER_VALUE)),
    );
    if (combinations.length * (values.length + 1) > MAX_COMBINATIONS) return [];
    combinations = combinations.flatMap((labels) => [labels, ...values.map((value) => ({ ...labels, [key]: value }))]);
  }
  return combinations;
}

/** Gives one set of labels for each way in which the undecided overrides and rules can apply, or none if there are too many. */
export function possibleLabels(policy: Policy, now: number): (request: Request) => readonly Labels[] {
  const known = new Map<string, readonly Labels[]>();
  let othersBefore = 0;
  const overrides = (policy.file.overrides ?? []).map((layer, position) => {
    const { match, mode, breakGlass, rules } = layer;
    if (!needsNamespaceLabels(match)) othersBefore++;
    // It is equal for overrides that do the same, such as one copy for each team.
    const effect = JSON.stringify([othersBefore, mode, breakGlass, rules]);
    return { layer, position, effect, selector: match.namespaceSelector ?? {} };
  });
  return (request) => {
    const undecided = new Set(policy.resolve(subjectOf(request), now).undecided);
    const rules = policy.rulesFor(request);
    const ofOverrides = overrides.filter(
      ({ layer }) =>
        undecided.has(layer) &&
        needsNamespaceLabels(layer.match) &&
        (layer.mode || layer.breakGlass !== undefined || rules.some(({ id }) => layer.rules?.[id])),
    );
    const custom = rules.flatMap(({ id, custom }) => {
      const selector = custom?.matchConstraints.namespaceSelector;
      return selector ? { position: id, effect: id, selector } : [];
    });
    const relevant = [...ofOverrides, ...custom];
    const key = `${request.namespace} ${relevant.map(({ position }) => position)}`;
    const effectOf = (labels: Labels): string =>
      relevant.flatMap(({ selector, effect }) => (selects(selector, labels) ? effect : [])).join();
    const selectors = relevant.map(({ selector }) => selector);
    const distinct = known.get(key) ?? uniqueBy(labelCombinations(selectors, request.namespace ?? ''), effectOf);
    known.set(key, distinct);
    return distinct.length > MAX_DISTINCT ? [] : distinct;
  };
}
