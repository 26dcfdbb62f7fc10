// The Jobs that a controller runs as part of a deletion, such as hooks and uninstallers.
import {
  createdAt,
  fullName,
  identityOf,
  isTerminating,
  type KubeObject,
  kindOf,
  nameOf,
  ofKind,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { parseTime } from '../../util/time.ts';
import { onceFor } from '../cache.ts';
import { hasEnded, parentsNamedBy } from '../objects/nearby.ts';
import { loggedErrorIn, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { podsOfWorkload } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';

export interface CleanupJob {
  /** Undefined if the controller runs a bare pod. */
  readonly job: Workload | undefined;
  /** Its newest pod. */
  readonly pod: Pod | undefined;
  /** Those of the pod's log, or its Events if it has not started, and then the Job's own. */
  readonly errors: readonly ReportedError[];
}

const MAX_TASKS = 3;
const CLEANS = /delet|clean|uninstall|destroy|teardown|deprovision|purge|finaliz|gc\b/;

export function cleanupJobsAnywhere(view: ClusterView): Promise<KubeObject[]> {
  return onceFor(view, 'cleanup jobs', async () =>
    itemsIn(await view.list('Job')).filter((job) => CLEANS.test(nameOf(job)) && !hasEnded(job, 'Complete')),
  );
}

/** A controller may give a cleanup to a custom object of its own, which then owns the pod. */
async function podsAmong(tied: readonly KubeObject[], view: ClusterView): Promise<Pod[]> {
  const tasks = tied
    .filter((each) => !kindOf(each) && each.metadata.uid && CLEANS.test(nameOf(each)))
    .slice(0, MAX_TASKS);
  const lists = await Promise.all(
    tasks.map(({ metadata }) => view.list('Pod', { namespace: metadata.namespace, ownedBy: metadata.uid })),
  );
  return [...ofKind(tied, 'Pod'), ...lists.flatMap((list) => itemsIn(list))];
}

/** An unfinished Job that began with the deletion. It is `tied` to the object, or else is `nearby` and named for it. */
export async function gatherCleanupJob(
  object: KubeObject,
  { tied, nearby }: Readonly<Record<'tied' | 'nearby', readonly KubeObject[]>>,
  { view, logs }: Reader,
): Promise<CleanupJob | undefined> {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  const isNamedForIt = (job: KubeObject): boolean =>
    (`-${nameOf(job)}-`.includes(`-${nameOf(object)}-`) || parentsNamedBy(job).includes(nameOf(object))) &&
    CLEANS.test(nameOf(job));
  const job = uniqueBy([...ofKind(tied, 'Job'), ...ofKind(nearby, 'Job').filter(isNamedForIt)], identityOf).find(
    (each) => createdAt(each) >= deletedAt && !isTerminating(each) && !hasEnded(each, 'Complete'),
  );
  // A cleanup may also be due earlier, such as when a run ends, and its failure then blocks the deletion.
  const isAtWork = (each: Pod): boolean =>
    (createdAt(each) >= deletedAt || each.status?.phase === 'Failed') &&
    !isTerminating(each) &&
    each.status?.phase !== 'Succeeded' &&
    CLEANS.test(nameOf(each).replace(nameOf(object), ''));
  const pods = job ? itemsIn(await podsOfWorkload('Job', job, view)) : (await podsAmong(tied, view)).filter(isAtWork);
  if (!job && pods.length === 0) return undefined;
  const [pod] = pods.toSorted((a, b) => createdAt(b) - createdAt(a) || (fullName(a) < fullName(b) ? -1 : 1));
  const hasRun = pod !== undefined && pod.status?.phase !== 'Pending';
  const logged = hasRun ? (await logs?.({ object: pod, writers: [pod], since: createdAt(pod) }))?.error : undefined;
  const own = [
    ...(pod && !hasRun ? await reportedErrorsOf(pod, view) : []),
    ...(job ? await reportedErrorsOf(job, view) : []),
  ];
  return {
    job,
    pod,
    errors: [...(logged ? [loggedErrorIn(logged, view.now())] : []), ...own.filter(({ normal }) => !normal)],
  };
}
