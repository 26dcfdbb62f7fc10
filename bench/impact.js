// How the requests, memory and CPU time of `impact namespace/NAME` grow with ten times the objects.
import pMap from 'p-map';
import { csiVolume } from '#test/lab/attacher.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { LabProxy } from '#test/lab/proxy.js';
import { MAIN } from '#test/support/cli.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { run } from '#test/support/process.js';
import { median, printTable, whole } from './support/figures.js';
import { range } from './support/range.js';

const ROUNDS = 3;
const USAGE = new URL('support/usage.js', import.meta.url).href;
const SIZES = [3000, 30_000];
const OBJECTS_PER_APPLICATION = 20;
/** For the first size. */
const LIMITS = { requests: 150, resident: 150 };

function ownedBy({ apiVersion, kind, metadata: { name, uid } }) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

/** A custom object that owns a StatefulSet with 8 pods, a PVC with its disk, 5 ConfigMaps and 4 Secrets. */
async function addApplication({ admin }, widgets, name) {
  const namespace = 'shop';
  const widget = await admin.create(widgets.make(namespace, name));
  const set = await admin.create(workload('StatefulSet', { namespace, name }, { metadata: ownedBy(widget) }));
  const pvc = await admin.create(claim(namespace, name, { metadata: ownedBy(set), spec: { volumeName: name } }));
  const claimRef = { namespace, name, uid: pvc.metadata.uid };
  await admin.create(csiVolume(name, { persistentVolumeReclaimPolicy: 'Delete', claimRef }));
  for (const at of range(0, 8))
    await admin.create(pod(namespace, `${name}-${at}`, { metadata: ownedBy(set), spec: usingClaim(name) }));
  for (const at of range(0, 9)) {
    const metadata = { namespace, name: `${name}-${at}`, ...ownedBy(widget) };
    await admin.create({ apiVersion: 'v1', kind: at < 5 ? 'ConfigMap' : 'Secret', metadata });
  }
}

/** A run that miscounts the disks is an error. */
async function runOnce(proxy, disks) {
  const from = proxy.requests.length;
  const args = ['--import', USAGE, MAIN, 'impact', 'namespace/shop', '--kubeconfig', proxy.kubeconfig()];
  const { code, stdout, stderr } = await run(process.execPath, args, { timeout: 300_000 });
  if (code !== 1 || !stdout.includes(`${disks} disks`))
    throw new Error(`impact exited with ${code}: ${stdout}${stderr}`);
  const lines = stdout.trimEnd().split('\n').length;
  return { requests: proxy.requests.length - from, lines, ...JSON.parse(stderr.split('\n').at(-1)) };
}

async function measure(proxy, disks) {
  const runs = await pMap(range(0, ROUNDS), () => runOnce(proxy, disks), { concurrency: 1 });
  const keys = ['requests', 'resident', 'cpu', 'lines'];
  return Object.fromEntries(keys.map((key) => [key, median(runs.map((each) => each[key]))]));
}

/** One cluster is grown from the first size to the second, so the two are not interleaved. */
export default async function impact() {
  const lab = await Lab.start({ controllers: false });
  const proxy = await LabProxy.start(lab);
  const results = [];
  try {
    const widgets = await defineKind(lab, 'Widget', 'widgetry.example');
    await lab.namespace('shop');
    for (const [index, size] of SIZES.entries()) {
      const [from, to] = [SIZES[index - 1] ?? 0, size].map((objects) => objects / OBJECTS_PER_APPLICATION);
      await pMap(range(from, to), (at) => addApplication(lab, widgets, `app-${at}`), { concurrency: 32 });
      results.push(await measure(proxy, to));
    }
  } finally {
    await Promise.all([proxy.stop(), lab.stop()]);
  }
  const [first] = results;
  printTable(
    ['`impact namespace/NAME`', 'Requests', 'Peak resident, MiB', 'CPU, ms', 'Lines'],
    results.map((figures, index) => [
      `${whole(SIZES[index])} objects`,
      ...Object.entries(figures).map(
        ([key, value]) => `${whole(value)}${index > 0 ? ` (${(value / first[key]).toFixed(2)}x)` : ''}`,
      ),
    ]),
  );
  for (const [key, limit] of Object.entries(LIMITS))
    if (first[key] > limit) throw new Error(`${key} is ${whole(first[key])}, over the limit of ${limit}`);
}
