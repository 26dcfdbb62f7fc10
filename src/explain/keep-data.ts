// The warnings, and the step that comes first, when an answer's steps would destroy data.

import { mergeData, withoutRepeats } from '../diagnosis/losses.ts';
import type { Loss } from '../evidence/impact/losses.ts';
import { type Data, destroysData, storedIn, unnamedData } from '../impact/consent.ts';
import { isCustomKind } from '../impact/search.ts';
import { withoutImpersonation } from '../kube/connection-flags.ts';
import { nameOf, typeNameOf } from '../kube/kinds.ts';
import { pluginCommand } from '../kube/kubectl.ts';
import { TEMPLATE_KINDS } from '../kube/pods/workload.ts';
import { unique } from '../util/collections.ts';
import { listNames, sanitize } from '../util/text.ts';
import { inheritedSteps } from './answer.ts';
import {
  amountOf,
  dataArguments,
  dataNames,
  describeGaps,
  diskWarning,
  externalWarning,
  keepCommands,
  snapshotWarning,
} from './data-loss.ts';
import { type Answer, cleaned, type Diagnosis, type Evidence, type Step, step } from './explanation.ts';

type Target = Pick<Diagnosis, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

const MAX_WARNINGS = 3;
const MAX_DESTROY_FLAGS = 5;
const KINDS_WITH_DISKS = /^(Pod|Node|StatefulSet|Namespace|PersistentVolume(Claim)?)$/;
const SHORT_NAMES: Readonly<Record<string, string>> = { persistentvolumeclaims: 'PVC', persistentvolumes: 'PV' };

/** `resolve` and `recover` refuse to destroy data that their command line does not name. */
function aboutOperation(data: Data, steps: readonly Step[], target: Target): string {
  const offered = steps.find(({ code, operation }) => operation && (code === 'fence' || code === 'remove-finalizer'));
  if (!offered) return '';
  const isRecover = offered.code === 'fence';
  const unnamed = unnamedData(data, isRecover ? [] : [{ ...target, metadata: target }]);
  if (!destroysData(unnamed)) return '';
  const flags = dataArguments(unnamed, isRecover ? undefined : target.namespace).map((word) => `--destroy ${word}`);
  const more = flags.length > MAX_DESTROY_FLAGS ? ` and ${flags.length - MAX_DESTROY_FLAGS} more` : '';
  const needed = `${flags.slice(0, MAX_DESTROY_FLAGS).join(' ')}${more}`;
  return ` To destroy the data, ${isRecover ? 'recover' : 'resolve'} needs ${needed}.`;
}

/** For the data that `steps` put at risk. `target` is the object that a printed `resolve` names. */
export function keepDataSteps(data: Data, steps: readonly Step[], target: Target): Step[] {
  if (!destroysData(data)) return [];
  const verb = storedIn(data).some(({ certain }) => certain) ? 'will' : 'may';
  const warning = `Warning: ${amountOf(data)} ${verb} be destroyed (${listNames(dataNames(data))}).`;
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
    ...describeGaps(gaps.filter(({ code }) => code !== 'omitted'))
      .slice(0, MAX_WARNINGS)
      .map((text) => ({ source: 'lookup', text: `${text}, so a disk may be destroyed without a warning.` })),
  ];
}

/** An operator may give any of its kinds a PVC. No controller gives one to a Service or a Secret. */
function mayOwnClaims(target: Target): boolean {
  return isCustomKind(target) || [...TEMPLATE_KINDS, 'CustomResourceDefinition'].includes(target.kind);
}

/** Most files leave out PVCs, so this is a note and not a warning. */
function noteOnFile({ gaps }: Loss, target: Target, steps: readonly Step[]): Evidence[] {
  const removes = steps.some(({ code }) => code === 'delete' || code === 'force' || code === 'remove-finalizer');
  const hasDisks = KINDS_WITH_DISKS.test(target.kind);
  if (!removes && !hasDisks) return [];
  const missing = gaps
    .filter(({ code, name }) => code === 'omitted' && (name !== undefined || hasDisks || mayOwnClaims(target)))
    .map(({ resource, name }) => {
      const short = SHORT_NAMES[resource];
      if (name === undefined) return short ? `${short}s` : resource;
      return short ? `${short} ${name}` : `${resource}/${name}`;
    });
  const doubt = hasDisks ? 'a disk is affected' : `a disk is deleted with this ${target.kind}`;
  const text = `The input file has no ${listNames(unique(missing))}, so graceguard cannot tell whether ${doubt}.`;
  return missing.length > 0 ? [{ source: 'lookup', text }] : [];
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
  const lines = [...warningsOf(loss), ...diagnosis.evidence, ...noteOnFile(loss, diagnosis, steps)];
  const { evidence, nextSteps } = cleaned(lines, [...first, ...steps]);
  const dataLoss = destroysData(loss) ? { disks: loss.disks, snapshots: loss.snapshots } : undefined;
  return { ...answer, edge: undefined, diagnosis: { ...diagnosis, evidence, nextSteps, dataLoss } };
}
