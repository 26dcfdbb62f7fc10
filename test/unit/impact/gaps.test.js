// A failed read is a gap, and it stops an operation only where it could hide a disk.
import fc from 'fast-check';
import t from 'tap';
import { dataRefusals } from '#src/explain/data-loss.js';
import { hidingGaps } from '#src/impact/consent.js';
import { around, failed } from '#src/kube/view.js';
import { clusterOf, DELETED, deleting, disk, disksIn, fileOf, impactIn, object, podUsing } from './world.js';

const app = object('Deployment', 'shop/app');
const between = object('Widget', 'shop/between', { owners: [app] });
const OBJECTS = [app, between, object('Secret', 'shop/key'), ...disk('shop/data', { owners: [between] })];
const codesOf = (impact) => dataRefusals(impact, { named: [app], namespace: 'shop' }).map(({ code }) => code);

t.test('what fails decides the refusal', async (t) => {
  for (const [name, fails, codes] of [
    ['nothing', () => false, ['claims-not-named']],
    [
      'the list of a kind on the way',
      (kind, verb) => kind === 'Widget' && verb === 'list' && 403,
      ['claims-not-named'],
    ],
    ['every read of that kind', (kind) => kind === 'Widget' && 403, ['cannot-see']],
    ['the list of PVCs', (kind) => kind === 'PersistentVolumeClaim' && 500, ['cannot-see']],
    ['the PV', (kind) => kind === 'PersistentVolume' && 403, ['claims-not-named']],
    ['discovery', (kind) => kind === 'APIResource' && 500, ['cannot-see']],
  ])
    t.same(codesOf(await impactIn(clusterOf(OBJECTS, fails), deleting(app))), codes, name);
});

t.test('a kind that is not on the way to a disk is a gap that refuses nothing', async (t) => {
  const objects = [app, object('Secret', 'shop/key'), ...disk('shop/data')];
  const impact = await impactIn(
    clusterOf(objects, (kind) => kind === 'Secret' && 403),
    deleting(app),
  );
  t.match([impact.gaps, codesOf(impact).length], [[{ resource: 'secrets', code: 'forbidden', hidesDisk: false }], 0]);
});

t.test('an API that is down hides a disk only if an owner of a PVC is in it', async (t) => {
  const withDown = (apiVersion) =>
    around(clusterOf(OBJECTS), async ({ type }, ask) => {
      const answer = await ask();
      if (type !== 'APIResource') return answer;
      const partial = answer.value.filter(({ spec }) => spec.apiVersion !== apiVersion);
      return { ...failed('no answer'), partial, down: [apiVersion] };
    });
  t.same(codesOf(await impactIn(withDown('metrics.k8s.io/v1beta1'), deleting(app))), ['claims-not-named']);
  t.same(codesOf(await impactIn(withDown('example.com/v1'), deleting(app))), ['cannot-see']);
});

t.test('a file with no PVC does not prove that there is none', async (t) => {
  t.match(hidingGaps(await impactIn(fileOf([app]), deleting(app))), [{ resource: 'persistentvolumeclaims' }]);
  t.same(hidingGaps(await impactIn(fileOf([app, ...disk('shop/data')]), deleting(app))), []);
});

t.test('in random graphs, failed reads never hide a disk without a gap that says so', async (t) => {
  const KINDS = ['ClusterRole', 'Gizmo', 'Namespace', 'ConfigMap', 'Widget', 'Pod', 'PersistentVolumeClaim'];
  const node = fc.record({
    kind: fc.constantFrom(...KINDS),
    home: fc.nat(),
    owners: fc.array(fc.nat(), { maxLength: 2 }),
  });
  const build = (nodes) => {
    const [made, volumes] = [[object('Namespace', 'n')], []];
    for (const [index, { kind, home, owners }] of nodes.entries()) {
      const homes = made.filter((each) => each.kind === 'Namespace');
      const namespace = KINDS.indexOf(kind) > 2 ? homes[home % homes.length].metadata.name : undefined;
      const possible = made.filter(({ metadata }) => !metadata.namespace || metadata.namespace === namespace);
      const more = { owners: [...new Set(owners.map((at) => possible[at % possible.length]))] };
      const path = namespace ? `${namespace}/o${index}` : `o${index}`;
      if (kind === 'Pod') volumes.push(...disk(`${path}-held`, { metadata: DELETED }));
      if (kind === 'PersistentVolumeClaim') volumes.push(disk(path)[1]);
      const special = { Pod: podUsing(path, `o${index}-held`, more), PersistentVolumeClaim: disk(path, more)[0] };
      made.push(special[kind] ?? object(kind, path, more));
    }
    return { made, volumes };
  };
  const failure = fc.tuple(
    fc.constantFrom(...KINDS, 'PersistentVolume'),
    fc.constantFrom('list', 'any'),
    fc.constantFrom(403, 500),
  );
  let withDisks = 0;
  const holds = async (nodes, target, failures, reach) => {
    const { made, volumes } = build(nodes);
    const action = deleting(made[target % made.length]);
    const truth = disksIn(await impactIn(clusterOf([...made, ...volumes]), action));
    const fails = (kind, verb) => failures.find((each) => each[0] === kind && [verb, 'any'].includes(each[1]))?.[2];
    const impact = await impactIn(clusterOf([...made, ...volumes], fails), action, reach);
    withDisks += Number(truth.length > 0);
    if (failures.length === 0) return `${disksIn(impact)}` === `${truth}`;
    return hidingGaps(impact).length > 0 || truth.every((name) => disksIn(impact).includes(name));
  };
  const inputs = [fc.array(node, { minLength: 6, maxLength: 16 }), fc.nat(), fc.array(failure, { maxLength: 2 })];
  await fc.assert(fc.asyncProperty(...inputs, fc.constantFrom('everything', 'disks'), holds), {
    seed: 19,
    numRuns: 600,
  });
  t.ok(withDisks > 100, `${withDisks} of them destroy a disk`);
});
