// The decisions about finalizers, namespaces and CRDs, from facts alone.
import t from 'tap';
import {
  diagnoseCrd,
  diagnoseNamespace,
  edgesOfCrd,
  edgesOfNamespace,
  edgesToPvcs,
} from '#src/diagnosis/finalizers/containers.js';
import { diagnoseFinalizers, edgesOfFinalizers } from '#src/diagnosis/finalizers/diagnose.js';
import { decideRemoval } from '#src/diagnosis/finalizers/removal.js';
import { ABSENT, FORBIDDEN, found, omitted } from '#src/kube/view.js';

const DELETED = { deletionTimestamp: '2026-01-01T00:00:00Z' };
const CUSTOM = 'acme.io/cleanup';
const ROOK = 'ceph.rook.io/disaster-protection';
const RUNNING = { state: 'running', name: 'deployment/acme' };

const object = (kind, name, metadata = {}, rest = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, uid: name, ...metadata },
  ...rest,
});
const holder = (kind, edge, name, { heldBy = [], ...diagnosis } = {}) => ({
  diagnosis: { apiVersion: 'v1', kind, name, stuck: true, cause: 'finalizer', ...diagnosis },
  edge: { kind: edge },
  heldBy,
});
const edges = (list) => list.map((edge) => `${edge.kind} ${edge.object.metadata.name}`);
const other = object('ConfigMap', 'other');
const child = holder('ConfigMap', 'owner', 'child');

function facts({ finalizer = CUSTOM, errors = [], related = {}, missing = [], ...cleanup } = {}) {
  const own = { object: object('ConfigMap', 'a', { ...DELETED, finalizers: [finalizer] }), finalizer, errors };
  return {
    ...own,
    cleanup: {
      ...own,
      now: Date.parse(DELETED.deletionTimestamp),
      allowedNow: [],
      unapproved: [],
      unread: [],
      controller: RUNNING,
      dryRun: ABSENT,
      upstream: { servers: [], unready: [], absentKinds: [] },
      peers: { removed: [] },
      referents: { all: [], missing, restored: [] },
      related: {
        terminating: [],
        undeleted: [],
        uncollected: [],
        recreated: [],
        users: [],
        owned: [],
        guessed: [],
        ...related,
      },
      ...cleanup,
    },
  };
}

t.test('the removal of a finalizer is offered only when its controller cannot finish', async (t) => {
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['kubernetes.io/pvc-protection', { state: 'gone' }, ABSENT, undefined, false, 'never'],
    [CUSTOM, { state: 'gone' }, ABSENT, undefined, true, 'no-controller'],
    [CUSTOM, { state: 'unknown' }, omitted('not asked'), undefined, true, 'no-controller'],
    [CUSTOM, { state: 'gone' }, FORBIDDEN, undefined, false, 'dry-run-failed'],
    [CUSTOM, { state: 'gone', name: 'deployment/scaled-to-0' }, ABSENT, undefined, false, 'controller-can-finish'],
    [CUSTOM, { state: 'running' }, ABSENT, undefined, false, 'controller-can-finish'],
    [CUSTOM, RUNNING, ABSENT, { reason: 'needs-lost-object' }, true, 'needs-lost-object'],
    [CUSTOM, RUNNING, ABSENT, 'still-needed', false, 'still-needed'],
    [CUSTOM, { state: 'unknown', hosted: true }, ABSENT, 'repairable', false, 'controller-can-finish'],
    [CUSTOM, { state: 'gone', name: 'deployment/a', start: 'scale' }, ABSENT, { reason: 'permanent' }, false, 'controller-can-finish'],
    [CUSTOM, RUNNING, FORBIDDEN, { reason: 'needs-lost-object' }, false, 'dry-run-failed'],
  ];
  for (const [finalizer, controller, dryRun, grounds, offered, reason] of rows)
    t.has(decideRemoval(finalizer, controller, dryRun, grounds), { offered, reason }, `${controller.state}: ${reason}`);
});

