// deletion-protection outside admission. Unlike the webhook, this fails closed, and no mode makes it a warning.
import { exceptionFor, type Limits, toGoAhead } from '../admission/break-glass.ts';
import { isExcused } from '../admission/excused.ts';
import { describeGaps } from '../explain/data-loss.ts';
import { describeObjects } from '../explain/objects.ts';
import type { Gap, Impact } from '../impact/types.ts';
import { type KubeObject, labelOfObject } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import type { Refusal } from '../kube/refusal.ts';
import type { ClusterView } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import { resolveFor } from '../policy/resolve.ts';
import type { Settings } from '../policy/settings.ts';
import { deletionProtection, howToUnprotect } from '../rules/deletion-protection.ts';
import { describeProtection, type Protected, protectedAmong } from '../rules/shared/protection.ts';
import { groupBy, unique } from '../util/collections.ts';
import { flatMapAsync } from '../util/concurrent.ts';
import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';

export interface ProtectionCheck {
  readonly policy: Policy;
  readonly view: ClusterView;
  /** The pods start again elsewhere, as after a recovery. */
  readonly podsMove: boolean;
}

interface Standing extends Protected {
  readonly settings: Settings;
}

const MAX_NAMED = 8;

/** What the rule denies to delete. Break glass is not considered. */
export async function protectedIn(
  { objects }: Impact,
  { policy, view, podsMove }: ProtectionCheck,
): Promise<{ found: Standing[]; gaps: readonly Gap[] }> {
  const { found, gaps } = await protectedAmong(
    objects,
    { view, now: view.now(), protections: policy.protections },
    podsMove,
  );
  const denied = await flatMapAsync(found, async (each) => {
    const { settings } = await resolveFor(policy, each.object, view);
    return settings.rule(deletionProtection).action === 'deny' ? [{ ...each, settings }] : [];
  });
  return { found: denied, gaps };
}

/** Each object gets its own exception, since an operation deletes them one by one. */
function wayPast(objects: readonly KubeObject[], limits: Limits, now: number): { lead: string; command: string } {
  const exceptions = objects.map((object) => {
    const { metadata } = object;
    const { changes, ended } = exceptionFor([deletionProtection.id], { metadata, limits, now });
    return {
      ended,
      command: kubectl(metadata.namespace, 'annotate', '--overwrite', labelOfObject(object), ...changes),
    };
  });
  return {
    lead: `${toGoAhead(unique(exceptions.flatMap(({ ended }) => ended)))}, first run:`,
    command: exceptions.map(({ command }) => command).join(' && '),
  };
}

function refusalOf(alike: readonly Standing[], now: number): Refusal<'protected'> {
  const [first] = alike as [Standing];
  const { breakGlass, contact } = first.settings;
  const objects = alike.map(({ object }) => object);
  const way = breakGlass ? wayPast(objects, breakGlass, now) : undefined;
  const subject = `${describeObjects(objects, MAX_NAMED)} ${objects.length > 1 ? 'are' : 'is'}`;
  const text = `${subject} protected${describeProtection(first)} ${way?.lead ?? howToUnprotect(first)}`;
  return { code: 'protected', text: sanitize(mask(text)), command: way?.command, contact };
}

export async function refusalsByProtection(
  impact: Impact,
  check: ProtectionCheck,
): Promise<Refusal<'protected' | 'cannot-see'>[]> {
  const now = check.view.now();
  const { found, gaps } = await protectedIn(impact, check);
  const standing = found.filter(({ object, holder, settings }) =>
    [object, holder].every(({ metadata }) => !isExcused(metadata, deletionProtection.id, settings.breakGlass, now)),
  );
  const refusals = [...groupBy(standing, describeProtection).values()].map((alike) => refusalOf(alike, now));
  const text = `${describeGaps(gaps).join('. ')}. This could hide that an object is protected.`;
  return gaps.length > 0 ? [...refusals, { code: 'cannot-see', text }] : refusals;
}
