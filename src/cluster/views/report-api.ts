import { REPORT_API_VERSION } from '../../kube/nodes/node-report.ts';
import { ABSENT, around, type ClusterView, found } from '../../kube/view.ts';
import { systemClock } from '../../util/clock.ts';
import { SECOND } from '../../util/time.ts';
import type { Api } from '../client/api.ts';

const REMEMBERED = 30 * SECOND;

const answers = new WeakMap<Api, { readonly served: boolean; readonly until: number }>();

async function servesReports(api: Api, signal: AbortSignal | undefined): Promise<boolean> {
  const known = answers.get(api);
  if (known && systemClock.monotonic() < known.until) return known.served;
  const served = await api.find({ path: `/apis/${REPORT_API_VERSION}`, signal }).then(Boolean, () => undefined);
  if (served !== undefined) answers.set(api, { served, until: systemClock.monotonic() + REMEMBERED });
  return served ?? true;
}

/**
 * Without the agent there is no NodeReport CRD, and RBAC lets nobody read one. That 403 would look like missing
 * evidence, so discovery, which anyone may read, is checked first.
 */
export function withOptionalReports(view: ClusterView, api: Api, signal: AbortSignal | undefined): ClusterView {
  return around(view, async ({ type, name }, ask) => {
    if (type !== 'NodeReport' || (await servesReports(api, signal))) return ask();
    return name === undefined ? found([], view.now()) : ABSENT;
  });
}