t.test('what blocks a finalizer', async (t) => {
  const collector = { finalizer: 'foregroundDeletion' };
  const lost = { label: 'Secret a/b', inTerminatingNamespace: true };
  const protectedBy = (...waitsFor) => ({ object: other, protection: { waitsFor } });
  const healthy = holder('Pod', 'owner', 'p', { stuck: false });
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['not deleted', { object: other }, [], { cause: 'not-terminating' }],
    ['no finalizer', { object: object('ConfigMap', 'a', DELETED) }, [], { cause: 'within-grace' }],
    ['users that could not be listed', protectedBy(), [], { cause: 'content-finalizer', removal: undefined }],
    ['a user that stays', protectedBy(other), [], { cause: 'held-by-dependent', onlyWaits: false }],
    ['a user that is being deleted', protectedBy(other), [child], { onlyWaits: true }],
    ['a running controller', facts(), [], { cause: 'content-finalizer', controllerRole: 'relevant' }],
    ['a holder that waits for nothing', facts(), [healthy], { cause: 'content-finalizer' }],
    ['a gone controller', facts({ controller: { state: 'gone' } }), [], { controllerRole: 'down' }],
    ['a likely failure', facts({ controller: { state: 'unknown', likely: 'failing' } }), [], { controllerRole: 'down' }],
    ['a scale to 0', facts({ controller: { state: 'unknown', start: 'scale' } }), [], { controllerRole: 'down' }],
    ['a dependent', facts(), [child], { cause: 'held-by-dependent', onlyWaits: true, removal: undefined }],
    ['an undeleted user', facts({ related: { undeleted: [other] } }), [], { onlyWaits: false }],
    ['a waiting collector', facts(collector), [child], { controllerRole: 'irrelevant' }],
    ['an idle collector', facts(collector), [], { controllerRole: 'relevant' }],
    ['a failing collector', facts({ ...collector, controller: { state: 'failing' } }), [child], { controllerRole: 'down' }],
    ['a webhook', facts({ refusedRemoval: { by: 'webhook' } }), [child], { cause: 'admission-blocked', heldBy: [child] }],
    ['a conversion', facts({ refusedWrite: { by: 'conversion' } }), [], { cause: 'api-unavailable', removal: undefined }],
    ['protection', facts({ errors: [{ source: 'ConfigMap/a', message: 'deletion protection is on' }] }), [], { deletionProtected: true }],
    ['a lost Secret', facts({ missing: [lost] }), [], { removal: { offered: true, about: [lost.label] } }],
    ['a missing Secret', facts({ missing: [{ label: 'Secret c/d' }] }), [], { removal: { offered: false } }],
    ['a leftover', facts({ finalizer: ROOK }), [], { controllerRole: 'irrelevant', removal: { reason: 'left-over' } }],
    ['a forbidden leftover', facts({ finalizer: ROOK, dryRun: FORBIDDEN }), [], { removal: { offered: false } }],
  ];
  for (const [title, given, holders, wanted] of rows) t.has(diagnoseFinalizers(given, holders), wanted, title);
});

t.test('an edge says why the finalizer waits', async (t) => {
  const owned = object('Pod', 'owned', { ...DELETED, ownerReferences: [{ uid: 'a' }] });
  const related = { terminating: [owned, other] };
  t.same(edges(edgesOfFinalizers(facts({ related }))), ['owner owned', 'reference other']);
  t.same(edges(edgesOfFinalizers({ protection: { waitsFor: [owned, other] } })), ['finalizer owned']);
  t.same(edgesOfFinalizers({ object: other }), []);
});

