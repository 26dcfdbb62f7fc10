// `why --inspect-node`: runs `inspect` in a pod of our own, and removes that pod.

import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { type Api, statusOf } from '../../cluster/client/api.ts';
import { pathOf } from '../../cluster/client/paths.ts';
import { readConfigurations } from '../../cluster/client/webhook-configurations.ts';
import type { Cause } from '../../diagnosis/types.ts';
import type { Diagnosis } from '../../explain/explanation.ts';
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
import { abortOnSignal } from '../../util/signals.ts';
import { listNames, plural } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';

const MAX_NODES = 5;
/** No pod could start on such a node. */
const NODE_IS_DOWN: readonly Cause[] = ['node-gone', 'node-fenced', 'node-unreachable'];
const HOST_FOLDERS = { cgroups: '/sys/fs/cgroup', 'pod-names': '/var/log/pods' };
/** The kubelet goes on trying, but no wait of ours would be long enough. */
const HOPELESS = /^(InvalidImageName|ErrImageNeverPull|ImagePullBackOff|CreateContainerConfigError)$/;

export interface InspectNodeFlags {
  readonly inspectNode?: boolean;
  readonly inspectImage?: string;
  readonly inspectNamespace: string;
  readonly inspectTimeout: number;
}

interface Inspection extends InspectNodeFlags {
  readonly api: Api;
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
  const [configuration] = await readConfigurations(api).catch(() => []);
  const service = configuration?.webhooks?.[0]?.clientConfig.service;
  const path = service && pathOf('Deployment', service.namespace, service.name);
  const deployment = path ? await api.send<Deployment>({ path }).catch(() => undefined) : undefined;
  const image = deployment?.spec.template.spec.containers[0]?.image;
  if (image) return image;
  throw new UserError(
    '--inspect-node found no installed graceguard to take the image from. Name one with --inspect-image.',
  );
}

async function terminationMessageAt(
  path: string,
  { api, inspectTimeout: timeout, signal }: Inspection,
): Promise<string> {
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

async function reportOf(
  node: string,
  uids: readonly string[],
  image: string,
  inspection: Inspection,
): Promise<NodeReport> {
  const { api, inspectNamespace: namespace, inspectTimeout, say } = inspection;
  say(`Inspecting ${node} from a pod in ${namespace} that is root on the node, with the image ${image}.`);
  const { pod, remove } = await createOwnPod(api, namespace, inspectorPod(node, uids, image, inspectTimeout));
  try {
    const path = pathOf('Pod', namespace, nameOf(pod));
    const short = fromTerminationMessage(await terminationMessageAt(path, inspection)) as ReportStatus;
    const whole = short.gaps?.some(({ code }) => code === 'size')
      ? await api.send<{ status?: ReportStatus }>({ path: `${path}/log` }).catch(() => undefined)
      : undefined;
    // The node's clock may be wrong. Nothing was read before the API server made the pod.
    const status = { ...(whole?.status ?? short), collectedAt: pod.metadata.creationTimestamp };
    return readObject('NodeReport', nodeReport(node, status));
  } finally {
    await remove().catch((error: unknown) => {
      const command = kubectl(namespace, 'delete', 'pod', nameOf(pod));
      if (statusOf(error) !== 404)
        say(`Pod ${fullName(pod)} could not be removed: ${messageOf(error)}. Run: ${command}`);
    });
  }
}

/** A view in which reports on the Terminating pods stand in for any agent's. A node that cannot be inspected gets a message. */
export async function inspectNodes(
  diagnoses: readonly Diagnosis[],
  view: ClusterView,
  options: Omit<Inspection, 'signal'>,
): Promise<ClusterView> {
  const { api, say } = options;
  const pods = diagnoses.flatMap(({ kind, node, uid, cause, stuckAt }) =>
    kind === 'Pod' && node && uid && stuckAt !== undefined && !NODE_IS_DOWN.includes(cause) ? { node, uid } : [],
  );
  const byNode = groupBy(pods, ({ node }) => node);
  if (byNode.size === 0) {
    say('nothing to inspect: none of these pods is Terminating on a node that is up.');
    return view;
  }
  if (byNode.size > MAX_NODES)
    throw new UserError(
      `--inspect-node takes at most ${MAX_NODES} nodes, and these pods are on ${byNode.size} ` +
        `(${listNames([...byNode.keys()])}). Name a pod or a node.`,
    );
  const reports = new Map<string, NodeReport>();
  const image = options.inspectImage ?? (await installedImage(api));
  const interruption = abortOnSignal();
  const inspection = { ...options, signal: interruption.signal };
  await pMap(byNode, async ([node, onIt]) => {
    try {
      const uids = onIt.map(({ uid }) => uid);
      reports.set(node, await reportOf(node, uids, image, inspection));
      say(`Inspected ${node} for ${plural(onIt.length, 'pod')}.`);
    } catch (error) {
      const inspect = offlineCommand('inspect', '--node', node, '-o', 'json');
      const instead = `run this on the node, and pass its output and a dump to why -f: ${inspect}`;
      say(`Could not inspect ${node}: ${messageOf(error)}. Instead, ${instead}`);
    }
  });
  if (interruption.signal.aborted) throw new UserError('interrupted.');
  interruption.abort();
  return around(view, async ({ type, name = '' }, ask) => {
    const report = type === 'NodeReport' && reports.get(name);
    return report ? found(report) : ask();
  });
}
