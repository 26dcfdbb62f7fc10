// The work that `why`, `dump` and `audit` share, so that a dump holds exactly what a diagnosis reads.

import type { Answer } from '../../explain/explanation.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { LogSearch } from '../../kube/logs.ts';
import type { ClusterView, Probe } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { settingsIn } from '../../policy/resolve.ts';
import { explainEach } from '../../walker/walk.ts';

export interface Investigation {
  readonly view: ClusterView;
  readonly hints?: ClusterView;
  readonly probe?: Probe;
  readonly logs?: LogSearch;
  readonly policy: Policy;
  readonly drain?: boolean;
  readonly onProgress?: (text: string) => void;
}

export function explainAll(
  objects: readonly KubeObject[],
  { view, hints, probe, logs, policy, drain, onProgress }: Investigation,
): Promise<Answer[]> {
  const context = { view, hints, probe, logs, drain, settingsFor: settingsIn(policy, view) };
  let done = 0;
  return explainEach(objects, context, () => onProgress?.(`Diagnosed ${++done} of ${objects.length}...`));
}
