// The GitOps tools that would create a deleted object again.
import { servedType } from '../../evidence/objects/references.ts';
import { type KubeObject, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';

/** The labels and annotations by which a tool marks what it applies. */
const MARKS: Readonly<Record<string, string>> = {
  'argocd.argoproj.io/tracking-id': 'Argo CD application',
  'argocd.argoproj.io/instance': 'Argo CD application',
  'kustomize.toolkit.fluxcd.io/name': 'Flux Kustomization',
  'helm.toolkit.fluxcd.io/name': 'Flux HelmRelease',
  'objectset.rio.cattle.io/owner-name': 'Fleet bundle',
  'configsync.gke.io/manager': 'Config Sync',
};

/** Argo CD's default mark before 3.0. Charts set it too, so it counts only if an Application has that name. */
const INSTANCE_LABEL = 'app.kubernetes.io/instance';

export interface GitOps {
  /** Such as `Flux Kustomization apps`. */
  managerOf(object: KubeObject): string | undefined;
  /** Why Argo CD's Applications could not be listed, if that was needed. */
  readonly unread: string | undefined;
}

function markedManagerOf({ metadata: { labels, annotations } }: KubeObject): string | undefined {
  const marks = { ...labels, ...annotations };
  const key = Object.keys(MARKS).find((each) => marks[each]);
  return key && `${MARKS[key]} ${marks[key]?.split(':')[0]}`;
}

export async function lookUpGitOps(objects: readonly KubeObject[], view: ClusterView): Promise<GitOps> {
  const type = await servedType('Application.argoproj.io', view);
  const isNeeded = objects.some((object) => object.metadata.labels?.[INSTANCE_LABEL] && !markedManagerOf(object));
  const list = type && isNeeded ? await view.list(type) : undefined;
  // An Application outside Argo CD's own namespace marks with `NAMESPACE_NAME`.
  const applications = new Set(
    (list ? itemsIn(list) : []).flatMap((each) => [nameOf(each), `${each.metadata.namespace}_${nameOf(each)}`]),
  );
  return {
    managerOf(object) {
      const instance = object.metadata.labels?.[INSTANCE_LABEL] ?? '';
      return markedManagerOf(object) ?? (applications.has(instance) ? `Argo CD application ${instance}` : undefined);
    },
    unread: list?.state === 'unknown' ? list.reason : undefined,
  };
}
