import { groupOf, guessType, type KubeObject, type ResourceType, whole } from '../../kube/kinds.ts';
import type { Permission } from '../../kube/rbac.ts';
import { selects } from '../../kube/selector.ts';
import { type ClusterView, failed, found, type Lookup } from '../../kube/view.ts';
import type { Labels } from '../../util/prune.ts';
import type { CustomRuleSpec, LookupSpec } from './spec.ts';

/** Kubernetes' cluster-scoped kinds that are not in `KINDS`. */
const CLUSTER_SCOPED = [
  'CertificateSigningRequest.certificates.k8s.io',
  'CSIDriver.storage.k8s.io',
  'DeviceClass.resource.k8s.io',
  'FlowSchema.flowcontrol.apiserver.k8s.io',
  'GatewayClass.gateway.networking.k8s.io',
  'IngressClass.networking.k8s.io',
  'PriorityClass.scheduling.k8s.io',
  'PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io',
  'RuntimeClass.node.k8s.io',
  'StorageClass.storage.k8s.io',
  'VolumeAttributesClass.storage.k8s.io',
  'VolumeSnapshotClass.snapshot.storage.k8s.io',
  'VolumeSnapshotContent.snapshot.storage.k8s.io',
];

/** With no discovery, since `check` and the chart have none. The chart's lookups-rbac.yaml derives the same plural. */
export function typeNamedBy({ apiVersion, kind, resource, scope }: LookupSpec): ResourceType {
  const guess = guessType({ apiVersion, kind, metadata: { namespace: 'any' } });
  const isClusterScoped = scope === 'Cluster' || CLUSTER_SCOPED.includes(`${kind}.${groupOf(apiVersion)}`);
  const plural = resource ?? (kind === 'Endpoints' ? 'endpoints' : guess.resource);
  return { apiVersion, kind, resource: plural, namespaced: guess.namespaced && !isClusterScoped };
}

/** What the webhook must be granted. */
export function lookupPermissions(rules: readonly CustomRuleSpec[] = []): Permission[] {
  return rules
    .flatMap(({ lookups = {} }) => Object.values(lookups))
    .map((lookup) => ({
      scope: 'cluster',
      group: groupOf(lookup.apiVersion),
      resource: typeNamedBy(lookup).resource,
      name: lookup.name,
      verbs: [lookup.name || lookup.nameExpression ? 'get' : 'list'],
    }));
}

/** What the request, and the lookup's own expressions, add to it. */
interface Target {
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly labels: Labels | undefined;
}

/** An object that does not exist is null. A list that was read only in part is unknown. */
export async function lookUp(
  spec: LookupSpec,
  target: Target,
  view: ClusterView,
): Promise<Lookup<KubeObject | readonly KubeObject[] | null>> {
  const { labelSelector = {}, allNamespaces } = spec;
  const type = whole(typeNamedBy(spec));
  const namespace = type.namespaced && !allNamespaces ? (spec.namespace ?? target.namespace) : undefined;
  if (target.name === '') return found(null);
  if (target.name !== undefined) {
    if (type.namespaced && !namespace) return failed('the request has no namespace, and the lookup names none');
    const one = await view.get(type, target.name, namespace);
    return one.state === 'absent' ? found(null) : one;
  }
  const all = await view.list(type, {
    namespace,
    labels: { ...labelSelector.matchLabels, ...target.labels } as Labels,
  });
  if (all.state !== 'found') return { ...all, partial: undefined };
  return found(all.value.filter(({ metadata }) => selects(labelSelector, metadata.labels)));
}
