import { type Request, targetOf } from '../kube/admission/request.ts';
import { isKind, isTerminating, type KubeObject, kindKey } from '../kube/kinds.ts';
import { DURATION_PATTERN, formatDuration, parseDuration, SECOND } from '../util/time.ts';
import type { Rule } from './rule.ts';
import { deletesOf } from './shared/deletes.ts';
import { integer } from './shared/options.ts';
import type { DeleteLimit } from './shared/recent-deletes.ts';

interface Options {
  readonly max: number;
  readonly per: string;
}

export const COUNTED_KINDS = 'Namespaces, CRDs, PVCs, PVs or StatefulSets';
const COUNTED: readonly string[] = [
  'Namespace',
  'CustomResourceDefinition',
  'PersistentVolumeClaim',
  'PersistentVolume',
  'StatefulSet',
];

/** A storage driver deletes each released PV under its own account. That only finishes the deletion of a PVC. */
function isReclaimed(object: KubeObject): boolean {
  if (!isKind(object, 'PersistentVolume')) return false;
  return (
    object.spec?.persistentVolumeReclaimPolicy === 'Delete' &&
    ['Released', 'Failed'].includes(object.status?.phase ?? '')
  );
}

export function isCounted(object: KubeObject): boolean {
  return COUNTED.includes(kindKey(object)) && !isTerminating(object) && !isReclaimed(object);
}

/** What identifies the deleted object. Undefined for a delete that does not count. */
export function countedIn(request: Request): string | undefined {
  if (request.operation !== 'DELETE') return undefined;
  const object = { kind: request.kind, metadata: {}, ...request.oldObject };
  return isCounted(object) ? `${request.kind} ${targetOf(request)} ${request.oldObject?.metadata.uid}` : undefined;
}

export function limitOf({ max, per }: Options): DeleteLimit {
  return { max, per: parseDuration(per) ?? 0 };
}

export const massDeletion: Rule<Options> = {
  id: 'mass-deletion',
  summary: `One caller that deletes many ${COUNTED_KINDS} is probably a broken script.`,
  action: 'warn',
  denyAutomation: true,
  triggers: [
    deletesOf('', 'namespaces', 'persistentvolumeclaims', 'persistentvolumes'),
    deletesOf('apiextensions.k8s.io', 'customresourcedefinitions'),
    deletesOf('apps', 'statefulsets'),
  ],
  options: {
    max: { ...integer('How many of these, in all, one caller may delete within per.', 1, 10), maximum: 10_000 },
    per: {
      description: 'How long a delete counts.',
      title: 'a duration such as 90s, 5m or 1h30m',
      type: 'string',
      pattern: DURATION_PATTERN,
      default: '10m',
    },
  },

  conflictIn: (options) => (limitOf(options).per > 0 ? undefined : 'per must be above 0'),

  check(request, { options, deletes, now }) {
    const { username } = request.user;
    const object = countedIn(request);
    const wait = object && deletes?.waitFor(username, object, limitOf(options), now);
    if (!wait) return [];
    return {
      message: (aside) =>
        `Deleting ${request.kind} ${targetOf(request)} takes this caller${aside([username])} over the limit of ` +
        `${options.max} deleted ${COUNTED_KINDS} in ${options.per}.`,
      fix: `Check that this is intended. If it is, wait ${formatDuration(Math.ceil(wait / SECOND) * SECOND)}, or raise max in the policy.`,
    };
  },

  onAllowed(request, { options, deletes, now }) {
    const object = !request.dryRun && countedIn(request);
    if (object) deletes?.add(request.user.username, object, limitOf(options), now);
  },
};
