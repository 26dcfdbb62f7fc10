// Asks `why` about a few objects, with a stand-in for the search of logs.
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpProbe, dumpView } from '#src/cluster/dump/view.js';
import { memoized } from '#src/cluster/views/memo.js';
import { everyGraph } from '#src/diagnosis/blocker.js';
import { typeOfRaw } from '#src/kube/kinds.js';
import { WorkloadTable } from '#src/kube/pods/workload-table.js';
import { ABSENT, around, FORBIDDEN, lookupKey } from '#src/kube/view.js';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { explain } from '#src/walker/walk.js';
import { merged, ownedBy } from '#test/support/objects.js';
import { ago, NOW, object, running } from '../rules/world.js';
import { ready } from './waits.js';

const SETTINGS = { stuckAfter: 60_000, trustCloudShutdown: false, workloads: new WorkloadTable() };

/**
 * `logs` has the error in the log of each writer, by name. `first` is the first step that the person is shown.
 * `fix` is the first after any warning about data.
 * With `dryRun`, the result of each dry run, the objects are a whole cluster and not a file.
 * A read fails if its `lookupKey` matches `forbidden`.
 */
export async function why(target, others, logs = {}, { probes = true, dryRun, forbidden } = {}) {
  const contents = new DumpContents();
  for (const item of [target, ...others]) contents.add(item);
  const [reads, asked] = [[], []];
  const view = memoized(
    around(dumpView(contents, NOW), async (question, ask) => {
      reads.push(lookupKey(question.type, question));
      if (forbidden?.test(reads.at(-1))) return FORBIDDEN;
      const answer = await ask();
      return dryRun && answer.state === 'absent' ? ABSENT : answer;
    }),
  );
  const search = async ({ writers: [{ metadata } = {}], ...question }) => {
    if (!metadata) return { read: [], unread: [] };
    asked.push({ writer: metadata.name, ...question });
    const log = { namespace: metadata.namespace, pod: metadata.name, container: 'app', previous: false };
    const isOwn = question.object.metadata.name === metadata.name;
    const text = (isOwn && logs[`${metadata.name} about itself`]) || logs[metadata.name];
    if (text?.lastMention) return { read: [log], unread: [], ...text };
    return { read: [log], unread: [], error: text && { log, text, at: NOW - 5000, about: 'object', level: 'error' } };
  };
  const { value } = await view.get(typeOfRaw(target), target.metadata.name, target.metadata.namespace);
  const probe = probes ? (dryRun && (async () => dryRun)) || dumpProbe(contents) : undefined;
  const answer = await explain(value, { view, probe, logs: logs ? search : undefined, settingsFor: () => SETTINGS });
  const text = renderWaitGraphs([answer]);
  const [first = ''] = /^ {2}1\. .*(\n {7}.*)?/m.exec(text) ?? [];
  const [fix = ''] = /^ {2}\d+\. (?!Warning: ).*(\n {7}.*)?/m.exec(text) ?? [];
  const all = everyGraph([answer]).map(({ diagnosis }) => diagnosis);
  return { ...answer.diagnosis, root: all.at(-1), text, first, fix, reads, asked };
}

export const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule', timeAdded: ago(1800) };
export const CORDONED = { spec: { unschedulable: true, taints: [CORDON] } };

export function unschedulable(pod, message) {
  const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
  return { ...merged(pod, { spec: { nodeName: undefined } }), status: { phase: 'Pending', conditions } };
}

export function warning({ kind, metadata: { namespace, name, uid } }, reason, message) {
  return object('Event', `${name}.${reason}`, {
    involvedObject: { kind, namespace, name, uid },
    source: { component: 'kubelet' },
    type: 'Warning',
    lastTimestamp: ago(20),
    reason,
    message,
  });
}

export function daemonPod(name, spec = {}) {
  const metadata = { namespace: 'kube-system', labels: { app: name }, ...ownedBy('DaemonSet', name) };
  const terms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['worker-3'] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } } };
  return ready(running(`${name}-x1`, { metadata, spec: { affinity, ...spec } }));
}

export function custom(apiVersion, kind, name, more = {}) {
  return merged({ apiVersion, kind, metadata: { namespace: 'shop', name, uid: `uid-of-${name}` } }, more);
}
