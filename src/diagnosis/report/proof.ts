// Whether a NodeReport proves that a pod has stopped for good. docs/safety.md gives the reasons.

import { bareId, type PodReport } from '../../evidence/nodes/node-report.ts';
import type { Pod } from '../../kube/kinds.ts';
import { isAlive, type ReportedMount } from '../../kube/nodes/node-report.ts';
import { containersOf, statusesOf } from '../../kube/pods/pod.ts';
import { latest, MINUTE, parseTime, SECOND } from '../../util/time.ts';
import type { Situation } from '../pods/situation.ts';

/** The API's times are rounded down to a second. */
const ROUNDING = 2 * SECOND;
/** A report that was collected by hand may be a little later than the dump beside it. */
const MAX_AHEAD = MINUTE;

/** With one of these, a process can leave its cgroup, or have another started outside it. */
const ESCAPES = /^(CAP_)?(ALL|SYS_ADMIN|SYS_MODULE|SYS_PTRACE|SYS_RAWIO|DAC_READ_SEARCH|BPF)$/i;
const HOST_CONTROLS = /^\/*(\.|var)?\/*$|^\/+(var\/+)?(sys|proc|run|dev|etc)(\/|$)|\.sock$|\.\./;

export interface ReportDoubt {
  readonly code:
    | 'malformed'
    | 'boot-id'
    | 'ahead'
    | 'behind'
    | 'no-cgroup'
    | 'nfs-writes'
    | 'mounts-unread'
    | 'no-security-context'
    | 'runtime-class'
    | 'privileged'
    | 'host-path'
    | 'containers-unread'
    | 'may-start';
  /** Of the RuntimeClass, container or path. */
  readonly name?: string;
}

export function isUnanswered({ connection }: ReportedMount): boolean {
  return connection === 'none' || connection === 'unanswered';
}

/** Every cgroup of the pod was read, and none has a process in it. */
export function showsNothingRunning(seen: PodReport | undefined): seen is PodReport {
  const pod = seen?.pod;
  return pod?.complete === true && !isAlive(pod) && (pod.containers ?? []).every((one) => one.populated !== undefined);
}

/** Why a process of the pod could be somewhere other than in its cgroup. */
function couldEscape({ spec }: Pod): ReportDoubt | undefined {
  // The API server gives every pod a securityContext, so a pod with none is from a file that left them all out.
  if (!spec?.securityContext) return { code: 'no-security-context' };
  if (spec.runtimeClassName) return { code: 'runtime-class', name: spec.runtimeClassName };
  const privileged = containersOf(spec).find(
    ({ securityContext: given }) => given?.privileged || given?.capabilities?.add?.some((name) => ESCAPES.test(name)),
  );
  if (privileged) return { code: 'privileged', name: privileged.name };
  const paths = spec.volumes?.flatMap(({ hostPath }) => (hostPath ? [hostPath.path ?? ''] : []));
  const path = paths?.find((one) => HOST_CONTROLS.test(one) && one !== '/etc/localtime');
  return path === undefined ? undefined : { code: 'host-path', name: path };
}

/** A runtime that hangs may yet carry out a start that it was asked for. */
function couldStart(pod: Pod): ReportDoubt | undefined {
  const statuses = statusesOf(pod);
  if (!pod.spec?.containers?.length || pod.malformed) return { code: 'containers-unread' };
  const open = containersOf(pod.spec).find(({ name }) => {
    const state = statuses.find((status) => status.name === name)?.state;
    return !(state?.running || state?.terminated) || state.waiting;
  });
  return open && { code: 'may-start', name: open.name };
}

/** A cgroup is also empty between restarts, so the report must be later than every start in the pod's status. */
function isBehind({ pod, deletion }: Situation, { collectedAt, pod: reported }: PodReport): boolean {
  const starts = statusesOf(pod).map(({ state }) => parseTime((state?.running ?? state?.terminated)?.startedAt));
  if (reported?.resourceVersion !== undefined && reported.resourceVersion !== pod.metadata.resourceVersion) return true;
  return collectedAt < (latest([deletion?.began, ...starts]) ?? Number.POSITIVE_INFINITY) + ROUNDING;
}

/** A runtime removes a container's cgroup with the container. If none is there at all, it may never have used them. */
function usesOtherCgroups({ pod }: Situation, { pod: reported }: PodReport): boolean {
  const running = statusesOf(pod).filter(({ state }) => state?.running);
  if (running.some(({ containerID }) => !bareId(containerID))) return true;
  return running.length > 0 && !reported?.containers?.some(({ id }) => id);
}

/** Why a report that shows nothing running is still no proof. `pods/proof.ts` checks what the kubelet has seen. */
export function reportDoubtOf(situation: Situation, seen: PodReport): ReportDoubt | undefined {
  const { report, status, collectedAt } = seen;
  const bootId = situation.node?.object?.status?.nodeInfo?.bootID;
  if (report.malformed) return { code: 'malformed' };
  if (!bootId || bootId !== status.bootID) return { code: 'boot-id' };
  if (collectedAt > situation.now + MAX_AHEAD) return { code: 'ahead' };
  if (isBehind(situation, seen)) return { code: 'behind' };
  if (usesOtherCgroups(situation, seen)) return { code: 'no-cgroup' };
  if (seen.pod?.mounts?.some(isUnanswered)) return { code: 'nfs-writes' };
  if (status.gaps?.some(({ code }) => code === 'mounts')) return { code: 'mounts-unread' };
  return couldEscape(situation.pod) ?? couldStart(situation.pod);
}
