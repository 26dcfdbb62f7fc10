// What a teardown would delete that nobody asked for, or that it cannot see.

import { impactOfDeleting } from '../../evidence/impact/impact.ts';
import { dataRefusals, describeGaps } from '../../explain/data-loss.ts';
import { describeHeld, describeObjects, isHeld } from '../../explain/objects.ts';
import { deletedObjects } from '../../impact/consent.ts';
import { describeObject, isKind, isTerminating, type KubeObject, kindKey, nameOf, uidsOf } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { plural } from '../../util/text.ts';
import { commandsFor } from '../operation/current.ts';
import { definedKindOf, type Scope } from './scope.ts';
import type { Teardown } from './teardown.ts';

const MAX_NAMED = 8;

function removeAnnotation(objects: readonly KubeObject[], key: string): string {
  return commandsFor('annotate', objects, `${key}-`).join(' && ');
}

function byContainers(scope: Scope): Refusal[] {
  return scope.objects.flatMap((object): Refusal[] => {
    const parent = scope.deletedVia(object);
    if (!parent || isTerminating(object)) return [];
    const name = nameOf(object);
    const refusal = (type: 'namespace' | 'crd', what: string): Refusal[] => {
      const advice = `To allow that, add ${type}/${name} to the command.`;
      return [
        { code: `${type}-not-named`, text: `Deleting ${describeObject(parent)} would also delete ${what}. ${advice}` },
      ];
    };
    if (isKind(object, 'Namespace')) return refusal('namespace', `namespace ${name} and everything in it`);
    return isKind(object, 'CustomResourceDefinition') ? refusal('crd', `CRD ${name} and all of its objects`) : [];
  });
}

/** A chart's manifest has its CRDs, and other teams may use those. Typing a CRD's name means all of its objects. */
async function byCrds(scope: Scope, view: ClusterView): Promise<Refusal[]> {
  const { present, isTyped } = scope.named;
  const isOnlyInFile = (object: KubeObject): boolean => isKind(object, 'CustomResourceDefinition') && !isTyped(object);
  const crds = present.filter(isOnlyInFile);
  if (crds.length === 0) return [];
  const rest = await impactOfDeleting(
    present.filter((object) => !isOnlyInFile(object)),
    view,
  );
  const goAnyway = uidsOf(deletedObjects(rest));
  const unnamed = scope.objects.filter((object) => !goAnyway.has(object.metadata.uid) && !isTerminating(object));
  return crds.flatMap((crd): Refusal[] => {
    const instances = unnamed.filter((object) => kindKey(object) === definedKindOf(crd));
    const text = [
      `CRD ${nameOf(crd)} would delete ${plural(instances.length, 'object')} that the file does not name:`,
      `${describeObjects(instances, MAX_NAMED)}.`,
      `To delete those too, add crd/${nameOf(crd)} to the command. Or leave the CRD out of the file.`,
    ].join(' ');
    return instances.length > 0 ? [{ code: 'instances-not-named', text }] : [];
  });
}

function byHolds({ impact }: Scope): Refusal[] {
  const held = deletedObjects(impact).filter(isHeld);
  if (held.length === 0) return [];
  const text = `${describeHeld(held)} To remove the annotation:`;
  return [{ code: 'held', text, command: removeAnnotation(held, ANNOTATIONS.hold) }];
}

function byKept(scope: Scope): Refusal[] {
  const { kept, isTyped } = scope.named;
  const asked = kept.filter(isTyped);
  const taken = kept.filter((object) => scope.has(object) && !isTyped(object));
  const keeps = (objects: readonly KubeObject[]): string =>
    `helm.sh/resource-policy keeps ${describeObjects(objects, MAX_NAMED)}.`;
  const parents = describeObjects(unique(taken.flatMap((object) => scope.deletedVia(object) ?? [])));
  const byName = {
    code: 'kept',
    text: `${keeps(asked)} Leave that out of the command, or remove the annotation:`,
    command: removeAnnotation(asked, 'helm.sh/resource-policy'),
  };
  const byParent = { code: 'kept', text: `${keeps(taken)} It would be deleted with ${parents}, so leave that out.` };
  return [...(asked.length > 0 ? [byName] : []), ...(taken.length > 0 ? [byParent] : [])];
}

/** A namespace deletes objects of every kind, so a kind that cannot be listed would be deleted unseen. */
function byUnlistedContent({ impact, namespaces }: Scope): Refusal[] {
  const gaps = impact.gaps.filter(
    ({ namespace = '', name, hidesDisk }) => !hidesDisk && name === undefined && namespaces.includes(namespace),
  );
  if (gaps.length === 0) return [];
  const advice = 'To tear down only what you name, use -f or TYPE/NAME, without the namespace.';
  return [{ code: 'cannot-see', text: `${describeGaps(gaps).join('. ')}. ${advice}` }];
}

export async function consentRefusals({ scope, namespace, view }: Teardown): Promise<Refusal[]> {
  return [
    ...dataRefusals(scope.impact, { named: scope.named.present, namespace }),
    ...byUnlistedContent(scope),
    ...byContainers(scope),
    ...(await byCrds(scope, view)),
    ...byHolds(scope),
    ...byKept(scope),
  ];
}
