import { podsOfWorkload } from '../evidence/pods/pods-of.ts';
import { orphansDependents, type Request, targetOf } from '../kube/admission/request.ts';
import { fullName, type ObjectOf, type Pod, type PodSpec, type Workload } from '../kube/kinds.ts';
import { isActive } from '../kube/pods/pod.ts';
import { claimNamesOf, isOnlyRead, NFS_PORT, nfsServerOf, type VolumeSource } from '../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, type Query } from '../kube/view.ts';
import { unique } from '../util/collections.ts';
import { plural } from '../util/text.ts';
import type { Problems, Rule } from './rule.ts';
import { deletesOf, isFirstDelete } from './shared/deletes.ts';

/** Monitoring agents read these folders too. Only a plugin writes to them. */
function writesTo(spec: PodSpec | undefined, folder: RegExp): boolean {
  return (spec?.volumes ?? []).some(
    ({ name, hostPath }) => folder.test(hostPath?.path ?? '') && !isOnlyRead(name, spec),
  );
}

interface Users {
  readonly pods: readonly Pod[];
  /** Not every place was searched. */
  readonly orMore: boolean;
}

/** One running pod is enough for the warning, so the search ends with the first of these lists that has any. */
async function search(queries: readonly Query[], needsIt: (pod: Pod) => boolean, view: ClusterView): Promise<Users> {
  for (const query of queries) {
    const list = await view.list('Pod', query);
    const pods = itemsIn(list).filter((pod) => isActive(pod) && needsIt(pod));
    if (pods.length > 0 || list.state !== 'found') return { pods, orMore: query !== queries.at(-1) };
  }
  return { pods: [], orMore: false };
}

/** Pods with such a volume, inline or through a PVC. The namespaces of such PVCs are searched first. */
async function usersOf(
  isServed: (source: VolumeSource) => boolean,
  among: (pod: Pod) => boolean,
  view: ClusterView,
): Promise<Users> {
  const refs = itemsIn(await view.list('PersistentVolume')).flatMap(
    ({ spec }) => (spec && isServed(spec) && spec.claimRef) || [],
  );
  const claims = new Set(refs.map(({ namespace, name }) => `${namespace}/${name}`));
  const mounts = (pod: Pod): boolean =>
    pod.spec?.volumes?.some(isServed) ||
    claimNamesOf(pod).some((name) => claims.has(`${pod.metadata.namespace}/${name}`));
  const queries = [...unique(refs.map(({ namespace }) => namespace)).map((namespace) => ({ namespace })), {}];
  return search(queries, (pod) => among(pod) && mounts(pod), view);
}

function problem(what: string, { pods, orMore }: Users, step: string): Problems {
  if (pods.length === 0) return [];
  return {
    message: (aside) =>
      `${what} for ${orMore ? 'at least ' : ''}${plural(pods.length, 'pod')}${aside(pods.map(fullName))}. ` +
      `Without it, they cannot ${step}, so they hang when deleted.`,
    fix: 'Keep or reinstall it until those pods are gone.',
  };
}

async function checkDaemonSet(request: Request, view: ClusterView): Promise<Problems> {
  const set = request.oldObject as Workload;
  const spec = set.spec?.template?.spec;
  const isCni = writesTo(spec, /\/cni(\/(bin|net\.d))?\/?$/);
  if (!isCni && !writesTo(spec, /\/(plugins_registry|kubelet\/plugins\/[^/]+)\/?$/)) return [];

  const own = itemsIn(await podsOfWorkload('DaemonSet', set, view)).filter(isActive);
  const [nodes, ownNames] = [new Set(own.map((pod) => pod.spec?.nodeName ?? '')), new Set(own.map(fullName))];
  // With no pod of its own in sight, it is taken to serve every node only if nothing limits where it runs.
  const everywhere = nodes.size === 0 && !spec?.affinity && Object.keys(spec?.nodeSelector ?? {}).length === 0;
  const served = (pod: Pod): boolean =>
    !ownNames.has(fullName(pod)) && (everywhere || nodes.has(pod.spec?.nodeName ?? ''));
  if (isCni) {
    const queries = everywhere ? [{}] : [...nodes].map((node) => ({ fields: { 'spec.nodeName': node } }));
    const users = await search(queries, (pod) => served(pod) && !pod.spec?.hostNetwork, view);
    return problem(`DaemonSet ${targetOf(request)} is the network plugin`, users, 'tear down their network');
  }
  // A CSI plugin names its driver in a socket path, an argument or a label, and nowhere that is standard.
  const text = JSON.stringify(set.spec);
  const users = await usersOf(({ csi }) => Boolean(csi?.driver) && text.includes(csi?.driver ?? ''), served, view);
  return problem(`DaemonSet ${targetOf(request)} is the CSI node plugin`, users, 'unmount');
}

async function checkService(request: Request, view: ClusterView): Promise<Problems> {
  const { spec } = request.oldObject as ObjectOf<'Service'>;
  if (!spec?.ports?.some(({ port }) => port === NFS_PORT)) return [];
  const host = `${request.name}.${request.namespace}`;
  const isServed = (source: VolumeSource): boolean => {
    const server = nfsServerOf(source);
    return server !== undefined && (server === spec.clusterIP || server === host || server.startsWith(`${host}.svc`));
  };
  const users = await usersOf(isServed, () => true, view);
  return problem(`Service ${targetOf(request)} is the NFS server`, users, 'unmount');
}

export const nodePluginInUse: Rule = {
  id: 'node-plugin-in-use',
  summary: 'A pod hangs in Terminating once its network plugin, CSI driver or NFS server is gone.',
  action: 'warn',
  triggers: [
    deletesOf('apps', 'daemonsets'),
    {
      group: '',
      resources: ['services'],
      operations: ['DELETE'],
      when: `has(oldObject.spec.ports) && oldObject.spec.ports.exists(p, p.port == ${NFS_PORT})`,
    },
  ],

  check(request, { view }) {
    if (!isFirstDelete(request)) return [];
    if (request.kind === 'Service') return checkService(request, view);
    return orphansDependents(request) ? [] : checkDaemonSet(request, view);
  },
};
