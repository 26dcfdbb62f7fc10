// The NodeReport: what one node's /proc and cgroups show of its pods. The CRD's schema is made from this shape.
import type { Infer } from '../../util/prune.ts';

export const REPORT_API_VERSION = 'graceguard.dev/v1alpha1';
export const REPORTS_PATH = `/apis/${REPORT_API_VERSION}/nodereports`;
/** The label on a report that has a ghost pod, so that the watchdog need not read every report. */
export const HAS_GHOSTS = { 'graceguard.dev/ghosts': 'true' };

/** `state` is the letter that `ps` shows. */
const TASK = { pid: 'number', name: 'string', state: 'string' } as const;

const MOUNT = {
  /** As the host sees it or, under a container or a process, as that container does. */
  path: 'string',
  type: 'string',
  source: 'string',
  device: 'string',
  /** Where the host has the same filesystem. */
  hostPath: 'string',
  /** NFS: `established`, `unanswered` or `none`. Missing where the node's sockets do not say. */
  connection: 'string',
  /** FUSE: requests that its daemon has not answered. */
  waiting: 'number',
  /** `by` is `cwd` or `file`. `podUID` is set for a process of another pod. */
  holders: [{ ...TASK, by: 'string', podUID: 'string' }],
} as const;

const PROCESS = {
  ...TASK,
  threads: 'number',
  secondsAfterBoot: 'number',
  /** SIGKILL is pending. */
  killed: 'boolean',
  /** The main thread has ended, and others have not. */
  leaderEnded: 'boolean',
  /** The runtime started it in a running container, as it does a hook, an exec probe or `kubectl exec`. */
  entered: 'boolean',
  /** A thread in uninterruptible sleep. `call` is `read` or `write`. */
  blocked: { tid: 'number', wchan: 'string', call: 'string', mount: MOUNT },
} as const;

const CONTAINER = {
  /** Missing for processes that are in the pod's cgroup but in no container's. */
  id: 'string',
  /** `sandbox` for a lone pause process, `monitor` for CRI-O's conmon. Neither is the pod's own code. */
  role: 'string',
  /** Missing where it could not be read. */
  populated: 'boolean',
  frozen: 'boolean',
  processCount: 'number',
  processes: [PROCESS],
  /** The parent of its processes, if that is stopped. */
  stoppedShim: TASK,
  /** What a blocked process may be waiting on, where the very mount is not known. */
  mounts: [MOUNT],
} as const;

const POD = {
  uid: 'string',
  namespace: 'string',
  name: 'string',
  /** The version of the pod that the agent had seen before it looked. */
  resourceVersion: 'string',
  /** The agent found no such pod in the API. */
  ghost: 'boolean',
  cgroup: 'string',
  /** Every cgroup of the pod was found and read, and no populated one is left out. */
  complete: 'boolean',
  containers: [CONTAINER],
  /** Processes outside the pod's cgroup that have the mounts of one of its containers. */
  strays: [PROCESS],
  /** Its volumes that are still mounted on the host. */
  mounts: [MOUNT],
} as const;

export const NODE_REPORT = {
  status: {
    /** `agent` reports only pods that are being deleted, and ghosts. `inspect` cannot tell, and reports all. */
    source: 'string',
    /** When collection began. */
    collectedAt: 'time',
    bootID: 'string',
    uptimeSeconds: 'number',
    cgroupVersion: 'number',
    /** What could not be seen. `code` is a `GapCode`. */
    gaps: [{ code: 'string', detail: 'string' }],
    /** The kubelet and the container runtime. */
    daemons: [TASK],
    kubeletMissing: 'boolean',
    /** Set where PID 1 does not see the pods' mounts. `pid` does, and `kubens` says that kubensenter joins it. */
    mountNamespace: { pid: 'number', kubens: 'boolean' },
    pods: [POD],
  },
} as const;

export type GapCode = 'cgroups' | 'processes' | 'mounts' | 'ptrace' | 'hung' | 'limit' | 'size';

export type ReportStatus = Infer<typeof NODE_REPORT.status>;
export type ReportedPod = Infer<typeof POD>;
export type ReportedContainer = Infer<typeof CONTAINER>;
export type ReportedProcess = Infer<typeof PROCESS>;
export type ReportedMount = Infer<typeof MOUNT>;
export type ReportedTask = Infer<typeof TASK>;

export function nodeReport(node: string, status: ReportStatus) {
  return { apiVersion: REPORT_API_VERSION, kind: 'NodeReport', metadata: { name: node }, status } as const;
}

export function isStopped({ state }: ReportedTask): boolean {
  return state === 'T' || state === 't';
}

export function liveContainers({ containers = [] }: ReportedPod): ReportedContainer[] {
  return containers.filter(({ populated, role }) => populated && role !== 'sandbox' && role !== 'monitor');
}

export function liveProcesses(pod: ReportedPod): ReportedProcess[] {
  return [...liveContainers(pod).flatMap(({ processes = [] }) => processes), ...(pod.strays ?? [])];
}

export function isAlive(pod: ReportedPod): boolean {
  return liveContainers(pod).length > 0 || Boolean(pod.strays?.length);
}

/** A static pod's UID is a hash of its manifest. It runs whether or not the API has a mirror of it. */
export function isStatic({ uid = '' }: ReportedPod): boolean {
  return !uid.includes('-');
}
