import { findHangs } from '../diagnosis/hangs.ts';
import { gatherHangFacts, type HangOptions } from '../evidence/pods/hangs.ts';
import { describeHang } from '../explain/nodes/health.ts';
import type { Pod } from '../kube/kinds.ts';

/** What would hang if these pods were deleted now, with the words for it. */
export async function forecast(pods: readonly Pod[], options: HangOptions) {
  return findHangs(await gatherHangFacts(pods, options)).map((hang) => ({ ...hang, ...describeHang(hang) }));
}
