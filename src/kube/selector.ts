import { UserError } from '../util/errors.ts';
import type { Labels } from '../util/prune.ts';
import type { LabelSelector, Node, PodSpec } from './kinds.ts';

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];

function meets({ key = '', operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  switch (operator) {
    case 'In':
      return values.includes(value);
    case 'NotIn':
      return !values.includes(value);
    case 'Gt':
      return Number(value) > Number(values[0]);
    case 'Lt':
      return Number(value) < Number(values[0]);
    default:
      return operator === 'Exists';
  }
}

export const NAME_LABEL = 'kubernetes.io/metadata.name';

/** Whether a selector of namespaces reads more than their names. */
export function needsLabels({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): boolean {
  return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)].some((key) => key !== NAME_LABEL);
}

/** An empty selector matches everything, as in Kubernetes. */
export function selects(selector: LabelSelector, labels: Labels = {}): boolean {
  for (const key in selector.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => meets(requirement, labels)) ?? true;
}

/** What in the pod's selector or required affinity the node fails, as the kubelet would judge it. */
export function unmetPlacement(spec: PodSpec, node: Node): string | undefined {
  const labels = node.metadata.labels ?? {};
  const wrong = Object.entries(spec.nodeSelector ?? {}).find(([key, value]) => labels[key] !== value);
  if (wrong) return `nodeSelector ${wrong.join('=')}`;
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const fields = { 'metadata.name': node.metadata.name ?? '' };
  const met = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(requirement, labels)) &&
      matchFields.every((requirement) => meets(requirement, fields)),
  );
  return met === false ? 'required node affinity' : undefined;
}

/** kubectl's `-l`: `a=b,c!=d,e in (f,g),h,!i`. */
export function parseSelector(text: string): LabelSelector {
  const matchExpressions = text.split(/,(?![^(]*\))/).map((part): Requirement => {
    const [, not, key, operator, value = ''] =
      /^\s*(!?)([\w./-]+)\s*(?:(==?|!=|\sin\b|\snotin\b)\s*(\([\w.,\s-]*\)|[\w.-]*))?\s*$/.exec(part) ?? [];
    if (!key || (not && operator)) throw new UserError(`"${part}" is not a label selector, such as app=db.`);
    if (!operator) return { key, operator: not ? 'DoesNotExist' : 'Exists' };
    const values = value.replace(/[()\s]/g, '').split(',');
    return { key, operator: /!|not/.test(operator) ? 'NotIn' : 'In', values };
  });
  return { matchExpressions };
}
