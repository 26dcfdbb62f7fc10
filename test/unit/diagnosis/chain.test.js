import t from 'tap';
import { flatten } from '#src/output/why-json.js';
import { amountsOf } from '#src/output/why-layout.js';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { chainIn, variant } from '#test/support/cases.js';

const DELETED = { deletionTimestamp: '2026-06-01T11:00:00Z' };
const outline = (chain) =>
  flatten([chain]).map(({ kind, name, cause, stuck }) => `${kind}/${name} ${cause}${stuck ? ' stuck' : ''}`);
const POD = 'Pod/app-0 node-unreachable stuck';

function namespaceWith(conditions = {}) {
  const listed = Object.entries(conditions).map(([type, message]) => ({ type, status: 'True', message }));
  return {
    kind: 'Namespace',
    metadata: { name: 'shop', ...DELETED },
    spec: { finalizers: ['kubernetes'] },
    status: { conditions: listed },
  };
}

t.test('each kind is followed down to the pod on the dead node', async (t) => {
  const dead = variant('incident-statefulset', ({ items, PersistentVolume }) => {
    items.push(namespaceWith());
    Object.assign(PersistentVolume.metadata, DELETED);
  });
  const claim = 'PersistentVolumeClaim/data held-by-pod stuck';
  const chains = {
    'StatefulSet/app': [POD],
    'Node/node-a': [POD],
    'PersistentVolumeClaim/data': [POD],
    'PersistentVolume/pv-1': [claim, POD],
    'Namespace/shop': [claim, POD],
  };
  for (const [target, below] of Object.entries(chains)) {
    const [kind, name] = target.split('/');
    const chain = await chainIn({ ...dead, kind, name });
    t.same(outline(chain), [`${target} held-by-pod stuck`, ...below], target);
    t.match(renderWaitGraphs([chain]), 'kubectl taint node node-a', 'and ends in the repair');
  }
  const deployment = await chainIn({
    ...variant('incident-hung-runtime', () => undefined),
    kind: 'Deployment',
    name: 'app',
  });
  t.same(outline(deployment), ['Deployment/app held-by-pod stuck', 'Pod/app-0 kill-failed stuck']);
});

t.test('many pods with one cause on one node are one entry, under one entry for their claims', async (t) => {
  const crowd = variant('incident-statefulset', ({ items, Pod, PersistentVolumeClaim }) => {
    items.push(namespaceWith());
    for (let index = 1; index < 50; index++) {
      const [pod, claim] = structuredClone([Pod, PersistentVolumeClaim]);
      Object.assign(pod.metadata, { name: `app-${index}`, uid: `uid-${index}` });
      claim.metadata.name = `data-${index}`;
      pod.spec.volumes[0].persistentVolumeClaim.claimName = claim.metadata.name;
      items.push(pod, claim);
    }
  });
  const text = renderWaitGraphs([await chainIn({ ...crowd, kind: 'Namespace', name: 'shop' })]);
  t.match(
    text,
    /^namespace\/shop has been stuck.*\n└─ 50 PVCs are stuck .held-by-pod.*\n {3}└─ 50 pods on node-a are stuck .node-unreachable/,
  );
  t.equal(text.match(/Force delete/g).length, 1);
});

t.test('a count of objects agrees with its noun', async (t) => {
  const some = (amount, kind, apiVersion) => Array(amount).fill({ diagnosis: { kind, apiVersion } });
  for (const [group, wanted] of [
    [some(2, 'Node'), '2 nodes'],
    [some(2, 'PersistentVolume'), '2 PVs'],
    [some(2, 'Namespace'), '2 namespaces'],
    [some(2, 'Node', 'longhorn.io/v1beta2'), '2 node.longhorn.io objects'],
    [[...some(1, 'Pod'), ...some(1, 'PersistentVolumeClaim'), ...some(2, 'Job')], '4 objects (1 pod, 1 PVC, 2 jobs)'],
  ])
    t.equal(amountsOf(group), wanted);
});

t.test('a namespace that waits for a pod within its grace is not stuck', async (t) => {
  const patient = variant('week-of-grace-prestop', ({ items }) => items.push(namespaceWith()));
  t.same(outline(await chainIn({ ...patient, kind: 'Namespace', name: 'shop' })), [
    'Namespace/shop held-by-pod',
    'Pod/app-0 within-grace',
  ]);
});

t.test('a finalizer on any kind of content is named, with its object', async (t) => {
  const items = [
    namespaceWith({
      NamespaceContentRemaining: 'Some resources are remaining: widgets.example.com has 1 resource instances',
      NamespaceFinalizersRemaining:
        'Some content in the namespace has finalizers remaining: example.com/hold in 1 resource instances',
    }),
    {
      apiVersion: 'example.com/v1',
      kind: 'Widget',
      metadata: { name: 'w', namespace: 'shop', finalizers: ['example.com/hold'], ...DELETED },
    },
  ];
  const ask = async (given) =>
    (await chainIn({ items: given, kind: 'Namespace', name: 'shop', now: '2026-06-01T12:00:00Z' })).diagnosis;
  t.match(await ask(items), {
    cause: 'content-finalizer',
    summary: 'widget.example.com/w (example.com/hold)',
    nextSteps: [{}, { command: 'kubectl -n shop patch widget.example.com w' }],
  });
  t.match(
    await ask(items.slice(0, 1)),
    { cause: 'content-finalizer', nextSteps: [{ command: 'kubectl -n shop get widgets.example.com' }] },
    'or how to find it',
  );
});
