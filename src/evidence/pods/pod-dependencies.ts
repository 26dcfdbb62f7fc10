import type { Api } from '../../cluster/client/api.ts';
import { pagesOf } from '../../cluster/client/pages.ts';
import { failureOf } from '../../cluster/views/live.ts';
import { type KubeObject, kindKey, type Pod, readObject } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { found, type ListLookup } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { valueAt } from '../../util/prune.ts';

/** A pod's spec names what it needs under these keys, in containers and in every type of volume. */
const KEYS = {
  ServiceAccount: /^serviceAccountName$/,
  Secret: /^(secret(Name|Ref|KeyRef)?|nodePublishSecretRef|imagePullSecrets)$/,
  ConfigMap: /^configMap(Ref|KeyRef)?$/,
};
/** Maps whose keys are anyone's to choose. */
const FREE_FORM = /^(volumeAttributes|options|nodeSelector|matchLabels|metadata)$/;

interface PodDependencies {
  readonly pod: Pod;
  /** Only their kind, namespace and name are known. */
  readonly dependencies: readonly KubeObject[];
}

export function isPodDependency(object: KubeObject): boolean {
  return ['Secret.', 'ConfigMap.', 'ServiceAccount.', 'PersistentVolumeClaim'].includes(kindKey(object));
}

function namesUnder(parent: unknown, keys: RegExp): string[] {
  if (typeof parent !== 'object' || !parent) return [];
  return Object.entries(parent).flatMap(([key, value]) => {
    const names = keys.test(key) ? [value].flat().map((each) => valueAt(each, 'name') ?? each) : [];
    return [
      ...names.filter((name) => typeof name === 'string'),
      ...(FREE_FORM.test(key) ? [] : namesUnder(value, keys)),
    ];
  });
}

/** A pod that has finished needs nothing, but it still keeps its PVCs from being deleted. */
export function dependenciesOf(rawPod: unknown): PodDependencies {
  const pod = readObject('Pod', rawPod);
  const spec = isFinished(pod) ? undefined : valueAt(rawPod, 'spec');
  const names = Object.entries(KEYS).map(([kind, keys]) => [kind, namesUnder(spec, keys)] as const);
  const { namespace } = pod.metadata;
  const dependencies = [['PersistentVolumeClaim', claimNamesOf(pod)] as const, ...names].flatMap(([kind, all]) =>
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
