// Whether removing a pod would destroy a disk that nobody named.
import { dataRefusals, destroyFlags, diskName, hiddenDiskWarning, keepCommands } from '../../explain/data-loss.ts';
import { destroysData, hidingGaps, unnamedData } from '../../impact/consent.ts';
import type { Impact, Reach } from '../../impact/types.ts';
import { type KubeObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { refusalOfChanges } from './plan-changes.ts';
import { type PodRefusal, refusal } from './pod.ts';

export interface Consent {
  /** What `--destroy` named. */
  readonly named: readonly KubeObject[];
  readonly reach: Reach;
  /** The impact that the user was shown, once there is one. */
  readonly shown?: () => Impact | undefined;
}

/** For the watchdog. Nobody is at a terminal, so the text has both commands. */
function refusalWithoutConsent(pod: Pod, impact: Impact): PodRefusal | undefined {
  const { namespace } = pod.metadata;
  const [data, gaps] = [unnamedData(impact, []), hidingGaps(impact)];
  if (!destroysData(data)) return gaps.length > 0 ? refusal('cannot-see', hiddenDiskWarning(gaps)) : undefined;
  const sentences = [
    `Removing it would destroy the disk of ${listNames(data.disks.map(diskName))}.`,
    `To keep the data, run: ${keepCommands(data).join(' && ')}`,
    `To destroy it, run: ${pluginCommand(namespace, 'resolve', nameOf(pod), ...destroyFlags(data, namespace))}`,
  ];
  return refusal('claims-not-named', sentences.join(' '));
}

export function refusalByImpact(pod: Pod, impact: Impact, consent?: Consent): PodRefusal | undefined {
  if (!consent) return refusalWithoutConsent(pod, impact);
  const shown = consent.shown?.();
  const naming = { named: consent.named, namespace: pod.metadata.namespace, flag: '--destroy' };
  const found = (shown && refusalOfChanges(shown, impact)) ?? dataRefusals(impact, naming)[0];
  return found && { ...refusal(found.code, found.text), command: found.command };
}
