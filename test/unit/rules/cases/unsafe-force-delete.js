import { containerStatus, merged, ownedBy, usingClaim } from '#test/support/objects.js';
import {
  CLAIM,
  dbPod,
  deleting,
  deletingAll,
  denies,
  EXITED,
  evicting,
  FENCE,
  FENCED,
  finished,
  LIVE,
  lease,
  node,
  passes,
  RECREATE,
  ROBOT,
  running,
  SILENT,
  tainted,
  terminating,
  WEB,
  WEB_POD,
  WEB_SET,
  warns,
  web,
} from '../world.js';

export const gist = /two copies of|is a force delete/;

const FORCE = { gracePeriodSeconds: 0 };
const forcing = (target) => deleting(target, FORCE);
const stuck = terminating(dbPod(0));
const exited = (observedGeneration, status = EXITED) =>
  merged(stuck, { metadata: { generation: 2 }, status: { ...status, observedGeneration } });
const madeUp = {
  containerStatuses: [containerStatus('app', { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } })],
};
const shutDown = [
  node(tainted({ key: 'node.cloudprovider.kubernetes.io/shutdown', effect: 'NoSchedule' }), 'Unknown'),
  lease(600),
];
const onClaim = running('web', { spec: usingClaim('data-db-0') });
const graceless = dbPod(0, { spec: { terminationGracePeriodSeconds: 0 } });

export const cases = [
  denies('forcing a stateful pod on a silent node, with the fencing steps', forcing(stuck), {
    cluster: SILENT,
    says: ['power it off', /kubectl taint node worker-3 \S+out-of-service\S+$/],
  }),
  denies('forcing one on a live node, without advising a fence', forcing(dbPod(0)), { cluster: LIVE, never: 'taint' }),
  denies('forcing one that is stuck on a live node', forcing(stuck), { cluster: LIVE, says: 'graceguard why db-0' }),
  denies('an eviction with no grace', evicting(stuck, FORCE), { cluster: [...SILENT, stuck] }),
  denies('a collection delete with no grace', deletingAll(stuck, FORCE), { cluster: SILENT, says: 'shop/db-0' }),
  denies('forcing a pod with a ReadWriteOnce claim', forcing(onClaim), {
    cluster: [...LIVE, CLAIM],
    says: 'ReadWriteOnce',
  }),
  denies('forcing a pod of a Recreate Deployment', forcing(WEB_POD), { cluster: [...LIVE, WEB_SET, web(RECREATE)] }),
  denies(
    'forcing a pod of an unknown controller',
    forcing(running('web', { metadata: ownedBy('Cluster', 'main', 'example.com/v1') })),
    { cluster: LIVE },
  ),
  denies('an exit that a silent node reported', forcing(exited(2)), { cluster: SILENT }),
  denies('an exit from before the kubelet saw the deletion', forcing(exited(1)), { cluster: LIVE }),
  denies('an exit that the kubelet made up', forcing(exited(2, madeUp)), { cluster: LIVE }),
  denies('a fence on a node that still heartbeats', forcing(stuck), { cluster: [node(tainted(FENCE)), lease(5)] }),
  denies(
    'an undated fence that the pod tolerates',
    forcing(terminating(dbPod(0, { spec: { tolerations: [{ operator: 'Exists' }] } }))),
    {
      cluster: FENCED,
      says: 'taint it again',
    },
  ),
  denies("the cloud's shutdown taint alone", forcing(stuck), { cluster: shutDown }),
  warns('automation', forcing(stuck), { cluster: SILENT, user: ROBOT }),
  warns('a plain delete of a pod whose own grace is 0', deleting(graceless), {
    cluster: LIVE,
    says: 'terminationGracePeriodSeconds',
  }),
  warns('a plain eviction of such a pod', evicting(graceless), { cluster: [...LIVE, graceless] }),
  warns('a force delete with no cluster', forcing(stuck)),
  warns('a force delete when the Node cannot be read', forcing(stuck), { cluster: FENCED, failing: ['Node'] }),
  warns('a force delete when the Lease cannot be read', forcing(stuck), { cluster: FENCED, failing: ['Lease'] }),
  warns('a force delete when Events cannot be read', forcing(exited(2)), { cluster: LIVE, failing: ['Event'] }),
  warns('a force delete when the claim cannot be read', forcing(onClaim), {
    cluster: LIVE,
    failing: ['PersistentVolumeClaim'],
  }),
  warns('an eviction with no grace of a pod that cannot be read', evicting(stuck, FORCE), { failing: true }),
  passes('a pod on a fenced node', forcing(stuck), { cluster: FENCED }),
  passes('a pod whose Node is deleted', forcing(stuck), { cluster: [], gone: ['Node//worker-3'] }),
  passes("the cloud's shutdown taint, where it is trusted", forcing(stuck), {
    cluster: shutDown,
    policy: { watchdog: { trustCloudShutdown: true } },
  }),
  passes('a pod whose exits are proven', forcing(exited(2)), { cluster: LIVE }),
  passes('a pod that is not exclusive', forcing(WEB_POD), { cluster: [...SILENT, ...WEB] }),
  passes('a plain delete', deleting(dbPod(0)), { cluster: SILENT }),
  passes('--now, which gives one second', deleting(stuck, { gracePeriodSeconds: 1 }), { cluster: SILENT }),
  passes('a drain', evicting(stuck), { cluster: [...LIVE, stuck] }),
  passes('a plain collection delete', deletingAll(dbPod(0)), { cluster: LIVE }),
  passes('an unscheduled pod', forcing(dbPod(0, { spec: { nodeName: undefined } })), { cluster: LIVE }),
  passes('a finished pod', forcing(finished(dbPod(0))), { cluster: SILENT }),
  passes(
    'a mirror pod',
    forcing(
      running('etcd', {
        metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' }, ...ownedBy('Node', 'worker-3', 'v1') },
      }),
    ),
    { cluster: LIVE },
  ),
  passes('the last call of a force delete', forcing(merged(stuck, { metadata: { deletionGracePeriodSeconds: 0 } })), {
    cluster: SILENT,
  }),
  passes('an eviction of a pod that does not exist', evicting(stuck, FORCE), { cluster: [], gone: ['Pod/shop/db-0'] }),
];
