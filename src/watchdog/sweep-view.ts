// Limits the kinds that the watchdog reads. `why` reads every kind, but the watchdog's RBAC allows few of them.
import { batched } from '../cluster/views/batched.ts';
import { liveView } from '../cluster/views/live.ts';
import { apiResourceOf } from '../kube/discovery.ts';
import { KINDS, type Kind, kindKey, type ResourceType, resourceTypeOf } from '../kube/kinds.ts';
import { NODE_LEASES } from '../kube/nodes/node.ts';
import { PERMISSIONS, type Permission } from '../kube/rbac.ts';
import { around, type ClusterView, FORBIDDEN, found, type Question } from '../kube/view.ts';
import { listAbridger } from './abridge.ts';
import type { WatchdogOptions } from './context.ts';

/** Beyond this, a list that stands in for many small lookups costs more memory than it saves calls. */
const MAX_SCANNED = 20_000;
/** Several lists can be under way at once, and what users write can be large. */
const SMALL_PAGE = 50;
const WRITTEN_BY_CLUSTER: readonly string[] = ['Event', 'Lease', 'Node'];
/** What was refused is asked for again after this many rechecks. */
export const RETRY_REFUSED = 10;

function kindsIn(permissions: readonly Permission[]): Kind[] {
  return (Object.keys(KINDS) as Kind[]).filter((kind) =>
    permissions.some(({ resource, scope }) => scope === 'cluster' && resource === KINDS[kind].resource),
  );
}

const GRANTED = kindsIn([...PERMISSIONS.watchdog, ...PERMISSIONS.graph]);
/** The chart grants `list` on these along with the custom kinds. Nothing waits for them, so discovery omits them. */
const FOR_CONTROLLERS: readonly string[] = kindsIn(PERMISSIONS.controllers);
/** A pod's verdict rests on these, so a refusal of one is never assumed. */
const ESSENTIAL: readonly string[] = kindsIn([...PERMISSIONS.watchdog, ...PERMISSIONS.reports]);

function isEssential({ type, namespace }: Question): boolean {
  return ESSENTIAL.includes(kindKey(type)) || (type === 'Lease' && namespace === NODE_LEASES);
}

export function sweepViews(
  { api, policy, recheck }: WatchdogOptions,
  customTypes: () => readonly ResourceType[],
): () => ClusterView {
  /** By kind, on the monotonic clock. */
  const refusedUntil = new Map<string, number>();
  return () => {
    const live = liveView(api, {
      maxScanned: MAX_SCANNED,
      paging: (kind) => (WRITTEN_BY_CLUSTER.includes(kind) ? {} : { size: SMALL_PAGE }),
      abridge: listAbridger(policy()),
    });
    const types = [...GRANTED.map(resourceTypeOf), ...customTypes()];
    const granted = new Set(types.map(kindKey));
    const mayList = new Set(customTypes().length > 0 ? FOR_CONTROLLERS : []);
    const mayAsk = (key: string, { name }: Question): boolean =>
      (granted.has(key) || (name === undefined && mayList.has(key))) &&
      api.clock.monotonic() >= (refusedUntil.get(key) ?? 0);
    return batched(
      around(live, async (question, ask) => {
        if (isEssential(question)) return ask();
        const key = kindKey(question.type);
        if (key === 'APIResource') return found(types.map((type) => apiResourceOf(type)));
        if (!mayAsk(key, question)) return FORBIDDEN;
        const answer = await ask();
        if (answer.state === 'unknown' && answer.code === 'forbidden')
          refusedUntil.set(key, api.clock.monotonic() + RETRY_REFUSED * recheck);
        return answer;
      }),
    );
  };
}
