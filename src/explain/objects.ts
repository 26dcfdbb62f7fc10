import { describeObject, type KubeObject, labelOfObject } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { listNames } from '../util/text.ts';

export function describeObjects(objects: readonly KubeObject[], most?: number): string {
  return listNames(objects.map(describeObject), most);
}

export function describeHeld(objects: readonly KubeObject[]): string {
  return `The annotation ${ANNOTATIONS.hold} protects ${describeObjects(objects, 8)}.`;
}

export function isHeld({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ANNOTATIONS.hold] !== undefined;
}

export function whyCommandFor(object: KubeObject): string {
  return whyCommand(object.metadata.namespace, labelOfObject(object));
}
