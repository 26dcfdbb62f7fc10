import type { Answer } from '../explain/explanation.ts';
import { isKind, type KubeObject } from '../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../kube/pods/workload.ts';
import { walkCrd, walkFinalizers, walkNamespace } from './finalizers.ts';
import { walkNode } from './nodes.ts';
import { walkPod, walkWorkload } from './pod.ts';
import { walkAttachment, walkClaim, walkVolume } from './storage.ts';
import type { Walker } from './subject.ts';

export function dispatch(object: KubeObject, walker: Walker): Promise<Answer> {
  if (isKind(object, 'Pod')) return walkPod(object, walker);
  if (isKind(object, 'Node')) return walkNode(object, walker);
  if (isKind(object, 'PersistentVolumeClaim')) return walkClaim(object, walker);
  if (isKind(object, 'PersistentVolume')) return walkVolume(object, walker);
  if (isKind(object, 'VolumeAttachment')) return walkAttachment(object, walker);
  if (TEMPLATE_KINDS.some((kind) => isKind(object, kind))) return walkWorkload(object, walker);
  if (isKind(object, 'Namespace')) return walkNamespace(object, walker);
  if (isKind(object, 'CustomResourceDefinition')) return walkCrd(object, walker);
  return walkFinalizers(object, walker);
}
