import { REPORT_API_VERSION } from '../../kube/nodes/node-report.ts';
import { ABSENT, around, type ClusterView, found } from '../../kube/view.ts';
import { systemClock } from '../../util/clock.ts';
import { SECOND } from '../../util/time.ts';
import { type Api, statusOf } from '../client/api.ts';

const REMEMBERED = 30 * SECOND;

const answers = new WeakMap<Api, { readonly served: boolean; readonly until: number }>();

async function servesReports(api: Api, signal: AbortSignal | undefined): Promise<boolean> {
  const known = answers.get(api);
  if (known && systemClock.monotonic() < known.until) return known.served;
  const served = await api.send({ path: `/apis/${REPORT_API_VERSION}`, signal }).then(
    () => true,
    (error: unknown) => (statusOf(error) === 404 ? false : undefined),
  );
  if (served !== undefined) answers.set(api, { served, until: systemClock.monotonic() + REMEMBERED });
  return served ?? true;
}

/**
 * Without the agent there is no CRD, and nobody has the right to read a NodeReport. That refusal would look like evidence
 * that could not be read, so discovery, which anyone may ask, is asked first.
 */
export function withOptionalReports(view: ClusterView, api: Api, signal: AbortSignal | undefined): ClusterView {
  return around(view, async ({ type, name }, ask) => {
    if (type !== 'NodeReport' || (await servesReports(api, signal))) return ask();
    return name === undefined ? found([], view.now()) : ABSENT;
  });
}
