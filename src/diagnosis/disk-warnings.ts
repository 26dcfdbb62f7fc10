// A deletion that is held up may be all that keeps a disk. This is the one place where a diagnosis gets that warning.
import { type Loss, lookUpLosses } from '../evidence/impact/losses.ts';
import { describeGaps, diskWarning, externalWarning, snapshotWarning } from '../explain/data-loss.ts';
import { type Data, destroysData } from '../impact/consent.ts';
import type { Action, Reach } from '../impact/types.ts';
import { withoutImpersonation } from '../kube/connection-flags.ts';
import { identityOf, isKind, isTerminating, type KubeObject, nameOf, typeNameOf } from '../kube/kinds.ts';
import { pluginCommand } from '../kube/kubectl.ts';
import { claimNamesOf } from '../kube/storage/volumes.ts';
import type { ClusterView } from '../kube/view.ts';
import { unique, uniqueBy } from '../util/collections.ts';
import { keepDataSteps, mergeData } from './keep-data.ts';
import { cleaned } from './pods/diagnose.ts';
import { type Chain, type Diagnosis, type Evidence, type Step, step } from './types.ts';

const MAX_WARNINGS = 3;

/** The objects that were explained, by `identityOf`. */
type Subjects = ReadonlyMap<string, KubeObject>;

function ownStepsOf({ diagnosis, ownSteps }: Chain): readonly Step[] {
  return ownSteps === false ? [] : diagnosis.nextSteps;
}

/** Any repair lets a Terminating object go. A fence removes the pods of its node, as the Node's deletion would. */
function releaseOf(object: KubeObject, steps: readonly Step[]): Action | undefined {
  if (isKind(object, 'Pod'))
    return isTerminating(object) || claimNamesOf(object).length > 0 ? { type: 'remove-pod', object } : undefined;
  const isFenced = isKind(object, 'Node') && steps.some(({ code }) => code === 'fence');
  return isTerminating(object) || isFenced ? { type: 'delete', object } : undefined;
}

/** What the object's going is worth a warning of, though no step deletes it. */
function lossOnRelease({ object }: Action, { disks, snapshots, gaps }: Loss, steps: readonly Step[]): Loss {
  // Whoever deleted the object asked for its cleanup outside the cluster.
  if (isTerminating(object) || steps.some(({ code }) => code === 'fence'))
    return { disks, snapshots, external: [], gaps };
  // Nothing ends this pod yet, but it may be all that keeps a PVC that was deleted.
  return {
    disks: disks.filter(({ via }) => isTerminating(via)),
    snapshots: [],
    external: [],
    gaps: gaps.filter(({ name, code, hidesDisk }) => hidesDisk && name !== undefined && code !== 'omitted'),
  };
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
    ...describeGaps(gaps)
      .slice(0, MAX_WARNINGS)
      .map((text) => ({ source: 'lookup', text: `${text}, so a disk may be destroyed without a warning.` })),
  ];
}

/** A kind that a file leaves out is only mentioned. A read that failed gets a step. */
function checkSteps(diagnosis: Diagnosis, { gaps }: Loss): Step[] {
  if (gaps.every(({ code }) => code === 'omitted')) return [];
  const command = withoutImpersonation(() =>
    pluginCommand(diagnosis.namespace, 'impact', `${typeNameOf(diagnosis)}/${diagnosis.name}`),
  );
  return [step('keep-data', 'A disk may be destroyed with it. First check, as a user who can read the above', command)];
}

function mergeLosses(losses: readonly Loss[]): Loss {
  const { disks, snapshots } = mergeData(losses);
  const external = uniqueBy(
    losses.flatMap((loss) => loss.external),
    externalWarning,
  );
  return { disks, snapshots, external, gaps: unique(losses.flatMap(({ gaps }) => gaps)) };
}

