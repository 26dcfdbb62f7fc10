import { podsOfWorkload } from '../evidence/pods/pods-of.ts';
import { orphansDependents, type Request, targetOf } from '../kube/admission/request.ts';
import { controllerOf, isTerminating, nameOf, type Pod, type Workload } from '../kube/kinds.ts';
import { kubectl, whyCommand } from '../kube/kubectl.ts';
import { isOrdered, stalledScaleDownOf } from '../kube/pods/ordered-scale-down.ts';
import { isPodReady } from '../kube/pods/pod.ts';
import { itemsIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import type { Aside, Problem, Rule } from './rule.ts';
import { orTeardown, podsAndClaims, retainClaimsCommand } from './shared/wording.ts';

/** Helm puts it on what it installs. The label `managed-by: Helm` proves nothing: `helm template` prints that too. */
export const HELM_RELEASE = 'meta.helm.sh/release-name';

interface Options {
  readonly helmReleases: 'warn' | 'deny';
}

/** What to expect of a scale to 0. The controller stops at a pod that is not Ready while a lower one is not Ready. */
function scaleDownWarning(set: Workload, pods: readonly Pod[]): string {
  const unready = pods.filter((pod) => !isPodReady(pod) && !isTerminating(pod));
  if (!isOrdered(set) || unready.length < 2) return '';
  return `${unready.length} pods are not Ready, so the scale-down will hang: delete the highest pod each time it does. `;
}

function adviceAtZero({ namespace, name }: Request, set: Workload, pods: readonly Pod[]): string {
  const stalled = stalledScaleDownOf(set, pods);
  const why = `Run: ${whyCommand(namespace, `statefulset/${name}`)}`;
  if (!stalled) return why;
  const hang = `The scale-down hangs: ${nameOf(stalled.next)} and ${nameOf(stalled.waitsFor)} are not Ready.`;
  // Under this policy the pod takes its PVCs with it, and `why` says which disks that destroys.
  if (set.spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete') return `${hang} ${why}`;
  return `${hang} Delete the highest pod, and repeat: ${kubectl(namespace, 'delete', 'pod', nameOf(stalled.next))}`;
}

function advice(
  request: Request,
  set: Workload,
  pods: readonly Pod[],
  { helmReleases }: Options,
): Pick<Problem, 'fix' | 'operation' | 'onlyWarn'> {
  const { namespace, name } = request;
  const { whenScaled, whenDeleted } = set.spec?.persistentVolumeClaimRetentionPolicy ?? {};
  if (whenScaled === 'Delete' && whenDeleted !== 'Delete' && set.spec?.volumeClaimTemplates?.length) {
    return {
      fix: 'Deleting keeps its claims, which whenScaled: Delete would destroy; stop its members by hand if order matters.',
      onlyWarn: 'rule',
    };
  }
  const owner = controllerOf(set);
  if (owner) return { fix: `Stop it through its owner, ${owner.kind} ${owner.name}.`, onlyWarn: 'rule' };
  // A denied `helm uninstall` deletes the rest of the release, and hides the reason.
  const isRelease = set.metadata.annotations?.[HELM_RELEASE] !== undefined;
  const onlyWarn = isRelease && helmReleases === 'warn' ? 'rule' : undefined;
  const scale = kubectl(namespace, 'scale', 'statefulset', name, '--replicas=0');
  if (whenScaled === 'Delete' && set.spec?.volumeClaimTemplates?.length) {
    const retain = retainClaimsCommand(request, { whenScaled: 'Retain', whenDeleted: 'Retain' });
    return { fix: `Scaling to 0 also deletes its claims. To keep them, first run: ${retain}`, onlyWarn };
  }
  if (onlyWarn) return { fix: `Next time, first run: ${scale}`, onlyWarn };
  return {
    fix: `${scaleDownWarning(set, pods)}Run: ${scale}`,
    operation: orTeardown(namespace, `statefulset/${name}`),
  };
}

export const statefulsetScaleFirst: Rule<Options> = {
  id: 'statefulset-scale-first',
  summary: 'Deleting a StatefulSet that still has pods stops them all at once, in no order.',
  action: 'deny',
  triggers: [{ group: 'apps', resources: ['statefulsets'], operations: ['DELETE'] }],
  options: {
    helmReleases: {
      description: 'What to do about a StatefulSet of a Helm release. With deny, scale it to 0 before helm uninstall.',
      enum: ['warn', 'deny'],
      default: 'warn',
    },
  },

  async check(request, { view, options }) {
    const set = request.oldObject as Workload | undefined;
    if (!set || isTerminating(set) || orphansDependents(request)) return [];
    // status.replicas counts terminating pods, so only both at 0 mean "scaled down".
    const [wanted, left] = [set.spec?.replicas ?? 1, set.status?.replicas ?? 0];
    if (wanted === 0 && left === 0) return [];
    const pods = itemsIn(await podsOfWorkload('StatefulSet', set, view));
    if (wanted === 0) {
      const message = (aside: Aside): string =>
        `${targetOf(request)} is scaled to 0, but has ${plural(left, 'pod')} left${podsAndClaims(pods, aside)}, which deleting it does not remove any sooner.`;
      return { message, fix: adviceAtZero(request, set, pods), onlyWarn: 'rule' };
    }
    const effect =
      wanted === 1
        ? 'deleting it leaves nothing to show whether the pod ends'
        : 'deleting it stops them all at once, in no order';
    const message = (aside: Aside): string =>
      `${targetOf(request)} still has ${plural(wanted, 'replica')}${podsAndClaims(pods, aside)}; ${effect}.`;
    return { message, path: 'spec.replicas', ...advice(request, set, pods, options) };
  },
};
