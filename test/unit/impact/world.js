// Objects for the impact model's tables, and the model's answer about them.
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { lookUpImpact } from '#src/evidence/impact/impact.js';
import { readObject, resourceTypeOf, typeOfRaw } from '#src/kube/kinds.js';
import { ABSENT, around, FORBIDDEN, failed, found } from '#src/kube/view.js';
import { merged } from '#test/support/objects.js';

export const DELETED = { deletionTimestamp: '2027-01-01T00:00:00Z' };

const VERSIONS = {
  StatefulSet: 'apps/v1',
  Deployment: 'apps/v1',
  Job: 'batch/v1',
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  Widget: 'example.com/v1',
  Gizmo: 'example.com/v1',
  Kustomization: 'kustomize.toolkit.fluxcd.io/v1',
  HelmRelease: 'helm.toolkit.fluxcd.io/v2',
  Application: 'argoproj.io/v1alpha1',
  ApplicationSet: 'argoproj.io/v1alpha1',
  PerconaXtraDBCluster: 'pxc.percona.com/v1',
  PerconaServerMongoDB: 'psmdb.percona.com/v1',
  PerconaPGCluster: 'pgv2.percona.com/v2',
  VolumeSnapshot: 'snapshot.storage.k8s.io/v1',
  VolumeSnapshotContent: 'snapshot.storage.k8s.io/v1',
};

/** `path` is `namespace/name`, or only a name. `owners` are objects. */
export function object(kind, path, { owners = [], ...more } = {}) {
  const [name, namespace] = path.split('/').reverse();
  const ownerReferences = owners.map(({ apiVersion, kind, metadata }, index) => {
    return { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: !index, blockOwnerDeletion: true };
  });
  const metadata = { namespace, name, uid: `${kind} ${path}`, ownerReferences };
  return merged({ apiVersion: VERSIONS[kind] ?? 'v1', kind, metadata }, more);
}

/** A PVC and its PV, which is named `pv-NAME`. */
export function disk(path, { policy = 'Delete', ...more } = {}) {
  const [namespace, name] = path.split('/');
  const claim = object('PersistentVolumeClaim', path, { spec: { volumeName: `pv-${name}` }, ...more });
  const spec = {
    persistentVolumeReclaimPolicy: policy,
    claimRef: { namespace, name, uid: claim.metadata.uid },
    csi: { driver: 'disk.example.com', volumeHandle: `vol-${name}` },
  };
  return [claim, object('PersistentVolume', `pv-${name}`, { spec })];
}

export function podUsing(path, claimName, more = {}) {
  const spec = { nodeName: 'w1', volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] };
  return object('Pod', path, { spec, ...more });
}

export function crdOf(kind, scope, more = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const spec = { group: 'example.com', scope, names: { kind, plural }, versions: [{ name: 'v1', storage: true }] };
  return object('CustomResourceDefinition', `${plural}.example.com`, { spec, ...more });
}

export function fileOf(objects) {
  const contents = new DumpContents();
  for (const each of objects) contents.add(each);
  return dumpView(contents, 0);
}

/** A cluster that holds only these objects. `fails(kind, verb)` gives the status code with which a read fails. */
export function clusterOf(objects, fails = () => undefined) {
  return around(fileOf(objects), async ({ type, name }, ask) => {
    const status = fails(resourceTypeOf(type).kind, name === undefined ? 'list' : 'get');
    if (status) return status === 403 ? FORBIDDEN : failed('Internal error');
    const answer = await ask();
    if (answer.state === 'found') return answer;
    return name === undefined ? found([]) : ABSENT;
  });
}

export const deleting = (target, propagation = 'background') => ({ type: 'delete', object: target, propagation });

export function impactIn(view, actions, reach = 'everything') {
  const read = (action) => ({ ...action, object: readObject(typeOfRaw(action.object), action.object) });
  return lookUpImpact([actions].flat().map(read), view, reach);
}

/** What goes besides what was named, by name. */
export const takenIn = ({ objects }) => objects.flatMap(({ object, via }) => (via ? object.metadata.name : [])).sort();
export const disksIn = ({ disks }) => disks.map(({ persistentVolume }) => persistentVolume).sort();
