import { merged, usingClaim } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  DB_PODS,
  dbPod,
  deleting,
  denies,
  FENCE,
  FENCED,
  finished,
  LIVE,
  node,
  passes,
  ROBOT,
  running,
  SILENT,
  tainted,
  terminating,
  updating,
  WEB,
  WEB_POD,
  warns,
} from '../world.js';

export const gist = /could start a second copy/;

const fencing = (target, effect = 'NoExecute') => updating(target, tainted({ ...FENCE, effect }));
const held = (finalizer) => deleting(node({ metadata: { finalizers: [finalizer] } }));
const busy = { cluster: [...LIVE, ...DB_PODS] };
const quiet = { cluster: [...SILENT, ...DB_PODS], says: 'Power off the node first' };

const leaving = (finalizers, ready) => node({ metadata: { finalizers, deletionTimestamp: ago(900) } }, ready);
const stripping = (before, after, subResource) =>
  updating(leaving(before), { metadata: { finalizers: after } }, subResource);
const KARPENTER = 'karpenter.sh/termination';
const crowd = Array.from({ length: 240 }, (_, index) => merged(WEB_POD, { metadata: { name: `a-${index}` } }));

export const cases = [
  denies('fencing a heartbeating node with exclusive pods', fencing(node()), {
    ...busy,
    says: ['shop/db-0', 'kubectl drain worker-3'],
  }),
  denies('a fence of any effect, as the pod collector reads only the key', fencing(node(), 'NoSchedule'), busy),
  denies('deleting such a node', deleting(node()), busy),
  denies('fencing a node that is not Ready but heartbeats', fencing(node({}, 'False')), busy),
  denies('deleting a node whose exclusive pod is still terminating', deleting(node()), {
    cluster: [...LIVE, terminating(dbPod(0))],
  }),
  denies('deleting a node with some other finalizer', held('example.com/audit'), busy),
  denies('deleting a node whose one exclusive pod comes after 240 others', deleting(node()), {
    cluster: [...LIVE, ...WEB, ...crowd, CLAIM, running('z', { spec: usingClaim('data-db-0') })],
    says: '1 stateful pod (shop/z)',
  }),
  denies('removing the last finalizer of a live node that is being deleted', stripping(['example.com/x'], undefined), {
    ...busy,
    says: 'Removing its finalizer',
  }),
  denies('the same through the status subresource', stripping([KARPENTER], undefined, 'status'), busy),
  denies(
    'removing the finalizer that would have drained it',
    stripping([KARPENTER, 'example.com/x'], ['example.com/x']),
    busy,
  ),
  warns(
    'removing the finalizer of a silent node',
    updating(leaving([KARPENTER], 'Unknown'), { metadata: { finalizers: undefined } }),
    quiet,
  ),
  warns('deleting a node with an undated fence that its pod tolerates', deleting(FENCED[0]), {
    ...quiet,
    cluster: [...SILENT, dbPod(0, { spec: { tolerations: [{ operator: 'Exists' }] } })],
  }),
  warns(
    'deleting a node that was alive after its fence',
    deleting(node(tainted({ ...FENCE, timeAdded: ago(9000) }), 'Unknown')),
    quiet,
  ),
  passes(
    'removing one finalizer, while another will drain it',
    stripping([KARPENTER, 'example.com/x'], [KARPENTER]),
    busy,
  ),
  passes('removing the finalizer once it is drained', stripping([KARPENTER], undefined), {
    cluster: [...LIVE, ...WEB],
  }),
  passes(
    'removing a finalizer from a node that is not being deleted',
    updating(node({ metadata: { finalizers: [KARPENTER] } }), { metadata: { finalizers: undefined } }),
    busy,
  ),
  warns('automation', fencing(node()), { ...busy, user: ROBOT }),
  warns('fencing a silent node', fencing(SILENT[0]), quiet),
  warns('deleting a silent node', deleting(SILENT[0]), quiet),
  warns('a node that shows Ready with a lapsed Lease', deleting(node()), quiet),
  warns('a delete with no cluster', deleting(node())),
  warns('a delete when the Lease cannot be read', deleting(node()), { ...busy, failing: ['Lease'] }),
  warns('a delete when the pods cannot be read', deleting(node()), { ...busy, failing: ['Pod'] }),
  warns("a delete when a pod's owner cannot be read", deleting(node()), {
    cluster: [...LIVE, ...WEB],
    failing: ['ReplicaSet'],
  }),
  passes('a delete that Karpenter turns into a drain', held('karpenter.sh/termination'), busy),
  passes("a delete that the policy's own finalizer drains", held('example.com/drain'), {
    ...busy,
    options: { drainingFinalizers: ['example.com/drain'] },
  }),
  passes('deleting a fenced node', deleting(FENCED[0]), quiet),
  passes('deleting a node with no exclusive pod', deleting(node()), { cluster: [...LIVE, ...WEB, finished(dbPod(0))] }),
  passes('deleting a node whose exclusive pods are elsewhere', deleting(node()), {
    cluster: [...LIVE, dbPod(0, { spec: { nodeName: 'worker-4' } })],
  }),
  passes(
    'a later write to a node that has the taint',
    updating(node(tainted(FENCE)), { spec: { unschedulable: true } }),
    busy,
  ),
  passes('lifting the fence', updating(node(tainted(FENCE)), { spec: { taints: undefined } }), busy),
];
