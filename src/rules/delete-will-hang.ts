import { podsOfWorkload } from '../evidence/pods/pods-of.ts';
import { orphansDependents, type Request, targetOf } from '../kube/admission/request.ts';
import { isTerminating, nameOf, type Pod } from '../kube/kinds.ts';
import { ordinalOf } from '../kube/pods/ordered-scale-down.ts';
import { isPodReady } from '../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import { forecast } from '../walker/forecast.ts';
import type { Aside, Problem, Rule } from './rule.ts';
import { deletesOf, graceGiven, POD_REMOVALS, podRemovedBy } from './shared/deletes.ts';
import { firstOrdinalLost, scaleDownIn, scaleDowns } from './shared/scale-down.ts';

const MAX_REPORTED = 3;

/** Where the controller picks which go, it picks those that are not Ready first, as pods on a dead node are. */
async function affectedPods(
  request: Request,
  view: ClusterView,
): Promise<{ pods: readonly Pod[]; onlySome?: boolean }> {
  const { kind, name, operation, oldObject } = request;
  if (kind === 'Pod') {
    const pod =
      request.deleteOptions.gracePeriodSeconds === 0 ? undefined : objectIn(await podRemovedBy(request, view));
    return { pods: pod && graceGiven(request, pod) !== 0 ? [pod] : [] };
  }
  if (operation === 'DELETE') {
    if (!oldObject || isTerminating(oldObject) || orphansDependents(request)) return { pods: [] };
    const owned = kind === 'Namespace' ? view.list('Pod', { namespace: name }) : podsOfWorkload(kind, oldObject, view);
    return { pods: itemsIn(await owned) };
  }
  const change = await scaleDownIn(request, view);
  if (!change) return { pods: [] };
  const pods = itemsIn(await podsOfWorkload(kind, change.workload, view));
  if (kind === 'StatefulSet') return { pods: pods.filter((pod) => ordinalOf(pod) >= firstOrdinalLost(change)) };
  // A ReplicaSet has stopped counting the pods that are already terminating, so scaling does not reach them.
  return { pods: pods.filter((pod) => !isTerminating(pod)), onlySome: change.to > 0 };
}

/** Time may run out, so the pods that look unhealthy are checked first. */
function unhealthyFirst(pods: readonly Pod[]): Pod[] {
  const isHealthy = (pod: Pod): number => Number(isPodReady(pod) && !isTerminating(pod));
  return pods.toSorted((a, b) => isHealthy(a) - isHealthy(b));
}

export const deleteWillHang: Rule = {
  id: 'delete-will-hang',
  summary: 'A delete, eviction or scale-down would leave a pod stuck in Terminating.',
  action: 'warn',
  triggers: [
    ...POD_REMOVALS,
    deletesOf('apps', 'statefulsets', 'deployments', 'replicasets', 'daemonsets'),
    deletesOf('batch', 'jobs'),
    deletesOf('', 'namespaces'),
    scaleDowns(['statefulsets', 'deployments', 'replicasets']),
  ],

  async check(request, context) {
    const { pods, onlySome } = await affectedPods(request, context.view);
    const hangs = await forecast(unhealthyFirst(pods), { ...context, onlyNodes: onlySome });
    const owner = `${request.kind === 'Namespace' ? 'namespace ' : ''}${targetOf(request)}`;
    const more = hangs.slice(MAX_REPORTED).flatMap((hang) => hang.pods).length;
    return hangs.slice(0, MAX_REPORTED).map(({ pods, because, fix }, index): Problem => {
      const which = (aside: Aside): string =>
        request.kind === 'Pod'
          ? `Pod ${targetOf(request)}`
          : `${plural(pods.length, 'pod')} of ${owner}${aside(pods.map(nameOf))}`;
      const caveat = more > 0 && index === MAX_REPORTED - 1 ? `${plural(more, 'more pod')} will hang too.` : undefined;
      return { message: (aside) => `${which(aside)} will hang in Terminating: ${because}.`, caveat, fix };
    });
  },
};
