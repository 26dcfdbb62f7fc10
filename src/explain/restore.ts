// The words of `restore`.
import { fullName, type KubeObject, labelOfObject, nameOf, type Pod, typeNameOf } from '../kube/kinds.ts';
import { kubectl, whyCommand } from '../kube/kubectl.ts';
import type { Refusal } from '../kube/refusal.ts';
import { retainCommand } from '../kube/storage/volumes.ts';
import { groupBy, uniqueBy } from '../util/collections.ts';
import { some } from '../util/text.ts';

/** Why a restore must not start. `object` is the saved one. */
export type RestoreProblem = { readonly object: KubeObject } & (
  | { readonly code: 'type-missing' | 'namespace-missing' | 'namespace-terminating' | 'still-terminating' }
  | { readonly code: 'volume-not-retained'; readonly volume: string }
  | { readonly code: 'volume-taken'; readonly volume: string; readonly by: string }
  | { readonly code: 'disk-taken'; readonly volume: string }
  | { readonly code: 'second-copy'; readonly pod: Pod }
);

/** What a person should know about one saved object. */
export type RestoreRemark = { readonly object: KubeObject } & (
  | { readonly code: 'exists' | 'runs-again' | 'disk-destroyed' | 'pod-finished' | 'pod-pinned' }
  | { readonly code: 'not-restored'; readonly why: string }
  | { readonly code: 'owner-gone'; readonly owner: KubeObject }
  | { readonly code: 'new-disk' | 'other-disk'; readonly volume: string }
);

function described(object: KubeObject): string {
  return `${typeNameOf(object)} ${fullName(object)}`;
}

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
        text: `${described(object)} is still Terminating, and its deletion cannot be undone. Restore once it is gone.`,
        command: whyCommand(object.metadata.namespace, labelOfObject(object)),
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
        text: `PV ${problem.volume} now has the disk of PV ${nameOf(object)}. Two PVs would let two pods write to it.`,
        command: kubectl(undefined, 'describe', 'pv', problem.volume),
      };
    case 'second-copy':
      return {
        text:
          `Pod ${fullName(problem.pod)} may still write to a PVC of ${described(object)}, so a second copy would run. ` +
          'Restore once that pod is gone.',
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
      return 'Already there, and not changed';
    case 'not-restored':
      return `Not restored, because ${remark.why}`;
    case 'pod-finished':
      return 'Not restored, because it had finished and would run again';
    case 'pod-pinned':
      return 'Starts on the node that it had, so that no second copy runs on another';
    case 'disk-destroyed':
      return 'Not restored, because the reclaim policy destroyed its disk';
    case 'runs-again':
      return 'Had not finished, and runs again from the start';
    case 'owner-gone':
      return `Restored without the owner ${labelOfObject(remark.owner)}, which is gone or Terminating`;
    case 'new-disk':
      return `Gets a new, EMPTY disk, because PV ${remark.volume} is gone`;
    case 'other-disk':
      return `Is there with another disk. The old data is still on PV ${remark.volume}`;
  }
}

const MAX_HEADINGS = 8;

/** Every remark about a disk is said, and first. */
export function restoreNotes(remarks: readonly RestoreRemark[]): string[] {
  const linesOf = (chosen: readonly RestoreRemark[]): string[] =>
    [...groupBy(chosen, headingOf)].map(
      ([heading, alike]) => `${heading}: ${some(alike.map(({ object }) => described(object)))}.`,
    );
  const isAboutDisk = ({ code }: RestoreRemark): boolean => code.includes('disk');
  const isAboutOwner = ({ code }: RestoreRemark): boolean => code === 'owner-gone';
  const orphans = remarks.filter(isAboutOwner);
  const byOwner = linesOf(orphans);
  const names = some(orphans.map(({ object }) => described(object)));
  return [
    'The backup holds objects, not disks. Nothing that exists is overwritten.',
    ...linesOf(remarks.filter(isAboutDisk)),
    ...(byOwner.length > MAX_HEADINGS ? [`Restored without owners that are gone: ${names}.`] : byOwner),
    ...linesOf(remarks.filter((remark) => !isAboutDisk(remark) && !isAboutOwner(remark))),
  ];
}
