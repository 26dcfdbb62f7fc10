import { DUMP_VERSION, type DumpFile } from '../../cluster/dump/format.ts';
import { redact } from '../../cluster/dump/redact.ts';
import { findGhosts } from '../../evidence/pods/ghosts.ts';
import { ReadRecorder } from '../../evidence/read-recorder.ts';
import { classify } from '../../kube/errors/classify.ts';
import { identityOf, isKind, isTerminating, type Kind, type KubeObject } from '../../kube/kinds.ts';
import type { LogFinding } from '../../kube/logs.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { Policy } from '../../policy/policy.ts';
import { byKey, uniqueBy } from '../../util/collections.ts';
import { maskInJson } from '../../util/mask/mask.ts';
import { explainAll, type Investigation } from '../why/explain-all.ts';
import { allSuspects } from '../why/survey.ts';
import { findTargets, type Target } from '../why/targets.ts';

/** What `why` may be asked about, and what rules read under `check --state`. */
const SURROUNDINGS: readonly Kind[] = [
  'StatefulSet',
  'Deployment',
  'ReplicaSet',
  'DaemonSet',
  'Job',
  'PodDisruptionBudget',
  'Service',
];

/** Every object in the scope whose explanation needs more than itself. */
async function everythingIn(namespace: string | undefined, view: ClusterView): Promise<KubeObject[]> {
  const all = async (kind: Kind): Promise<readonly KubeObject[]> => itemsIn(await view.list(kind, { namespace }));
  const [pods, claims] = await Promise.all([all('Pod'), all('PersistentVolumeClaim'), ...SURROUNDINGS.map(all)]);
  const wide = namespace
    ? [objectIn(await view.get('Namespace', namespace)) ?? []]
    : await Promise.all([all('Namespace'), all('PersistentVolume'), all('Node')]);
  return [...[...claims, ...wide.flat()].filter(isTerminating), ...pods];
}

/** A log may hold anything, and whoever gets the dump may not be allowed to read it. */
function withoutText({ error, lastMention: _text, gist: _gist, ...finding }: LogFinding): LogFinding {
  return { ...finding, error: error && { ...error, text: '', savedClass: classify(error.text).class } };
}

/** What has been read, without secrets. */
function fileOf({ reads, findings, objects, view }: ReadRecorder, quotesLogs: boolean): DumpFile {
  const notes: Record<'complete' | 'absent' | 'failed' | 'refusals', unknown[]> = {
    complete: [],
    absent: [],
    failed: [],
    refusals: [],
  };
  for (const [key, { verb, answer }] of byKey(reads)) {
    if (answer.state === 'absent') notes.absent.push(key);
    else if (answer.state === 'unknown') notes.failed.push({ key, reason: answer.reason });
    else if (Array.isArray(answer.value)) notes.complete.push(key);
    else if (verb.startsWith('dry-run')) notes.refusals.push({ key, ...Object(answer.value) });
  }
  const logs = byKey(findings).map(([key, finding]) => ({ key, ...(quotesLogs ? finding : withoutText(finding)) }));
  const file = {
    apiVersion: 'v1',
    kind: 'List',
    capturedAt: new Date(view.now()).toISOString(),
    graceguard: { version: DUMP_VERSION, ...notes, logs },
    items: byKey(new Map(objects.map((object) => [identityOf(object), object]))).map(([, object]) => redact(object)),
  };
  return JSON.parse(JSON.stringify(file, maskInJson));
}

/** Diagnoses the targets, or everything in the namespace, and gives what was read on the way. */
export async function takeDump(
  targets: readonly Target[],
  namespace: string | undefined,
  live: Omit<Investigation, 'policy'>,
  quotesLogs = false,
): Promise<DumpFile> {
  const recorder = new ReadRecorder(live.view, live.probe, live.logs);
  const { view, probe, logs } = recorder;
  const named = await findTargets(targets, namespace, view);
  const objects =
    targets.length > 0
      ? named
      : uniqueBy(
          [...(await everythingIn(namespace, view)), ...(await allSuspects(namespace, view)).objects],
          identityOf,
        );
  const investigation = { ...live, view, probe, logs, policy: new Policy() };
  await explainAll(objects, investigation);
  // Without its pods' PDBs, `why --drain -f` would say that the node can be drained.
  const nodes = named.filter((object) => isKind(object, 'Node'));
  await explainAll(nodes, { ...investigation, drain: true });
  // A policy's namespaceSelector is applied when the dump is read.
  const namespaces = new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []));
  await Promise.all([...namespaces].map((name) => view.get('Namespace', name)));
  if (targets.length === 0) await findGhosts(view);
  return fileOf(recorder, quotesLogs);
}
