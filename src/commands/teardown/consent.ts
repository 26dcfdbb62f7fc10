// What a teardown would take that nobody asked for, or that it cannot see. With any of it, nothing starts.

import { lookUpImpact } from '../../evidence/impact/impact.ts';
import { dataRefusals, describeGaps } from '../../explain/data-loss.ts';
import { isHeld } from '../../explain/objects.ts';
import { identityOf, isKind, isTerminating, type KubeObject, kindKey, nameOf, uidsOf } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import { plural, some } from '../../util/text.ts';
import { commandsFor } from '../operation/current.ts';
import { deletesOf } from './actions.ts';
import { definedKindOf, describe, type Scope } from './scope.ts';

const MAX_NAMED = 8;

function removeAnnotation(objects: readonly KubeObject[], key: string): string {
  return commandsFor('annotate', objects, `${key}-`).join(' && ');
}

function byContainers(scope: Scope): Refusal[] {
  return scope.objects.flatMap((object): Refusal[] => {
    const taker = scope.takerOf(object);
    if (!taker || isTerminating(object)) return [];
    const name = nameOf(object);
    const refusal = (type: 'namespace' | 'crd', what: string): Refusal[] => {
      const advice = `To allow that, add ${type}/${name} to the command.`;
      return [{ code: `${type}-not-named`, text: `Deleting ${describe(taker)} would also delete ${what}. ${advice}` }];
    };
    if (isKind(object, 'Namespace')) return refusal('namespace', `namespace ${name} and everything in it`);
    return isKind(object, 'CustomResourceDefinition') ? refusal('crd', `CRD ${name} and all of its objects`) : [];
  });
}

/** A chart's manifest has its CRDs, and other teams may use those. Typing a CRD's name means all of its objects. */
async function byDefinitions(scope: Scope, view: ClusterView): Promise<Refusal[]> {
  const { present, typed } = scope.named;
  const typedNames = new Set(typed.map(identityOf));
  const isOnlyInFile = (object: KubeObject): boolean =>
    isKind(object, 'CustomResourceDefinition') && !typedNames.has(identityOf(object));
  const definitions = present.filter(isOnlyInFile);
  if (definitions.length === 0) return [];
  const rest = await lookUpImpact(deletesOf(present.filter((object) => !isOnlyInFile(object))), view, 'everything');
  const goAnyway = uidsOf(rest.objects.map(({ object }) => object));
  const unnamed = scope.objects.filter((object) => !goAnyway.has(object.metadata.uid) && !isTerminating(object));
  return definitions.flatMap((crd): Refusal[] => {
    const instances = unnamed.filter((object) => kindKey(object) === definedKindOf(crd));
    const text = [
      `CRD ${nameOf(crd)} would take ${plural(instances.length, 'object')} that the file does not name:`,
      `${some(instances.map(describe), MAX_NAMED)}.`,
      `To delete those too, add crd/${nameOf(crd)} to the command. Or leave the CRD out of the file.`,
    ].join(' ');
    return instances.length > 0 ? [{ code: 'instances-not-named', text }] : [];
  });
}

function byHolds({ impact }: Scope): Refusal[] {
  const held = impact.objects.map(({ object }) => object).filter(isHeld);
  if (held.length === 0) return [];
  const text = `${ANNOTATIONS.hold} is set on ${some(held.map(describe), MAX_NAMED)}. To remove it:`;
  return [{ code: 'held', text, command: removeAnnotation(held, ANNOTATIONS.hold) }];
}

function byKept(scope: Scope): Refusal[] {
  const { kept, typed } = scope.named;
  const typedNames = new Set(typed.map(identityOf));
  const asked = kept.filter((object) => typedNames.has(identityOf(object)));
  const taken = kept.filter((object) => scope.has(object) && !typedNames.has(identityOf(object)));
  const keeps = (objects: readonly KubeObject[]): string =>
    `helm.sh/resource-policy keeps ${some(objects.map(describe), MAX_NAMED)}.`;
  const takers = some([...new Set(taken.flatMap((object) => scope.takerOf(object) ?? []))].map(describe));
  const byName = {
    code: 'kept',
    text: `${keeps(asked)} Leave that out of the command, or remove the annotation:`,
    command: removeAnnotation(asked, 'helm.sh/resource-policy'),
  };
  const byTaker = { code: 'kept', text: `${keeps(taken)} That would go with ${takers}, so leave that out.` };
  return [...(asked.length > 0 ? [byName] : []), ...(taken.length > 0 ? [byTaker] : [])];
}

/** A namespace takes objects of every kind, so a kind that cannot be listed would be deleted unseen. */
function byUnlistedContent({ impact, namespaces }: Scope): Refusal[] {
  const gaps = impact.gaps.filter(
    ({ namespace = '', name, hidesDisk }) => !hidesDisk && name === undefined && namespaces.includes(namespace),
  );
  if (gaps.length === 0) return [];
  const advice = 'To tear down only what you name, use -f or TYPE/NAME, without the namespace.';
  return [{ code: 'cannot-see', text: `${describeGaps(gaps).join('. ')}. ${advice}` }];
}

/** `namespace` is that of the command. */
export async function consentRefusals(scope: Scope, namespace: string, view: ClusterView): Promise<Refusal[]> {
  return [
    ...dataRefusals(scope.impact, { named: scope.named.present, namespace }),
    ...byUnlistedContent(scope),
    ...byContainers(scope),
    ...(await byDefinitions(scope, view)),
    ...byHolds(scope),
    ...byKept(scope),
  ];
}
