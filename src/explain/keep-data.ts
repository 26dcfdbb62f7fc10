// The step that comes first when other steps would destroy data.

import { mergeData } from '../diagnosis/losses.ts';
import { type Data, destroysData, unnamedData } from '../impact/consent.ts';
import { sanitize, some } from '../util/text.ts';
import { amountOf, dataArguments, diskName, keepCommands, snapshotName } from './data-loss.ts';
import { type Diagnosis, type Step, step } from './explanation.ts';

type Target = Pick<Diagnosis, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

const MAX_DESTROY_FLAGS = 5;

/** `resolve` and `recover` refuse to destroy data that their command line does not name. */
function aboutOperation(data: Data, steps: readonly Step[], target: Target): string {
  const offered = steps.find(({ code, operation }) => operation && (code === 'fence' || code === 'remove-finalizer'));
  if (!offered) return '';
  const isRecover = offered.code === 'fence';
  const { apiVersion, kind, namespace, name } = target;
  const unnamed = unnamedData(data, isRecover ? [] : [{ apiVersion, kind, metadata: { namespace, name } }]);
  if (!destroysData(unnamed)) return '';
  const flags = dataArguments(unnamed, isRecover ? undefined : namespace).map((word) => `--destroy ${word}`);
  const more = flags.length > MAX_DESTROY_FLAGS ? ` and ${flags.length - MAX_DESTROY_FLAGS} more` : '';
  const needed = `${flags.slice(0, MAX_DESTROY_FLAGS).join(' ')}${more}`;
  return ` To destroy the data, ${isRecover ? 'recover' : 'resolve'} needs ${needed}.`;
}

/** For the data that `steps` put at risk. `target` is the object that a printed `resolve` names. */
export function keepDataSteps(data: Data, steps: readonly Step[], target: Target): Step[] {
  if (!destroysData(data)) return [];
  const { disks, snapshots } = data;
  const verb = [...disks, ...snapshots].some(({ certain }) => certain) ? 'will' : 'may';
  const names = some([...disks.map(diskName), ...snapshots.map(snapshotName)]);
  const warning = `Warning: ${amountOf(data)} ${verb} be destroyed (${names}).`;
  const text = `${warning}${aboutOperation(data, steps, target)} To keep the data, first run`;
  return [step('keep-data', sanitize(text), keepCommands(data).join(' && '))];
}

function leadingKeepSteps(steps: readonly Step[]): readonly Step[] {
  const end = steps.findIndex(({ code }) => code !== 'keep-data');
  return end < 0 ? steps : steps.slice(0, end);
}

/** For several diagnoses that are shown as one, with one list of steps. The first step keeps the data of them all. */
export function stepsOfGroup(group: readonly Diagnosis[], steps: readonly Step[], target: Target): Step[] {
  const data = mergeData(group.flatMap(({ dataLoss }) => dataLoss ?? []));
  const rest = steps.slice(leadingKeepSteps(steps).length);
  // After the step for its own data, a diagnosis may have one for a disk that a failed read could hide.
  const [check] = group.flatMap(({ nextSteps, dataLoss }) => leadingKeepSteps(nextSteps).slice(dataLoss ? 1 : 0));
  return [...keepDataSteps(data, rest, target), ...(check ? [check] : []), ...rest];
}
