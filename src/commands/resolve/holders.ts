// The objects that block a target with one finalizer, and whatever else blocks it.

import pMap from 'p-map';
import { provenGraphs } from '../../diagnosis/blocker.ts';
import { contentOf } from '../../evidence/objects/nearby.ts';
import { ReadRecorder } from '../../evidence/read-recorder.ts';
import type { Answer, Diagnosis } from '../../explain/explanation.ts';
import { identityOf, isKind, isTerminating, type KubeObject, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { settingsIn } from '../../policy/resolve.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { type TypeOf, typesIn } from '../operation/current.ts';
import { explainAll } from '../why/explain-all.ts';
import type { FinalizerRequest } from './finalizer.ts';

/** These causes clear by themselves once what they wait for has gone. */
const ONLY_WAITING: readonly Diagnosis['cause'][] = [
  'held-by-pod',
  'held-by-dependent',
  'content-finalizer',
  'finalizer',
  'within-grace',
];

export interface Holders {
  /** Those that count as stuck, or will while the user waits, and when the last of them does. */
  readonly objects: readonly KubeObject[];
  readonly stuckAt: number;
  /** The rest, and how long until all do, where that is known. */
  readonly early: readonly KubeObject[];
  readonly wait: number | undefined;
  /** The diagnoses of the stuck objects. */
  readonly diagnoses: readonly Diagnosis[];
  /** What would still block the target, each as a phrase. */
  readonly others: readonly string[];
  /** Each read that failed during the search. */
  readonly unread: readonly string[];
  readonly typeOf: TypeOf;
}

function identityIn({ diagnosis: { apiVersion, kind, namespace, name } }: Answer): KubeObject {
  return { apiVersion, kind, metadata: { namespace, name } };
}

export async function holdersOf(target: KubeObject, request: FinalizerRequest, source: ClusterView): Promise<Holders> {
  const { policy, finalizer, patience } = request;
  const recorder = new ReadRecorder(source);
  const { view } = recorder;
  const typeOf = await typesIn(view);
  const graphs = provenGraphs(await explainAll([target], { view, policy, onProgress: () => undefined }));
  const read = async (named: KubeObject): Promise<KubeObject | undefined> =>
    objectIn(await view.get(typeOf(named), nameOf(named), named.metadata.namespace));
  const traced = (await pMap(graphs.map(identityIn), read, { concurrency: 16 })).filter((each) => each !== undefined);
  // A namespace deletes its pods first, so the rest of its content may not have been reached yet.
  const inside = isKind(target, 'Namespace') ? (await contentOf(nameOf(target), view)).all : [];
  const content = isTerminating(target) ? inside : inside.filter(isTerminating);
  const going = uniqueBy([...traced.filter(isTerminating), ...content], identityOf);
  const holding = going.filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
  const diagnoses = new Map(graphs.map((graph) => [identityOf(identityIn(graph)), graph.diagnosis]));
  const settingsFor = settingsIn(policy, view);
  // `why` follows only so many objects. For the rest, the time since the deletion decides.
  const stuckAt = async (object: KubeObject): Promise<number> => {
    const deletedAt = parseTime(object.metadata.deletionTimestamp);
    const diagnosis = diagnoses.get(identityOf(object));
    if (deletedAt === undefined) return Number.POSITIVE_INFINITY;
    return diagnosis
      ? (diagnosis.stuckAt ?? Number.POSITIVE_INFINITY)
      : deletedAt + (await settingsFor(object)).stuckAfter;
  };
  const times = await pMap(holding, stuckAt, { concurrency: 16 });
  const now = view.now();
  const isInTime = (time: number): boolean => Number.isFinite(time) && time <= now + patience;
  const latest = (list: readonly number[]): number => list.reduce((last, time) => Math.max(last, time), 0);
  const objects = holding.filter((_, index) => isInTime(times[index] as number));
  const wait = latest(times) - now;
  const finalizers = unique(going.flatMap(({ metadata }) => metadata.finalizers ?? [])).filter(
    (each) => each !== finalizer && finalizerRowOf(each)?.runsAs !== 'control-plane',
  );
  const troubled = graphs.filter(({ diagnosis }) => diagnosis.stuck && !ONLY_WAITING.includes(diagnosis.cause));
  return {
    unread: unique(recorder.failures.map(({ resource = 'API discovery', reason }) => `${resource} (${reason})`)),
    typeOf,
    objects,
    stuckAt: latest(times.filter(isInTime)),
    early: holding.filter((_, index) => !isInTime(times[index] as number)),
    wait: Number.isFinite(wait) ? wait : undefined,
    diagnoses: objects.flatMap((object) => diagnoses.get(identityOf(object)) ?? []),
    others: [
      ...(finalizers.length > 0 ? [`the finalizer ${listNames(finalizers, 5)}`] : []),
      ...unique(troubled.map(({ diagnosis }) => diagnosis.cause)),
    ],
  };
}
