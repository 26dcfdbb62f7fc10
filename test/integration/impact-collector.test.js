// Compares `impact` with the real garbage collector on random ownership graphs.
// GRACEGUARD_GRAPHS sets how many, and GRACEGUARD_SEED chooses others.
import { join } from 'node:path';
import pMap from 'p-map';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FINALIZER, GraphLab, labelOf, recipes } from '#test/lab/ownership-graphs.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, writePolicy } from '#test/support/cli.js';

const SEED = Number(process.env.GRACEGUARD_SEED ?? 19);
const COUNT = Number(process.env.GRACEGUARD_GRAPHS ?? 10);
const AT_ONCE = 25;
const CONTROLLERS = [
  'garbage-collector-controller',
  'namespace-controller',
  'serviceaccount-controller',
  'persistentvolumeclaim-protection-controller',
  'persistentvolume-protection-controller',
];

function argumentsFor(targets) {
  const group = ({ apiVersion }) => (apiVersion.includes('/') ? `.${apiVersion.split('/')[0]}` : '');
  const names = targets.map((each) => `${each.kind.toLowerCase()}${group(each)}/${each.metadata.name}`);
  return [...names, '-n', targets[0].metadata.namespace ?? 'default', '-o', 'json'];
}

/** Each batch has a control plane of its own, since what earlier graphs left would slow every list. */
async function eachBatch(seed, work) {
  const all = recipes(seed, COUNT);
  while (all.length > 0) {
    const lab = await Lab.start({ controllers: CONTROLLERS.join() });
    try {
      await work(lab, await GraphLab.open(lab), all.splice(0, AT_ONCE));
    } finally {
      await lab.stop();
    }
  }
}

const goneFrom = (graph, survivors) => graph.objects.filter(({ metadata }) => !survivors.has(metadata.uid));
const volumesIn = (objects) => objects.filter(({ kind }) => kind === 'PersistentVolume');

t.test('the garbage collector removes exactly what impact said', { skip: missing() }, async (t) => {
  const totals = { graphs: 0, objects: 0, removed: 0, disks: 0 };
  await eachBatch(SEED, async (lab, graphLab, batch) => {
    const graphs = await graphLab.build(batch, { withFinalizers: true });
    const ask = ({ targets, recipe }) =>
      graceguard([
        'impact',
        ...argumentsFor(targets),
        `--cascade=${recipe.cascade}`,
        '--kubeconfig',
        lab.kubeconfig('alice'),
      ]);
    const answers = await pMap(graphs, ask, { concurrency: 2 });
    for (const { targets, recipe } of graphs) {
      const propagationPolicy = recipe.cascade.replace(/^./, (first) => first.toUpperCase());
      for (const target of targets) await lab.admin.call('DELETE', lab.admin.path(target), { propagationPolicy });
    }
    const survivors = await graphLab.settle();
    for (const [index, graph] of graphs.entries()) {
      const { objects, disks, gaps } = JSON.parse(answers[index].stdout).impact;
      const said = new Set(objects.map(({ uid }) => uid));
      const gone = goneFrom(graph, survivors);
      const destroyed = volumesIn(gone).map(({ metadata }) => metadata.name);
      t.same(
        {
          objects: graph.objects.filter(({ metadata }) => said.has(metadata.uid)).map(labelOf),
          disks: disks.map(({ persistentVolume }) => persistentVolume).sort(),
          gaps,
          code: answers[index].code,
        },
        { objects: gone.map(labelOf), disks: destroyed.sort(), gaps: [], code: Number(destroyed.length > 0) },
        `${graph.recipe.cascade} delete of ${graph.targets.map(labelOf)}`,
      );
      totals.graphs++;
      totals.objects += graph.objects.length;
      totals.removed += gone.length;
      totals.disks += destroyed.length;
    }
  });
  t.ok(totals.disks > 0 && totals.removed < totals.objects, 'some disks go, and some objects stay');
  if (process.env.GRACEGUARD_GRAPHS) console.error(totals);
});

