import { ownedBy, workload } from '#test/support/objects.js';
import { DB_PODS, dbPod, deleting, finished, object, passes, running, volume, warns } from '../world.js';

export const gist = /for (at least )?\d+ pod.*hang when deleted/;

function daemonSet(name, path, { readOnly, args } = {}) {
  const spec = {
    volumes: [{ name: 'host', hostPath: { path } }],
    containers: [{ name, args, volumeMounts: [{ name: 'host', readOnly }] }],
  };
  return workload('DaemonSet', { namespace: 'kube-system', name, spec });
}

const ownPod = (name, nodeName = 'worker-3') =>
  running(`${name}-a`, {
    metadata: { namespace: 'kube-system', labels: { app: name }, ...ownedBy('DaemonSet', name) },
    spec: { nodeName },
  });
const CNI = daemonSet('calico-node', '/etc/cni/net.d');
const CSI = daemonSet('ebs-csi-node', '/var/lib/kubelet/plugins_registry/', {
  args: ['--kubelet-registration-path=/var/lib/kubelet/plugins/ebs.csi.aws.com/csi.sock'],
});
const networked = { cluster: [ownPod('calico-node'), ...DB_PODS] };
const service = (port) => deleting(object('Service', 'nfs', { spec: { clusterIP: '10.96.0.9', ports: [{ port }] } }));
const mounting = (server) => ({
  cluster: [running('web', { spec: { volumes: [{ name: 'files', nfs: { server } }] } })],
});

export const cases = [
  warns('deleting the network plugin', deleting(CNI), { ...networked, says: '3 pods (shop/db-0' }),
  warns("deleting a CSI node plugin, naming only its volumes' pods", deleting(CSI), {
    cluster: [ownPod('ebs-csi-node'), volume(), ...DB_PODS],
    says: '1 pod (shop/db-0)',
  }),
  warns("deleting an NFS server's Service, mounted by address", service(2049), mounting('10.96.0.9')),
  warns('the same, mounted by name', service(2049), mounting('nfs.shop.svc.cluster.local')),
  warns('the same, behind a claim', service(2049), {
    cluster: [volume({ csi: { driver: 'nfs.csi.k8s.io', volumeAttributes: { server: '10.96.0.9' } } }), dbPod(0)],
  }),
  passes('a network plugin with only host-network and finished pods left', deleting(CNI), {
    cluster: [ownPod('calico-node'), dbPod(0, { spec: { hostNetwork: true } }), finished(dbPod(1))],
  }),
  passes('a network plugin that serves other nodes', deleting(CNI), {
    cluster: [ownPod('calico-node', 'worker-4'), ...DB_PODS],
  }),
  passes("a CSI plugin beside another driver's volumes", deleting(CSI), {
    cluster: [ownPod('ebs-csi-node'), volume({ csi: { driver: 'efs.csi.aws.com' } }), dbPod(0)],
  }),
  passes(
    'an agent that only reads the CNI folder',
    deleting(daemonSet('monitor', '/etc/cni/net.d', { readOnly: true })),
    networked,
  ),
  passes('a log shipper', deleting(daemonSet('logs', '/var/log')), networked),
  passes('--cascade=orphan', deleting(CNI, { propagationPolicy: 'Orphan' }), networked),
  passes('an NFS Service that nothing mounts', service(2049), mounting('10.0.0.7')),
  passes('any other Service', service(80), mounting('10.96.0.9')),
  passes('a Service with no ports', deleting(object('Service', 'alias', { spec: {} })), networked),
  passes('a delete with no cluster', deleting(CNI)),
  passes('a delete when lookups fail', deleting(CNI), { ...networked, failing: true }),
];
