// How a person checks that nothing is left for which a finalizer keeps its object.
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import { nameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { type Step, step } from '../explanation.ts';

export function searchStep({ object, finalizer, namesake }: Cleanup): Step {
  if (namesake?.kind)
    return step(
      'inspect',
      `Check that no ${namesake.kind} is named ${namesake.name}`,
      kubectl(undefined, 'get', namesake.kind, '-A'),
    );
  if (object.kind === 'PersistentVolumeClaim' && finalizer.startsWith('snapshot.')) {
    const text = `Check that every VolumeSnapshot of PVC ${nameOf(object)} is ready to use`;
    return step('inspect', text, kubectl(object.metadata.namespace, 'get', 'volumesnapshots'));
  }
  const sought = namesake ? `has ${namesake.name} as its name or UID` : `refers to ${nameOf(object)}`;
  const text =
    `Check that no custom resource ${sought}. ` +
    'Look in all namespaces, in the kinds of the operator that added this finalizer. To list the kinds';
  return step('inspect', text, kubectl(undefined, 'get', 'crds'));
}
