// Searches logs that a test gives as text, with the pods that would have written them.
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { tailOf } from '#src/cluster/logs/tail.js';
import { memoized } from '#src/cluster/views/memo.js';
import { logSearch } from '#src/evidence/logs/search.js';
import { found, omitted } from '#src/kube/view.js';

export const NOW = Date.parse('2027-03-10T12:00:00Z');
export const minutesAgo = (minutes) => new Date(NOW - minutes * 60_000).toISOString();

/** Deleted an hour ago. */
export function deleted(kind = 'Widget', name = 'db', namespace = 'shop') {
  const metadata = { name, namespace: namespace ?? undefined, uid: '6f1c-77aa', deletionTimestamp: minutesAgo(60) };
  return { apiVersion: 'example.com/v1', kind, metadata };
}

export const OPERATOR = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace: 'ops', name: 'operator' },
  spec: { selector: { matchLabels: { app: 'operator' } }, template: { spec: { containers: [{ name: 'manager' }] } } },
};

export function operatorPod(name = 'operator-5d9-aaaaa', { status = {}, containers = ['manager'], ...spec } = {}) {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'operator-5d9', controller: true }];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace: 'ops', name, labels: { app: 'operator' }, ownerReferences },
    spec: { nodeName: 'w1', containers: containers.map((each) => ({ name: each })), ...spec },
    status: { containerStatuses: containers.map((each) => ({ name: each, state: { running: {} }, ...status })) },
  };
}

export function viewOf(objects) {
  const contents = new DumpContents();
  for (const object of objects) contents.add(object);
  return memoized(dumpView(contents, NOW));
}

/** `textOf` gives a log's text, a failed lookup, or nothing. `asked` lists each read as POD/CONTAINER[/previous]. */
export function searchIn(textOf, objects = [operatorPod()]) {
  const asked = [];
  const read = async (log) => {
    asked.push([log.pod, log.container, log.previous ? 'previous' : []].flat().join('/'));
    const text = textOf(log);
    if (text === undefined) return omitted('not in the file');
    return text.state ? text : found(await tailOf([Buffer.from(text)]));
  };
  const search = logSearch({ read }, viewOf(objects));
  return { asked, ask: (question) => search({ object: deleted(), writers: [OPERATOR], ...question }) };
}

/** What one running controller's log says. */
export function findIn(lines, question) {
  return searchIn(() => (Array.isArray(lines) ? lines.join('\n') : lines)).ask(question);
}
