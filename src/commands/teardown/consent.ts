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
import { definedKindOf, isContainer, type Scope } from './scope.ts';
import type { Teardown } from './teardown.ts';

const MAX_NAMED = 8;
const KEEP = 'helm.sh/resource-policy';

function removeAnnotation(objects: readonly KubeObject[], key: string): string {
  return commandsFor('annotate', objects, `${key}-`).join(' && ');
}

function* byContainers(scope: Scope): Iterable<Refusal> {
  for (const object of scope.objects.filter(isContainer)) {
    const parent = scope.deletedVia(object);
    if (!parent || isTerminating(object)) continue;
    const name = nameOf(object);
    const [type, what] = isKind(object, 'Namespace')
      ? ['namespace', `namespace ${name} and everything in it`]
      : ['crd', `CRD ${name} and all of its objects`];
    const loss = `Deleting ${describeObject(parent)} would also delete ${what}.`;
    yield { code: `${type}-not-named`, text: `${loss} To allow that, add ${type}/${name} to the command.` };
  }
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

function* byHolds({ impact }: Scope): Iterable<Refusal> {
  const held = deletedObjects(impact).filter(isHeld);
  const text = `${describeHeld(held)} To remove the annotation:`;
  if (held.length > 0) yield { code: 'held', text, command: removeAnnotation(held, ANNOTATIONS.hold) };
}

function* byKept(scope: Scope): Iterable<Refusal> {
  const { kept, isTyped } = scope.named;
  const asked = kept.filter(isTyped);
  const taken = kept.filter((object) => scope.has(object) && !isTyped(object));
  const refusal = (objects: readonly KubeObject[], advice: string, command?: string): Refusal => ({
    code: 'kept',
    text: `${KEEP} keeps ${describeObjects(objects, MAX_NAMED)}. ${advice}`,
    command,
  });
  const parents = describeObjects(unique(taken.flatMap((object) => scope.deletedVia(object) ?? [])));
  if (asked.length > 0)
    yield refusal(asked, 'Leave that out of the command, or remove the annotation:', removeAnnotation(asked, KEEP));
  if (taken.length > 0) yield refusal(taken, `It would be deleted with ${parents}, so leave that out.`);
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
