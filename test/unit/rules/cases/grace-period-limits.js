import { merged, ownedBy, pod, podSpec, usingClaim } from '#test/support/objects.js';
import { CLAIM, creating, db, denies, object, passes, RECREATE, ROBOT, updating, warns, web } from '../world.js';

export const gist = /grace period of .*, (above .*blocks drains|below the minimum .*(force delete|killed))/;

const WEEK = 604800;
const grace = (terminationGracePeriodSeconds) => ({ terminationGracePeriodSeconds });
const template = (seconds) => ({ template: { spec: podSpec(grace(seconds)) } });
const bare = (seconds, spec = {}, metadata = {}) =>
  pod('shop', 'web', { metadata, spec: { ...grace(seconds), ...spec } });
const onClaim = creating(bare(0, usingClaim('data-db-0')));

export const cases = [
  denies('a week of grace', creating(db({}, grace(WEEK))), { says: ['604800s', '86400'] }),
  ...['Deployment', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Job'].map((kind) =>
    denies(`a week in a ${kind}`, creating(object(kind, 'web', { spec: template(WEEK) }))),
  ),
  denies(
    'a week in a CronJob',
    creating(object('CronJob', 'web', { spec: { jobTemplate: { spec: template(WEEK) } } })),
  ),
  denies('a week in a PodTemplate', creating(object('PodTemplate', 'web', template(WEEK)))),
  denies('a pod one second over the limit', creating(bare(86401))),
  denies('the largest value that the API accepts', creating(bare(2 ** 63))),
  denies('automation too', creating(bare(WEEK)), { user: ROBOT }),
  denies("more than the policy's limit", creating(bare(601)), { options: { maxSeconds: 600 } }),
  denies('an update that raises it', updating(web(), { spec: template(WEEK) })),
  denies('no grace for a StatefulSet', creating(db({}, grace(0))), { says: 'two copies' }),
  denies('a negative grace, which is no force delete', creating(db({}, grace(-1))), { never: 'force delete' }),
  denies('no grace for a Recreate Deployment', creating(web(RECREATE, grace(0)))),
  denies(
    'no grace for a Job that replaces only failed pods',
    creating(object('Job', 'web', { spec: { ...template(0), podReplacementPolicy: 'Failed' } })),
  ),
  denies('no grace for a pod with a ReadWriteOnce claim', onClaim, { cluster: [CLAIM] }),
  denies("less than the policy's minimum", creating(db({}, grace(5))), { options: { minSeconds: 10 } }),
  warns('no grace for a pod with a shared claim', onClaim, {
    cluster: [merged(CLAIM, { spec: { accessModes: ['ReadWriteMany'] } })],
    never: 'two copies',
  }),
  warns('no grace for a pod whose claim cannot be read', onClaim, { cluster: [CLAIM], failing: true }),
  warns(
    'no grace for a DaemonSet, as Calico ships',
    creating(object('DaemonSet', 'calico-node', { spec: template(0) })),
  ),
  warns('just over an hour', creating(bare(3601))),
  warns('exactly the limit', creating(bare(86400))),
  warns("more than the policy's warning level", creating(bare(61)), { options: { warnAboveSeconds: 60 } }),
  warns(
    'a week in what a controller owns',
    creating(db({ metadata: ownedBy('RabbitmqCluster', 'main', 'rabbitmq.com/v1') }, grace(WEEK))),
  ),
  warns('no grace in what a controller owns', creating(bare(0, {}, ownedBy('StatefulSet', 'db')))),
  warns('a pod that would have been clamped, but for audit mode', creating(pod('shop', 'web', { spec: grace(WEEK) })), {
    options: { clamp: true },
  }),
  warns('a template whose pods will be clamped', creating(db({}, grace(WEEK))), { options: { clamp: true } }),
  passes('the default', creating(db())),
  passes('exactly an hour', creating(bare(3600))),
  passes('one second for a StatefulSet', creating(db({}, grace(1)))),
  passes('no grace where the minimum is 0', creating(db({}, grace(0))), { options: { minSeconds: 0 } }),
  passes('an update that leaves it as it was', updating(db({}, grace(WEEK)), { spec: { replicas: 5 } })),
  passes("a pod's update, which cannot change it", updating(bare(WEEK), { metadata: { labels: { a: 'b' } } })),
];
