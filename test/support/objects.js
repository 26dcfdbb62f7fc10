// Builders of Kubernetes objects that a real API server accepts. `more` is merged in key by key.

export function merged(base, more) {
  const isMapping = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMapping(base) || !isMapping(more)) return more;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(more).map(([key, value]) => [key, merged(base[key], value)])),
  };
}

export function podSpec(more = {}) {
  return merged({ terminationGracePeriodSeconds: 30, containers: [{ name: 'app', image: 'busybox:lab' }] }, more);
}

export function pod(namespace, name, more = {}) {
  return merged({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name }, spec: podSpec() }, more);
}

/** A StatefulSet, Deployment or DaemonSet. `spec` is merged into its pod spec. */
export function workload(kind, { namespace, name, replicas = 1, spec = {} }, more = {}) {
  const labels = { app: name };
  const own = {
    StatefulSet: { replicas, serviceName: name, podManagementPolicy: 'Parallel' },
    Deployment: { replicas },
  }[kind];
  const template = { metadata: { labels }, spec: podSpec(spec) };
  return merged(
    {
      apiVersion: 'apps/v1',
      kind,
      metadata: { namespace, name },
      spec: { ...own, selector: { matchLabels: labels }, template },
    },
    more,
  );
}

export function claim(namespace, name, more = {}) {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return merged({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { namespace, name }, spec }, more);
}

/** For a pod spec. */
export function usingClaim(claimName) {
  return { volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] };
}

/** For an object's metadata. */
export function ownedBy(kind, name, apiVersion = 'apps/v1') {
  return { ownerReferences: [{ apiVersion, kind, name, uid: `uid-of-${name}`, controller: true }] };
}

export function containerStatus(name, state) {
  return {
    name,
    image: 'busybox:lab',
    imageID: '',
    ready: Boolean(state.running),
    restartCount: 0,
    containerID: `containerd://${name}`,
    state,
  };
}
