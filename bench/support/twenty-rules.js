// Twenty rules of the kinds that teams write. All match a pod's creation, and the recorded pod passes each.
import { customRule, on } from '#test/support/custom-rules.js';

const EXPRESSIONS = [
  "'app' in object.metadata.labels",
  "object.metadata.?annotations[?'example.com/frozen'].orValue('') != 'true'",
  "object.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  'size(object.metadata.name) <= 52',
  "request.namespace != 'default'",
  "!request.userInfo.username.startsWith('contractor:')",
  'object.spec.terminationGracePeriodSeconds <= 3600',
  'object.spec.terminationGracePeriodSeconds >= 5',
  '!object.spec.?hostNetwork.orValue(false)',
  '!has(object.spec.hostPID) || !object.spec.hostPID',
  "object.spec.restartPolicy in ['Always', 'OnFailure']",
  "object.spec.serviceAccountName != 'cluster-admin'",
  'size(object.spec.containers) <= 4',
  "object.spec.containers.all(c, !c.image.endsWith(':latest'))",
  "object.spec.containers.all(c, c.imagePullPolicy != 'Never')",
  '!object.spec.containers.exists(c, c.?securityContext.?privileged.orValue(false))',
  '!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath))',
  '!object.spec.?tolerations.orValue([]).exists(t, !has(t.key))',
  '!has(object.metadata.finalizers) || size(object.metadata.finalizers) < 3',
  "now < timestamp('2099-12-20T00:00:00Z')",
];

export const TWENTY_RULES = EXPRESSIONS.map((expression, n) =>
  customRule(`rule-${n}`, on('CREATE', 'pods'), expression),
);
