import fc from 'fast-check';
import t from 'tap';
import { backupText, parseBackup } from '#src/commands/backup/format.js';
import { whyNotRestored } from '#src/commands/backup/made-again.js';
import { decideRestore } from '#src/commands/restore/decide.js';
import { manifestOf } from '#src/commands/restore/manifest.js';
import { secondCopies } from '#src/commands/restore/second-copy.js';
import { typeKey } from '#src/evidence/restore.js';
import { identityOf } from '#src/kube/kinds.js';
import { parseExact, stringifyExact } from '#src/util/exact-json.js';
import { claim, merged, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';

const GOING = { metadata: { deletionTimestamp: '2027-01-01T00:00:00Z' } };
const object = (kind, name, more = {}, apiVersion = 'v1') =>
  merged({ apiVersion, kind, metadata: { namespace: 'shop', name, uid: `uid-of-${name}` } }, more);
const widget = (name, owner) =>
  object('Widget', name, owner ? { metadata: ownedBy('Widget', owner, 'example.com/v1') } : {}, 'example.com/v1');

t.test('exact JSON agrees with JSON.parse, and keeps what that loses', async (t) => {
  const isSafe = (text) => !/\d{16}/.test(text);
  const agrees = (text) => stringifyExact(parseExact(text)) === JSON.stringify(JSON.parse(text));
  t.doesNotThrow(() => fc.assert(fc.property(fc.json().filter(isSafe), agrees), { seed: 1, numRuns: 300 }));
  const text = '{"__proto__":{"a":-9223372036854775808},"b":"9007199254740993","c":[9007199254740993,1e+21,0.1]}';
  t.equal(stringifyExact(parseExact(text)), text);
});

t.test('a backup that is cut at any byte, or is foreign, is refused without quoting it', async (t) => {
  const text = backupText([object('Secret', 'key', { data: { key: 'aHVudGVyMg==' } })]);
  t.match(parseBackup(text, 'f'), [{ metadata: { uid: 'uid-of-key' }, data: { key: 'aHVudGVyMg==' } }]);
  const errorOf = (content) => {
    try {
      return parseBackup(content, 'f') && 'accepted';
    } catch ({ message }) {
      return message;
    }
  };
  const cuts = Array.from({ length: text.trimEnd().length - 1 }, (_, index) => errorOf(text.slice(0, index + 1)));
  t.same([...new Set(cuts.filter((message) => !/truncated\.$/.test(message)))], []);
  for (const [content, message] of [
    ['', /not valid JSON/],
    ['kind: Secret', /not valid JSON/],
    ['{"kind": "Secret"}', /not a List/],
    ['{"kind": "List", "items": []}', /no objects/],
    ['{"kind": "List", "items": [null]}', /item 1 has no apiVersion/],
    [text.replace('"name": "key"', '"name": ".."'), /item 1 has no apiVersion, kind or name/],
    [text.replace('"namespace": "shop"', '"namespace": 7'), /damaged/],
    [text.replace('graceguard.dev/saved', 'other'), /graceguard.dev\/saved/],
  ])
    t.match(errorOf(content), message);
});

t.test('what Kubernetes makes again is not restored', async (t) => {
  const ofPod = { metadata: ownedBy('Pod', 'db-0', 'v1') };
  for (const [each, isRestored] of [
    [pod('shop', 'db-0', { metadata: ownedBy('StatefulSet', 'db') }), false],
    [pod('shop', 'bare'), true],
    [claim('shop', 'db-0-scratch', ofPod), false],
    [claim('shop', 'data-db-0', ofPod), true],
    [object('VolumeAttachment', 'a', {}, 'storage.k8s.io/v1'), false],
    [object('Node', 'a'), false],
    [object('Node', 'a', {}, 'longhorn.io/v1beta2'), true],
  ])
    t.equal(whyNotRestored(each) === undefined, isRestored, identityOf(each));
});

t.test('each owner is set at the create, added at the end, or dropped', async (t) => {
  const linksOf = (saved, present = []) => {
    const kinds = [widget('any'), pod('shop', 'any'), claim('shop', 'any')];
    const site = {
      types: new Map(kinds.map(({ apiVersion, kind }) => [typeKey({ apiVersion, kind }), { namespaced: true }])),
      present: new Map(present.map((each) => [identityOf(each), each])),
      namespaces: new Map(),
      volumes: [],
    };
    return decideRestore(saved, site).items.map(({ owners: [link] }) =>
      link ? (link.late ? 'late' : 'early') : 'none',
    );
  };
  const ofWidget = { metadata: ownedBy('Widget', 'a', 'example.com/v1') };
  const ofPod = claim('shop', 'data-db-0', { metadata: ownedBy('Pod', 'db-0', 'v1') });
  t.same(linksOf([widget('b', 'a'), widget('a')]), ['early', 'none']);
  t.same(linksOf([widget('a', 'b'), widget('b', 'a')]), ['late', 'late'], 'a cycle');
  t.same(linksOf([claim('shop', 'data', ofWidget), widget('a')]), ['late', 'none'], 'a PVC precedes its owner');
  t.same(linksOf([widget('b', 'a')], [widget('a')]), ['early']);
  t.same(linksOf([widget('b', 'a')], [merged(widget('a'), GOING)]), ['none'], 'a Terminating owner');
  t.same(linksOf([ofPod], [pod('shop', 'db-0', { metadata: { uid: 'new' } })]), ['none'], 'a new pod of that name');
});

t.test('a restored object has nothing that would get it deleted again', async (t) => {
  const volume = object('PersistentVolume', 'pv', { spec: { claimRef: { name: 'data', uid: 'old' } } });
  t.strictSame(manifestOf(volume, []).spec.claimRef, { name: 'data' });
  const token = object('Secret', 't', {
    type: 'kubernetes.io/service-account-token',
    metadata: { annotations: { 'kubernetes.io/service-account.uid': 'old' } },
    data: { token: 'x' },
  });
  t.strictSame([manifestOf(token, []).metadata.annotations, manifestOf(token, []).data], [{}, {}]);
  const going = merged(merged(widget('a'), GOING), { metadata: { finalizers: ['foregroundDeletion', 'a/b'] } });
  t.match(manifestOf(going, []).metadata, { finalizers: { length: 1, 0: 'a/b' }, deletionTimestamp: undefined });
});

t.test('a workload is not restored beside another writer of its PVC', async (t) => {
  const app = workload('Deployment', { namespace: 'shop', name: 'app', spec: usingClaim('data') });
  const templates = { spec: { volumeClaimTemplates: [{ metadata: { name: 'data' } }] } };
  const set = workload('StatefulSet', { namespace: 'shop', name: 'db' }, templates);
  const user = (name, claimName, more = {}) => merged(pod('shop', name, { spec: usingClaim(claimName) }), more);
  const own = { metadata: { labels: { app: 'app' } } };
  const shared = [claim('shop', 'data', { spec: { accessModes: ['ReadWriteMany'] } })];
  for (const [title, saved, other, claims, refused] of [
    ['a stranger', app, user('x', 'data'), [], true],
    ['its old pod, Terminating', app, merged(user('x', 'data', own), GOING), shared, true],
    ['a pod that it adopts', app, user('x', 'data', own), [], false],
    ['a ReadWriteMany PVC', app, user('x', 'data'), shared, false],
    ['a finished pod', app, user('x', 'data', { status: { phase: 'Succeeded' } }), [], false],
    ['a bare pod', user('bare', 'data'), user('x', 'data'), [], true],
    ["a stranger on a StatefulSet's PVC", set, user('rescue', 'data-db-1'), [], true],
    ['the old pod that still has the name', set, user('db-1', 'data-db-1', GOING), [], false],
  ])
    t.equal(secondCopies([saved], [saved], { pods: [other], claims }).length, Number(refused), title);
});
