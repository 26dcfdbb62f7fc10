import { rootErrorOf } from '../../diagnosis/errors.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { reportedErrorIn } from '../../evidence/objects/reported-errors.ts';
import { csiDriversOf } from '../../evidence/storage/storage.ts';
import type { Occurrence } from '../../kube/event.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { listNames } from '../../util/text.ts';
import { step } from '../explanation.ts';
import { mountFixSteps } from '../plugins/mounts.ts';
import {
  listContainers,
  listNodePods,
  onNode,
  readKubeletLog,
  restartKubelet,
  upgradeKubelet,
} from '../pods/phrases.ts';
import type { CauseExplanation, Explainer } from './index.ts';

const FAILURES: Readonly<Record<string, string>> = {
  FailedMount: 'mounting a volume',
  FailedMapVolume: 'mapping a block volume',
  FailedAttachVolume: 'waiting for a volume',
  FailedPrepareDynamicResources: 'preparing its devices',
  FailedCreatePodSandBox: 'creating its sandbox',
};

const PLUGINS: Readonly<Record<string, string>> = {
  FailedPrepareDynamicResources: "the DRA driver (the ResourceClaim's status.allocation has its name)",
  FailedCreatePodSandBox: 'the network (CNI) plugin',
};

const PULL =
  'The pod goes when the pull ends. If that makes no progress, fix the connection to the registry, or restart the ' +
  "container runtime to cancel it. A pull may also wait behind another pod's, unless serializeImagePulls is false.";

/** The kubelet must undo a step that failed, with the same driver that failed it. */
function afterFailure(situation: Situation, failure: Occurrence): CauseExplanation {
  const { claims, pod, nodeName, now } = situation;
  const drivers = /Volume|Mount/.test(failure.reason) ? csiDriversOf(pod, claims) : [];
  const driver = drivers.length > 0 ? `the node plugin of ${listNames(drivers)}` : PLUGINS[failure.reason];
  // The kubelet mounts any other volume itself.
  const fixes = driver
    ? [listNodePods(situation, `Read the log of ${driver}, and fix or restart it. Find its pod on ${nodeName}`)]
    : [
        ...(mountFixSteps(undefined, rootErrorOf(reportedErrorIn(failure, now))) ?? []),
        upgradeKubelet(situation, 'The kubelet should give up the mount of a deleted pod'),
      ];
  return {
    summary:
      `The pod did not finish starting. ` +
      `The kubelet failed while ${FAILURES[failure.reason]}, and cannot undo that step.`,
    evidence: [failure],
    steps: [...fixes, readKubeletLog(situation, 'why the cleanup fails'), restartKubelet(situation)],
    leaves: "the pod's unfinished setup on the node",
  };
}

export const startupBlocked: Explainer<'startup-blocked'> = (situation, detail) => {
  if (detail.stage === 'failed') return afterFailure(situation, detail.failure);
  const isHook = detail.stage === 'hook';
  const work = {
    hook: `running the postStart hook of container ${detail.container}`,
    pull: 'pulling an image',
    unknown: 'starting the pod',
  }[detail.stage];
  const note = isHook ? ' A container runs during its hook, although its status says waiting.' : '';
  const stop = `crictl stop --timeout ${graceOf(situation.pod.spec)} CONTAINER_ID`;
  return {
    summary: `The kubelet is still ${work}. It does not stop the pod until that ends.`,
    evidence: [`The pod has not finished starting, and no Killing Event was seen since the delete.${note}`],
    steps: [
      detail.stage === 'pull' ? step('wait', PULL) : undefined,
      listContainers(situation),
      isHook
        ? onNode(situation, 'stop that container to end the hook', stop, 'repair')
        : readKubeletLog(situation, 'what it waits for. If it has nothing, restart the kubelet, and upgrade it'),
    ],
    leaves: 'the startup running, so a container may run without a pod',
  };
};
