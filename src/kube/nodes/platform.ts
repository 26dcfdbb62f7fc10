// The commands that work on each kind of node. One that is undefined has no equivalent there.
import { quote } from '../../util/text.ts';
import { type Node, nameOf } from '../kinds.ts';

export interface Platform {
  /** Completes "Node X ...", for a node that is not an ordinary Linux machine. */
  readonly note?: string;
  /** What stands between the API server and the pod's real kubelet, or plays that kubelet. */
  readonly relay?: { readonly name: string; readonly where: string };
  readonly isWindows?: boolean;
  readonly shell: boolean;
  readonly containers?: (podUid: string) => string;
  readonly kubeletLog?: (pattern: string) => string;
  readonly restartKubelet?: string;
  readonly restartRuntime?: string;
  readonly cniFolder?: string;
}

function linux(
  crictl: string,
  log: string,
  [kubelet, runtime]: readonly string[],
  cniFolder = '/etc/cni/net.d',
): Platform {
  return {
    shell: true,
    containers: (uid) => `${crictl} ps -a --label ${quote(`io.kubernetes.pod.uid=${uid}`)}`,
    kubeletLog: (pattern) => `${log} | grep -F -e ${quote(pattern)} | tail -n 40`,
    restartKubelet: `systemctl restart ${kubelet}`,
    restartRuntime: `systemctl restart ${runtime ?? kubelet}`,
    cniFolder,
  };
}

const RKE2 = '/var/lib/rancher/rke2';

const WINDOWS: Platform = {
  note: 'runs Windows',
  isWindows: true,
  shell: false,
  containers: (uid) => `crictl ps -a --label ${quote(`io.kubernetes.pod.uid=${uid}`)}`,
  kubeletLog: (pattern) =>
    'Select-String -Path C:\\k\\kubelet*.log,C:\\var\\log\\kubelet\\*.log ' +
    `-SimpleMatch ${pattern.replace(/[^\w.-]/g, '')}`,
  restartKubelet: 'Restart-Service kubelet',
  restartRuntime: 'Restart-Service containerd -Force',
};

function talos(node: Node): Platform {
  const talosctl = `talosctl -n ${quote(nameOf(node))}`;
  return {
    note: 'runs Talos, which has no shell',
    shell: false,
    containers: () => `${talosctl} containers -k`,
    kubeletLog: (pattern) => `${talosctl} logs kubelet | grep -F -e ${quote(pattern)} | tail -n 40`,
    restartKubelet: `${talosctl} service kubelet restart`,
  };
}

export function isVirtual({ metadata }: Node): boolean {
  return (
    metadata.labels?.type === 'virtual-kubelet' || metadata.labels?.['eks.amazonaws.com/compute-type'] === 'fargate'
  );
}

export function isSpot({ metadata: { labels = {} } }: Node): boolean {
  const capacity = [
    labels['karpenter.sh/capacity-type'],
    labels['eks.amazonaws.com/capacityType'],
    labels['kubernetes.azure.com/scalesetpriority'],
  ];
  const flags = [labels['cloud.google.com/gke-spot'], labels['cloud.google.com/gke-preemptible']];
  return capacity.some((type) => type?.toLowerCase() === 'spot') || flags.includes('true');
}

/** A Node that is only a stand-in. Its pods run in another cluster, or nowhere. */
function standIn({ metadata: { labels = {}, annotations = {} } }: Node): Platform['relay'] {
  if (labels['vcluster.loft.sh/fake-node'] === 'true')
    return { name: 'the vcluster syncer', where: "in the virtual cluster's own pod, on the host cluster" };
  if (labels['liqo.io/type'] === 'virtual-node')
    return { name: "Liqo's virtual kubelet", where: "in this cluster, in the remote cluster's tenant namespace" };
  return annotations['kwok.x-k8s.io/node'] === 'fake'
    ? { name: 'the KWOK controller', where: 'in this cluster or beside it' }
    : undefined;
}

const KUBEEDGE: Platform = {
  ...linux('crictl', 'journalctl -u edgecore --since -1h', ['edgecore', 'containerd']),
  relay: { name: 'KubeEdge', where: 'as cloudcore in this cluster, and as edgecore on the node' },
};

export function platformOf(node: Node | undefined): Platform {
  const {
    kubeletVersion = '',
    containerRuntimeVersion = '',
    osImage = '',
    operatingSystem,
  } = node?.status?.nodeInfo ?? {};
  const labels = node?.metadata.labels ?? {};
  if (node && isVirtual(node))
    return { note: 'is virtual: there is no machine to log in to, power off or reboot', shell: false };
  const relay = node && standIn(node);
  if (relay) return { note: 'is only a stand-in: there is no machine of that name to log in to', shell: false, relay };
  if (kubeletVersion.includes('kubeedge')) return KUBEEDGE;
  if ((operatingSystem ?? labels['kubernetes.io/os']) === 'windows') return WINDOWS;
  if (node && osImage.startsWith('Talos')) return talos(node);
  return distribution(kubeletVersion, containerRuntimeVersion, 'node-role.kubernetes.io/control-plane' in labels);
}

function distribution(kubeletVersion: string, containerRuntimeVersion: string, isServer: boolean): Platform {
  if (kubeletVersion.includes('+k3s')) {
    const unit = isServer ? 'k3s' : 'k3s-agent';
    return linux('k3s crictl', `journalctl -u ${unit} --since -1h`, [unit], '/var/lib/rancher/k3s/agent/etc/cni/net.d');
  }
  if (kubeletVersion.includes('+rke2'))
    return linux(`${RKE2}/bin/crictl --config ${RKE2}/agent/etc/crictl.yaml`, `cat ${RKE2}/agent/logs/kubelet.log`, [
      isServer ? 'rke2-server' : 'rke2-agent',
    ]);
  const runtime = /^cri-o/.test(containerRuntimeVersion)
    ? 'crio'
    : (/^docker/.exec(containerRuntimeVersion)?.[0] ?? 'containerd');
  return linux('crictl', 'journalctl -u kubelet --since -1h', ['kubelet', runtime]);
}
