import { actsOnParent, metadataOf, type Request } from '../kube/admission/request.ts';
import type { KubeObject, Metadata } from '../kube/kinds.ts';
import { type ClusterView, objectIn } from '../kube/view.ts';
import type { Labels } from '../util/prune.ts';
import type { Subject } from './match.ts';
import type { Policy, Resolution } from './policy.ts';
import type { WatchdogSettings } from './settings.ts';

/** `metadata` is undefined where it is not known. A Namespace is in itself. */
export function policySubjectOf(
  { kind, namespace, name, user }: Omit<Subject, 'labels'>,
  metadata: Metadata | undefined,
  namespaceLabels?: Labels,
): Subject {
  const labels = metadata && (metadata.labels ?? {});
  if (kind === 'Namespace') return { namespace: name, kind, name, namespaceLabels: labels, labels, user };
  return { namespace, kind, name, namespaceLabels, labels, user };
}

/** As far as the request alone shows it. */
export function subjectOf(request: Request, namespaceLabels?: Labels): Subject {
  return policySubjectOf(request, actsOnParent(request) ? undefined : metadataOf(request), namespaceLabels);
}

/** Applies the policy, looking up the namespace's labels only if an override needs them. */
export async function resolveIn(policy: Policy, subject: Subject, view: ClusterView): Promise<Resolution> {
  const first = policy.resolve(subject, view.now());
  if (first.undecided.length === 0 || !policy.needsNamespaceLabels || subject.namespaceLabels || !subject.namespace)
    return first;
  const namespace = objectIn(await view.get('Namespace', subject.namespace));
  return namespace
    ? policy.resolve({ ...subject, namespaceLabels: namespace.metadata.labels ?? {} }, view.now())
    : first;
}

export function resolveFor(policy: Policy, { kind, metadata }: KubeObject, view: ClusterView): Promise<Resolution> {
  const { namespace, name } = metadata;
  return resolveIn(policy, policySubjectOf({ kind, namespace, name }, metadata), view);
}

export function settingsIn(policy: Policy, view: ClusterView): (object: KubeObject) => Promise<WatchdogSettings> {
  return async (object) => (await resolveFor(policy, object, view)).settings.watchdog;
}
