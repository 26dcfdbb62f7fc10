// Whether removing a pod would destroy a disk that nobody named.
import { lookUpImpact } from '../evidence/impact/impact.ts';
import { dataArguments, dataRefusals, describeGaps, diskName, keepCommands } from '../explain/data-loss.ts';
import { destroysData, hidingGaps, unnamedData } from '../impact/consent.ts';
import type { Impact, Reach } from '../impact/types.ts';
import { type KubeObject, nameOf, type Pod } from '../kube/kinds.ts';
import { pluginCommand } from '../kube/kubectl.ts';
import type { Reason } from '../kube/operation.ts';
import type { ClusterView } from '../kube/view.ts';
import { some } from '../util/text.ts';
import { type Refusal, refusal } from './decide.ts';

export const DESTROY_FLAG = '--destroy';

export interface Consent {
  /** What `--destroy` named. */
  readonly named: readonly KubeObject[];
  readonly reach: Reach;
  /** Compares the impact with the one that the person was shown. Its code is `plan-changed` or `cannot-see`. */
  readonly changes?: ((impact: Impact) => Reason | undefined) | undefined;
}

export function impactOfRemoving(pod: Pod, view: ClusterView, consent?: Consent): Promise<Impact> {
  return lookUpImpact([{ type: 'remove-pod', object: pod }], view, consent?.reach ?? 'built-in');
}

/** Nobody is at a terminal, so the text has both ways on. */
function withoutConsent(pod: Pod, impact: Impact): Refusal | undefined {
  const { namespace } = pod.metadata;
  const [data, gaps] = [unnamedData(impact, []), describeGaps(hidingGaps(impact))];
  if (!destroysData(data))
    return gaps.length > 0 ? refusal('cannot-see', `${gaps.join('. ')}. This could hide a disk.`) : undefined;
  const flags = dataArguments(data, namespace).flatMap((name) => [DESTROY_FLAG, name]);
  const sentences = [
    `Removing it would destroy the disk of ${some(data.disks.map(diskName))}.`,
    `To keep the data, run: ${keepCommands(data).join(' && ')}`,
    `To destroy it, run: ${pluginCommand(namespace, 'resolve', nameOf(pod), ...flags)}`,
  ];
  return refusal('claims-not-named', sentences.join(' '));
}

export function refusalByImpact(pod: Pod, impact: Impact, consent?: Consent): Refusal | undefined {
  if (!consent) return withoutConsent(pod, impact);
  const naming = { named: consent.named, namespace: pod.metadata.namespace, flag: DESTROY_FLAG };
  const reason = consent.changes?.(impact) ?? dataRefusals(impact, naming)[0];
  return reason && { ...refusal(reason.code as Refusal['reason'], reason.text), command: reason.command };
}
