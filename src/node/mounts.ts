import type { ReportedMount, ReportStatus } from '../kube/nodes/node-report.ts';
import { indexBy } from '../util/collections.ts';
import { type Host, label } from './host.ts';
import { type NfsConnection, nfsConnections } from './nfs.ts';

/** One line of a mountinfo file. */
export interface Mount {
  readonly id: string;
  readonly device: string;
  /** The folder of the filesystem that is mounted. */
  readonly root: string;
  readonly path: string;
  /** Propagation, such as `shared:17` and `master:17`. */
  readonly peers: readonly string[];
  readonly type: string;
  readonly source: string;
  readonly options: string;
}

const POD_VOLUME = /\/pods\/([0-9a-f-]{32,36})\/(?:volumes|volume-subpaths|volumeDevices)\//;
/** The kubelet gives these files to each of a pod's containers, and to nothing else. */
const CONTAINER_FILE = /\/pods\/([0-9a-f-]{32,36})\/(?:etc-hosts|containers\/)/;
/** containerd, CRI-O and Docker each mount a /dev/shm for a sandbox, and none for the containers that join it. */
const SANDBOX_SHM = /\/(?:sandboxes\/([0-9a-f]{64})|([0-9a-f]{64})\/(?:userdata|mounts))\/shm$/;
const NO_STORAGE = /^(proc|sysfs|tmpfs|ramfs|devtmpfs|devpts|mqueue|cgroup2?|nsfs|overlay|hugetlbfs)$/;

function decode(field = ''): string {
  return field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}

export function parseMounts(text: string): Mount[] {
  return text.split('\n').flatMap((line) => {
    const fields = line.split(' ');
    const dash = fields.indexOf('-', 6);
    if (dash < 0) return [];
    const [id = '', , device = '', root, path] = fields;
    const [type = '', source, options = ''] = fields.slice(dash + 1);
    const peers = fields.slice(6, dash);
    return [{ id, device, root: decode(root), path: decode(path), peers, type, source: decode(source), options }];
  });
}

export function isStorage({ type }: Mount): boolean {
  return !NO_STORAGE.test(type);
}

export function volumesAmong(mounts: readonly Mount[]): Mount[] {
  const isKubelets = ({ path, root }: Mount): boolean =>
    CONTAINER_FILE.test(root) || /^\/(etc\/(hostname|resolv\.conf))?$/.test(path);
  return mounts.filter((mount) => isStorage(mount) && !isKubelets(mount));
}

export function podOfMounts(mounts: readonly Mount[]): string | undefined {
  return mounts.map(({ root }) => CONTAINER_FILE.exec(root)?.[1]).find(Boolean);
}

const pathsOfPods = (mounts: readonly Mount[]): string[] =>
  mounts.map(({ path }) => path).filter((path) => POD_VOLUME.test(path) || SANDBOX_SHM.test(path));

interface MountTable {
  readonly mounts: readonly Mount[];
  /** Set where they are not PID 1's. */
  readonly namespace?: ReportStatus['mountNamespace'];
}

/**
 * With KUBENSMNT, the kubelet and the runtime share a mount namespace whose mounts PID 1 does not see. `daemons` are
 * their PIDs.
 */
function readMountTable(host: Host, daemons: readonly number[]): MountTable {
  const ofInit = parseMounts(host.text('proc/1/mountinfo') ?? '');
  if (ofInit.length === 0) host.gap('mounts', "the host's mounts, in /proc/1/mountinfo, could not be read");
  const kubens = ofInit.some(({ path, type }) => type === 'nsfs' && path.endsWith('/kubens/mnt'));
  const visible = new Set(pathsOfPods(ofInit));
  let anyRead = false;
  for (const pid of daemons) {
    const mounts = parseMounts(host.text(`proc/${pid}/mountinfo`) ?? '');
    if (host.failure && host.failure !== 'gone') host.gap('mounts', `/proc/${pid}/mountinfo could not be read`);
    anyRead ||= mounts.length > 0;
    const isElsewhere = mounts[0]?.id !== ofInit[0]?.id;
    if (isElsewhere && pathsOfPods(mounts).some((path) => !visible.has(path)))
      return { mounts, namespace: { pid, kubens } };
  }
  if (kubens && !anyRead)
    host.gap('mounts', "the pods' mounts are in the kubens mount namespace, and no kubelet or runtime shows them");
  return { mounts: ofInit };
}

/** The host's mounts, as the kubelet sees them. The kubelet's folder is never touched. */
export class HostMounts {
  readonly sandboxes: Set<string | undefined>;
  /** By the pod's UID. */
  readonly volumes: Map<string, Mount[]>;
  readonly namespace: MountTable['namespace'];
  readonly #host: Host;
  readonly #ids: Set<string>;
  readonly #byDevice: Map<string, Mount[]>;
  readonly #connectionFor: NfsConnection;

  constructor(host: Host, daemons: readonly number[] = [], podPids: () => readonly number[] = () => []) {
    this.#host = host;
    this.#connectionFor = nfsConnections(host, podPids);
    const { mounts, namespace } = readMountTable(host, daemons);
    this.namespace = namespace;
    this.#ids = new Set(mounts.map(({ id }) => id));
    this.#byDevice = indexBy(mounts, ({ device }) => [device]);
    this.sandboxes = new Set(mounts.flatMap(({ path }) => SANDBOX_SHM.exec(path)?.slice(1) ?? []));
    this.volumes = indexBy(mounts, ({ path }) => POD_VOLUME.exec(path)?.slice(1) ?? []);
  }

  /** A task's mounts, unless they are the host's. A mount's ID is unique on the machine, so the first line tells. */
  foreignMountsOf(task: string): Mount[] | undefined {
    const id = this.#host.firstLine(`${task}/mountinfo`)?.split(' ', 1)[0];
    return !id || this.#ids.has(id) ? undefined : parseMounts(this.#host.text(`${task}/mountinfo`) ?? '');
  }

  describe(mount: Mount): ReportedMount {
    const { path, type, source, device, options } = mount;
    const hostPath = this.#byDevice.get(device)?.[0]?.path;
    const isFuse = /^fuse(\.|$)/.test(type);
    const waiting = isFuse && this.#host.firstLine(`sys/fs/fuse/connections/${Number(device.split(':')[1])}/waiting`);
    return {
      path: label(path),
      type: label(type, 40),
      // A FUSE daemon chooses its own source, and some put a connection string with keys there.
      source: isFuse || !isStorage(mount) ? undefined : label(source),
      device: label(device, 20),
      hostPath: hostPath && hostPath !== path ? label(hostPath) : undefined,
      connection: /^nfs4?$/.test(type) ? this.#connectionFor(options) : undefined,
      waiting: (waiting && Number(waiting)) || undefined,
    };
  }
}
