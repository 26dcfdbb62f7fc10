import t from 'tap';
import { wasMadeBy } from '#src/commands/teardown/leftovers.js';
import { aboutKeepingClaims } from '#src/commands/teardown/notes.js';
import { Scope } from '#src/commands/teardown/scope.js';
import { dependenciesOf } from '#src/evidence/pods/pod-dependencies.js';
import { retainedVolumesOf } from '#src/evidence/storage/retained.js';
import { refusalOfChanges } from '#src/gate/decisions/plan-changes.js';
import { NO_IMPACT } from '#src/impact/types.js';
import { KINDS } from '#src/kube/kinds.js';
import { merged, pod, usingClaim } from '#test/support/objects.js';

const make = (kind, name, more = {}) =>
  merged(
    {
      apiVersion: KINDS[kind]?.apiVersion ?? (['Secret', 'ConfigMap'].includes(kind) ? 'v1' : 'acme.io/v1'),
      kind,
      metadata: { namespace: 'shop', name, uid: name },
    },
    more,
  );
const under = (uid, kind) => ({ metadata: { ownerReferences: [{ uid, kind, controller: true }] } });

t.test('a plan stops when it grows, and goes on through churn', async (t) => {
  const [set, secret, claim] = [
    make('StatefulSet', 'db'),
    make('Secret', 'key'),
    make('PersistentVolumeClaim', 'data'),
  ];
  const widget = make('Widget', 'w');
  const impact = (objects, { link = 'namespace', ...more } = {}) => ({
    ...NO_IMPACT,
    objects: objects.map((object) => ({ object, link })),
    ...more,
  });
  const planned = [set, secret, claim, widget];
  const plus = (objects, more) => impact([...planned, ...objects], more);
  const again = (object) => merged(object, { metadata: { uid: 'again' } });
  const disk = { persistentVolume: 'pv-1', claim: claim.metadata, via: claim, certain: true };
  const gap = { resource: 'widgets.acme.io', code: 'failed', reason: 'HTTP 500' };
  const scratch = [
    make('Pod', 'p', { spec: { volumes: [{ name: 'tmp', ephemeral: {} }] } }),
    make('PersistentVolumeClaim', 'p-tmp', under('p', 'Pod')),
  ];
  const hold = { metadata: { annotations: { 'graceguard.dev/hold': '' } } };
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    ['nothing changed', plus([]), undefined],
    ['objects went', impact([claim]), undefined],
    ['a pod, a Job and a Lease', plus([make('Pod', 'p'), make('Job', 'j'), make('Lease', 'l')]), undefined],
    ['what a planned object made', plus([make('ConfigMap', 'c', under('db')), make('Widget', 'x', under('c'))]), undefined],
    ['a pod with an ephemeral volume', plus(scratch, { disks: [{ ...disk, ephemeral: true }] }), undefined],
    ['a Secret that was made again', impact([again(secret)]), undefined],
    ['a gap that hides no disk', plus([], { gaps: [{ ...gap, hidesDisk: false }] }), undefined],
    ['a gap that could', plus([], { gaps: [{ ...gap, hidesDisk: true }] }), 'cannot-see', /widgets.acme.io/],
    ['a new Secret', plus([make('Secret', 'new')]), 'plan-changed', /secret shop\/new/],
    ['a PVC that a planned object made', plus([make('PersistentVolumeClaim', 'more', under('db'))]), 'plan-changed', /shop\/more/],
    ['a PVC that a pod owns, but not as ephemeral', plus([make('Pod', 'p'), scratch[1]]), 'plan-changed', /shop\/p-tmp/],
    ['a PVC that was made again', impact([again(claim)]), 'plan-changed', /shop\/data/],
    ["a CRD's instance that was made again", impact([again(widget)], { link: 'crd' }), 'plan-changed', /shop\/w/],
    ['a reclaim policy that is now Delete', plus([], { disks: [disk] }), 'plan-changed', /pv-1/],
    ['a stored snapshot', plus([], { snapshots: [{ content: 'snap-1', via: widget, certain: true }] }), 'plan-changed', /snap-1/],
    ['an external resource', plus([], { external: [{ via: widget, finalizer: 'f', what: 'backups' }] }), 'plan-changed', /widget.acme.io\/w/],
    ['a hold', impact([merged(secret, hold)]), 'plan-changed', /graceguard.dev\/hold.*shop\/key/],
    ['a hold on a new pod', plus([make('Pod', 'p', hold)]), 'plan-changed', /graceguard.dev\/hold.*shop\/p/],
  ];
  for (const [name, current, code, text] of cases) {
    const refusal = refusalOfChanges(impact(planned), current);
    t.equal(refusal?.code, code, name);
    if (text) t.match(refusal?.text, text, name);
  }
});

