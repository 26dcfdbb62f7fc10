import { isAboutProbeOrHook } from '../../kube/event.ts';
import { DO_NOT_EVICT } from '../../kube/eviction.ts';
import { guessType, isKind, type KubeObject, kindOf, readObject } from '../../kube/kinds.ts';
import { MIRROR_ANNOTATION } from '../../kube/pod.ts';
import { SIGNAL_ANNOTATIONS } from '../../kube/reboot-signals.ts';
import { PROVISIONER_ANNOTATIONS } from '../../kube/volumes.ts';
import { isRecord } from '../../util/prune.ts';

const KEPT_ANNOTATIONS = new Set([
  MIRROR_ANNOTATION,
  'meta.helm.sh/release-name',
  ...SIGNAL_ANNOTATIONS,
  ...DO_NOT_EVICT.map(({ key }) => key),
  ...PROVISIONER_ANNOTATIONS,
]);

/** A dump is made to be shared, so it has no secret and no command. */
export function redact(object: KubeObject): KubeObject {
  const isCustom = kindOf(object) === undefined;
  const keep = (key: string): boolean => key.startsWith('graceguard.dev/') || KEPT_ANNOTATIONS.has(key);
  const dropsMessage = isKind(object, 'Event') && isAboutProbeOrHook(object.reason ?? '');
  const text = JSON.stringify(readObject(guessType(object), object, { dropSecrets: true }), (key, value: unknown) => {
    if (key === 'annotations' && isRecord(value))
      return Object.fromEntries(Object.entries(value).filter(([name]) => keep(name)));
    if (key === 'labels' && isCustom) return undefined;
    return dropsMessage && (key === 'message' || key === 'note') ? undefined : value;
  });
  return JSON.parse(text);
}
