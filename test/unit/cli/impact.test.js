import t from 'tap';
import { graceguard } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { claim, ownedBy, pod, workload } from '#test/support/objects.js';

const range = (length) => Array.from({ length }, (_, index) => index);
const object = (apiVersion, kind, name, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, uid: `uid-of-${name}`, ...metadata },
});
const SHOP = object('v1', 'Namespace', 'shop');
const DB = workload('StatefulSet', { namespace: 'shop', name: 'db' }, { metadata: { uid: 'uid-of-db' } });

function disk(name, metadata = {}, policy = 'Delete') {
  const csi = { driver: 'disk.example.com', volumeHandle: `vol-${name}` };
  return [
    claim('shop', name, { metadata: { uid: `uid-of-${name}`, ...metadata }, spec: { volumeName: `pv-${name}` } }),
    { ...object('v1', 'PersistentVolume', `pv-${name}`), spec: { persistentVolumeReclaimPolicy: policy, csi } },
  ];
}

const stateOf = (items) => fileOf(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }), 'state.json');
const APPLICATION = stateOf([
  SHOP,
  DB,
  pod('shop', 'db-0', { metadata: ownedBy('StatefulSet', 'db') }),
  ...disk('data', ownedBy('StatefulSet', 'db')),
  ...disk('logs', ownedBy('StatefulSet', 'db'), 'Retain'),
]);
const impact = (words, state = APPLICATION) => graceguard(['impact', ...words.split(' '), '--state', state]);

t.test('from files, it shows the disk and its command before the tree', async (t) => {
  const { code, stdout } = await impact('sts db');
  t.equal(code, 1);
  t.match(stdout, /1 disk.*shop\/data.*vol-data.*kubectl patch pv pv-data .*Retain.*statefulset db.*pod db-0/s);
  t.notMatch(stdout, 'pv-logs');
  t.match(JSON.parse((await impact('sts/db -n shop -o json')).stdout).impact, {
    disks: [{ persistentVolume: 'pv-data', claim: { namespace: 'shop', name: 'data' }, via: 'uid-of-data' }],
    gaps: { length: 0 },
  });
});

t.test('a name may have its namespace', async (t) => {
  t.match(await impact('shop/sts/db -n other'), { code: 1, stdout: /shop\/data/ });
});

t.test('--cascade is read as kubectl reads it', async (t) => {
  const cases = {
    '--cascade=orphan': 0,
    '--cascade orphan': 0,
    '--cascade=false': 0,
    '--cascade': 1,
    '--cascade=x': 2,
  };
  for (const [flag, code] of Object.entries(cases)) t.equal((await impact(`${flag} sts/db`)).code, code, flag);
});

t.test('files without PVCs or PVs never give exit code 0 for a delete that could take a disk', async (t) => {
  t.match(await impact('ns/shop', stateOf([SHOP, DB])), { code: 1, stdout: /hide a disk.*persistentvolumeclaims/s });
  t.match(await impact('ns/shop', stateOf([SHOP, disk('data')[0]])), { code: 1, stdout: /may destroy 1 disk/ });
});

t.test('bad input exits 2, and names each cause', async (t) => {
  const cases = {
    db: /"db" is not TYPE\/NAME/,
    'statefulste/db': /no type "statefulste".*"statefulset"/,
    'pvc/daat pod/db-1 -n shop': /daat.*did you mean "data".*\n.*db-1.*did you mean "db-0"/,
    'sts/db -n shpo': /namespace shpo .*did you mean "shop"/,
  };
  for (const [words, stderr] of Object.entries(cases)) t.match(await impact(words), { code: 2, stdout: /^$/, stderr });
});

t.test('the answer fits a screen however many objects go, and --full leaves out nothing', async (t) => {
  const kinds = range(40).flatMap((kind) =>
    range(20).map((at) => object('acme.io/v1', `Kind${kind}`, `k${kind}-${at}`, { namespace: 'shop' })),
  );
  const state = stateOf([SHOP, ...kinds, ...range(100).flatMap((at) => disk(`data-${at}`))]);
  const { stdout } = await impact('ns/shop', state);
  const lines = stdout.trimEnd().split('\n');
  t.ok(lines.length <= 40 && lines.every(({ length }) => length <= 120), stdout);
  t.match(stdout, /100 disks.*95 more.*--full.*\(1001\).*persistentvolumeclaim \(100\).*persistentvolume \(100\)/s);
  const full = (await impact('ns/shop --full', state)).stdout;
  t.equal(full.match(/─ /g).length, 1000);
  t.match(full, /kubectl patch pv( pv-data-\d+){100} -p/);
});

t.test('check --delete warns of what a Flux Kustomization prunes, as the webhook does', async (t) => {
  const manifest = object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'apps', { namespace: 'flux-system' });
  const stored = {
    ...manifest,
    metadata: { ...manifest.metadata, finalizers: ['finalizers.fluxcd.io'] },
    spec: { prune: true },
    status: { inventory: { entries: [{ id: '_shop__Namespace', v: 'v1' }] } },
  };
  const args = ['check', '--delete', '-', '--state', stateOf([stored, SHOP, ...disk('data')]), '-ojson'];
  const { stdout } = await graceguard(args, { input: JSON.stringify(manifest) });
  t.match(JSON.parse(stdout).findings, [{ rule: 'delete-destroys-data', action: 'warn', fix: 'patch pv pv-data' }]);
});

t.test('a long chain of owners is cut, and counted', async (t) => {
  const link = (at) => ({ namespace: 'shop', ...(at > 0 && ownedBy('ConfigMap', `c${at - 1}`, 'v1')) });
  const chain = range(5000).map((at) => object('v1', 'ConfigMap', `c${at}`, link(at)));
  const state = stateOf([...chain, ...disk('data', ownedBy('ConfigMap', 'c4999', 'v1'))]);
  t.match(await impact('cm/c0', state), { code: 1, stdout: /1 disk.*configmap c7 +\(\+4994 below\)\n$/s });
});
