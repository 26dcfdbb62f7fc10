// Whether a plan would now destroy more than the user was shown.
import {
  describeGaps,
  diskWarning,
  externalWarning,
  hiddenDiskWarning,
  snapshotWarning,
} from '../../explain/data-loss.ts';
import { describeObjects, isHeld } from '../../explain/objects.ts';
import { deletedObjects, growthOf, hidingGaps } from '../../impact/consent.ts';
import type { Impact } from '../../impact/types.ts';
import {
  controllerOf,
  fullName,
  identityOf,
  type KubeObject,
  kindKey,
  ofKind,
  ownersOf,
  uidsOf,
} from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';

/** These come and go in any running application, and hold no data. */
const SHORT_LIVED = ['Pod', 'Job', 'Event', 'Lease', 'Endpoints.', 'EndpointSlice'];
/** A new one of these matters whoever made it. */
const CONTAINERS_OF_DATA = ['PersistentVolumeClaim', 'Namespace', 'CustomResourceDefinition'];
const MAX_NAMED = 8;

/** `namespace/name` of each PVC that was made for a generic ephemeral volume of these pods. */
function ephemeralClaimsOf(objects: readonly KubeObject[]): Set<string> {
  return new Set(
    ofKind(objects, 'Pod').flatMap((pod) => {
      const volumes = pod.spec?.volumes?.filter(({ ephemeral }) => ephemeral);
      return claimNamesOf({ ...pod, spec: { volumes } }).map((name) => `${pod.metadata.namespace}/${name}`);
    }),
  );
}

/** The new objects, except those that are short-lived, owned by a planned object, or only created again. */
function additionsTo(planned: Impact, current: Impact): KubeObject[] {
  const going = [...deletedObjects(planned), ...deletedObjects(current)];
  const [uids, ephemeral] = [uidsOf(going), ephemeralClaimsOf(going)];
  const plannedNames = new Set(deletedObjects(planned).map(identityOf));
  const added = growthOf(planned, current).objects.filter(({ object, link }) => {
    const isEphemeral = controllerOf(object)?.kind === 'Pod' && ephemeral.has(fullName(object));
    if (CONTAINERS_OF_DATA.includes(kindKey(object))) return !isEphemeral;
    // A new PV or VolumeSnapshotContent is reported as its data.
    if (link === 'reclaim' || SHORT_LIVED.includes(kindKey(object))) return false;
    if (ownersOf(object).some(({ uid }) => uids.has(uid))) return false;
    return link === 'crd' || !plannedNames.has(identityOf(object));
  });
  return added.map(({ object }) => object);
}

function changesOf(planned: Impact, current: Impact): string[] {
  const { disks, snapshots, external } = growthOf(planned, current);
  const heldBefore = uidsOf(deletedObjects(planned).filter(isHeld));
  const held = deletedObjects(current).filter((object) => isHeld(object) && !heldBefore.has(object.metadata.uid));
  const added = additionsTo(planned, current);
  return [
    ...disks.filter(({ ephemeral }) => !ephemeral).map(diskWarning),
    ...snapshots.map(snapshotWarning),
    ...external.map(externalWarning),
    ...(added.length > 0 ? [`It would now also delete ${describeObjects(added, MAX_NAMED)}.`] : []),
    ...(held.length > 0 ? [`${ANNOTATIONS.hold} was added to ${describeObjects(held, MAX_NAMED)}.`] : []),
  ];
}

/** Why an operation must stop, given its impact as it was shown and as it is now. */
export function refusalOfChanges(planned: Impact, current: Impact): Refusal<'cannot-see' | 'plan-changed'> | undefined {
  const gaps = hidingGaps(current);
  if (gaps.length > 0)
    return { code: 'cannot-see', text: `Could not check the plan again. ${hiddenDiskWarning(gaps)}` };
  const changes = changesOf(planned, current);
  if (changes.length === 0) return undefined;
  const shown = changes.length > MAX_NAMED ? [...changes.slice(0, MAX_NAMED), 'There are more changes.'] : changes;
  const unread = describeGaps(growthOf(planned, current).gaps).map((sentence) => `${sentence}.`);
  return {
    code: 'plan-changed',
    text: ['The plan has changed.', ...shown, ...unread, 'Run the command again to see the new plan.'].join(' '),
  };
}
