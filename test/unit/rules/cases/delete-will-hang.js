import {
  CLAIM,
  DB_PODS,
  db,
  dbPod,
  deleting,
  deletingAll,
  evicting,
  FENCED,
  finished,
  kubeletEvent,
  LIVE,
  lease,
  NAMESPACE,
  node,
  object,
  passes,
  SILENT,
  scaling,
  terminating,
  updating,
  volume,
  WEB,
  WEB_POD,
  warns,
  web,
} from '../world.js';

export const gist = /will hang/;

const down = { cluster: [...SILENT, db(), ...DB_PODS, ...WEB] };
const healthy = { cluster: [...LIVE, db(), ...DB_PODS, ...WEB] };
const withDrivers = (...names) => [
  ...LIVE,
  CLAIM,
  volume(),
  object('CSINode', 'worker-3', { spec: { drivers: names.map((name) => ({ name })) } }),
];
const neighbour = terminating(WEB_POD, 3000);
const TEARDOWN =
  'error killing pod: failed to "KillPodSandbox" for "x" with KillPodSandboxError: "failed to destroy network for sandbox"';
const failingBeside = (age, message = TEARDOWN) => ({
  cluster: [...LIVE, neighbour, kubeletEvent(neighbour, 'FailedKillPod', message, age)],
});
const crowd = Array.from({ length: 100 }, (_, ordinal) => dbPod(ordinal));
const spread = crowd.map((_, ordinal) => dbPod(ordinal, { spec: { nodeName: `node-${ordinal}` } }));

export const cases = [
  warns('scaling down onto a silent node', scaling(db(), 0), {
    ...down,
    says: ['db-0, db-1, db-2', 'kubectl taint node worker-3'],
  }),
  warns('deleting a pod there', deleting(dbPod(0)), { ...down, says: /shop\/db-0 .*worker-3/ }),
  warns('a server-side dry run', deleting(dbPod(0), { dryRun: ['All'] }), down),
  warns('an eviction', evicting(dbPod(0)), down),
  warns('a collection delete', deletingAll(dbPod(0)), down),
  warns('deleting a StatefulSet', deleting(db()), down),
  warns('deleting a Deployment', deleting(web()), { ...down, says: 'web-5d9f-x7kq2', never: 'db-0' }),
  warns('deleting a namespace', deleting(NAMESPACE), { ...down, says: '4 pods' }),
  warns('scaling by an update, naming only the pods that go', updating(db(), { spec: { replicas: 2 } }), {
    ...down,
    says: 'db-2',
    never: 'db-1',
  }),
  warns('scaling a Deployment down', scaling(web(), 1), down),
  warns('a lapsed Lease, before the Node shows it', deleting(dbPod(0)), { cluster: [node(), lease(45)] }),
  warns('a node that is not Ready, without advising a fence', deleting(dbPod(0)), {
    cluster: [node({}, 'False'), lease(5)],
    never: 'taint',
  }),
  warns('a CSI driver that has left the node', deleting(dbPod(0)), { cluster: withDrivers(), says: 'ebs.csi.aws.com' }),
  warns('a neighbour that fails network teardown', deleting(dbPod(0)), {
    ...failingBeside(20),
    says: 'shop/web-5d9f-x7kq2',
  }),
  warns('every pod of a large set', deleting(db()), { cluster: [...SILENT, ...crowd], says: '100 pods of shop/db' }),
  warns('one pod on a silent node, behind a hundred on other nodes', deleting(db()), {
    cluster: [...SILENT, ...spread, dbPod(999)],
    says: '1 pod of shop/db (db-999)',
  }),
  warns('one node that fails teardown, among a hundred', deleting(db()), {
    cluster: [...failingBeside(20).cluster, ...spread, dbPod(999)],
    says: '(db-999)',
  }),
  ...Object.entries({
    delete: deleting(dbPod(0)),
    drain: evicting(dbPod(0)),
    'scale-down': scaling(db(), 0),
    'namespace delete': deleting(NAMESPACE),
  }).map(([name, request]) => passes(`a ${name} on a healthy cluster`, request, healthy)),
  passes('a CSI driver that is there', deleting(dbPod(0)), { cluster: withDrivers('ebs.csi.aws.com') }),
  passes('a teardown failure from long ago', deleting(dbPod(0)), failingBeside(1200)),
  passes(
    "a neighbour's own container that will not die",
    deleting(dbPod(0)),
    failingBeside(20, 'failed to "KillContainer" for "app"'),
  ),
  passes(
    'a host-network pod beside a failing teardown',
    deleting(dbPod(0, { spec: { hostNetwork: true } })),
    failingBeside(20),
  ),
  passes('a scale-down that spares the pod on the silent node', scaling(db(), 1), {
    cluster: [...SILENT, db(), dbPod(0)],
  }),
  passes("a Deployment's scale-down beside a pod that it has given up", scaling(web(), 1), {
    cluster: [...SILENT, web(), neighbour],
  }),
  passes('scaling up', scaling(db(), 5), down),
  passes('--cascade=orphan', deleting(db(), { propagationPolicy: 'Orphan' }), down),
  passes('a force delete', deleting(dbPod(0), { gracePeriodSeconds: 0 }), down),
  passes('a finished pod', deletingAll(finished(dbPod(0))), down),
  passes('a fenced node', deleting(dbPod(0)), { cluster: FENCED }),
  passes('a deleted Node', deleting(dbPod(0)), { cluster: [], gone: ['Node//worker-3'] }),
  passes('a delete with no cluster', deleting(dbPod(0))),
  passes('a delete when lookups fail', deleting(dbPod(0)), { ...down, failing: true }),
];
