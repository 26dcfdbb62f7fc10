// Picks the subject for each kind of object.

import { walkHold } from '../diagnosis/graph/hold.ts';
import { holdOnNode } from '../diagnosis/graph/node.ts';
import { holdOnAttachment, holdOnClaim, holdOnVolume } from '../diagnosis/graph/storage.ts';
import { holdOnWorkload } from '../diagnosis/graph/workload.ts';
import type { Answer } from '../explain/explanation.ts';
import { isKind, type KubeObject } from '../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../kube/pods/workload.ts';
import { ANY_OBJECT, CRD, walkNamespace } from './finalizers.ts';
import { walkPod } from './pod.ts';
import { type Walker, walkSubject } from './subject.ts';

export function dispatch(object: KubeObject, walker: Walker): Promise<Answer> {
  if (isKind(object, 'Pod')) return walkPod(object, walker);

  if (isKind(object, 'Node')) return walkHold(holdOnNode, object, walker);
  if (isKind(object, 'PersistentVolumeClaim')) return walkHold(holdOnClaim, object, walker);
  if (isKind(object, 'PersistentVolume')) return walkHold(holdOnVolume, object, walker);
  if (isKind(object, 'VolumeAttachment')) return walkHold(holdOnAttachment, object, walker);
  if (TEMPLATE_KINDS.some((kind) => isKind(object, kind))) return walkHold(holdOnWorkload, object, walker);

  if (isKind(object, 'Namespace')) return walkNamespace(object, walker);
  if (isKind(object, 'CustomResourceDefinition')) return walkSubject(CRD, object, walker);
  return walkSubject(ANY_OBJECT, object, walker);
}
