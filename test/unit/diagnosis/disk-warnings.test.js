// Every step that can destroy a disk comes after the command that keeps it.
import t from 'tap';
import { around, FORBIDDEN, failed } from '#src/kube/view.js';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { chainIn } from '#test/support/cases.js';
import { claim, pod, usingClaim } from '#test/support/objects.js';

const NOW = '2026-06-01T12:00:00Z';
const DELETED = { deletionTimestamp: '2026-06-01T11:00:00Z' };
const DEAD = {
  kind: 'Node',
  metadata: { name: 'w1' },
  status: { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime: '2026-06-01T10:00:00Z' }] },
};
const WIDGET = { apiVersion: 'example.com/v1', kind: 'Widget', resource: 'widgets', namespaced: true };

const widget = (name, metadata) => ({
  apiVersion: WIDGET.apiVersion,
  kind: 'Widget',
  metadata: { namespace: 'shop', name, uid: name, ...metadata },
});
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
const stuckPod = (name, spec) =>
  pod('shop', name, { metadata: { uid: name, ...DELETED }, spec: { nodeName: 'w1', ...spec } });

function disk(name, metadata = {}, policy = 'Delete') {
  const spec = { persistentVolumeReclaimPolicy: policy, claimRef: { namespace: 'shop', name } };
  return [
    claim('shop', name, { metadata, spec: { volumeName: `pv-${name}` } }),
    { kind: 'PersistentVolume', metadata: { name: `pv-${name}` }, spec },
  ];
}

const ask = (kind, name, items, wrap) => chainIn({ items, kind, name, namespace: 'shop', now: NOW }, wrap);
const keepOf = ({ diagnosis }) => diagnosis.nextSteps.filter(({ code }) => code === 'keep-data');

t.test('a custom object warns of a disk that it owns through another object', async (t) => {
  const top = widget('top', { ...DELETED, finalizers: ['example.com/cleanup'] });
  const settings = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: 'shop', name: 'c', uid: 'c', ...ownedBy(top) },
  };
  const items = [
    top,
    settings,
    ...disk('data', ownedBy(settings)),
    ...disk('other'),
    ...disk('kept', ownedBy(top), 'Retain'),
  ];
  const chain = await ask(WIDGET, 'top', items);
  t.match(chain.diagnosis.nextSteps[0], { code: 'keep-data', command: /^kubectl patch pv pv-data -p .*Retain/ });
  t.match(renderWaitGraphs([chain]), /patch pv pv-data.*--destroy|--destroy pvc\/data.*patch pv pv-data.* resolve /s);
});

t.test('a fence says that recover needs --destroy, and the printed command destroys nothing', async (t) => {
  const items = [DEAD, stuckPod('db', usingClaim('data')), ...disk('data', DELETED)];
  const { nextSteps } = (await ask('Pod', 'db', items)).diagnosis;
  t.match(nextSteps[0], { code: 'keep-data', text: 'recover needs --destroy shop/pvc/data' });
  t.equal(nextSteps.find(({ code }) => code === 'fence').operation, 'kubectl graceguard recover w1 --powered-off');
  t.notOk(
    nextSteps.some(({ actions }) => actions),
    'no object stays in a step',
  );

  const doomed = { kind: 'Namespace', metadata: { name: 'shop', ...DELETED } };
  t.notMatch(keepOf(await ask('Pod', 'db', [...items, doomed]))[0].text, '--destroy', 'not in a deleted namespace');
});

t.test('pods that are shown as one entry get one command that keeps all their disks', async (t) => {
  const items = [DEAD, ...['a', 'b', 'c'].map((name) => stuckPod(name, usingClaim(name)))];
  const chain = await ask('Node', 'w1', [...items, ...disk('a'), ...disk('b', DELETED), ...disk('c', DELETED)]);
  t.same(
    chain.heldBy.map((each) => keepOf(each).map(({ command }) => command.split(' ')[3])),
    [[], ['pv-b'], ['pv-c']],
  );
  t.match(renderWaitGraphs([chain]), /1\. Warning: 2 disks .*\n +kubectl patch pv pv-b pv-c /);
});

t.test('each of two stuck pods warns of the PVC that they share', async (t) => {
  const items = [DEAD, stuckPod('a', usingClaim('data')), stuckPod('b', usingClaim('data')), ...disk('data', DELETED)];
  t.same(
    (await ask('Node', 'w1', items)).heldBy.map((each) => keepOf(each).length),
    [1, 1],
  );
});

t.test('an ephemeral volume is meant to go with its pod', async (t) => {
  const owner = stuckPod('db', { volumes: [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: {} } } }] });
  const metadata = { ownerReferences: [{ ...ownedBy(owner).ownerReferences[0], controller: true }] };
  t.same(keepOf(await ask('Pod', 'db', [DEAD, owner, ...disk('db-tmp', metadata)])), []);
});

t.test('a failed read never removes the warning', async (t) => {
  const doomed = { kind: 'Namespace', metadata: { name: 'shop', ...DELETED } };
  const inDoomed = [DEAD, doomed, stuckPod('db', usingClaim('data')), ...disk('data')];
  const blind = (view) => around(view, async ({ type }, read) => (type === 'Namespace' ? FORBIDDEN : read()));
  t.equal(keepOf(await ask('Pod', 'db', inDoomed, blind)).length, 1, 'a PVC that its namespace has yet to delete');
  const items = [DEAD, stuckPod('db', usingClaim('data')), ...disk('data', DELETED)];
  for (const kind of ['PersistentVolumeClaim', 'PersistentVolume', 'Namespace']) {
    const failing = (view) => around(view, async ({ type }, read) => (type === kind ? failed('HTTP 500') : read()));
    t.equal((await ask('Pod', 'db', items, failing)).diagnosis.nextSteps[0].code, 'keep-data', kind);
  }
});

t.test('a file without PVCs gets a note only where the object may have one', async (t) => {
  const metadata = { namespace: 'shop', name: 'it', uid: 'it', ...DELETED, finalizers: ['example.com/cleanup'] };
  const note = (kind) =>
    `The input file has no PVCs, so graceguard cannot tell whether a disk is deleted with this ${kind}.`;
  for (const [apiVersion, kind, wanted] of [
    ['v1', 'Service', []],
    ['v1', 'ConfigMap', []],
    ['networking.k8s.io/v1', 'Ingress', []],
    ['batch/v1', 'Job', [note('Job')]],
    ['example.com/v1', 'Widget', [note('Widget')]],
  ]) {
    const type = { apiVersion, kind, resource: `${kind.toLowerCase()}s`, namespaced: true };
    const { diagnosis } = await ask(type, 'it', [{ apiVersion, kind, metadata }]);
    const notes = diagnosis.evidence.map(({ text }) => text).filter((text) => text.includes('PVCs'));
    t.same(notes, wanted, kind);
  }
});
