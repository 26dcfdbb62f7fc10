import { describeObject, fullName, type KubeObject, labelOfObject, nameOf, type Pod } from '../kube/kinds.ts';
import { kubectl, whyCommand } from '../kube/kubectl.ts';
import type { Refusal } from '../kube/refusal.ts';
import { retainCommand } from '../kube/storage/volumes.ts';
import { groupBy, uniqueBy } from '../util/collections.ts';
import { describeObjects, whyCommandFor } from './objects.ts';

/** Why a restore must not start. `object` is the saved one. */
export type RestoreProblem = { readonly object: KubeObject } & (
  | { readonly code: 'type-missing' | 'namespace-missing' | 'namespace-terminating' | 'still-terminating' }
  | { readonly code: 'volume-not-retained' | 'disk-taken'; readonly volume: string }
  | { readonly code: 'volume-taken'; readonly volume: string; readonly by: string }
  | { readonly code: 'second-copy'; readonly pod: Pod }
);

/** What the user should know about one saved object. */
export type RestoreRemark = { readonly object: KubeObject } & (
  | { readonly code: 'exists' | 'runs-again' | 'disk-destroyed' | 'pod-finished' | 'pod-pinned' }
  | { readonly code: 'not-restored'; readonly why: string }
  | { readonly code: 'owner-gone'; readonly owner: KubeObject }
  | { readonly code: 'new-disk' | 'other-disk'; readonly volume: string }
);

function wordsFor(problem: RestoreProblem): Omit<Refusal, 'code'> {
  const { object } = problem;
  const { namespace = '' } = object.metadata;
  switch (problem.code) {
    case 'type-missing':
      return { text: `The cluster does not serve ${object.kind} at ${object.apiVersion}. Install its CRD first.` };
    case 'namespace-missing':
      return {
        text: `Namespace ${namespace} does not exist, and is not in the backup. Create it first:`,
        command: kubectl(undefined, 'create', 'namespace', namespace),
      };
    case 'namespace-terminating':
      return {
        text: `Namespace ${namespace} is Terminating, so nothing can be created in it. Restore once it is gone.`,
        command: whyCommand(undefined, `namespace/${namespace}`),
      };
    case 'still-terminating':
      return {
        text: `${describeObject(object)} is Terminating, and that cannot be undone. Restore once it is gone.`,
        command: whyCommandFor(object),
      };
    case 'volume-not-retained':
      return {
        text:
          `PV ${problem.volume} of PVC ${fullName(object)} was not retained, so its disk is being destroyed. ` +
          'Restore once the PV is gone, to get an empty disk. If the disk still exists, keep it and restore again:',
        command: retainCommand(problem.volume),
      };
    case 'volume-taken':
      return {
        text:
          `PV ${problem.volume} of PVC ${fullName(object)} now belongs to PVC ${problem.by}. ` +
          `To restore the rest, remove ${nameOf(object)} and its workload from a copy of the file.`,
        command: kubectl(undefined, 'describe', 'pv', problem.volume),
      };
    case 'disk-taken':
      return {
        text:
          `PV ${problem.volume} now uses the disk of PV ${nameOf(object)}. ` +
          'With both PVs, two pods could write to the disk.',
        command: kubectl(undefined, 'describe', 'pv', problem.volume),
      };
    case 'second-copy':
      return {
        text:
          `Pod ${fullName(problem.pod)} may still write to a PVC of ${describeObject(object)}. ` +
          'A restore would start a second copy. Restore once that pod is gone.',
        command: whyCommand(namespace, labelOfObject(problem.pod)),
      };
  }
}

export function restoreRefusals(problems: readonly RestoreProblem[]): Refusal[] {
  const reasons = problems.map((problem) => ({ code: problem.code, ...wordsFor(problem) }));
  return uniqueBy(reasons, ({ text }) => text);
}

/** The objects' names follow it. */
function headingOf(remark: RestoreRemark): string {
  switch (remark.code) {
    case 'exists':
      return 'Already exists, and is not changed';
    case 'not-restored':
      return `Not restored, because ${remark.why}`;
    case 'pod-finished':
      return 'Not restored, because it had finished and would run again';
    case 'pod-pinned':
      return 'Starts on its original node, so that no second copy runs on another node';
    case 'disk-destroyed':
      return 'Not restored, because the reclaim policy destroyed its disk';
    case 'runs-again':
      return 'Runs again from the start, because it had not finished';
    case 'owner-gone':
      return `Restored without the owner ${labelOfObject(remark.owner)}, which is gone or Terminating`;
    case 'new-disk':
      return `Gets a new, EMPTY disk, because PV ${remark.volume} is gone`;
    case 'other-disk':
      return `Already exists with a different disk. The old data is still on PV ${remark.volume}`;
  }
}

const MAX_HEADINGS = 8;

function linesOf(remarks: readonly RestoreRemark[], heading = headingOf): string[] {
  return [...groupBy(remarks, heading)].map(
    ([text, alike]) => `${text}: ${describeObjects(alike.map(({ object }) => object))}.`,
  );
}

/** Remarks about disks come first, and are never left out. */
export function restoreNotes(remarks: readonly RestoreRemark[]): string[] {
  const topics = groupBy(remarks, ({ code }) => /disk|owner/.exec(code)?.[0] ?? 'other');
  const { disk = [], owner = [], other = [] } = Object.fromEntries(topics);
  const byOwner = linesOf(owner);
  return [
    'The backup contains objects, not disks. Nothing that exists is overwritten.',
    ...linesOf(disk),
    ...(byOwner.length > MAX_HEADINGS ? linesOf(owner, () => 'Restored without owners that are gone') : byOwner),
    ...linesOf(other),
  ];
}
