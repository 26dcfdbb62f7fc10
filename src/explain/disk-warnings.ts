import { mergeData, withoutRepeats } from '../diagnosis/losses.ts';
import type { Loss } from '../evidence/impact/losses.ts';
import { type Data, destroysData } from '../impact/consent.ts';
import { withoutImpersonation } from '../kube/connection-flags.ts';
import { nameOf, typeNameOf } from '../kube/kinds.ts';
import { pluginCommand } from '../kube/kubectl.ts';
import { inheritedSteps } from './answer.ts';
import { describeGaps, diskWarning, externalWarning, snapshotWarning } from './data-loss.ts';
import { type Answer, cleaned, type Diagnosis, type Evidence, type Step, step } from './explanation.ts';
import { keepDataSteps } from './keep-data.ts';

const MAX_WARNINGS = 3;

function warningsOf({ disks, snapshots, external, gaps }: Loss): Evidence[] {
  const known = [
    ...disks.map((disk) => ({ source: `PersistentVolume/${disk.persistentVolume}`, text: diskWarning(disk) })),
    ...snapshots.map((each) => ({ source: `VolumeSnapshotContent/${each.content}`, text: snapshotWarning(each) })),
  ];
  return [
    ...known.slice(0, MAX_WARNINGS),
    ...external
      .slice(0, MAX_WARNINGS)
      .map((each) => ({ source: `${each.via.kind}/${nameOf(each.via)}`, text: externalWarning(each) })),
    ...describeGaps(gaps)
      .slice(0, MAX_WARNINGS)
      .map((text) => ({ source: 'lookup', text: `${text}, so a disk may be destroyed without a warning.` })),
  ];
}

/** A kind that a file leaves out is only mentioned. A read that failed gets a step. */
function checkSteps(diagnosis: Diagnosis, { gaps }: Loss): Step[] {
  if (gaps.every(({ code }) => code === 'omitted')) return [];
  const target = `${typeNameOf(diagnosis)}/${diagnosis.name}`;
  const command = withoutImpersonation(() => pluginCommand(diagnosis.namespace, 'impact', target));
  return [step('keep-data', 'A disk may be destroyed. First check, as a user with the RBAC for those reads', command)];
}

function dataBelow(answers: readonly Answer[]): Data[] {
  // The text does not show the diagnosis of an object that is not being deleted.
  const shown = answers.filter(({ diagnosis }) => diagnosis.cause !== 'not-terminating');
  return shown.flatMap(({ diagnosis, heldBy }) => [diagnosis.dataLoss ?? [], dataBelow(heldBy)].flat());
}

/** Puts the warnings, and the step that keeps the data, first. */
export function withLoss(answer: Answer, whole: Loss): Answer {
  const { diagnosis, heldBy } = answer;
  const waitsOnly = answer.ownSteps === false;
  const loss = waitsOnly ? withoutRepeats(whole, mergeData(dataBelow(heldBy))) : whole;
  // Actions and edges contain whole objects, which must not reach a notification or stay in the watchdog's memory.
  const steps = waitsOnly ? inheritedSteps(heldBy) : diagnosis.nextSteps.map(({ actions: _actions, ...rest }) => rest);
  const first = [...keepDataSteps(loss, steps, diagnosis), ...checkSteps(diagnosis, loss)];
  const { evidence, nextSteps } = cleaned([...warningsOf(loss), ...diagnosis.evidence], [...first, ...steps]);
  const dataLoss = destroysData(loss) ? { disks: loss.disks, snapshots: loss.snapshots } : undefined;
  return { ...answer, edge: undefined, diagnosis: { ...diagnosis, evidence, nextSteps, dataLoss } };
}
