// A custom rule that misnames one of Kubernetes' own resources would never match, and would say nothing.
// The list is not complete, so a name is refused only where it is clear which resource was meant.
import { groupOf, guessType, KINDS } from '../../kube/kinds.ts';

interface BuiltIn {
  readonly apiVersion: string;
  readonly kind: string;
  readonly resource: string;
}

/** Those that rules often name, and that graceguard itself has no need to know. */
const OTHER_KINDS = {
  v1: ['ConfigMap', 'LimitRange', 'ResourceQuota', 'Secret', 'ServiceAccount'],
  'networking.k8s.io/v1': ['Ingress', 'IngressClass', 'NetworkPolicy'],
  'scheduling.k8s.io/v1': ['PriorityClass'],
  'storage.k8s.io/v1': ['StorageClass'],
};

const SHORT_NAMES: Readonly<Record<string, string>> = {
  ConfigMap: 'cm',
  CronJob: 'cj',
  CustomResourceDefinition: 'crd',
  DaemonSet: 'ds',
  Deployment: 'deploy',
  HorizontalPodAutoscaler: 'hpa',
  Ingress: 'ing',
  Namespace: 'ns',
  NetworkPolicy: 'netpol',
  PersistentVolume: 'pv',
  PersistentVolumeClaim: 'pvc',
  Pod: 'po',
  PodDisruptionBudget: 'pdb',
  ReplicaSet: 'rs',
  Service: 'svc',
  ServiceAccount: 'sa',
  StatefulSet: 'sts',
  StorageClass: 'sc',
};

const BUILT_IN: readonly BuiltIn[] = [
  ...Object.entries(KINDS).map(([kind, { apiVersion, resource }]) => ({ apiVersion, kind, resource })),
  ...Object.entries(OTHER_KINDS).flatMap(([apiVersion, kinds]) =>
    kinds.map((kind) => guessType({ apiVersion, kind, metadata: {} })),
  ),
];
/** No CRD can be in one of these. */
const GROUPS = new Set([...BUILT_IN.map(({ apiVersion }) => groupOf(apiVersion)), 'extensions']);

/** The built-in resource that a name stands for in these groups, in any spelling that kubectl takes. */
function meantBy(name: string, groups: readonly string[]): BuiltIn | undefined {
  if (!groups.every((group) => GROUPS.has(group))) return undefined;
  return BUILT_IN.find(({ kind, resource }) => {
    const short = SHORT_NAMES[kind];
    return [resource, kind.toLowerCase(), ...(short ? [short, `${short}s`] : [])].includes(name.toLowerCase());
  });
}

/** What is wrong with one of a rule's `resources`, such as `pods/eviction`. */
export function misnamedResource(pattern: string, groups: readonly string[]): string | undefined {
  const [name = ''] = pattern.split('/');
  const meant = meantBy(name, groups);
  if (!meant) return undefined;
  if (meant.resource !== name) return `${name} is not a resource; did you mean "${meant.resource}"?`;
  const group = groupOf(meant.apiVersion);
  return groups.includes(group) ? undefined : `${name} are in the API group "${group}", which apiGroups does not have`;
}

/** What is wrong with the type that a lookup names. */
export function misnamedKind({ apiVersion, kind }: Omit<BuiltIn, 'resource'>): string | undefined {
  const meant = meantBy(kind, [groupOf(apiVersion)]);
  if (!meant || (meant.kind === kind && groupOf(meant.apiVersion) === groupOf(apiVersion))) return undefined;
  return `${apiVersion} has no kind ${kind}; did you mean apiVersion: ${meant.apiVersion}, kind: ${meant.kind}?`;
}
