import type { Pod } from '../kube/kinds.ts';
import type { ClusterView } from '../kube/view.ts';
import { impactOfRemoving as impactOfPods } from './gate.ts';

export { refusalByImpact } from './decisions/impact.ts';
export const impactOfRemoving = (pod: Pod, view: ClusterView) => impactOfPods([pod], view);
