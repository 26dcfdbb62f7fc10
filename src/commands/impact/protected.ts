import { describeGaps } from '../../explain/data-loss.ts';
import { protectedIn } from '../../gate/protection.ts';
import type { Impact } from '../../impact/types.ts';
import { describeObject } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import { objectJson } from '../../output/impact-json.ts';
import type { Policy } from '../../policy/policy.ts';
import { describeProtection } from '../../rules/shared/protection.ts';
export interface Marks {
  readonly sentences: readonly string[];
  readonly json: readonly object[];
}

/** The protected objects among those that a delete takes, and any read that could hide one. */
export async function protectionMarks(impact: Impact, policy: Policy, view: ClusterView): Promise<Marks> {
  const { found, gaps } = await protectedIn(impact, { policy, view, podsMove: false });
  return {
    sentences: [
      ...found.map((each) => `${describeObject(each.object)} is protected${describeProtection(each)}`),
      ...describeGaps(gaps).map((text) => `${text}, so an object may be protected that is not listed.`),
    ],
    json: found.map(({ object, entry }) => ({
      ...objectJson(object),
      by: entry ? 'policy' : 'label',
      reason: entry?.reason,
    })),
  };
}
