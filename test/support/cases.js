// The saved dumps in test/fixtures, and a way to diagnose objects without a process or a cluster.

import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpProbe, dumpView } from '#src/cluster/dump/view.js';
import { WorkloadTable } from '#src/kube/pods/workload-table.js';
import { parseDuration } from '#src/util/time.js';
import { explain } from '#src/walker/walk.js';

export const fixture = (path) => fileURLToPath(new URL(`../fixtures/${path}`, import.meta.url));
export const readFixture = (path) => JSON.parse(readFileSync(fixture(path), 'utf8'));

const KINDS = { pod: 'Pod', pvc: 'PersistentVolumeClaim', namespace: 'Namespace' };

/** The expected answers are model-labelled. */
export const CASES = ['stuck', 'real-node'].flatMap((folder) =>
  Object.entries(readFixture(`${folder}/expected.json`)).map(([id, expected]) => {
    const [type, name] = expected.target.split('/');
    return {
      id,
      ...expected,
      kind: KINDS[type],
      name,
      file: fixture(`${folder}/${id}.json`),
      items: readFixture(`${folder}/${id}.json`).items,
    };
  }),
);

/** The chain for a case's target, or undefined if the items do not hold it. `wrap` can change the view. */
export async function chainIn(
  { items, kind = 'Pod', name, namespace, now, stuckAfter = '60s', trustCloudShutdown = false, notes, workloads },
  wrap = (view) => view,
) {
  const contents = new DumpContents();
  for (const item of items) contents.add(item);
  if (notes) contents.addList({ kind: 'List', graceguard: notes }, 'notes');
  const view = dumpView(contents, Date.parse(now));
  const target = await view.get(
    kind,
    name,
    ['Namespace', 'Node', 'PersistentVolume'].includes(kind) ? undefined : namespace,
  );
  const settings = {
    stuckAfter: parseDuration(stuckAfter),
    trustCloudShutdown,
    workloads: new WorkloadTable(workloads),
  };
  return (
    target.value && explain(target.value, { view: wrap(view), probe: dumpProbe(contents), settingsFor: () => settings })
  );
}

/** A copy of a case that `change` has edited. It gets the first object of each kind, and `items`. */
export function variant(id, change) {
  const copy = structuredClone(CASES.find((each) => each.id === id));
  const first = Object.fromEntries(copy.items.toReversed().map((item) => [item.kind, item]));
  const drop = (kind) => {
    copy.items = copy.items.filter((item) => item.kind !== kind);
  };
  change({
    ...first,
    items: copy.items,
    kill: copy.items.find(({ reason }) => reason === 'FailedKillPod'),
    drop,
    self: copy,
  });
  return copy;
}
