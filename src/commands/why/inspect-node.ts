// `why --inspect-node`: runs `inspect` in a pod of our own, and removes that pod.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { type Api, statusOf } from '../../cluster/client/api.ts';
import { pathOf } from '../../cluster/client/paths.ts';
import { readConfigurations } from '../../cluster/client/webhook-configurations.ts';
import { createOwnPod } from '../../gate/own-pod.ts';
import { fullName, type NodeReport, nameOf, type Pod, readObject } from '../../kube/kinds.ts';
import { kubectl, offlineCommand } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { nodeReport, type ReportStatus } from '../../kube/nodes/node-report.ts';
import { around, type ClusterView, found } from '../../kube/view.ts';
import { fromTerminationMessage } from '../../node/fit.ts';
import { systemClock } from '../../util/clock.ts';
import { groupBy } from '../../util/collections.ts';
import { messageOf, UserError } from '../../util/errors.ts';
import { listNames, plural } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';

const MAX_NODES = 5;
const HOST_FOLDERS = { cgroups: '/sys/fs/cgroup', 'pod-names': '/var/log/pods' };
/** The kubelet goes on trying, but no wait of ours would be long enough. */
const HOPELESS = /^(InvalidImageName|ErrImageNeverPull|ImagePullBackOff|CreateContainerConfigError)$/;

export interface Inspection {
  readonly api: Api;
  /** Where the pod is made. It must allow the privileged Pod Security level. */
  readonly namespace: string;
  /** Undefined for the image of the graceguard that is installed. */
  readonly image: string | undefined;
  readonly timeout: number;
  /** Ends the wait. The pod is still removed. */
  readonly signal: AbortSignal;
  readonly say: (text: string) => void;
}

/** It has the privileges of the chart's agent with `agent.ptrace`, and no token. */
export function inspectorPod(node: string, uids: readonly string[], image: string, timeout: number) {
  const folders = Object.entries(HOST_FOLDERS);
  const container = {
    name: 'inspect',
    image,
    args: [
      'inspect',
      `--node=${node}`,
      '--output=json',
      '--timeout=30s',
      '--termination-log=/dev/termination-log',
      ...uids.map((uid) => `--pod=${uid}`),
    ],
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'], add: ['SYS_PTRACE', 'DAC_READ_SEARCH'] },
    },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: folders.map(([name, mountPath]) => ({ name, mountPath, readOnly: true })),
  };
  const spec = {
    nodeName: node,
    hostPID: true,
    hostNetwork: true,
    restartPolicy: 'Never',
    // With no grace period it goes at once, even from a node that can stop nothing.
    terminationGracePeriodSeconds: 0,
    activeDeadlineSeconds: Math.ceil(timeout / SECOND),
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    tolerations: [{ operator: 'Exists' }],
    securityContext: {
      runAsUser: 0,
      seccompProfile: { type: 'RuntimeDefault' },
      appArmorProfile: { type: 'Unconfined' },
    },
    containers: [container],
    volumes: folders.map(([name, path]) => ({ name, hostPath: { path } })),
  };
  const metadata = {
    generateName: 'graceguard-inspect-',
    labels: { 'app.kubernetes.io/name': 'graceguard-inspect' },
    annotations: { [ANNOTATIONS.allow]: 'grace-period-limits' },
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata, spec };
}

/** Only the Deployment behind the webhooks is trusted: anyone could label one of their own, and have it run as root. */
async function installedImage(api: Api): Promise<string> {
  type Deployment = { spec: { template: { spec: { containers: { image: string }[] } } } };
  const fromInstallation = async (): Promise<string | undefined> => {
    const [configuration] = await readConfigurations(api);
    const service = configuration?.webhooks?.[0]?.clientConfig.service;
    const deployment =
      service && (await api.send<Deployment>({ path: pathOf('Deployment', service.namespace, service.name) }));
    return deployment?.spec.template.spec.containers[0]?.image;
  };
  const image = await fromInstallation().catch(() => undefined);
  if (image) return image;
  throw new UserError(
    '--inspect-node found no installed graceguard to take the image from. Name one with --inspect-image.',
  );
}