t.test('a CRD waits for its custom resources, unless their deletion is refused', async (t) => {
  const [waiting, refused] = [{ instances: [other] }, { instances: [other], refused: { by: 'webhook' } }];
  t.same([waiting, refused, { own: facts() }].map(edgesOfCrd).map(edges), [['content other'], [], []]);
  t.has(diagnoseCrd(waiting, [child]), { cause: 'held-by-dependent', heldBy: [child], onlyWaits: true });
  t.equal(diagnoseCrd(refused, []).cause, 'admission-blocked');
  t.equal(diagnoseCrd({ own: facts() }, []).cause, 'content-finalizer');
});

const volumes = [{ persistentVolumeClaim: { claimName: 'data' } }];
const db = object('Pod', 'db', DELETED, { spec: { volumes } });
const data = object('PersistentVolumeClaim', 'data', DELETED);

function namespaceFacts({ conditions = {}, spec = { finalizers: ['kubernetes'] }, metadata = DELETED, ...rest } = {}) {
  const status = {
    conditions: Object.entries(conditions).map(([type, message]) => ({ type, message, status: 'True' })),
  };
  return {
    namespace: object('Namespace', 'shop', metadata, { spec, status }),
    pods: found([]),
    pvcs: found([]),
    ...rest,
  };
}

t.test('a namespace shows each pod once, under its PVC', async (t) => {
  const pods = found([db, object('Pod', 'web')]);
  const given = namespaceFacts({ pods, pvcs: found([data]), content: [data, other], own: facts() });
  t.same(edges(edgesToPvcs(given)), ['volume data']);
  const pvc = holder('PersistentVolumeClaim', 'volume', 'data', { heldBy: [holder('Pod', 'pod', 'db')] });
  t.same(edges(edgesOfNamespace(given, [pvc])), ['pod web', 'content other']);
  t.same(edges(edgesOfNamespace(given, [{ ...pvc, heldBy: [] }])), [
    'pod db',
    'pod web',
    'content data',
    'content other',
  ]);
  t.same(edges(edgesOfNamespace(namespaceFacts({ pods, metadata: {} }), [])), ['pod db']);
});

t.test('the reasons of a namespace, main one first', async (t) => {
  const pods = found([db]);
  const [stuck, inGrace] = [true, false].map((stuck) => [holder('Pod', 'pod', 'db', { stuck })]);
  const podsRemain = { NamespaceContentRemaining: 'pods. has 2 resource instances' };
  const finalizersRemain = { NamespaceFinalizersRemaining: 'acme.io/cleanup in 1 resource instances' };
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    [{ metadata: {} }, [], 'not-terminating', []],
    [{ metadata: {}, pods }, stuck, 'held-by-pod', ['pods']],
    [{}, [], 'content-finalizer', ['spec-finalizers']],
    [{ pods: FORBIDDEN, conditions: podsRemain }, [], 'held-by-pod', ['pods']],
    [{ conditions: finalizersRemain }, [], 'content-finalizer', ['content']],
    [{ pods, conditions: finalizersRemain }, stuck, 'held-by-pod', ['pods']],
    [{ pods, content: [other] }, stuck, 'held-by-pod', ['pods', 'content']],
    [{ pods, discoveryError: 'stale' }, inGrace, 'api-unavailable', ['discovery', 'pods']],
    [{ pods, deleteError: 'unexpected items still remain' }, stuck, 'held-by-pod', ['pods']],
    [{ pods, deleteError: 'timeout' }, stuck, 'content-finalizer', ['delete', 'pods']],
    [{ deleteError: 'denied', refusedDelete: { by: 'policy' } }, [], 'admission-blocked', ['delete']],
    [{ own: facts() }, [], 'content-finalizer', ['finalizers']],
    [{ own: facts(), content: [other] }, [], 'content-finalizer', ['content']],
    [{ own: facts(), content: [other], spec: {} }, [child], 'held-by-dependent', ['finalizers', 'content']],
  ];
  for (const [given, holders, cause, reasons] of rows) {
    const blocker = diagnoseNamespace(namespaceFacts(given), holders);
    t.same([blocker.cause, blocker.parts.map(({ reason }) => reason)], [cause, reasons], Object.keys(given).join());
  }
});
