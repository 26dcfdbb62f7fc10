import { podsOfWorkload } from '../evidence/pods/pods-of.ts';
import { orphansDependents, type Request, targetOf } from '../kube/admission/request.ts';
import { controllerOf, isTerminating, nameOf, type Pod, type Workload } from '../kube/kinds.ts';
import { kubectl, pluginCommand, whyCommand } from '../kube/kubectl.ts';
import { isOrdered, stalledScaleDownOf } from '../kube/pods/ordered-scale-down.ts';
import { isPodReady } from '../kube/pods/pod.ts';
import { claimsLostDespiteRetain } from '../kube/storage/retention.ts';
import { itemsIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import type { Aside, Problem, Rule, RuleContext } from './rule.ts';
import { deletesOf } from './shared/deletes.ts';
import { type Named, orTeardown, podsAndClaims, retainClaimsCommand } from './shared/wording.ts';

/** Helm puts it on what it installs. The label `managed-by: Helm` proves nothing: `helm template` prints that too. */
export const HELM_RELEASE = 'meta.helm.sh/release-name';

interface Options {
  readonly helmReleases: 'warn' | 'deny';
}

export const WORDS = {
  running: (name: string, replicas: string, isOne: boolean) =>
    `StatefulSet ${name} still has ${replicas}. ` +
    (isOne
      ? 'Once it is deleted, nothing shows whether the pod stops.'
      : 'Deleting it stops them all at once, in no order.'),
  stopping: (name: string, pods: string) =>
    `StatefulSet ${name} is scaled to 0, but still has ${pods}. Deleting it will not speed that up.`,
  byHand: 'Do not scale to 0: whenScaled: Delete would delete its PVCs. If order matters, stop its members by hand.',
  throughOwner: (owner = '') => `Stop it through its owner${owner}.`,
  retainFirst: (set: Named) =>
    "Scaling to 0 also deletes its pods' PVCs. To keep those, first run: " +
    retainClaimsCommand(set, { whenScaled: 'Retain', whenDeleted: 'Retain' }),
  retainDisks: ({ namespace, name }: Named) =>
    'Scaling to 0 also deletes PVCs. Changing the policy does not keep a PVC that has no pod. See how to keep the ' +
    `disks: ${pluginCommand(namespace, 'impact', `statefulset/${name}`)}`,
  scale: ({ namespace, name }: Named, lead = 'Scale to 0 first') =>
    `${lead}: ${kubectl(namespace, 'scale', 'statefulset', name, '--replicas=0')}`,
};

/** What to expect of a scale to 0. The controller stops at a pod that is not Ready while a lower one is not Ready. */
function scaleDownWarning(set: Workload, pods: readonly Pod[]): string {
  const unready = pods.filter((pod) => !isPodReady(pod) && !isTerminating(pod));
  if (!isOrdered(set) || unready.length < 2) return '';
  return `${unready.length} pods are not Ready, so the scale-down will hang. Each time, delete the highest pod. `;
}

function adviceAtZero({ namespace, name }: Request, set: Workload, pods: readonly Pod[]): string {
  const stalled = stalledScaleDownOf(set, pods);
  const why = `See what blocks it: ${whyCommand(namespace, `statefulset/${name}`)}`;
  if (!stalled) return why;
  const hang = `The scale-down hangs: ${nameOf(stalled.next)} and ${nameOf(stalled.waitsFor)} are not Ready.`;
  // Under this policy the pod takes its PVCs with it, and `why` says which disks that destroys.
  if (set.spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete') return `${hang} ${why}`;
  return `${hang} Delete the highest pod, then repeat: ${kubectl(namespace, 'delete', 'pod', nameOf(stalled.next))}`;
}

async function advice(
  request: Request,
  set: Workload,
  pods: readonly Pod[],
  { view, options }: RuleContext<Options>,
): Promise<Pick<Problem, 'fix' | 'operation' | 'onlyWarn'>> {
  const { namespace, name } = request;
  const { whenScaled, whenDeleted } = set.spec?.persistentVolumeClaimRetentionPolicy ?? {};
  const losesPvcs = whenScaled === 'Delete' && set.spec?.volumeClaimTemplates?.length;
  if (losesPvcs && whenDeleted !== 'Delete') return { fix: WORDS.byHand, onlyWarn: 'rule' };
  const owner = controllerOf(set);
  if (owner) return { fix: WORDS.throughOwner(`, ${owner.kind} ${owner.name}`), onlyWarn: 'rule' };
  // A denied `helm uninstall` deletes the rest of the release, and hides the reason.
  const isRelease = set.metadata.annotations?.[HELM_RELEASE] !== undefined;
  const onlyWarn = isRelease && options.helmReleases === 'warn' ? 'rule' : undefined;
  if (losesPvcs) {
    const lost = claimsLostDespiteRetain(set, pods, itemsIn(await view.list('PersistentVolumeClaim', { namespace })));
    return { fix: lost.length > 0 ? WORDS.retainDisks(request) : WORDS.retainFirst(request), onlyWarn };
  }
  if (onlyWarn) return { fix: WORDS.scale(request, 'Next time, first run'), onlyWarn };
  return {
    fix: scaleDownWarning(set, pods) + WORDS.scale(request),
    operation: orTeardown(namespace, `statefulset/${name}`),
  };
}

export const statefulsetScaleFirst: Rule<Options> = {
  id: 'statefulset-scale-first',
  summary: 'Deleting a StatefulSet that still has pods stops them all at once, in no order.',
  action: 'deny',
  triggers: [deletesOf('apps', 'statefulsets')],
  options: {
    helmReleases: {
      description: 'What to do about a StatefulSet of a Helm release. With deny, scale it to 0 before helm uninstall.',
      enum: ['warn', 'deny'],
      default: 'warn',
    },
  },

  async check(request, context) {
    const set = request.oldObject as Workload | undefined;
    if (!set || isTerminating(set) || orphansDependents(request)) return [];
    // status.replicas counts terminating pods, so only both at 0 mean "scaled down".
    const [wanted, left] = [set.spec?.replicas ?? 1, set.status?.replicas ?? 0];
    if (wanted === 0 && left === 0) return [];
    const pods = itemsIn(await podsOfWorkload('StatefulSet', set, context.view));
    if (wanted === 0) {
      const message = (aside: Aside): string =>
        WORDS.stopping(targetOf(request), plural(left, 'pod') + podsAndClaims(pods, aside));
      return { message, fix: adviceAtZero(request, set, pods), onlyWarn: 'rule' };
    }
    const message = (aside: Aside): string =>
      WORDS.running(targetOf(request), plural(wanted, 'replica') + podsAndClaims(pods, aside), wanted === 1);
    return { message, path: 'spec.replicas', ...(await advice(request, set, pods, context)) };
  },
};
