// Whether a plan would now destroy more than the person was shown. It reads nothing.
import { describeGaps, diskWarning, externalWarning, snapshotWarning } from '../../explain/data-loss.ts';
import { growthOf, hidingGaps } from '../../impact/consent.ts';
import type { Impact } from '../../impact/types.ts';
import { controllerOf, fullName, identityOf, isKind, type KubeObject, kindKey, typeNameOf } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Reason } from '../../kube/operation.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { some } from '../../util/text.ts';
import { uidsOf } from './current.ts';

/** These come and go in any running application, and hold no data. */
const SHORT_LIVED = ['Pod', 'Job', 'Event', 'Lease', 'Endpoints.', 'EndpointSlice'];
/** A new one of these matters whoever made it. */
const CONTAINERS_OF_DATA = ['PersistentVolumeClaim', 'Namespace', 'CustomResourceDefinition'];
const MAX_NAMED = 8;

export function isHeld({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ANNOTATIONS.hold] !== undefined;
}

function objectsOf({ objects }: Impact): KubeObject[] {
  return objects.map(({ object }) => object);
}

function namesOf(objects: readonly KubeObject[]): string {
  return some(
    objects.map((object) => `${typeNameOf(object)} ${fullName(object)}`),
    MAX_NAMED,
  );
}

/** `namespace/name` of each PVC that was made for a generic ephemeral volume of these pods. */
function ephemeralClaimsOf(objects: readonly KubeObject[]): Set<string> {
  return new Set(
    objects
      .filter((object) => isKind(object, 'Pod'))
      .flatMap((pod) => {
        const volumes = pod.spec?.volumes?.filter(({ ephemeral }) => ephemeral);
        return claimNamesOf({ ...pod, spec: { volumes } }).map((name) => `${pod.metadata.namespace}/${name}`);
      }),
  );
}

/** The new objects, less the churn: what is short-lived, what a planned object owns, and what was only made again. */
function additionsTo(planned: Impact, current: Impact): KubeObject[] {
  const going = [...objectsOf(planned), ...objectsOf(current)];
  const [uids, ephemeral] = [uidsOf(going), ephemeralClaimsOf(going)];
  const plannedNames = new Set(objectsOf(planned).map(identityOf));
  const added = growthOf(planned, current).objects.filter(({ object, link }) => {
    const isEphemeral = controllerOf(object)?.kind === 'Pod' && ephemeral.has(fullName(object));
    if (CONTAINERS_OF_DATA.includes(kindKey(object))) return !isEphemeral;
    // A new PV or VolumeSnapshotContent is reported as its data.
    if (link === 'reclaim' || SHORT_LIVED.includes(kindKey(object))) return false;
    if (object.metadata.ownerReferences?.some(({ uid }) => uids.has(uid))) return false;
    return link === 'crd' || !plannedNames.has(identityOf(object));
  });
  return added.map(({ object }) => object);
}

function changesOf(planned: Impact, current: Impact): string[] {
  const { disks, snapshots, external } = growthOf(planned, current);
  const heldBefore = uidsOf(objectsOf(planned).filter(isHeld));
  const held = objectsOf(current).filter((object) => isHeld(object) && !heldBefore.has(object.metadata.uid));
  const added = additionsTo(planned, current);
  return [
    ...disks.filter(({ ephemeral }) => !ephemeral).map(diskWarning),
    ...snapshots.map(snapshotWarning),
    ...external.map(externalWarning),
    ...(added.length > 0 ? [`It would now also delete ${namesOf(added)}.`] : []),
    ...(held.length > 0 ? [`${ANNOTATIONS.hold} was added to ${namesOf(held)}.`] : []),
  ];
}

/** Why an operation must stop, given its impact as it was shown and as it is now. */
export function refusalOfChanges(planned: Impact, current: Impact): Reason | undefined {
  const gaps = describeGaps(hidingGaps(current));
  if (gaps.length > 0)
    return {
      code: 'cannot-see',
      text: `The plan could not be checked again. ${gaps.join('. ')}. This could hide a disk that would be destroyed.`,
    };
  const changes = changesOf(planned, current);
  if (changes.length === 0) return undefined;
  const shown = changes.length > MAX_NAMED ? [...changes.slice(0, MAX_NAMED), 'There are more changes.'] : changes;
  const unread = describeGaps(growthOf(planned, current).gaps).map((sentence) => `${sentence}.`);
  return {
    code: 'plan-changed',
    text: ['The plan has changed.', ...shown, ...unread, 'Run the command again to see the new plan.'].join(' '),
  };
}
