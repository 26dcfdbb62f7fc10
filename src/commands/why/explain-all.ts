// The work that `why`, `dump` and `audit` share, so that a dump holds exactly what a diagnosis reads.

import { explainEach } from '../../diagnosis/graph/explain.ts';
import type { Chain } from '../../diagnosis/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { ClusterView, Probe } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { settingsIn } from '../../policy/resolve.ts';

export interface Investigation {
  readonly view: ClusterView;
  readonly probe?: Probe | undefined;
  readonly policy: Policy;
  readonly drain?: boolean | undefined;
  readonly onProgress: (text: string) => void;
}

export function explainAll(
  objects: readonly KubeObject[],
  { view, probe, policy, drain, onProgress }: Investigation,
): Promise<Chain[]> {
  const context = { view, probe, drain, settingsFor: settingsIn(policy, view) };
  let done = 0;
  return explainEach(objects, context, () => onProgress(`Diagnosed ${++done} of ${objects.length}...`));
}
