// Facts and holders for the tables of the pure diagnosis.
import { nodeFactsOf } from '#src/evidence/nodes/node-facts.js';
import { ABSENT, found } from '#src/kube/view.js';
import { merged } from '#test/support/objects.js';
import { ago, NOW } from '../rules/world.js';

export const deleted = (object, ...finalizers) =>
  merged(object, { metadata: { deletionTimestamp: ago(900), ...(finalizers.length > 0 && { finalizers }) } });

export const ready = (pod) => merged(pod, { status: { conditions: [{ type: 'Ready', status: 'True' }] } });

export const statusOf = (node) => nodeFactsOf('worker-3', node ? found(node) : ABSENT, ABSENT, NOW);

/** What following an edge gave. Anything but `not-terminating` is pending. */
export function holder(kind, cause, stuck = false, object = undefined) {
  const diagnosis = { apiVersion: 'v1', kind, name: `${kind}-${cause}`, cause, stuck };
  return { diagnosis, heldBy: [], pending: cause !== 'not-terminating', edge: { kind: 'pod', object } };
}

export const namesOf = (objects = []) => objects.map((each) => (each.object ?? each).metadata.name);