t.test("a deleted workload's pods are told from those of one with a like name", async (t) => {
  const hashed = make('Pod', 'p', { metadata: { labels: { 'pod-template-hash': '5d8f' } } });
  const cases = [
    ['StatefulSet', 'db', 'StatefulSet', 'db', true],
    ['StatefulSet', 'db', 'StatefulSet', 'db-old', false],
    ['Deployment', 'web', 'ReplicaSet', 'web-5d8f', true],
    ['Deployment', 'web', 'ReplicaSet', 'web-api-5d8f', false],
    ['Deployment', 'web', 'Job', 'web-migrate', false],
    ['CronJob', 'sync', 'Job', 'sync-2931', true],
    ['CronJob', 'sync', 'Job', 'sync-all-2931', false],
    ['Widget', 'db', 'StatefulSet', 'db-pxc', true],
    ['Widget', 'db', 'StatefulSet', 'mydb-pxc', false],
  ];
  for (const [kind, name, ownerKind, ownerName, wanted] of cases) {
    const owner = { apiVersion: KINDS[ownerKind].apiVersion, kind: ownerKind, name: ownerName };
    t.equal(wasMadeBy(make(kind, name), owner, hashed), wanted, `${kind} ${name}, ${ownerKind} ${ownerName}`);
  }
});

t.test('every way in which a pod uses a Secret, a ConfigMap, a ServiceAccount or a PVC is found', async (t) => {
  const spec = {
    serviceAccountName: 'account',
    imagePullSecrets: [{ name: 'pull' }],
    initContainers: [{ envFrom: [{ secretRef: { name: 'init' } }, { configMapRef: { name: 'init' } }] }],
    containers: [
      { env: [{ valueFrom: { secretKeyRef: { name: 'env' } } }, { valueFrom: { configMapKeyRef: { name: 'env' } } }] },
    ],
    volumes: [
      { name: 'a', secret: { secretName: 'volume' } },
      { name: 'b', configMap: { name: 'volume' } },
      { name: 'c', projected: { sources: [{ secret: { name: 'projected' } }, { configMap: { name: 'projected' } }] } },
      { name: 'd', csi: { nodePublishSecretRef: { name: 'csi' } } },
      { name: 'e', rbd: { secretRef: { name: 'rbd' } } },
      { name: 'f', persistentVolumeClaim: { claimName: 'data' } },
    ],
  };
  const found = (status) =>
    dependenciesOf(pod('shop', 'p', { spec, status }))
      .dependencies.map(({ kind, metadata }) => `${kind}/${metadata.name}`)
      .sort();
  t.same(found({ phase: 'Running' }), [
    ...['env', 'init', 'projected', 'volume'].map((name) => `ConfigMap/${name}`),
    'PersistentVolumeClaim/data',
    ...['csi', 'env', 'init', 'projected', 'pull', 'rbd', 'volume'].map((name) => `Secret/${name}`),
    'ServiceAccount/account',
  ]);
  t.same(found({ phase: 'Succeeded' }), ['PersistentVolumeClaim/data'], 'a finished pod still holds its PVC');
});

const SET = make('StatefulSet', 'db');
const scopeOf = (taken) => {
  const objects = [{ object: SET, link: 'named' }, ...taken.map((object) => ({ object, via: SET, link: 'owner' }))];
  return new Scope({ present: [SET] }, { ...NO_IMPACT, objects });
};

t.test('the PVs that stay are those with Retain', async (t) => {
  const claims = ['Retain', 'Delete'].map((name) =>
    make('PersistentVolumeClaim', name, { spec: { volumeName: name } }),
  );
  const get = async (kind, name) => ({
    state: 'found',
    value: make(kind, name, { spec: { persistentVolumeReclaimPolicy: name } }),
  });
  const retained = await retainedVolumesOf(claims, { get });
  t.same(
    retained.map(({ metadata }) => metadata.name),
    ['Retain'],
  );
});

t.test('the patch of the retention policy is printed only if it keeps every PVC', async (t) => {
  const ofSet = under('db', 'StatefulSet');
  const [first, second] = [0, 1].map((at) => make('PersistentVolumeClaim', `data-db-${at}`, ofSet));
  const user = make('Pod', 'db-0', { ...ofSet, spec: usingClaim('data-db-0') });
  t.match(aboutKeepingClaims(scopeOf([user, first])), [/persistentVolumeClaimRetentionPolicy/]);
  t.same(aboutKeepingClaims(scopeOf([user, first, second])), [], 'db-1 was scaled away');
});
