import { merged, ownedBy, workload } from '#test/support/objects.js';
import { creating, DB_PODS, db, object, passes, running, scaling, updating, WEB, warns, web } from '../world.js';

export const gist = /[Nn]ode drains will hang/;

const budget = (spec, app = 'db', name = app) =>
  object('PodDisruptionBudget', name, { spec: { selector: { matchLabels: { app } }, ...spec } });
const autoscaler = (minReplicas, kind = 'StatefulSet', name = 'db') =>
  object('HorizontalPodAutoscaler', name, { spec: { minReplicas, maxReplicas: 9, scaleTargetRef: { kind, name } } });
const DB = [db(), ...DB_PODS];
const single = db({ spec: { replicas: 1 } });
const revision = (name, replicas) =>
  object('ReplicaSet', name, {
    metadata: { labels: { app: 'web' }, ...ownedBy('Rollout', 'web', 'argoproj.io/v1alpha1') },
    spec: { replicas, template: { metadata: { labels: { app: 'web' } } } },
  });
const sibling = merged(single, { metadata: { name: 'db-reader' } });

export const cases = [
  warns('maxUnavailable: 0', creating(budget({ maxUnavailable: 0 })), { says: 'maxUnavailable: 1' }),
  warns('maxUnavailable: 0%', creating(budget({ maxUnavailable: '0%' }))),
  warns('minAvailable: 100%', creating(budget({ minAvailable: '100%' }))),
  warns('an update that shuts it', updating(budget({ maxUnavailable: 1 }), { spec: { maxUnavailable: 0 } })),
  warns('as many as there are replicas', creating(budget({ minAvailable: 3 })), {
    cluster: DB,
    says: 'StatefulSet db has 3 replicas',
  }),
  warns('a percentage that rounds up to all', creating(budget({ minAvailable: '67%' })), { cluster: DB }),
  warns('a Deployment, whose ReplicaSet is not counted twice', creating(budget({ minAvailable: 2 }, 'web')), {
    cluster: WEB,
  }),
  warns('a Rollout, by its ReplicaSets', creating(budget({ minAvailable: 1 }, 'web')), {
    cluster: [revision('old', 0), revision('new', 1)],
    says: 'Rollout web',
  }),
  warns("an autoscaler's minimum", creating(budget({ minAvailable: 2 })), {
    cluster: [...DB, autoscaler(2)],
    says: "autoscaler's minimum",
  }),
  warns('a second budget on the same pods', creating(budget({ maxUnavailable: 1 })), {
    cluster: [
      ...DB,
      merged(budget({ maxUnavailable: 1 }, 'db', 'all'), { spec: { selector: { matchLabels: undefined } } }),
    ],
    says: 'shop/db and all',
  }),
  warns('the same selector twice, before there is a workload', creating(budget({ maxUnavailable: 1 })), {
    cluster: [budget({ minAvailable: 1 }, 'db', 'old')],
  }),
  warns('a scale-down to the budget', scaling(db(), 2), {
    cluster: [...DB, budget({ minAvailable: 2 })],
    says: 'StatefulSet db has 2 replicas',
  }),
  warns('the same by an update', updating(web(), { spec: { replicas: 1 } }), {
    cluster: [...WEB, budget({ minAvailable: 1 }, 'web')],
  }),
  warns("lowering an autoscaler's minimum to it", updating(autoscaler(3), { spec: { minReplicas: 2 } }), {
    cluster: [...DB, autoscaler(3), budget({ minAvailable: 2 })],
  }),
  passes('maxUnavailable: 1 on a single replica', creating(budget({ maxUnavailable: 1 })), { cluster: [single] }),
  passes('maxUnavailable: 1%, which rounds up', creating(budget({ maxUnavailable: '1%' })), { cluster: DB }),
  passes('one to spare', creating(budget({ minAvailable: '66%' })), { cluster: DB }),
  passes('a workload that is not known', creating(budget({ minAvailable: 5 }))),
  passes('a workload at 0', creating(budget({ minAvailable: 1 })), {
    cluster: [db({ spec: { replicas: 0 } }), autoscaler(1)],
  }),
  passes('one replica that an autoscaler will raise', creating(budget({ minAvailable: 1 })), {
    cluster: [single, autoscaler(2)],
  }),
  passes('autoscalers that cannot be read', creating(budget({ minAvailable: 1 })), {
    cluster: [single],
    failing: ['HorizontalPodAutoscaler'],
  }),
  passes('two workloads that share it', creating(budget({ minAvailable: 1 })), { cluster: [single, sibling] }),
  passes('further pods of an unknown owner', creating(budget({ minAvailable: 1 })), {
    cluster: [single, running('extra', { metadata: { labels: { app: 'db' } } })],
  }),
  passes("a DaemonSet's, which no drain asks", creating(budget({ maxUnavailable: 0 }, 'agent')), {
    cluster: [workload('DaemonSet', { namespace: 'shop', name: 'agent' })],
  }),
  passes(
    "an operator's",
    creating(merged(budget({ maxUnavailable: 0 }), { metadata: ownedBy('Kafka', 'main', 'kafka.strimzi.io/v1') })),
  ),
  passes(
    'no selector, which selects nothing',
    creating(object('PodDisruptionBudget', 'db', { spec: { maxUnavailable: 0 } })),
  ),
  passes('a budget on other pods', creating(budget({ maxUnavailable: 1 })), {
    cluster: [...DB, ...WEB, budget({ maxUnavailable: 1 }, 'web')],
  }),
  passes(
    'an update that leaves its numbers',
    updating(budget({ maxUnavailable: 0 }), { metadata: { labels: { a: 'b' } } }),
  ),
  passes('a scale-down that leaves one to spare', scaling(db(), 2), { cluster: [...DB, budget({ minAvailable: 1 })] }),
  passes('a scale-down to 0', scaling(db(), 0), { cluster: [...DB, budget({ minAvailable: 2 })] }),
  passes('a scale-down under a budget that was shut already', scaling(db(), 2), {
    cluster: [...DB, budget({ minAvailable: 3 })],
  }),
  passes('a scale-down of another workload', scaling(web(), 1), {
    cluster: [...DB, ...WEB, budget({ minAvailable: 2 })],
  }),
];
