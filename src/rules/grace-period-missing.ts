import { targetOf } from '../kube/admission/request.ts';
import type { Workload } from '../kube/kinds.ts';
import { DEFAULT_GRACE_SECONDS } from '../kube/pods/pod.ts';
import { isHarmless, type PodVolume } from '../kube/storage/volumes.ts';
import { unlessThrown } from '../util/errors.ts';
import { valueAt } from '../util/prune.ts';
import type { Rule } from './rule.ts';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export const WORDS = {
  message: (name: string, unfinished = 'they have not finished their work') =>
    `StatefulSet ${name} sets no grace period. ` +
    `Its pods are killed ${DEFAULT_GRACE_SECONDS}s after a delete, even if ${unfinished}.`,
  fix: 'Set terminationGracePeriodSeconds to the time that a clean shutdown needs.',
};

function graceIn(set: Workload | null): number | undefined {
  return set?.spec?.template?.spec?.terminationGracePeriodSeconds ?? undefined;
}

/** The API server has filled in 30 by now, so only the traces of an apply show that the author left it out. */
function omitsGrace(set: Workload): boolean {
  if (graceIn(set) !== DEFAULT_GRACE_SECONDS) return graceIn(set) === undefined && set.spec?.template !== undefined;
  const applied = unlessThrown<Workload>(() => JSON.parse(set.metadata.annotations?.[LAST_APPLIED] ?? ''));
  if (applied?.spec?.template) return graceIn(applied) === undefined;
  const { managedFields = [] } = set.metadata as { managedFields?: { operation?: string }[] };
  const podFields = 'fieldsV1.f:spec.f:template.f:spec';
  return (
    managedFields.some((entry) => entry.operation === 'Apply' && valueAt(entry, podFields)) &&
    !managedFields.some((entry) => valueAt(entry, `${podFields}.f:terminationGracePeriodSeconds`))
  );
}

function hasStorage({ spec }: Workload): boolean {
  const pod = spec?.template?.spec;
  const outlasts = (volume: PodVolume): boolean => !volume.ephemeral && !isHarmless(volume, pod);
  return Boolean(spec?.volumeClaimTemplates?.length || pod?.volumes?.some(outlasts));
}

export const gracePeriodMissing: Rule = {
  id: 'grace-period-missing',
  summary: 'A StatefulSet that sets no grace period gives its pods only 30 seconds to stop.',
  action: 'warn',
  triggers: [{ group: 'apps', resources: ['statefulsets'], operations: ['CREATE', 'UPDATE'] }],

  check(request) {
    const { object, oldObject } = request;
    if (!object || request.patch || !omitsGrace(object) || (oldObject && omitsGrace(oldObject))) return [];
    return {
      message: WORDS.message(targetOf(request), hasStorage(object) ? 'their data is not flushed' : undefined),
      fix: WORDS.fix,
      path: 'spec.template.spec.terminationGracePeriodSeconds',
    };
  },
};
