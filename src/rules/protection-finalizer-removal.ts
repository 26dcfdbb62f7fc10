import { someClaimHolders } from '../evidence/pods/pods-of.ts';
import { lookUpBoundClaim } from '../evidence/storage/storage.ts';
import { type Request, targetOf } from '../kube/admission/request.ts';
import { type Namespace, nameOf, type Volume } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { namespaceConditionMessage, remainingResources } from '../kube/namespace.ts';
import { isFinished } from '../kube/pods/pod.ts';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, objectIn } from '../kube/view.ts';
import { listNames, plural } from '../util/text.ts';
import type { Aside, Problem, Problems, Rule, Trigger } from './rule.ts';
import type { Named } from './shared/wording.ts';

const EFFECT = 'Without its finalizer, it can be deleted while mounted.';

/** The status subresource can drop a finalizer too. */
function finalizerRemovals(resource: string, finalizer: string): Trigger {
  const has = (object: string): string =>
    `(has(${object}.metadata.finalizers) && '${finalizer}' in ${object}.metadata.finalizers)`;
  return {
    group: '',
    resources: [resource, `${resource}/status`],
    operations: ['UPDATE'],
    when: `${has('oldObject')} && !${has('object')}`,
  };
}

function removes({ object, oldObject }: Request, finalizer: string): boolean {
  return (
    Boolean(oldObject?.metadata.finalizers?.includes(finalizer)) && !object?.metadata.finalizers?.includes(finalizer)
  );
}

function advice({ namespace, name }: Named, type: string, path = 'metadata.finalizers'): Pick<Problem, 'fix' | 'path'> {
  return { fix: `See what blocks its deletion: ${whyCommand(namespace, `${type}/${name}`)}`, path };
}

async function checkClaim(request: Request, view: ClusterView): Promise<Problems> {
  if (!removes(request, CLAIM_PROTECTION)) return [];
  const users = await someClaimHolders(request.name, request.namespace, view, request.oldObject);
  const pods = itemsIn(users);
  if (pods.length === 0 && users.state === 'found') return [];
  const state = (aside: Aside): string =>
    pods.length > 0
      ? `is in use by ${plural(pods.length, 'pod')}${aside(pods.map(nameOf))}`
      : 'may be in use (its pods could not be read)';
  const mild = pods.length > 0 ? pods.every(isFinished) && 'rule' : 'lookup';
  return {
    message: (aside) => `PVC ${targetOf(request)} ${state(aside)}. ${EFFECT}`,
    ...advice(request, 'pvc'),
    onlyWarn: mild || undefined,
  };
}

async function checkVolume(request: Request, view: ClusterView): Promise<Problems> {
  const volume = request.oldObject as Volume;
  if (!removes(request, VOLUME_PROTECTION) || volume.status?.phase !== 'Bound') return [];
  const claim = await lookUpBoundClaim(volume, view);
  if (claim.state === 'absent' && claim.proven) return [];
  const { namespace, name = '' } = volume.spec?.claimRef ?? {};
  const pods = itemsIn(await someClaimHolders(name, namespace, view, objectIn(claim)));
  const users = pods.length > 0 ? `used by ${listNames(pods.map(nameOf))}` : undefined;
  return {
    message: (aside) => `PV ${request.name} is bound to a PVC${aside([`${namespace}/${name}`], users)}. ${EFFECT}`,
    ...advice(request, 'pv'),
    onlyWarn: claim.state === 'found' ? undefined : 'lookup',
  };
}

async function checkNamespace({ name, object, oldObject }: Request, view: ClusterView): Promise<Problems> {
  const [namespace, old] = [object as Namespace | undefined, oldObject as Namespace | undefined];
  if (!old?.spec?.finalizers?.includes('kubernetes') || namespace?.spec?.finalizers?.includes('kubernetes')) return [];
  const [pods, claims] = await Promise.all([
    view.list('Pod', { namespace: name }),
    view.list('PersistentVolumeClaim', { namespace: name }),
  ]);
  const unread = pods.state !== 'found' || claims.state !== 'found';
  // The conditions can be a minute old, so what was just read replaces what they say of pods and PVCs.
  const read = [pods.state === 'found' && 'pods', claims.state === 'found' && 'persistentvolumeclaims'];
  const reported = remainingResources(old).filter((resource) => !read.includes(resource));
  const content = [
    ...itemsIn(pods).map((pod) => `pod/${nameOf(pod)}`),
    ...itemsIn(claims).map((claim) => `pvc/${nameOf(claim)}`),
    ...reported,
  ];
  const knownEmpty =
    old.status?.conditions?.some(({ type, status }) => type === 'NamespaceContentRemaining' && status === 'False') &&
    !namespaceConditionMessage(old, 'NamespaceDeletionContentFailure');
  if (content.length === 0 && (!unread || knownEmpty)) return [];
  const finalizers = namespaceConditionMessage(old, 'NamespaceFinalizersRemaining')?.match(/\S+(?= in \d+ resource)/g);
  const state = (aside: Aside): string =>
    content.length > 0
      ? `still contains objects${aside(content, finalizers ? `finalizer ${listNames(finalizers)}` : undefined)}`
      : 'may still contain objects';
  return {
    message: (aside) =>
      `Namespace ${name} ${state(aside)}. Removing its finalizer leaves them behind, and nobody can edit them.`,
    ...advice({ name, namespace: undefined }, 'namespace', 'spec.finalizers'),
    onlyWarn: content.length > 0 ? undefined : 'lookup',
  };
}

export const protectionFinalizerRemoval: Rule = {
  id: 'protection-finalizer-removal',
  summary: 'Removing the finalizer that protects a PVC, PV or namespace hides the blocker and can destroy data.',
  action: 'deny',
  triggers: [
    finalizerRemovals('persistentvolumeclaims', CLAIM_PROTECTION),
    finalizerRemovals('persistentvolumes', VOLUME_PROTECTION),
    { group: '', resources: ['namespaces/finalize'], operations: ['UPDATE'] },
  ],

  check(request, { view }) {
    if (request.kind === 'Namespace') return checkNamespace(request, view);
    return request.kind === 'PersistentVolume' ? checkVolume(request, view) : checkClaim(request, view);
  },
};
