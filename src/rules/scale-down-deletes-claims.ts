import { lookUpImpactInReview } from '../evidence/impact/impact.ts';
import { targetOf } from '../kube/admission/request.ts';
import { plural } from '../util/text.ts';
import type { Rule } from './rule.ts';
import { firstOrdinalLost, scaleDownIn, scaleDowns, scalingOf } from './shared/scale-down.ts';
import { type Named, retainClaimsCommand } from './shared/wording.ts';

const MAX_NAMED = 2;

export const WORDS = {
  message: (name: string, replicas: number | string, loss: string) =>
    `Scaling StatefulSet ${name} to ${replicas} deletes ${loss}.`,
  fix: (set: Named) => `To keep the data, run at once: ${retainClaimsCommand(set, { whenScaled: 'Retain' })}`,
};

export const scaleDownDeletesClaims: Rule = {
  id: 'scale-down-deletes-claims',
  summary: 'Scaling down a StatefulSet with whenScaled: Delete deletes the PVCs of the removed pods.',
  action: 'warn',
  triggers: [scaleDowns(['statefulsets'])],

  async check(request, { view }) {
    const change = await scaleDownIn(request, view);
    const { persistentVolumeClaimRetentionPolicy: retention, volumeClaimTemplates = [] } = change?.workload.spec ?? {};
    if (!change || retention?.whenScaled !== 'Delete' || volumeClaimTemplates.length === 0) return [];
    const lost = change.from - change.to;
    const ordinals = Array.from({ length: Math.min(lost, MAX_NAMED) }, (_, index) => firstOrdinalLost(change) + index);
    const names = ordinals
      .flatMap((ordinal) => volumeClaimTemplates.map(({ metadata }) => `${metadata?.name}-${request.name}-${ordinal}`))
      .slice(0, MAX_NAMED);
    const total = lost * volumeClaimTemplates.length;
    // The request alone shows which PVCs go. Only the cluster shows what becomes of their disks.
    const { disks } = await lookUpImpactInReview(scalingOf(change), view);
    const destroyed = disks.filter(({ certain, ephemeral }) => certain && !ephemeral).length;
    const loss = destroyed > 0 ? ` and destroys ${plural(destroyed, 'disk')}` : '';
    const shown = total > names.length ? [...names, '...'] : names;
    return {
      message: (aside) => WORDS.message(targetOf(request), change.to, plural(total, 'PVC') + aside(shown) + loss),
      fix: WORDS.fix(request),
      path: 'spec.replicas',
    };
  },
};
