// The steps that delete something. Each declares what it deletes, and `disk-warnings.ts` warns of what goes with that.
import { type KubeObject, labelOfObject, nameOf, type Pod, typeNameOf } from '../kube/kinds.ts';
import { kubectl, typeAndNames } from '../kube/kubectl.ts';
import { unique } from '../util/collections.ts';
import type { Step } from './explanation.ts';

const MAX_NAMED = 10;

function argumentsFor(objects: readonly KubeObject[]): string[] {
  const [type = '', ...others] = unique(objects.map(typeNameOf));
  if (others.length > 0)
    return objects.map(labelOfObject).map((label) => label.replace(/^persistentvolumeclaim\//, 'pvc/'));
  return typeAndNames(type === 'persistentvolumeclaim' ? 'pvc' : type, objects.map(nameOf));
}

export function deleteStep(text: string, objects: readonly KubeObject[], ...flags: readonly string[]): Step {
  return {
    code: 'delete',
    text,
    command: kubectl(objects[0]?.metadata.namespace, 'delete', ...argumentsFor(objects), ...flags),
    actions: objects.map((object) => ({ type: 'delete', object, propagation: 'background' })),
  };
}

/** For a list of any length: the first few that are in the first one's namespace, each as TYPE/NAME. */
export function deleteFewStep(text: string, objects: readonly KubeObject[]): Step {
  const namespace = objects[0]?.metadata.namespace;
  const named = objects.filter(({ metadata }) => metadata.namespace === namespace).slice(0, MAX_NAMED);
  return { ...deleteStep(text, named), command: kubectl(namespace, 'delete', ...named.map(labelOfObject)) };
}

export function forceDeleteStep(text: string, pod: Pod): Step {
  const { command } = deleteStep(text, [pod], '--force', '--grace-period=0');
  return { code: 'force', text, command, actions: [{ type: 'remove-pod', object: pod }] };
}