/** Fails the lists of one of the graph's kinds, and sometimes its gets as well. */
function failOneKind(proxy, { objects, recipe: { fault } }) {
  const kinds = [...new Set(objects.map(({ kind }) => `${kind.toLowerCase()}s`))];
  const resource = kinds[fault.kind % kinds.length];
  const path = new RegExp(`/${resource}${fault.gets ? '(/[^/]+)?' : ''}$`);
  proxy.refuse((call) => call.method === 'GET' && path.test(call.path), fault.status);
  return `${fault.status} on ${resource}`;
}

/** Every other graph has its first target stuck on a finalizer, which `resolve` is to remove. */
async function operationOn(lab, graph, index) {
  const [target] = graph.targets;
  if (index % 2 === 0 || /^(Namespace|CustomResourceDefinition)$/.test(target.kind))
    return { named: graph.targets, args: ['teardown', ...argumentsFor(graph.targets)] };
  await lab.admin.patch(target, { metadata: { finalizers: [...(target.metadata.finalizers ?? []), FINALIZER] } });
  await lab.admin.delete(target, { propagationPolicy: 'Background' });
  const flags = ['--finalizer', FINALIZER, '--skip-cleanup', '--backup', join(lab.dir, `${graph.id}.json`)];
  return { named: [target], stuck: target, args: ['resolve', ...argumentsFor([target]), ...flags] };
}

function isNamed({ metadata, spec: { claimRef } }, named) {
  const labels = named.map(labelOf);
  const names = [`PersistentVolume/${metadata.name}`, `PersistentVolumeClaim/${claimRef.namespace}/${claimRef.name}`];
  return [...names, `Namespace/${claimRef.namespace}`].some((name) => labels.includes(name));
}

t.test('while a list fails, no operation destroys a disk that was not named', { skip: missing() }, async (t) => {
  const policy = writePolicy({ watchdog: { stuckAfter: '1s' } });
  const totals = {};
  await eachBatch(SEED + 1, async (lab, graphLab, batch) => {
    const graphs = await graphLab.build(batch, { withFinalizers: false });
    const operations = await pMap(graphs, (graph, index) => operationOn(lab, graph, index));
    const run = async (graph, index) => {
      const proxy = await LabProxy.start(lab);
      const fault = failOneKind(proxy, graph);
      const flags = ['--yes', '--timeout=20s', '--policy', policy, '--kubeconfig', proxy.kubeconfig('alice')];
      const { stdout } = await graceguard([...operations[index].args, ...flags]).finally(() => proxy.stop());
      return { fault, ...(stdout ? JSON.parse(stdout) : { result: 'error', reasons: [] }) };
    };
    const outcomes = await graphLab.withProvisioner(() => pMap(graphs, run, { concurrency: 5 }));
    // What a refusal left stuck stays so, and is no longer part of what has to settle.
    const left = await pMap(operations, async ({ stuck }) => {
      const { body } = stuck ? await lab.admin.call('GET', lab.admin.path(stuck)) : {};
      return body?.metadata?.finalizers?.includes(FINALIZER) ? stuck.metadata.uid : undefined;
    });
    const survivors = await graphLab.settle(new Set(left));
    for (const [index, graph] of graphs.entries()) {
      const [{ named, args }, { fault, result, reasons }] = [operations[index], outcomes[index]];
      const unnamed = volumesIn(goneFrom(graph, survivors)).filter((volume) => !isNamed(volume, named));
      t.same(unnamed.map(labelOf), [], `${args[0]} ${named.map(labelOf)}, with ${fault}: ${result}`);
      const outcome = reasons.find(({ code }) => /^(claims-not-named|cannot-see)$/.test(code))?.code ?? result;
      totals[outcome] = (totals[outcome] ?? 0) + 1;
    }
  });
  t.ok(
    totals.done > 0 && totals['claims-not-named'] > 0,
    `some finish, and some are refused: ${JSON.stringify(totals)}`,
  );
  if (process.env.GRACEGUARD_GRAPHS) console.error(totals);
});
