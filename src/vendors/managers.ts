// The tools that put an object back as their source has it, and the marks that they leave on it.

import type { KubeObject } from '../kube/kinds.ts';

const MANAGERS = [
  { mark: 'helm.toolkit.fluxcd.io/name', manager: 'Flux HelmRelease', source: 'its values' },
  { mark: 'kustomize.toolkit.fluxcd.io/name', manager: 'Flux Kustomization', source: 'Git' },
  { mark: 'argocd.argoproj.io/tracking-id', manager: 'Argo CD Application', source: 'Git' },
  { mark: 'argocd.argoproj.io/instance', manager: 'Argo CD Application', source: 'Git' },
  { mark: 'meta.helm.sh/release-name', manager: 'Helm release', source: 'its values' },
  { mark: 'install.operator.istio.io/owning-resource', manager: 'IstioOperator', source: 'its spec' },
  { mark: 'olm.owner', manager: 'ClusterServiceVersion', source: 'its spec' },
];

/** A tool that only installs, such as Helm or Kustomize, sets this label too. */
const MANAGED_BY = 'app.kubernetes.io/managed-by';

/** `name` is such as `Helm release shop`. A lasting change is made in `source`. */
export function managerOf({ metadata }: KubeObject): { name: string; source: string } | undefined {
  const marks = { ...metadata.labels, ...metadata.annotations };
  // Istio's charts write "unknown" where no IstioOperator owns the object.
  const row = MANAGERS.find(({ mark }) => marks[mark] && marks[mark] !== 'unknown');
  const operator = marks[MANAGED_BY] ?? '';
  if (!row && /operator/i.test(operator)) return { name: `Operator ${operator}`, source: 'its settings' };
  return row && { name: `${row.manager} ${marks[row.mark]?.split(':')[0]}`, source: row.source };
}