async function terminationMessageOf(pod: Pod, { api, timeout, signal }: Inspection): Promise<string> {
  const path = pathOf('Pod', pod.metadata.namespace, nameOf(pod));
  for (const deadline = systemClock.monotonic() + timeout; ; await sleep(SECOND, undefined, { signal })) {
    const { status } = await api.send<Pod>({ path, signal });
    const { waiting, terminated } = status?.containerStatuses?.[0]?.state ?? {};
    const { message = '' } = (terminated ?? {}) as { message?: string };
    if (terminated?.exitCode === 0) return message;
    if (terminated || status?.phase === 'Failed')
      throw new Error(`its pod failed: ${message || status?.message || terminated?.reason}`);
    if (HOPELESS.test(waiting?.reason ?? '')) throw new Error(`its pod cannot start (${waiting?.reason})`);
    if (systemClock.monotonic() > deadline)
      throw new Error(
        `its pod had not finished after ${formatDuration(timeout)}. The kubelet or the runtime may be stopped`,
      );
  }
}

async function reportOf(pod: Pod, inspection: Inspection): Promise<NodeReport> {
  const { api } = inspection;
  const short = fromTerminationMessage(await terminationMessageOf(pod, inspection)) as ReportStatus;
  const path = `${pathOf('Pod', pod.metadata.namespace, nameOf(pod))}/log`;
  const whole = short.gaps?.some(({ code }) => code === 'size')
    ? await api.send<{ status?: ReportStatus }>({ path }).catch(() => undefined)
    : undefined;
  // The node's clock may be wrong. Nothing was read before the API server made the pod.
  const status = { ...(whole?.status ?? short), collectedAt: pod.metadata.creationTimestamp };
  return readObject('NodeReport', nodeReport(pod.spec?.nodeName ?? '', status));
}

async function inspectNode(
  node: string,
  uids: readonly string[],
  image: string,
  inspection: Inspection,
): Promise<NodeReport> {
  const { api, namespace, timeout, say } = inspection;
  say(`Inspecting ${node} from a pod in ${namespace} that is root on the node, with the image ${image}.`);
  const { pod, remove } = await createOwnPod(api, namespace, inspectorPod(node, uids, image, timeout));
  try {
    return await reportOf(pod, inspection);
  } finally {
    await remove().catch((error: unknown) => {
      const command = kubectl(namespace, 'delete', 'pod', nameOf(pod));
      if (statusOf(error) !== 404)
        say(`Pod ${fullName(pod)} could not be removed: ${messageOf(error)}. Run: ${command}`);
    });
  }
}

/** Reports on these pods, by node. A node that cannot be inspected gets a message, and is left out. */
export async function inspectNodes(
  pods: readonly { readonly node: string; readonly uid: string }[],
  inspection: Inspection,
): Promise<Map<string, NodeReport>> {
  const { api, say } = inspection;
  const byNode = groupBy(pods, ({ node }) => node);
  if (byNode.size > MAX_NODES)
    throw new UserError(
      `--inspect-node takes at most ${MAX_NODES} nodes, and these pods are on ${byNode.size} ` +
        `(${listNames([...byNode.keys()])}). Name a pod or a node.`,
    );
  const reports = new Map<string, NodeReport>();
  if (byNode.size === 0) return reports;
  const image = inspection.image ?? (await installedImage(api));
  await pMap(byNode, async ([node, onIt]) => {
    try {
      const uids = onIt.map(({ uid }) => uid);
      reports.set(node, await inspectNode(node, uids, image, inspection));
      say(`Inspected ${node} for ${plural(onIt.length, 'pod')}.`);
    } catch (error) {
      const inspect = offlineCommand('inspect', '--node', node, '-o', 'json');
      const instead = `run this on the node, and pass its output and a dump to why -f: ${inspect}`;
      say(`Could not inspect ${node}: ${messageOf(error)}. Instead, ${instead}`);
    }
  });
  return reports;
}

/** A view in which these reports stand in for any agent's. */
export function withReports(view: ClusterView, reports: ReadonlyMap<string, NodeReport>): ClusterView {
  return around(view, async ({ type, name = '' }, ask) => {
    const report = type === 'NodeReport' && reports.get(name);
    return report ? found(report) : ask();
  });
}
