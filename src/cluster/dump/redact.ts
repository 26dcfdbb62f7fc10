import { isAboutProbeOrHook } from '../../kube/event.ts';
import { DELETION_MARK, groupOf, guessType, isKind, type KubeObject, kindOf, readObject } from '../../kube/kinds.ts';
import { CLUSTER_API, DRAIN_ANNOTATIONS } from '../../kube/nodes/drain.ts';
import { SIGNAL_ANNOTATIONS } from '../../kube/nodes/reboot-signals.ts';
import { MIRROR_ANNOTATION } from '../../kube/pods/pod.ts';
import { PROVISIONER_ANNOTATIONS } from '../../kube/storage/volumes.ts';
import { isRecord } from '../../util/prune.ts';

const KEPT_ANNOTATIONS = new Set([
  MIRROR_ANNOTATION,
  ...SIGNAL_ANNOTATIONS,
  ...DRAIN_ANNOTATIONS,
  ...PROVISIONER_ANNOTATIONS,
]);

function isKept([annotation]: readonly [string, unknown]): boolean {
  return DELETION_MARK.test(annotation) || KEPT_ANNOTATIONS.has(annotation);
}

/** A dump is made to be shared, so it has no secret and no command. */
export function redact(object: KubeObject): KubeObject {
  // MachineDrainRules select Machines and Clusters by their labels.
  const hidesLabels = kindOf(object) === undefined && groupOf(object.apiVersion ?? '') !== CLUSTER_API;
  const dropsMessage = isKind(object, 'Event') && isAboutProbeOrHook(object.reason ?? '');
  const text = JSON.stringify(readObject(guessType(object), object, { dropSecrets: true }), (key, value: unknown) => {
    if (key === 'annotations' && isRecord(value)) return Object.fromEntries(Object.entries(value).filter(isKept));
    if (key === 'labels' && hidesLabels && isRecord(value)) {
      const marks = Object.entries(value).filter(([name]) => DELETION_MARK.test(name));
      return marks.length > 0 ? Object.fromEntries(marks) : undefined;
    }
    return dropsMessage && (key === 'message' || key === 'note') ? undefined : value;
  });
  return JSON.parse(text);
}
