// Chooses the pods and containers whose logs to read. Only the leader reconciles, so it comes first.
import { isKind, type Lease, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import type { LogName, LogQuestion, UnreadLog } from '../../kube/logs.ts';
import { isFinished, isPodReady, statusesOf } from '../../kube/pods/pod.ts';
import { type ClusterView, hasFailed, itemsIn } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import { podsOfWorkload } from '../pods/pods-of.ts';

const MAX_WRITERS = 3;
/** For each writer: so many leaders, and so many others. */
const MAX_PODS = 3;
const MAX_CONTAINERS = 8;
/** The exit code after SIGKILL, as when a container runs out of memory. */
const KILLED = 137;
/** A leader renews its Lease every few seconds. */
const LEASE_HELD_FOR = 2 * MINUTE;
/** These log traffic, and never work on an object. */
const PROXY = /^(?:istio-proxy|linkerd-proxy|envoy-sidecar|kube-rbac-proxy.*|.*liveness-?probe)$/;
/** What a workload adds to its name to name a pod. */
const POD_SUFFIXES: Readonly<Record<string, RegExp>> = { Deployment: /^-\w+-\w{5}$/, StatefulSet: /^-\d+$/, Pod: /^$/ };

export interface ContainerLogs {
  readonly current: LogName;
  /** The instance that wrote `current` has ended, as in CrashLoopBackOff. */
  readonly isDown: boolean;
  /** Set if an instance has failed: when, if that is known. */
  readonly crash?: { readonly at: number | undefined; readonly wasKilled: boolean };
}

export interface Candidates {
  readonly first: readonly ContainerLogs[];
  /** Pods that hold no Lease while another does. One of them may have led before. */
  readonly standbys: readonly ContainerLogs[];
  /** No pod that could be working on the object is left out. */
  readonly complete: boolean;
  readonly unread: readonly UnreadLog[];
}

function containersOf(pod: Pod, { object, containers }: LogQuestion): ContainerLogs[] {
  const statuses = new Map(statusesOf(pod).map((status) => [status.name, status]));
  // An init container matters while it runs as a sidecar, or while it fails.
  const early = (pod.spec?.initContainers ?? []).filter(({ name, restartPolicy }) => {
    const { state } = statuses.get(name) ?? {};
    return restartPolicy === 'Always' || (state && state.terminated?.exitCode !== 0);
  });
  const isOwn = isKind(object, 'Pod') && nameOf(object) === nameOf(pod);
  const names = [...(pod.spec?.containers ?? []), ...early].map(({ name = '' }) => name);
  return names
    .filter((name) => containers?.includes(name) ?? (isOwn || !PROXY.test(name)))
    .flatMap((container) => {
      const { state, lastState } = statuses.get(container) ?? {};
      if (state?.waiting && !lastState?.terminated && state.waiting.reason !== 'CrashLoopBackOff') return [];
      const ended = state?.terminated ?? lastState?.terminated;
      const hasCrashed = state?.waiting || (ended && ended.exitCode !== 0);
      return {
        current: { namespace: pod.metadata.namespace ?? '', pod: nameOf(pod), container, previous: false },
        isDown: Boolean(state?.waiting || state?.terminated),
        crash: hasCrashed ? { at: parseTime(ended?.finishedAt), wasKilled: ended?.exitCode === KILLED } : undefined,
      };
    })
    .slice(0, MAX_CONTAINERS);
}

/** A holder is a host name, perhaps with a suffix. With hostNetwork, that is the node's name. */
function holds(pod: Pod, { spec }: Lease, now: number): boolean {
  const host = pod.spec?.hostNetwork ? (pod.spec.nodeName ?? '').split('.')[0] : undefined;
  const holder = spec?.holderIdentity ?? '';
  const isHolder =
    holder.split(/[_.]/)[0] === host ||
    `${holder}_`.replace(/[_.-]/g, ' ').startsWith(`${nameOf(pod).replace(/[.-]/g, ' ')} `);
  return isHolder && now - (parseTime(spec?.renewTime) ?? 0) < LEASE_HELD_FOR;
}

/** A bundle may have the logs of a workload, and not its pods. */
function podsInBundle(workload: Workload, saved: readonly LogName[]): Pod[] {
  const { namespace, name = '' } = workload.metadata;
  const suffix = POD_SUFFIXES[workload.kind ?? ''] ?? /^-\w{5}$/;
  const own = saved.filter(
    (log) => log.namespace === namespace && log.pod.startsWith(name) && suffix.test(log.pod.slice(name.length)),
  );
  return podsOf(own, workload.spec?.template?.spec?.containers);
}

/** `usual` stands in for the containers of a pod whose log does not name its own. */
function podsOf(saved: readonly LogName[], usual?: NonNullable<Pod['spec']>['containers']): Pod[] {
  return [...groupBy(saved, ({ namespace, pod }) => `${namespace}/${pod}`).values()].map((logs) => {
    const [{ namespace, pod: name } = { namespace: '', pod: '' }] = logs;
    const named = [...new Set(logs.map(({ container }) => container))].filter(Boolean).map((each) => ({ name: each }));
    return { kind: 'Pod', metadata: { namespace, name }, spec: { containers: named.length > 0 ? named : usual } };
  });
}

async function among(pods: readonly Pod[], question: LogQuestion, view: ClusterView): Promise<Candidates> {
  const rank = (pod: Pod): number => Number(isFinished(pod)) * 2 + Number(!isPodReady(pod));
  const ranked = pods.toSorted((a, b) => rank(a) - rank(b));
  // A failed list of Leases costs nothing: every pod is then read.
  const namespace = pods[0]?.metadata.namespace;
  const leases = pods.length > 1 ? itemsIn(await view.list('Lease', { namespace })) : [];
  const leaders = ranked.filter((pod) => leases.some((lease) => holds(pod, lease, view.now())));
  const first = leaders.length > 0 ? leaders : ranked;
  const logsOf = (some: readonly Pod[]): ContainerLogs[] =>
    some.slice(0, MAX_PODS).flatMap((pod) => containersOf(pod, question));
  const standbys = logsOf(ranked.filter((pod) => !first.includes(pod)));
  return { first: logsOf(first), standbys, complete: first.length <= MAX_PODS, unread: [] };
}

async function ofWorkload(
  workload: Workload,
  question: LogQuestion,
  view: ClusterView,
  saved: readonly LogName[],
): Promise<Candidates> {
  const list = await podsOfWorkload(workload.kind ?? '', workload, view);
  const pods = itemsIn(list);
  const candidates = await among(pods.length > 0 ? pods : podsInBundle(workload, saved), question, view);
  if (list.state !== 'unknown' || !hasFailed(list)) return candidates;
  const { namespace = '', name } = workload.metadata;
  return { ...candidates, complete: false, unread: [{ namespace, pod: `${name}-*`, reason: list.reason }] };
}

export async function candidatesFor(
  question: LogQuestion,
  view: ClusterView,
  saved: readonly LogName[] = [],
): Promise<Candidates> {
  const pods = question.writers.length > 0 ? question.writers.filter((writer) => isKind(writer, 'Pod')) : podsOf(saved);
  const workloads = question.writers.filter((writer) => writer.kind !== 'Pod') as Workload[];
  const all = await Promise.all([
    among(pods, question, view),
    ...workloads.slice(0, MAX_WRITERS).map((workload) => ofWorkload(workload, question, view, saved)),
  ]);
  return {
    first: all.flatMap(({ first }) => first),
    standbys: all.flatMap(({ standbys }) => standbys),
    complete: workloads.length <= MAX_WRITERS && all.every(({ complete }) => complete),
    unread: all.flatMap(({ unread }) => unread),
  };
}
