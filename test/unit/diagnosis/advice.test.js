import t from 'tap';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { chainIn, variant } from '#test/support/cases.js';

const DELETED = { deletionTimestamp: '2026-06-01T11:00:00Z' };
const RETAIN = `kubectl patch pv pv-1 -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`;
const TARGETS = {
  pod: ['Pod', 'app-0'],
  claim: ['PersistentVolumeClaim', 'data'],
  volume: ['PersistentVolume', 'pv-1'],
  node: ['Node', 'node-a'],
};

/** A StatefulSet's pod on a dead node, with its claim deleted and a volume that would be destroyed. */
async function ask(target, change = () => undefined) {
  const [kind, name] = TARGETS[target];
  const each = variant('incident-statefulset', (objects) => {
    objects.PersistentVolume.spec.persistentVolumeReclaimPolicy = 'Delete';
    Object.assign(objects.PersistentVolumeClaim.metadata, DELETED, { finalizers: ['kubernetes.io/pvc-protection'] });
    change(objects);
  });
  const chain = await chainIn({ ...each, kind, name });
  return {
    text: renderWaitGraphs([chain]),
    commands: chain.diagnosis.nextSteps.flatMap(({ command }) => command ?? []),
  };
}
const alive = ({ Pod }) => delete Pod.metadata.deletionTimestamp;
const keepClaim = ({ PersistentVolumeClaim }) => delete PersistentVolumeClaim.metadata.deletionTimestamp;

t.test('where a step would destroy a disk, the first command keeps it', async (t) => {
  const cases = {
    'a claim that a running pod holds': ['claim', alive],
    'a claim that a stuck pod holds': ['claim'],
    'the stuck pod itself': ['pod'],
    'a pod that a scale-down has given its claim': [
      'pod',
      (objects) => {
        keepClaim(objects);
        objects.PersistentVolumeClaim.metadata.ownerReferences = [
          { kind: 'Pod', name: 'app-0', uid: objects.Pod.metadata.uid },
        ];
      },
    ],
    'a volume whose claim is in use': [
      'volume',
      (objects) => {
        alive(objects);
        keepClaim(objects);
        Object.assign(objects.PersistentVolume.metadata, DELETED);
      },
    ],
  };
  for (const [title, [target, change]] of Object.entries(cases)) {
    const { text, commands } = await ask(target, change);
    t.match(text, 'disk will be destroyed', title);
    t.equal(commands[0], RETAIN, title);
  }
  t.match(
    await ask('claim', ({ drop }) => drop('PersistentVolume')),
    { text: 'may be destroyed', commands: [RETAIN] },
    'a volume that is not known',
  );
});

t.test('where no disk would go, nothing says so', async (t) => {
  const retained = ({ PersistentVolume }) =>
    Object.assign(PersistentVolume.spec, { persistentVolumeReclaimPolicy: 'Retain' });
  t.notMatch((await ask('claim', retained)).text, /destroyed|Retain/);
  t.notMatch((await ask('pod', keepClaim)).text, /destroyed|Retain/);
});

t.test('no patch is printed for a finalizer that keeps data, or keeps a second copy from starting', async (t) => {
  const finalizerPatch = /patch .*finalizers/;
  const held = (object, finalizer) =>
    Object.assign(object.metadata, DELETED, { finalizers: [finalizer], deletionGracePeriodSeconds: 0 });
  t.notMatch(
    (
      await ask('claim', ({ items }) => {
        items.push({ kind: 'Pod', metadata: { name: 'other' } });
        items.shift();
      })
    ).text,
    finalizerPatch,
    "a claim's protection",
  );
  t.notMatch(
    (await ask('pod', ({ Pod }) => held(Pod, 'example.com/x'))).text,
    finalizerPatch,
    'an exclusive pod that may still run',
  );
  const node = (change) =>
    ask('node', (objects) => {
      alive(objects);
      held(objects.Node, 'example.com/x');
      change(objects);
    });
  const live = await node(({ Node, Lease }) => {
    Node.status.conditions[0].status = 'True';
    Lease.spec.renewTime = '2026-06-01T11:59:59Z';
  });
  t.notMatch(live.text, finalizerPatch, 'a live node');
  t.match(live.text, 'shop/app-0');
  t.match((await node(() => undefined)).text, /powered off.*\n.*patch node/, 'a silent one must be off first');
});
