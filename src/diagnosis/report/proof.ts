// When a node's report shows that a pod has stopped for good. docs/safety.md gives the reasons.
import { bareId, type Sighting } from '../../evidence/nodes/node-report.ts';
import type { Pod } from '../../kube/kinds.ts';
import { isAlive } from '../../kube/nodes/node-report.ts';
import { containersOf, statusesOf } from '../../kube/pods/pod.ts';
import { latest, MINUTE, parseTime, SECOND } from '../../util/time.ts';
import type { Situation } from '../pods/situation.ts';
import { isSilent } from './storage.ts';

/** The API's times are rounded down to a second. */
const ROUNDING = 2 * SECOND;
/** A report that was collected by hand may be a little later than the dump beside it. */
const MAX_AHEAD = MINUTE;

/** With one of these, a process can leave its cgroup, or have another started outside it. */
const ESCAPES = /^(CAP_)?(ALL|SYS_ADMIN|SYS_MODULE|SYS_PTRACE|SYS_RAWIO|DAC_READ_SEARCH|BPF)$/i;
const HOST_CONTROLS = /^\/*(\.|var)?\/*$|^\/+(var\/+)?(sys|proc|run|dev|etc)(\/|$)|\.sock$|\.\./;

/** Every cgroup of the pod was read, and none holds a process of its own. */
export function showsNothingRunning(sighting: Sighting | undefined): sighting is Sighting {
  const pod = sighting?.pod;
  return pod?.complete === true && !isAlive(pod) && (pod.containers ?? []).every((one) => one.populated !== undefined);
}

/** Why a process of the pod could be somewhere other than in its cgroup. */
function couldEscape({ spec }: Pod): string | undefined {
  // The API server gives every pod a securityContext, so a pod with none is from a file that left them all out.
  if (!spec?.securityContext) return 'the file does not say whether the pod is privileged';
  if (spec.runtimeClassName) return `RuntimeClass ${spec.runtimeClassName} may keep its processes elsewhere`;
  const privileged = containersOf(spec).find(
    ({ securityContext: given }) => given?.privileged || given?.capabilities?.add?.some((name) => ESCAPES.test(name)),
  );
  if (privileged) return `container ${privileged.name} is privileged enough to leave its cgroup`;
  const paths = spec.volumes?.flatMap(({ hostPath }) => (hostPath ? [hostPath.path ?? ''] : []));
  const path = paths?.find((one) => HOST_CONTROLS.test(one) && one !== '/etc/localtime');
  return path === undefined ? undefined : `through the host's ${path} it could start a process outside its cgroup`;
}

/** A runtime that hangs may yet carry out a start that it was asked for. */
function couldStart(pod: Pod): string | undefined {
  const statuses = statusesOf(pod);
  if (!pod.spec?.containers?.length || pod.malformed) return 'its containers cannot be read';
  const open = containersOf(pod.spec).find(({ name }) => {
    const state = statuses.find((status) => status.name === name)?.state;
    return !(state?.running || state?.terminated) || state.waiting;
  });
  return open && `container ${open.name} may be about to start`;
}

/** Between two restarts a cgroup is empty too, so the report must be later than all that the pod's status tells of. */
function isBehind({ pod, deletion }: Situation, { collectedAt, pod: seen }: Sighting): boolean {
  const starts = statusesOf(pod).map(({ state }) => parseTime((state?.running ?? state?.terminated)?.startedAt));
  if (seen?.resourceVersion !== undefined && seen.resourceVersion !== pod.metadata.resourceVersion) return true;
  return collectedAt < (latest([deletion?.began, ...starts]) ?? Number.POSITIVE_INFINITY) + ROUNDING;
}

/** A runtime removes a container's cgroup with the container. If none is there at all, it may never have used them. */
function usesOtherCgroups({ pod }: Situation, { pod: seen }: Sighting): boolean {
  const running = statusesOf(pod).filter(({ state }) => state?.running);
  if (running.some(({ containerID }) => !bareId(containerID))) return true;
  return running.length > 0 && !seen?.containers?.some(({ id }) => id);
}

/** Why a report that shows nothing running is no proof, if it is not. What the kubelet has seen is judged in ../proof.ts. */
export function doubtAboutReport(situation: Situation, sighting: Sighting): string | undefined {
  const { report, status, collectedAt } = sighting;
  const bootId = situation.node?.object?.status?.nodeInfo?.bootID;
  if (report.malformed) return 'a field of the report has the wrong type';
  if (!bootId || bootId !== status.bootID) return "its boot ID could not be matched with the Node's";
  if (collectedAt > situation.now + MAX_AHEAD) return 'it is dated later than the rest of the evidence';
  if (isBehind(situation, sighting)) return "it is older than the pod's last change";
  if (usesOtherCgroups(situation, sighting)) return "no container's cgroup was found";
  if (sighting.pod?.mounts?.some(isSilent))
    return 'the node may still hold writes for an NFS server that is not answering';
  if (status.gaps?.some(({ code }) => code === 'mounts'))
    return "the node's mounts could not all be read, so it may still hold writes for an NFS server";
  return couldEscape(situation.pod) ?? couldStart(situation.pod);
}
