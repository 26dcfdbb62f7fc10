import t from 'tap';
import { isScaledFirst, orderOf } from '#src/commands/teardown/order.js';
import { Scope } from '#src/commands/teardown/scope.js';
import { NO_IMPACT } from '#src/impact/types.js';
import { KINDS } from '#src/kube/kinds.js';
import { merged } from '#test/support/objects.js';

const FINALIZED = { metadata: { finalizers: ['acme.io/cleanup'] } };
const make = (kind, name, ...more) =>
  more.reduce(merged, {
    apiVersion: KINDS[kind]?.apiVersion ?? (kind === 'Secret' ? 'v1' : 'acme.io/v1'),
    kind,
    metadata: { namespace: 'shop', name, uid: name },
  });
const under = (uid) => ({ metadata: { ownerReferences: [{ uid, controller: true }] } });
const OPERATOR = make('Deployment', 'operator');

/** `phase: names`, in order. Every finalizer is the operator's, where the objects include that. */
function order(objects, named = objects) {
  const controller = objects.includes(OPERATOR) ? { name: 'deployment/operator', namespace: 'shop' } : {};
  const finalized = objects.filter(({ metadata }) => metadata.finalizers).map((object) => ({ object, controller }));
  const taken = objects.map((object) => ({ object, link: named.includes(object) ? 'named' : 'namespace' }));
  const scope = new Scope({ present: named, gone: [], kept: [], typed: [] }, { ...NO_IMPACT, objects: taken });
  return [...orderOf({ scope, finalized, deadWebhooks: [] })].map(
    ([phase, families]) => `${phase}: ${families.map(({ root }) => root.metadata.name)}`,
  );
}

t.test('each object goes after what needs it', async (t) => {
  const nfs = { metadata: { labels: { app: 'nfs' } } };
  const conversion = {
    spec: { conversion: { webhook: { clientConfig: { service: { namespace: 'shop', name: 'hook' } } } } },
  };
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    ['a database', [make('PersistentVolumeClaim', 'data'), make('Secret', 'key'), make('StatefulSet', 'db'), make('Pod', 'db-0', under('db'))], ['workloads: db', 'dependencies: key', 'claims: data']],
    ["an operator's objects", [OPERATOR, make('Widget', 'w', FINALIZED), make('Deployment', 'web')], ['finalized: w', 'workloads: web', 'controllers: operator']],
    ['a topic before its cluster, and a store with it', [OPERATOR, make('Topic', 't', FINALIZED), make('Store', 's', FINALIZED), make('Cluster', 'c', { references: [{ name: 's' }] }), make('Pod', 'c-0', under('c'))], ['finalized: t', 'operated: s,c', 'controllers: operator']],
    ['a finalized Secret, between its users and its controller', [OPERATOR, make('Secret', 'key', FINALIZED), make('Deployment', 'web')], ['workloads: web', 'released: key', 'controllers: operator']],
    ['the same when the controller may be any workload', [make('Secret', 'key', FINALIZED), make('Deployment', 'web')], ['finalized: key', 'workloads: web']],
    ['a finalized claim, which can never precede its pods', [make('PersistentVolumeClaim', 'data', FINALIZED), make('Deployment', 'web')], ['workloads: web', 'released: data']],
    ["a load balancer, whose finalizer is the cloud's", [make('Service', 'lb', { metadata: { finalizers: ['service.kubernetes.io/load-balancer-cleanup'] } }), make('Deployment', 'web')], ['workloads: web', 'dependencies: lb']],
    ['node plugins and an NFS server', [make('DaemonSet', 'csi'), make('Deployment', 'nfs'), make('Pod', 'nfs-1', under('nfs'), nfs), make('Service', 'files', { spec: { selector: { app: 'nfs' }, ports: [{ port: 2049 }] } }), make('Deployment', 'web')], ['workloads: web', 'controllers: csi,nfs', 'dependencies: files']],
    ['a kind that a webhook converts', [make('CustomResourceDefinition', 'widgets.acme.io', conversion), make('Service', 'hook'), make('Widget', 'w')], ['finalized: w', 'dependencies: hook', 'definitions: widgets.acme.io']],
    ['owners that form a cycle', [make('Job', 'a', under('b')), make('Job', 'b', under('a'))], ['workloads: b,a']],
    ['a named Secret, which its owner may not take', [make('Widget', 'w', FINALIZED), make('Secret', 'key', under('w'))], ['finalized: w', 'dependencies: key']],
  ];
  for (const [name, objects, wanted] of cases) t.same(order(objects), wanted, name);
  const namespace = make('Namespace', 'shop');
  t.same(
    order([namespace, make('Secret', 'key'), make('Job', 'job')], [namespace]),
    ['workloads: job', 'namespaces: shop'],
    'the rest goes with its namespace',
  );
});

t.test('a StatefulSet is scaled to 0 unless that alone would destroy its claims', async (t) => {
  const scaled = (whenScaled, whenDeleted, volumeClaimTemplates = [{}]) =>
    isScaledFirst(
      make('StatefulSet', 'db', {
        spec: { volumeClaimTemplates, persistentVolumeClaimRetentionPolicy: { whenScaled, whenDeleted } },
      }),
    );
  t.same(
    [
      scaled('Retain', 'Retain'),
      scaled('Retain', 'Delete'),
      scaled('Delete', 'Delete'),
      scaled('Delete', 'Retain', []),
      scaled('Delete', 'Retain'),
    ],
    [true, true, true, true, false],
  );
});
