import { claim, merged, ownedBy } from '#test/support/objects.js';
import { WIDGETS, widget } from '../widgets.js';
import {
  CLAIM,
  db,
  dbPod,
  deleting,
  NAMESPACE,
  object,
  passes,
  retaining,
  running,
  terminating,
  volume,
  warns,
  web,
} from '../world.js';

export const gist = /destroys? (at least )?\d+ disk|partly checked/;

const DOOMED = volume({ persistentVolumeReclaimPolicy: 'Delete' });
const KEEPS = /kubectl patch pv pv-1 .*"Retain"\}\}'$/;
const LOSING = db(retaining('Retain', 'Delete'));
const JOB = object('Job', 'import', { spec: { template: { spec: { containers: [{ name: 'app' }] } } } });

const owned = (...owner) => ({ cluster: [merged(CLAIM, { metadata: ownedBy(...owner) }), DOOMED] });

/** PVCs that each have a disk, and a PV name as long as a provisioner makes it. */
const disks = (amount, metadataOf = () => ({})) =>
  Array.from({ length: amount }, (_, index) => {
    const volumeName = `pvc-3f9a1c2e-7b4d-4e58-9a41-${String(index).padStart(12, '0')}`;
    return [
      claim('shop', `data-db-${index}`, { metadata: metadataOf(index), spec: { volumeName } }),
      object('PersistentVolume', volumeName, { spec: { persistentVolumeReclaimPolicy: 'Delete' } }),
    ];
  }).flat();

/** For a kind that `deleting` does not know. */
function deletingCustom(oldObject, resource) {
  const [group, version] = oldObject.apiVersion.split('/');
  const { name, namespace } = oldObject.metadata;
  return { operation: 'DELETE', resource: { group, version, resource }, name, namespace, oldObject, options: {} };
}

const POSTGRES = {
  apiVersion: 'postgresql.cnpg.io/v1',
  kind: 'Cluster',
  metadata: { namespace: 'shop', name: 'main' },
};
const KUSTOMIZATION = {
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { namespace: 'flux-system', name: 'apps', finalizers: ['finalizers.fluxcd.io'] },
  spec: { prune: true },
  status: { inventory: { entries: [{ id: 'store_files__PersistentVolumeClaim', v: 'v1' }] } },
};
const SCRATCH = running('web', { spec: { volumes: [{ name: 'tmp', ephemeral: {} }] } });
const NAMESPACES = Array.from({ length: 120 }, (_, index) => `team-${index}`);

export const cases = [
  warns('a namespace with a bound PVC', deleting(NAMESPACE), {
    cluster: [CLAIM, DOOMED],
    says: ['destroys 1 disk', 'shop/data-db-0', KEEPS],
  }),
  warns('a namespace, whatever the propagation policy', deleting(NAMESPACE, { propagationPolicy: 'Orphan' }), {
    cluster: [CLAIM, DOOMED],
  }),
  warns('a namespace with more disks than a warning can name', deleting(NAMESPACE), {
    cluster: disks(150),
    says: ['destroys 150 disks', /get pvc .* \| xargs kubectl patch .*Retain.* pv$/],
  }),
  warns('a StatefulSet with whenDeleted: Delete', deleting(LOSING), { cluster: [CLAIM, DOOMED], says: KEEPS }),
  warns('an owner with more disks than a warning can name', deleting(web()), {
    cluster: disks(9, () => ownedBy('Deployment', 'web')),
    says: ['destroys 9 disks', /graceguard impact deployment\/web --full -n shop$/],
    never: 'patch',
  }),
  warns('a Job that owns a PVC', deleting(JOB), owned('Job', 'import', 'batch/v1')),
  warns("an operator's object", deletingCustom(POSTGRES, 'clusters'), owned('Cluster', 'main', POSTGRES.apiVersion)),
  warns('a Kustomization that prunes a PVC', deletingCustom(KUSTOMIZATION, 'kustomizations'), {
    cluster: [claim('store', 'files', { metadata: { uid: 'claim-1' }, spec: { volumeName: 'pv-1' } }), DOOMED],
    says: KEEPS,
  }),
  warns('a CRD whose instance owns a PVC', deleting(WIDGETS), {
    cluster: [widget('ledger'), ...owned('Widget', 'ledger', 'acme.io/v1').cluster],
    says: ['CRD widgets.acme.io', KEEPS],
  }),
  warns('a CRD with instances in more namespaces than it reads', deleting(WIDGETS), {
    cluster: NAMESPACES.map((namespace) => widget('ledger', { namespace })),
    says: ['partly checked', 'graceguard impact'],
  }),
  warns('the last pod of a Terminating PVC', deleting(dbPod(0)), {
    cluster: [dbPod(0), terminating(CLAIM), DOOMED],
    says: KEEPS,
  }),
  warns('a PV that cannot be read, though the action is deny', deleting(NAMESPACE), {
    cluster: [CLAIM, DOOMED],
    failing: ['PersistentVolume'],
    options: { action: 'deny' },
    says: ['may destroy 1 disk', KEEPS],
  }),
  passes('a namespace whose PV is retained', deleting(NAMESPACE), {
    cluster: [CLAIM, volume({ persistentVolumeReclaimPolicy: 'Retain' })],
  }),
  passes('a namespace whose PVC is not bound', deleting(NAMESPACE), { cluster: [claim('shop', 'pending')] }),
  passes('a StatefulSet that retains its PVCs', deleting(db()), { cluster: [CLAIM, DOOMED] }),
  ...[{ propagationPolicy: 'Orphan' }, { propagationPolicy: undefined, orphanDependents: true }].map((options) =>
    passes(`a delete with ${JSON.stringify(options)}`, deleting(LOSING, options), owned('StatefulSet', 'db')),
  ),
  passes(
    'a Job that the API server orphans by default',
    deleting(JOB, { propagationPolicy: undefined }),
    owned('Job', 'import', 'batch/v1'),
  ),
  passes('a pod whose PVC stays', deleting(dbPod(0)), { cluster: [dbPod(0), CLAIM, DOOMED] }),
  passes('an ephemeral volume, which belongs to its pod', deleting(NAMESPACE), {
    cluster: [
      SCRATCH,
      claim('shop', 'web-tmp', { metadata: ownedBy('Pod', 'web', 'v1'), spec: { volumeName: 'pv-tmp' } }),
      object('PersistentVolume', 'pv-tmp', { spec: { persistentVolumeReclaimPolicy: 'Delete' } }),
    ],
  }),
  passes('a PVC, which names its disk', deleting(CLAIM), { cluster: [CLAIM, DOOMED] }),
  passes('a second delete', deleting(terminating(LOSING)), { cluster: [CLAIM, DOOMED] }),
  passes('a delete with no cluster', deleting(NAMESPACE)),
  passes('a delete when lookups fail', deleting(NAMESPACE), { cluster: [CLAIM, DOOMED], failing: true }),
];
