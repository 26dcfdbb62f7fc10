import { REPORT_API_VERSION } from '../../kube/nodes/node-report.ts';
import { ABSENT, around, type ClusterView, found } from '../../kube/view.ts';
import { systemClock } from '../../util/clock.ts';
import { messageOf } from '../../util/errors.ts';
import { SECOND } from '../../util/time.ts';
import type { Api } from '../client/api.ts';

const REMEMBERED = 30 * SECOND;

const answers = new WeakMap<Api, { readonly served: boolean; readonly until: number }>();

async function servesReports(api: Api, signal: AbortSignal | undefined): Promise<boolean> {
  const known = answers.get(api);
  if (known && systemClock.monotonic() < known.until) return known.served;
  const served = Boolean(await api.find({ path: `/apis/${REPORT_API_VERSION}`, signal }));
  answers.set(api, { served, until: systemClock.monotonic() + REMEMBERED });
  return served;
}

/**
 * Without the agent there is no NodeReport CRD, and RBAC lets nobody read one. That 403 would look like missing
 * evidence, so discovery, which anyone may read, is checked first.
 */
export function withOptionalReports(view: ClusterView, api: Api, signal: AbortSignal | undefined): ClusterView {
  return around(view, async ({ type, name }, ask) => {
    if (type !== 'NodeReport') return ask();
    try {
      if (!(await servesReports(api, signal))) return name === undefined ? found([], view.now()) : ABSENT;
    } catch (error) {
      // Without the CRD the read fails with a bare 404, which would hide the real error.
      const answer = await ask();
      return answer.state === 'unknown' && answer.code === 'failed' ? { ...answer, reason: messageOf(error) } : answer;
    }
    return ask();
  });
}
