// The labels that an unknown namespace could have, as far as the policy's overrides can tell them apart.

import type { Request } from '../../kube/admission/request.ts';
import type { LabelSelector } from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import type { Layer, Override } from '../../policy/format.ts';
import { NAME_LABEL, needsNamespaceLabels, requirementsOf } from '../../policy/match.ts';
import type { Policy } from '../../policy/policy.ts';
import { groupBy, unique, uniqueBy } from '../../util/collections.ts';
import type { Labels } from '../../util/prune.ts';

/** The combinations grow exponentially with the label keys. Past these limits, the check asks for the Namespace. */
const MAX_COMBINATIONS = 4096;
const MAX_DISTINCT = 64;
/** Stands for every value that no selector names. It is not a valid label value. */
const OTHER_VALUE = '(other)';

function valuesNamedBy(selector: LabelSelector): { key: string; values: readonly string[] }[] {
  return requirementsOf(selector).map(({ key = '', operator = '', values = [] }) => ({
    key,
    values: operator.endsWith('In') ? values : [OTHER_VALUE],
  }));
}

/** The first has no label but the name. Undefined if there are too many. */
export function labelCombinations(selectors: readonly LabelSelector[], namespace: string): Labels[] | undefined {
  const requirements = selectors.flatMap(valuesNamedBy).filter(({ key }) => key !== NAME_LABEL);
  let combinations: Labels[] = [{ [NAME_LABEL]: namespace }];
  for (const [key, alike] of groupBy(requirements, (each) => each.key)) {
    const values = unique(alike.flatMap((each) => each.values));
    if (combinations.length * (values.length + 1) > MAX_COMBINATIONS) return undefined;
    combinations = combinations.flatMap((labels) => [labels, ...values.map((value) => ({ ...labels, [key]: value }))]);
  }
  return combinations;
}

export class PossibleLabels {
  readonly #policy: Policy;
  /** Equal for overrides that have the same effect, such as one copy for each team. */
  readonly #effects = new Map<Layer, string>();
  readonly #positions = new Map<Layer, number>();
  readonly #known = new Map<string, readonly Labels[] | undefined>();

  constructor(policy: Policy) {
    this.#policy = policy;
    let othersBefore = 0;
    for (const [position, override] of (policy.file.overrides ?? []).entries()) {
      const { match, mode, breakGlass, rules } = override;
      if (!needsNamespaceLabels(match)) othersBefore++;
      this.#effects.set(override, JSON.stringify([othersBefore, mode, breakGlass, rules]));
      this.#positions.set(override, position);
    }
  }

  /** One set of labels for each way in which the undecided overrides can apply. Undefined if there are too many. */
  of(request: Request, undecided: readonly Layer[]): readonly Labels[] | undefined {
    const { namespace = '' } = request;
    const ruleIds = this.#policy.rulesFor(request).map(({ id }) => id);
    const relevant = (undecided as readonly Override[]).filter(
      ({ match, mode, breakGlass, rules = {} }) =>
        needsNamespaceLabels(match) && (mode || breakGlass !== undefined || ruleIds.some((id) => id in rules)),
    );
    const key = `${namespace} ${relevant.map((override) => this.#positions.get(override))}`;
    if (!this.#known.has(key)) this.#known.set(key, this.#distinct(relevant, namespace));
    return this.#known.get(key);
  }

  #distinct(overrides: readonly Override[], namespace: string): readonly Labels[] | undefined {
    const selectorOf = ({ match }: Override): LabelSelector => match.namespaceSelector ?? {};
    const combinations = labelCombinations(overrides.map(selectorOf), namespace);
    const effectOf = (labels: Labels): string =>
      overrides
        .filter((override) => selects(selectorOf(override), labels))
        .map((override) => this.#effects.get(override))
        .join();
    const distinct = combinations && uniqueBy(combinations, effectOf);
    return distinct && distinct.length <= MAX_DISTINCT ? distinct : undefined;
  }
}
