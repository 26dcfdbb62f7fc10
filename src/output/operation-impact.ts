// The part of a plan that says what it destroys. No list of data is cut short: the person must see all of it.
import { describeGaps, diskName, externalWarning, keepCommands, snapshotName } from '../explain/data-loss.ts';
import type { Disk, Impact, StoredSnapshot } from '../impact/types.ts';
import { plural, sanitize } from '../util/text.ts';
import type { Style } from './style.ts';

const UNCERTAIN = 'its policy could not be read, so it may be kept';

function dataLine(name: string, details: readonly (string | false | undefined)[]): string {
  return `${name} (${details.filter(Boolean).join(', ')})`;
}

function diskLine(disk: Disk): string {
  const { persistentVolume, claim, driver, handle, ephemeral, certain } = disk;
  const volume = claim ? `PV ${persistentVolume}` : 'no PVC';
  return dataLine(diskName(disk), [volume, driver, handle, ephemeral && 'ephemeral', !certain && UNCERTAIN]);
}

function snapshotLine(stored: StoredSnapshot): string {
  const { content, driver, handle, certain } = stored;
  return dataLine(snapshotName(stored), [`VolumeSnapshotContent ${content}`, driver, handle, !certain && UNCERTAIN]);
}

/** The disks and stored snapshots, and the commands that keep them. */
export function dataLossLines(impact: Impact, style: Style): string[] {
  const section = (noun: string, lines: readonly string[]): string[] =>
    lines.length > 0
      ? [
          style('bad', `${plural(lines.length, noun)} will be destroyed:`),
          ...lines.map((line) => `  ${sanitize(line)}`),
        ]
      : [];
  const commands = keepCommands(impact).map((command) => `    ${sanitize(command)}`);
  return [
    ...section('disk', impact.disks.map(diskLine)),
    ...section('stored snapshot', impact.snapshots.map(snapshotLine)),
    ...(commands.length > 0 ? ['  To keep the data, first run:', ...commands] : []),
  ];
}

/** What controllers delete outside Kubernetes, and what could not be read. A gap that refuses is in the refusal. */
export function impactNotes({ external, gaps }: Impact): string[] {
  const harmless = describeGaps(gaps.filter(({ hidesDisk }) => !hidesDisk));
  return [...external.map(externalWarning), ...harmless.map((gap) => `${gap}, so the plan may leave out objects.`)];
}