function dataBelow(chains: readonly Chain[]): Data[] {
  // The text does not show the diagnosis of a holder that is not being deleted.
  const shown = chains.filter(({ diagnosis }) => diagnosis.cause !== 'not-terminating');
  return shown.flatMap(({ diagnosis, heldBy }) => [diagnosis.dataLoss ?? [], dataBelow(heldBy)].flat());
}

/** An object that only waits for others does not repeat their warnings. */
function withoutRepeats(loss: Loss, heldBy: readonly Chain[]): Loss {
  const told = mergeData(dataBelow(heldBy));
  const volumes = new Set(told.disks.map(({ persistentVolume }) => persistentVolume));
  const contents = new Set(told.snapshots.map(({ content }) => content));
  return {
    disks: loss.disks.filter(({ persistentVolume }) => !volumes.has(persistentVolume)),
    snapshots: loss.snapshots.filter(({ content }) => !contents.has(content)),
    external: loss.external,
    gaps: loss.gaps.filter(({ code }) => code !== 'omitted'),
  };
}

function warned(chain: Chain, heldBy: readonly Chain[], whole: Loss): Chain {
  const { diagnosis } = chain;
  const waitsOnly = chain.ownSteps === false;
  const loss = waitsOnly ? withoutRepeats(whole, heldBy) : whole;
  const inherited = heldBy.find((each) => each.diagnosis.stuck)?.diagnosis.nextSteps ?? [];
  // The actions hold whole objects, which must not reach a notification or stay in the watchdog's memory.
  const steps = waitsOnly ? inherited : diagnosis.nextSteps.map(({ actions: _actions, ...rest }) => rest);
  const first = [...keepDataSteps(loss, steps, diagnosis), ...checkSteps(diagnosis, loss)];
  const { evidence, nextSteps } = cleaned([...warningsOf(loss), ...diagnosis.evidence], [...first, ...steps]);
  const dataLoss = destroysData(loss) ? { disks: loss.disks, snapshots: loss.snapshots } : undefined;
  return { ...chain, heldBy, diagnosis: { ...diagnosis, evidence, nextSteps, dataLoss } };
}

/** Puts first, in each diagnosis, what would be destroyed by its steps or by its object going, and how to keep it. */
export async function withDiskWarnings(
  chains: readonly Chain[],
  subjects: Subjects,
  view: ClusterView,
  reach: Reach,
): Promise<Chain[]> {
  const plans = new Map<Chain, { readonly release: Action | undefined; readonly printed: readonly Action[] }>();
  const collect = (chain: Chain): void => {
    const { apiVersion, kind, namespace, name } = chain.diagnosis;
    const object = subjects.get(identityOf({ apiVersion, kind, metadata: { namespace, name } }));
    const steps = ownStepsOf(chain);
    const printed = steps.flatMap(({ actions }) => actions ?? []);
    plans.set(chain, { release: object && releaseOf(object, steps), printed });
    chain.heldBy.forEach(collect);
  };
  chains.forEach(collect);
  const actions = [...plans.values()].flatMap(({ release, printed }) => (release ? [release, ...printed] : printed));
  const losses = await lookUpLosses(actions, view, reach);
  const lossOf = (action: Action): Loss => losses.get(action) as Loss;
  const warn = (chain: Chain): Chain => {
    const { release, printed = [] } = plans.get(chain) ?? {};
    const released = release ? [lossOnRelease(release, lossOf(release), ownStepsOf(chain))] : [];
    return warned(chain, chain.heldBy.map(warn), mergeLosses([...released, ...printed.map(lossOf)]));
  };
  return chains.map(warn);
}

/** For the callers of `diagnose`, which explain one pod without the graph. */
export async function withPodDiskWarnings<T extends Diagnosis>(
  diagnosis: T,
  pod: KubeObject,
  view: ClusterView,
): Promise<T> {
  const chain = { diagnosis, heldBy: [] };
  const [result] = await withDiskWarnings([chain], new Map([[identityOf(pod), pod]]), view, 'built-in');
  return { ...diagnosis, ...result?.diagnosis };
}
