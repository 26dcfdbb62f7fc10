// The impact model's answer in words: what is destroyed, how to keep it, and what could not be read.
import { type Data, destroysData, hidingGaps, holdersOf, storedIn, unnamedData } from '../impact/consent.ts';
import type { Disk, ExternalLoss, Gap, Impact, Stored, StoredSnapshot } from '../impact/types.ts';
import { fullName, type KubeObject, labelOfObject } from '../kube/kinds.ts';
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

const SHORT_KINDS: Readonly<Record<string, string>> = { PersistentVolumeClaim: 'PVC', PersistentVolume: 'PV' };

function shortKind({ kind = '' }: KubeObject): string {
  return SHORT_KINDS[kind] ?? kind;
}

/** `PVC shop/data` and `PV pv-1`. */
function holderNames(data: Stored): string[] {
  return holdersOf(data).map((holder) => `${shortKind(holder)} ${fullName(holder)}`);
}

export function diskName(data: Stored): string {
  return holderNames(data)[0] as string;
}

export function dataNames(data: Data): string[] {
  return storedIn(data).map(diskName);
}

/** `2 disks and 1 stored snapshot`. */
export function amountOf({ disks, snapshots }: Data): string {
  return [
    ...(disks.length > 0 ? [plural(disks.length, 'disk')] : []),
    ...(snapshots.length > 0 ? [plural(snapshots.length, 'stored snapshot')] : []),
  ].join(' and ');
}

/** One line for a disk or a stored snapshot, with what identifies it in the storage system. */
export function describeData(data: Stored): string {
  const [name, bound = 'ephemeral' in data && 'no PVC'] = holderNames(data);
  const doubt = !data.certain && 'its policy could not be read, so it may be kept';
  const details = [bound, 'ephemeral' in data && data.ephemeral && 'ephemeral volume', data.driver, data.handle, doubt];
  return `${name} (${details.filter(Boolean).join(', ')})`;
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
    ? `The stored data of ${diskName(stored)} will be destroyed: ${content} has the deletion policy Delete.`
    : `The stored data of ${diskName(stored)} may be destroyed: the policy of ${content} could not be read.`;
}

export function externalWarning({ via, finalizer, what }: ExternalLoss): string {
  return `The controller of ${labelOfObject(via)} deletes ${EXTERNAL[what]} (finalizer ${finalizer}).`;
}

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
export function dataArguments(data: Data, home: string | undefined): string[] {
  return storedIn(data).map((each) => {
    const holder = holdersOf(each)[0] as KubeObject;
    const { namespace = home, name } = holder.metadata;
    return `${namespace === home ? '' : `${namespace}/`}${shortKind(holder).toLowerCase()}/${name}`;
  });
}

export function destroyFlags(data: Data, home: string | undefined): string[] {
  return dataArguments(data, home).flatMap((name) => ['--destroy', name]);
}

export function hiddenDiskWarning(gaps: readonly Gap[]): string {
  return `${describeGaps(gaps).join('. ')}. This could hide a disk that would be destroyed.`;
}

export interface Naming {
  readonly named: readonly KubeObject[];
  /** The namespace of the command. */
  readonly namespace: string | undefined;
  /** The flag that names data to destroy. Without one, data is named as one more argument. */
  readonly flag?: string | undefined;
}

function unnamedRefusal(data: Data, { namespace, flag }: Naming): Refusal<'claims-not-named'> {
  const verb = storedIn(data).some(({ certain }) => certain) ? 'would' : 'may';
  const words = dataArguments(data, namespace).map((word) => (flag ? `${flag} ${word}` : word));
  const text =
    `This ${verb} destroy ${amountOf(data)} that you did not name: ${listNames(dataNames(data))}. ` +
    `To destroy the data, add ${words.join(' ')} to the command. To keep the data, run this first:`;
  return { code: 'claims-not-named', text, command: keepCommands(data).join(' && ') };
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
