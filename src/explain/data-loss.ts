// The impact model's answer in words: what is destroyed, how to keep it, and what could not be read.
import { type Data, destroysData, hidingGaps, unnamedData } from '../impact/consent.ts';
import type { Disk, ExternalLoss, Gap, Impact, NamespacedName, StoredSnapshot } from '../impact/types.ts';
import { type KubeObject, labelOfObject } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import type { Refusal } from '../kube/refusal.ts';
import { retainCommand } from '../kube/storage/volumes.ts';
import { groupBy, unique } from '../util/collections.ts';
import { listNames, plural } from '../util/text.ts';

const EXTERNAL: Readonly<Record<ExternalLoss['what'], string>> = {
  'external-resource': 'the external resource that it manages',
  backups: 'its stored backups',
  secrets: 'its Secrets',
};

function qualified({ namespace, name }: NamespacedName): string {
  return `${namespace}/${name}`;
}

/** `PVC shop/data`, or `PV pv-1` for one that has no PVC. */
export function diskName({ claim, persistentVolume }: Disk): string {
  return claim ? `PVC ${qualified(claim)}` : `PV ${persistentVolume}`;
}

export function snapshotName({ snapshot, content }: StoredSnapshot): string {
  return snapshot ? `VolumeSnapshot ${qualified(snapshot)}` : `VolumeSnapshotContent ${content}`;
}

/** `2 disks and 1 stored snapshot`. */
export function amountOf({ disks, snapshots }: Data): string {
  return [
    ...(disks.length > 0 ? [plural(disks.length, 'disk')] : []),
    ...(snapshots.length > 0 ? [plural(snapshots.length, 'stored snapshot')] : []),
  ].join(' and ');
}

/** One line for a disk or a stored snapshot, with what identifies it in the storage system. */
export function describeData(data: Disk | StoredSnapshot): string {
  const [name, ...details] =
    'content' in data
      ? [snapshotName(data), `VolumeSnapshotContent ${data.content}`]
      : [diskName(data), data.claim ? `PV ${data.persistentVolume}` : 'no PVC', data.ephemeral && 'ephemeral volume'];
  const doubt = !data.certain && 'its policy could not be read, so it may be kept';
  return `${name} (${[...details, data.driver, data.handle, doubt].filter(Boolean).join(', ')})`;
}

export function diskWarning(disk: Disk): string {
  const volume = `PV ${disk.persistentVolume}`;
  return disk.certain
    ? `The disk of ${diskName(disk)} will be destroyed: the reclaim policy of ${volume} is not Retain.`
    : `The disk of ${diskName(disk)} may be destroyed: the reclaim policy of ${volume} could not be read.`;
}

export function snapshotWarning(stored: StoredSnapshot): string {
  const content = `VolumeSnapshotContent ${stored.content}`;
  return stored.certain
    ? `The stored data of ${snapshotName(stored)} will be destroyed: ${content} has the deletion policy Delete.`
    : `The stored data of ${snapshotName(stored)} may be destroyed: the policy of ${content} could not be read.`;
}

export function externalWarning({ via, finalizer, what }: ExternalLoss): string {
  return `The controller of ${labelOfObject(via)} deletes ${EXTERNAL[what]} (finalizer ${finalizer}).`;
}

/** One command for the disks and one for the snapshots. */
export function keepCommands({ disks, snapshots }: Data): string[] {
  const contents = snapshots.map(({ content }) => content);
  const retain = ['--type=merge', '-p', JSON.stringify({ spec: { deletionPolicy: 'Retain' } })];
  return [
    ...(disks.length > 0 ? [retainCommand(...disks.map(({ persistentVolume }) => persistentVolume))] : []),
    ...(contents.length > 0 ? [kubectl(undefined, 'patch', 'volumesnapshotcontent', ...contents, ...retain)] : []),
  ];
}

/** One sentence for each reason, with no full stop. */
export function describeGaps(gaps: readonly Gap[]): string[] {
  const groups = groupBy(gaps, ({ namespace, name, reason }) => `${namespace} ${name === undefined} ${reason}`);
  return [...groups.values()].map((alike) => {
    const { namespace, name, reason, code } = alike[0] as Gap;
    const what = listNames(
      unique(alike.map((gap) => (gap.name === undefined ? gap.resource : `${gap.resource}/${gap.name}`))),
    );
    const everywhere = name === undefined && alike.some(({ resource }) => resource !== 'API discovery');
    const where = namespace ? ` in namespace ${namespace}` : everywhere ? ' across the cluster' : '';
    if (code === 'other-cluster')
      return `Could not see what ${what}${where} deletes, because that is in another cluster`;
    return `Could not ${name === undefined ? 'list' : 'read'} ${what}${where} (${reason})`;
  });
}

/** How each is named on a command line whose namespace is `home`: `pvc/data`, or `shop/pvc/data`. */
export function dataArguments({ disks, snapshots }: Data, home: string | undefined): string[] {
  const argument = (type: string, { namespace, name }: NamespacedName): string =>
    `${namespace === home ? '' : `${namespace}/`}${type}/${name}`;
  return [
    ...disks.map(({ claim, persistentVolume }) => (claim ? argument('pvc', claim) : `pv/${persistentVolume}`)),
    ...snapshots.map(({ snapshot, content }) =>
      snapshot ? argument('volumesnapshot', snapshot) : `volumesnapshotcontent/${content}`,
    ),
  ];
}

export function destroyFlags(data: Data, home: string | undefined): string[] {
  return dataArguments(data, home).flatMap((name) => ['--destroy', name]);
}

export function hiddenDiskWarning(gaps: readonly Gap[]): string {
  return `${describeGaps(gaps).join('. ')}. This could hide a disk that would be destroyed.`;
}

export interface Naming {
  /** What the user named. */
  readonly named: readonly KubeObject[];
  /** The namespace of the command. */
  readonly namespace: string | undefined;
  /** The flag that names data to destroy. Without one, data is named as one more argument. */
  readonly flag?: string | undefined;
}

function unnamedRefusal(data: Data, { namespace, flag }: Naming): Refusal<'claims-not-named'> {
  const { disks, snapshots } = data;

  const verb = [...disks, ...snapshots].some(({ certain }) => certain) ? 'would' : 'may';
  const names = listNames([...disks.map(diskName), ...snapshots.map(snapshotName)]);
  const words = dataArguments(data, namespace).map((word) => (flag ? `${flag} ${word}` : word));
  return {
    code: 'claims-not-named',
    text: [
      `This ${verb} destroy ${amountOf(data)} that you did not name: ${names}.`,
      `To destroy the data, add ${words.join(' ')} to the command.`,
      'To keep the data, run this first:',
    ].join(' '),
    command: keepCommands(data).join(' && '),
  };
}

/** Why an operation with this impact must not start. */
export function dataRefusals(impact: Impact, naming: Naming): Refusal<'claims-not-named' | 'cannot-see'>[] {
  const [unnamed, gaps] = [unnamedData(impact, naming.named), hidingGaps(impact)];
  const advice = gaps.every(({ code }) => code === 'other-cluster')
    ? 'Check the disks in that cluster, and then delete it with kubectl.'
    : 'Get the RBAC permission or fix the error. Then run this again.';
  const text = `${hiddenDiskWarning(gaps)} ${advice}`;
  return [
    ...(destroysData(unnamed) ? [unnamedRefusal(unnamed, naming)] : []),
    ...(gaps.length > 0 ? [{ code: 'cannot-see' as const, text }] : []),
  ];
}
