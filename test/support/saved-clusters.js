// Every saved cluster in the fixtures, and all that `why` can say about one.
import { readdirSync } from 'node:fs';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpProbe, dumpView } from '#src/cluster/dump/view.js';
import { explainAll } from '#src/commands/why/explain-all.js';
import { Policy } from '#src/policy/policy.js';
import { fixture, readFixture } from './cases.js';

const FOLDERS = ['blockers', 'partial', 'real-node', 'reports', 'safety', 'stuck'];
const A_DAY = 86_400_000;
const onProgress = () => undefined;

export const SAVED_CLUSTERS = FOLDERS.flatMap((folder) =>
  readdirSync(fixture(folder))
    .filter((file) => file.endsWith('.json') && file !== 'expected.json')
    .map((file) => ({ id: `${folder}/${file}`, list: readFixture(`${folder}/${file}`) }))
    .filter(({ list }) => Array.isArray(list.items)),
);

/** Explains each object that is being deleted, each pod and each drain: at the time of the file, and a day later. */
export async function explainEverything(list) {
  const contents = new DumpContents();
  for (const item of list.items) contents.add(item);
  contents.addList(list, 'a fixture');
  const objects = [...contents.objects.values()].flatMap((ofKind) => [...ofKind.values()]);
  const subjects = objects.filter(({ kind, metadata }) => metadata.deletionTimestamp || /^(Pod|Node)$/.test(kind));
  const savedAt = contents.capturedAt ?? contents.latestTime();
  const at = (now) => ({ view: dumpView(contents, now), probe: dumpProbe(contents), policy: new Policy(), onProgress });
  const chains = [
    ...(await explainAll(subjects, at(savedAt))),
    ...(await explainAll(subjects, { ...at(savedAt + A_DAY), drain: true })),
  ];
  return { chains, ...at(savedAt) };
}
