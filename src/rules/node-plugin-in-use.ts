import {
  controllerOf,
  fullName,
  isTerminating,
  nameOf,
  type ObjectOf,
  type Pod,
  type PodSpec,
  type Workload,
} from '../model/kinds.ts';
import { containersOf, isActive } from '../model/pod.ts';
import { orphansDependents, type Request, targetOf } from '../model/request.ts';
import { count, some } from '../model/text.ts';
import { type ClusterView, itemsIn } from '../model/view.ts';
import { claimNamesOf, nfsServerOf, type VolumeSource } from '../model/volumes.ts';
import type { Problem, Rule } from './rule.ts';

const NFS_PORT = 2049;

/** Monitoring agents read these folders too. Only a plugin writes to them. */
function writesTo(spec: PodSpec | undefined, folder: RegExp): boolean {
  const mounts = containersOf(spec).flatMap(({ volumeMounts }) => volumeMounts ?? []);
  const onlyRead = (name: string | undefined): boolean =>
    mounts.some((mount) => mount.name === name) && mounts.every((mount) => mount.name !== name || mount.readOnly);
  return (spec?.volumes ?? []).some(({ name, hostPath }) => folder.test(hostPath?.path ?? '') && !onlyRead(name));
}

/** The running pods with such a volume, their own or behind a claim. */
async function usersOf(isServed: (source: VolumeSource) => boolean, view: ClusterView): Promise<Pod[]> {
  const [pods, volumes] = await Promise.all([view.list('Pod'), view.list('PersistentVolume')]);
  const served = itemsIn(volumes).filter(({ spec }) => spec && isServed(spec));
  const claims = new Set(served.map(({ spec }) => `${spec?.claimRef?.namespace}/${spec?.claimRef?.name}`));
  return itemsIn(pods).filter(
    (pod) =>
      isActive(pod) &&
      (pod.spec?.volumes?.some(isServed) ||
        claimNamesOf(pod).some((name) => claims.has(`${pod.metadata.namespace}/${name}`))),
  );
}

function problem(what: string, pods: readonly Pod[], step: string): Problem[] {
  if (pods.length === 0) return [];
  const message = `${what} for ${count(pods.length, 'pod')} (${some(pods.map(fullName))}); without it they cannot ${step}, and hang when deleted.`;
  return [{ message, fix: 'Delete or move those pods first.' }];
}

async function checkDaemonSet(request: Request, view: ClusterView): Promise<Problem[]> {
  const set = request.oldObject as Workload;
  const spec = set.spec?.template?.spec;
  const isCni = writesTo(spec, /\/cni(\/(bin|net\.d))?\/?$/);
  if (!isCni && !writesTo(spec, /\/(plugins_registry|kubelet\/plugins\/[^/]+)\/?$/)) return [];
  const all = itemsIn(await view.list('Pod'));
  const isOwn = (pod: Pod): boolean =>
    pod.metadata.namespace === request.namespace &&
    controllerOf(pod)?.kind === 'DaemonSet' &&
    controllerOf(pod)?.name === nameOf(set);
  const nodes = new Set(all.filter((pod) => isOwn(pod) && isActive(pod)).map((pod) => pod.spec?.nodeName));
  // With no pod of its own in sight, it is taken to serve every node only if nothing limits where it runs.
  const everywhere = nodes.size === 0 && !spec?.affinity && Object.keys(spec?.nodeSelector ?? {}).length === 0;
  const served = (pod: Pod): boolean => isActive(pod) && !isOwn(pod) && (everywhere || nodes.has(pod.spec?.nodeName));
  if (isCni)
    return problem(
      `${targetOf(request)} is the network plugin`,
      all.filter((pod) => served(pod) && !pod.spec?.hostNetwork),
      'tear down their network',
    );
  // A CSI plugin names its driver in a socket path, an argument or a label, and nowhere that is standard.
  const text = JSON.stringify(set.spec);
  const users = await usersOf(({ csi }) => Boolean(csi?.driver) && text.includes(csi?.driver ?? ''), view);
  return problem(`${targetOf(request)} is the CSI node plugin`, users.filter(served), 'unmount');
}

async function checkService(request: Request, view: ClusterView): Promise<Problem[]> {
  const { spec } = request.oldObject as ObjectOf<'Service'>;
  if (!spec?.ports?.some(({ port }) => port === NFS_PORT)) return [];
  const host = `${request.name}.${request.namespace}`;
  const isServed = (source: VolumeSource): boolean => {
    const server = nfsServerOf(source);
    return server !== undefined && (server === spec.clusterIP || server === host || server.startsWith(`${host}.svc`));
  };
  return problem(`${targetOf(request)} is the NFS server`, await usersOf(isServed, view), 'unmount');
}

export const nodePluginInUse: Rule = {
  id: 'node-plugin-in-use',
  summary: 'Pods cannot end once the network plugin, CSI driver or NFS server that they depend on is gone.',
  action: 'warn',
  triggers: [
    { group: 'apps', resources: ['daemonsets'], operations: ['DELETE'] },
    {
      group: '',
      resources: ['services'],
      operations: ['DELETE'],
      when: `has(oldObject.spec.ports) && oldObject.spec.ports.exists(p, p.port == ${NFS_PORT})`,
    },
  ],

  check(request, { view }) {
    if (!request.oldObject || isTerminating(request.oldObject)) return [];
    if (request.kind === 'Service') return checkService(request, view);
    return orphansDependents(request) ? [] : checkDaemonSet(request, view);
  },
};
