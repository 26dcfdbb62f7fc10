// What particular controllers delete when their finalizer runs, and how an object opts out.
import { type CleanupObject, fullName, type KubeObject, kindKey, nameOf } from '../kube/kinds.ts';

export interface InventoryEntry {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
}

export interface Cleanup {
  /** The objects that it lists as its own. */
  readonly inventory?: readonly InventoryEntry[];
  /** The inventory is of another cluster. */
  readonly remote?: boolean;
  /** A Helm release with no inventory, whose objects are known only by `helmReleaseOf`. */
  readonly release?: { readonly key: string; readonly namespace: string | undefined };
  /** Whether the controller leaves this object of its inventory. */
  readonly keeps?: (object: KubeObject) => boolean;
  /** Which PVCs in its namespace it deletes. */
  readonly claims?: (claim: KubeObject) => boolean;
  readonly external?: 'external-resource' | 'backups' | 'secrets';
}

const SUSPEND = 'set spec.suspend: true';
const KUSTOMIZATION = { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', optOut: SUSPEND };
const HELM_RELEASE = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease', optOut: SUSPEND };
const PERCONA = 'remove its finalizers that end in -pvc';
const STRIMZI = 'set deleteClaim: false in its storage';

/** The kinds whose finalizers delete PVCs that they do not own. */
export const DELETING_KINDS = [
  KUSTOMIZATION,
  HELM_RELEASE,
  {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    optOut: 'remove its finalizer resources-finalizer.argocd.argoproj.io',
  },
  { apiVersion: 'pxc.percona.com/v1', kind: 'PerconaXtraDBCluster', optOut: PERCONA },
  { apiVersion: 'psmdb.percona.com/v1', kind: 'PerconaServerMongoDB', optOut: PERCONA },
  { apiVersion: 'pgv2.percona.com/v2', kind: 'PerconaPGCluster', optOut: PERCONA },
];

/** How to tell an operator to leave its PVCs when its object is deleted, by the object's `kindKey`. */
export const CLAIM_OPT_OUTS: ReadonlyMap<string, string> = new Map([
  ...DELETING_KINDS.map((kind) => [kindKey(kind), kind.optOut] as const),
  ['Kafka.kafka.strimzi.io', STRIMZI],
  ['KafkaNodePool.kafka.strimzi.io', STRIMZI],
  ['Elasticsearch.elasticsearch.k8s.elastic.co', 'set spec.volumeClaimDeletePolicy: DeleteOnScaledownOnly'],
]);

/** `namespace/name` of the Flux HelmRelease that installed an object. */
export function helmReleaseOf({ metadata: { labels } }: KubeObject): string | undefined {
  const name = labels?.['helm.toolkit.fluxcd.io/name'];
  return name && `${labels['helm.toolkit.fluxcd.io/namespace']}/${name}`;
}

/** Helm deletes no object that has this annotation, whatever its value. */
export function isKeptByHelm({ metadata }: KubeObject): boolean {
  return metadata.annotations?.['helm.sh/resource-policy'] !== undefined;
}

/** An inventory gives no version, and a kind's identity has none. */
function entryOf(group: string, kind = '', namespace = '', name = ''): InventoryEntry[] {
  return kind && name
    ? [{ apiVersion: group ? `${group}/v1` : 'v1', kind, namespace: namespace || undefined, name }]
    : [];
}

/** Each ID is `namespace_name_group_kind`, with `__` for a colon in the name. */
function fluxInventoryOf({ status }: CleanupObject): InventoryEntry[] | undefined {
  return status?.inventory?.entries?.flatMap(({ id = '' }) => {
    const [namespace, ...rest] = id.split('_');
    const [group = '', kind] = rest.splice(-2);
    return entryOf(group, kind, namespace, rest.join('_').replaceAll('__', ':'));
  });
}

function isKeptFromKustomization(kustomization: KubeObject, { metadata }: KubeObject): boolean {
  const says = (key: string, value: string): boolean =>
    [metadata.labels, metadata.annotations].some(
      (marks) => marks?.[`kustomize.toolkit.fluxcd.io/${key}`]?.toLowerCase() === value,
    );
  const manager = metadata.labels?.['kustomize.toolkit.fluxcd.io/name'];
  const hasMoved = manager !== undefined && manager !== nameOf(kustomization);
  return hasMoved || says('prune', 'disabled') || says('reconcile', 'disabled') || says('ssa', 'ignore');
}

function ofFlux(object: CleanupObject): Cleanup | undefined {
  const { suspend, prune, deletionPolicy = 'MirrorPrune', kubeConfig, targetNamespace } = object.spec ?? {};
  const [inventory, remote] = [fluxInventoryOf(object), kubeConfig !== undefined];
  if (suspend) return undefined;
  if (kindKey(object) === kindKey(HELM_RELEASE)) {
    const release = { key: fullName(object), namespace: targetNamespace ?? object.metadata.namespace };
    // Helm never deletes the CRDs of a chart's `crds` folder, but an inventory does not say which those are.
    return { ...(inventory ? { inventory } : { release }), remote, keeps: isKeptByHelm };
  }
  const prunes = deletionPolicy === 'MirrorPrune' ? prune : deletionPolicy !== 'Orphan';
  if (kindKey(object) !== kindKey(KUSTOMIZATION) || !prunes) return undefined;
  return { inventory: inventory ?? [], remote, keeps: (each) => isKeptFromKustomization(object, each) };
}

function deleteOptionIn(options: readonly string[] = []): string | undefined {
  return options.map((option) => option.trim()).find((option) => option.startsWith('Delete='));
}

function ofArgo({ spec, status }: CleanupObject): Cleanup {
  const { name, server } = spec?.destination ?? {};
  const inCluster = /^https:\/\/kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?\/?$/;
  const keeps = ({ metadata: { annotations } }: KubeObject): boolean => {
    const own = deleteOptionIn(annotations?.['argocd.argoproj.io/sync-options']?.split(','));
    const option = own ?? deleteOptionIn(spec?.syncPolicy?.syncOptions);
    return option === 'Delete=false' || annotations?.['helm.sh/resource-policy'] === 'keep';
  };
  return {
    inventory: (status?.resources ?? []).flatMap(({ group = '', kind, namespace, name }) =>
      kind === 'CustomResourceDefinition' ? [] : entryOf(group, kind, namespace, name),
    ),
    remote: server ? !inCluster.test(server) : name !== undefined && name !== 'in-cluster',
    keeps,
  };
}

/** The operators select PVCs by label. The name covers a PVC whose labels were not saved. */
function perconaClaims(cluster: KubeObject, component: string | undefined): Cleanup {
  const name = nameOf(cluster);
  const claims = (claim: KubeObject): boolean => {
    const { labels = {} } = claim.metadata;
    const instance = labels['postgres-operator.crunchydata.com/cluster'] ?? labels['app.kubernetes.io/instance'];
    if (instance === undefined) return `-${nameOf(claim)}`.includes(`-${name}-${component ?? ''}`);
    const part = labels['app.kubernetes.io/component'];
    return instance === name && (!component || !part || part === component);
  };
  return component === 'pxc' ? { claims, external: 'secrets' } : { claims };
}

function ofPercona(object: KubeObject, action: string): Cleanup | undefined {
  const [, component] = /^(?:(pxc|proxysql)-|psmdb-)?pvc$/.exec(action) ?? [undefined, 'none'];
  if (component !== 'none') return perconaClaims(object, component);
  if (action === 'ssl') return { external: 'secrets' };
  return /^(s3-backup|backups?|pitr-chunks)$/.test(action) ? { external: 'backups' } : undefined;
}

function ofCrossplane({ spec }: CleanupObject): Cleanup | undefined {
  const policies = spec?.managementPolicies ?? ['*'];
  // A list that names Delete overrides deletionPolicy.
  const deletes = policies.includes('Delete') || (policies.includes('*') && spec?.deletionPolicy !== 'Orphan');
  return deletes ? { external: 'external-resource' } : undefined;
}

/** What the controller behind this finalizer deletes, if it is known to delete anything. */
export function cleanupOf(object: CleanupObject, finalizer: string): Cleanup | undefined {
  if (finalizer === 'finalizers.fluxcd.io') return ofFlux(object);
  if (/^resources-finalizer\.argocd\.argoproj\.io(\/|$)/.test(finalizer)) return ofArgo(object);
  if (finalizer === 'finalizer.managedresource.crossplane.io') return ofCrossplane(object);
  // Older versions of Percona's operators have no prefix.
  const [, prefix, action] = /^(percona\.com\/)?delete-(.+)$/.exec(finalizer) ?? [];
  return action && (prefix || object.apiVersion?.includes('.percona.com/')) ? ofPercona(object, action) : undefined;
}
