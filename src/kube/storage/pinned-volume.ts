// Whether a PV can be used on one node only, as a local disk can.
import type { Node, Volume } from '../kinds.ts';

const HOSTNAME = 'kubernetes.io/hostname';
/** `kubernetes.io/hostname`, and CSI topology keys such as `topology.topolvm.io/node` and `openebs.io/nodeid`. */
const NODE_KEY = /(^|[./_-])(host|node)[_-]?(name|id)?$/i;

export interface RequiredLabel {
  readonly key: string;
  readonly value: string;
}

/** The node labels that every term of the PV's node affinity requires, each with one possible value. */
export function requiredLabelsOf({ spec }: Volume): RequiredLabel[] {
  const [first = [], ...others] = (spec?.nodeAffinity?.required?.nodeSelectorTerms ?? []).map(
    ({ matchExpressions = [] }) =>
      matchExpressions.flatMap(({ key = '', operator, values = [] }) =>
        operator === 'In' && values.length === 1 ? [{ key, value: values[0] ?? '' }] : [],
      ),
  );
  return first.filter(({ key, value }) =>
    others.every((term) => term.some((label) => label.key === key && label.value === value)),
  );
}

/** Whether the label's key alone shows that it picks one node. A flag such as `storage-node=true` picks many. */
export function identifiesNode({ key, value }: RequiredLabel): boolean {
  return NODE_KEY.test(key) && !/^(true|false|yes|no|enabled|)$/i.test(value);
}

/** A zone that has one node today is no pin: another node can join it. */
export function isPinnedTo({ metadata }: Node, volume: Volume): boolean {
  const names = [metadata.name, metadata.labels?.[HOSTNAME]];
  return requiredLabelsOf(volume).some((label) => {
    const actual = metadata.labels?.[label.key];
    if (actual !== undefined && actual !== label.value) return false;
    return names.includes(label.value) || (actual !== undefined && identifiesNode(label));
  });
}
