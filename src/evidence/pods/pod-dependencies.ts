// The Secrets, ConfigMaps, ServiceAccounts and PVCs that pods need.
import type { Api } from '../../cluster/client/api.ts';
import { pagesOf } from '../../cluster/client/pages.ts';
import { failureOf } from '../../cluster/views/live.ts';
import { type KubeObject, kindKey, type Pod, readObject } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { found, type ListLookup } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { isRecord, prune } from '../../util/prune.ts';

const NAME = { name: 'string' } as const;
const CONTAINER = {
  env: [{ valueFrom: { secretKeyRef: NAME, configMapKeyRef: NAME } }],
  envFrom: [{ secretRef: NAME, configMapRef: NAME }],
} as const;
/** Every volume type that names a Secret or a ConfigMap uses some of these fields. */
const VOLUME_SOURCE = {
  secretName: 'string',
  secretRef: NAME,
  nodePublishSecretRef: NAME,
  sources: [{ secret: NAME, configMap: NAME }],
} as const;
const POD_SPEC = {
  serviceAccountName: 'string',
  imagePullSecrets: [NAME],
  initContainers: [CONTAINER],
  containers: [CONTAINER],
  ephemeralContainers: [CONTAINER],
  volumes: [{ configMap: NAME }],
} as const;

export interface PodDependencies {
  readonly pod: Pod;
  /** Only their kind, namespace and name are known. */
  readonly dependencies: readonly KubeObject[];
}

/** Whether a pod can depend on an object of this kind. */
export function isPodDependency(object: KubeObject): boolean {
  return ['Secret.', 'ConfigMap.', 'ServiceAccount.', 'PersistentVolumeClaim'].includes(kindKey(object));
}

function namesByKind(rawSpec: unknown): Record<string, (string | undefined)[]> {
  const spec = prune(rawSpec, POD_SPEC) ?? {};
  const containers = [spec.initContainers, spec.containers, spec.ephemeralContainers].flatMap((each) => each ?? []);
  const variables = containers.flatMap(({ env = [] }) => env.flatMap(({ valueFrom }) => valueFrom ?? []));
  const environments = containers.flatMap(({ envFrom = [] }) => envFrom);
  const volumes: unknown[] = isRecord(rawSpec) && Array.isArray(rawSpec.volumes) ? rawSpec.volumes : [];
  const sources = volumes
    .flatMap((volume) => (isRecord(volume) ? Object.values(volume) : []))
    .flatMap((source) => prune(source, VOLUME_SOURCE) ?? []);
  const projected = sources.flatMap((source) => source.sources ?? []);
  return {
    ServiceAccount: [spec.serviceAccountName],
    Secret: [
      ...(spec.imagePullSecrets ?? []).map(({ name }) => name),
      ...variables.map(({ secretKeyRef }) => secretKeyRef?.name),
      ...environments.map(({ secretRef }) => secretRef?.name),
      ...sources.flatMap((source) => [source.secretName, source.secretRef?.name, source.nodePublishSecretRef?.name]),
      ...projected.map(({ secret }) => secret?.name),
    ],
    ConfigMap: [
      ...variables.map(({ configMapKeyRef }) => configMapKeyRef?.name),
      ...environments.map(({ configMapRef }) => configMapRef?.name),
      ...[...(spec.volumes ?? []), ...projected].map(({ configMap }) => configMap?.name),
    ],
  };
}

/** A pod that has finished needs nothing, but it still keeps its PVCs from being deleted. */
export function dependenciesOf(rawPod: unknown): PodDependencies {
  const pod = readObject('Pod', rawPod);
  const names = {
    PersistentVolumeClaim: claimNamesOf(pod),
    ...(isFinished(pod) || !isRecord(rawPod) ? {} : namesByKind(rawPod.spec)),
  };
  const { namespace } = pod.metadata;
  const dependencies = Object.entries(names).flatMap(([kind, all]) =>
    unique(all).flatMap((name) => (name ? [{ apiVersion: 'v1', kind, metadata: { namespace, name } }] : [])),
  );
  return { pod, dependencies };
}

/** It bypasses the view, which drops these fields to keep the daemons' pods small. */
export async function lookUpPodDependencies(api: Api, namespace: string): Promise<ListLookup<PodDependencies>> {
  const all: PodDependencies[] = [];
  try {
    for await (const { items } of pagesOf(api, 'Pod', { namespace })) all.push(...items.map(dependenciesOf));
    return found(all);
  } catch (error) {
    return failureOf(error);
  }
}
