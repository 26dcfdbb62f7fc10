// Finds the controller of a finalizer.
import { isTerminating, type KubeObject } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import { complaintsOf } from '../complaints.ts';
import { findController as findByName } from '../controller.ts';
import type { Controller } from './controller.ts';

/** The view must be a memo, so that all objects share one set of lookups. */
export async function findController(object: KubeObject, finalizer: string, view: ClusterView): Promise<Controller> {
  const complaints = isTerminating(object) ? await complaintsOf(object, view) : [];
  return findByName(object, finalizer, complaints, view);
}
