import type { KubeObject } from '../kube/kinds.ts';
import type { ClusterView } from '../kube/view.ts';
import type { Controller } from './controllers/controller.ts';
import { findController as search } from './controllers/search.ts';

export type { Controller };

export function findController(
  object: KubeObject,
  finalizer: string,
  _: unknown,
  view: ClusterView,
): Promise<Controller> {
  return search(object, finalizer, view);
}
