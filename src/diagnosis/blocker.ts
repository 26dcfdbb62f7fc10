// What blocks one object, and from when that object counts as stuck.

import type { Controller } from '../evidence/controllers/controller.ts';
import { type KubeObject, kindKey, nameOf } from '../kube/kinds.ts';
import { earliest, parseTime } from '../util/time.ts';
import type { RootError } from './errors.ts';
import type { Cause, ForceDelete } from './types.ts';

/** One object that another waits for, and why it waits. */
export interface Edge {
  /** `name` is a guess: only a name or a label ties the two objects. */
  readonly kind: 'finalizer' | 'owner' | 'content' | 'pod' | 'volume' | 'attachment' | 'budget' | 'reference' | 'name';
  readonly object: KubeObject;
}

export function edgesTo(kind: Edge['kind'], objects: readonly KubeObject[]): Edge[] {
  return objects.map((object) => ({ kind, object }));
}

/** All that is decided about one object. `Diagnosis` adds the words. */
export interface Decision {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string | undefined;
  /** The node that a pod is bound to. */
  readonly node: string | undefined;
  readonly stuck: boolean;
  /** When it became stuck, or will if nothing changes. */
  readonly stuckAt: number | undefined;
  readonly cause: Cause;
  readonly forceDelete: ForceDelete;
  readonly containersStopped: boolean;
  readonly exclusive: boolean;
  /** The controller of the finalizer that blocks it. */
  readonly controller?: Controller | undefined;
  /** The error that explains the wait. */
  readonly error?: RootError | undefined;
}

/** An object, and everything that it waits for. */
export interface WaitGraph<D extends Decision = Decision> {
  readonly diagnosis: D;
  readonly heldBy: readonly WaitGraph<D>[];
  /** The edge that led here. It is set only during the walk. */
  readonly edge?: Edge | undefined;
  /** The kind of that edge, which outlasts the walk. */
  readonly via?: Edge['kind'];
  /** False if its only next steps are those of what it waits for. */
  readonly ownSteps?: boolean | undefined;
  /** Something has yet to happen, late or not. `--wait` waits for this to end. */
  readonly pending?: boolean;
  /** Objects with the same cause and signature are shown as one. Without a signature, only pods and PVCs are. */
  readonly signature?: string | undefined;
}

/** The result of a `diagnose` function. Each subject extends it with its own decisions. */
export interface Blocker {
  readonly cause: Cause;
  /** Those of the followed objects that it does wait for. */
  readonly heldBy?: readonly WaitGraph[];
  readonly controller?: Controller | undefined;
  readonly error?: RootError | undefined;
  /** For a wait that is not a deletion: when it began, or 0 if that is not known. */
  readonly since?: number | undefined;
  /** It is stuck only once something in `heldBy` is. */
  readonly onlyWaits?: boolean;
  readonly pending?: boolean;
  /** What is decided for a pod itself. With `stuck` and `stuckAt`, its grace period sets the timing. */
  readonly pod?: Pick<Decision, 'node' | 'forceDelete' | 'containersStopped' | 'exclusive'> &
    Partial<Pick<Decision, 'stuck' | 'stuckAt'>>;
}

export function isPending({ pending, diagnosis }: WaitGraph): boolean {
  return Boolean(pending) || diagnosis.stuck;
}

/** The objects that edges of these kinds led to. */
export function holdersVia(holders: readonly WaitGraph[], ...kinds: readonly Edge['kind'][]): WaitGraph[] {
  return holders.filter(({ edge }) => edge && kinds.includes(edge.kind));
}

export function deletedAt({ metadata: { deletionTimestamp } }: KubeObject, now: number): number | undefined {
  return deletionTimestamp === undefined ? undefined : (parseTime(deletionTimestamp) ?? now);
}

/** An object that waits only for pods within their grace period is not stuck, however long that takes. */
function stuckTime(began: number | undefined, blocker: Blocker, stuckAfter: number): number | undefined {
  const { onlyWaits, heldBy = [] } = blocker;
  const own = began === undefined ? undefined : began + stuckAfter;
  if (!onlyWaits || heldBy.length === 0) return own;
  const first = earliest(
    heldBy.map(({ diagnosis }) => (diagnosis.cause === 'not-terminating' ? own : diagnosis.stuckAt)),
  );
  return first === undefined ? undefined : Math.max(first, own ?? first);
}

export function decide(object: KubeObject, blocker: Blocker, stuckAfter: number, now: number): WaitGraph {
  const { cause, controller, error, pod, heldBy = [] } = blocker;
  const began = deletedAt(object, now) ?? blocker.since;
  const stuckAt = pod?.stuck === undefined ? stuckTime(began, blocker, stuckAfter) : pod.stuckAt;
  const diagnosis: Decision = {
    apiVersion: object.apiVersion ?? '',
    kind: object.kind ?? '',
    namespace: object.metadata.namespace,
    name: nameOf(object),
    uid: object.metadata.uid,
    node: pod?.node,
    stuck: pod?.stuck ?? (stuckAt !== undefined && now >= stuckAt),
    stuckAt,
    cause,
    controller,
    error,
    forceDelete: pod?.forceDelete ?? 'useless',
    containersStopped:
      pod?.containersStopped ?? (heldBy.length > 0 && heldBy.every((each) => each.diagnosis.containersStopped)),
    exclusive: pod?.exclusive ?? heldBy.some((each) => each.diagnosis.exclusive),
  };
  return { diagnosis, heldBy, pending: blocker.pending ?? (began !== undefined || heldBy.some(isPending)) };
}

export function keyOfGraph({ diagnosis: { apiVersion, kind, namespace, name, cause, uid } }: WaitGraph): string {
  // A force-deleted pod that still runs may share its name with its replacement.
  return `${kindKey({ apiVersion, kind })}/${namespace}/${cause === 'ghost' ? uid : name}`;
}

/** Leaves out each graph that is part of another. Of objects that wait for each other, the first stays. */
export function withoutNested<G extends WaitGraph>(graphs: readonly G[]): G[] {
  const below = (graph: WaitGraph): string[] => graph.heldBy.flatMap((each) => [keyOfGraph(each), ...below(each)]);
  const [nested, kept] = [new Set<string>(), new Set<G>()];
  const sized = graphs.map((graph) => ({ graph, keys: below(graph) }));
  for (const { graph, keys } of sized.sort((a, b) => b.keys.length - a.keys.length)) {
    if (nested.has(keyOfGraph(graph))) continue;
    kept.add(graph);
    for (const key of keys) nested.add(key);
  }
  return graphs.filter((graph) => kept.has(graph));
}

/** Each object once: the named one first, and then what it waits for. */
export function everyGraph<D extends Decision>(
  graphs: readonly WaitGraph<D>[],
  follows: (holder: WaitGraph<D>) => boolean = () => true,
): WaitGraph<D>[] {
  const all = new Map<string, WaitGraph<D>>();
  const visit = (graph: WaitGraph<D>): void => {
    if (!all.has(keyOfGraph(graph))) all.set(keyOfGraph(graph), graph);
    graph.heldBy.filter(follows).forEach(visit);
  };
  graphs.forEach(visit);
  return [...all.values()];
}

/** What a write may reach. A guess is good enough to show, but not to act on. */
export function provenGraphs<D extends Decision>(graphs: readonly WaitGraph<D>[]): WaitGraph<D>[] {
  return everyGraph(graphs, ({ via }) => via !== 'name');
}
