import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable } from '../../diagnosis/plugins.ts';
import {
  isLingering,
  isSlowShutdown,
  type QuorumProblem,
  type Shutdown,
  shutdownOf,
  unstartedSidecarOf,
} from '../../diagnosis/pods/shutdown.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { containersOf, runningContainers } from '../../kube/pods/pod.ts';
import { listNames } from '../../util/text.ts';
import { formatDuration, HOUR } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Step, step } from '../explanation.ts';
import { timeAgo } from '../phrases.ts';
import type { CauseExplanation, Explainer } from './index.ts';

function describeHook({ container, script, word = script }: Partial<Extract<Shutdown, { waitsFor: 'hook' }>>): string {
  return `the preStop hook of ${container}${word ? ` (${word})` : ''}`;
}

function describeWait(shutdown: Shutdown): string {
  switch (shutdown.waitsFor) {
    case 'cleanup':
      return 'the kubelet to clean up';
    case 'kubelet':
      return 'the kubelet';
    case 'hook':
      return `${describeHook(shutdown)}, or for that container to exit`;
    case 'sidecar':
      return `sidecar ${shutdown.container}, which is stopped last`;
    case 'container':
      return `container ${shutdown.container} to exit${shutdown.next ? `, and then for sidecar ${shutdown.next}` : ''}`;
  }
}

function shortenStep(pod: Pod, lead: string): Step {
  return deleteStep(
    `${lead}, shorten its grace period. Its containers are killed when that ends`,
    [pod],
    '--grace-period=30',
  );
}

/** A shorter grace period does not interrupt a running hook. Once the hook ends, the container gets SIGTERM. */
function endHookStep(pod: Pod, lead: string): Step | undefined {
  const shutdown = shutdownOf(pod);
  if (shutdown.waitsFor !== 'hook') return undefined;
  const { container, script } = shutdown;
  const word = script?.split('/').at(-1) ?? shutdown.word ?? '';
  const text = `${lead} the hook's process in container ${container}. The container then shuts down normally`;
  // A plain word such as "drain" could match the application too.
  if (!/[a-z][_.-][a-z]/.test(word)) return step('repair', `${text}.`);
  return step(
    'repair',
    text,
    kubectl(pod.metadata.namespace, 'exec', nameOf(pod), '-c', container, '--', 'pkill', '-f', word.replace(/^-+/, '')),
  );
}

function describeMaker({ metadata: { labels = {} } }: Pod): string {
  const manager = labels['app.kubernetes.io/managed-by'];
  return manager && !/^(helm|kustomize|kubectl)$/i.test(manager) ? manager : 'the chart or operator that defines it';
}

function checkHookStep(pod: Pod, hook: Extract<Shutdown, { waitsFor: 'hook' }>, left: number): Step {
  const { container, script, needsQuorum } = hook;
  if (needsQuorum)
    return step('inspect', 'Check that the other members have a quorum without this one. The hook ends when they do.');
  const text =
    `If the hook makes progress, wait: it has ${formatDuration(left)} left. It may instead wait for a peer, Service ` +
    'or server that is down or was deleted first. Bring that back, or let the time run out. ' +
    `For future pods, make the hook give up, or upgrade ${describeMaker(pod)}.`;
  if (!script) return step('inspect', text);
  const read = kubectl(pod.metadata.namespace, 'exec', nameOf(pod), '-c', container, '--', 'cat', script);
  return step('inspect', `${text} To read the script`, read);
}

const HANDLE_SIGTERM = 'A shell must trap the signal, or exec its program. If the image is not yours, upgrade it.';

function slowSteps(pod: Pod, shutdown: Shutdown, left: number): (Step | undefined)[] {
  if (shutdown.waitsFor === 'sidecar') {
    const wait =
      'You can simply wait: the application has exited, and Kubernetes stops the sidecar when the grace period ends. ' +
      `For future pods, make ${shutdown.container} exit on SIGTERM: lower its drain time, ` +
      'close the connections that it waits for, or upgrade it.';
    return [step('wait', wait), shortenStep(pod, 'Only if you can lose what the sidecar has not yet sent or written')];
  }
  if (shutdown.waitsFor === 'hook')
    return [
      checkHookStep(pod, shutdown, left),
      endHookStep(pod, 'If the hook can never finish, and you can lose what it has not handed over, end'),
    ];
  const check =
    'Check that the container is still finishing its work, and wait. One that ignores SIGTERM runs until the ' +
    `deadline, so lower terminationGracePeriodSeconds or fix its PID 1. ${HANDLE_SIGTERM}`;
  return [step('inspect', check)];
}

function lingeringStep(pod: Pod, left: number): Step {
  const running = runningContainers(pod);
  const hooked = containersOf(pod.spec).flatMap(({ name = '', lifecycle }) =>
    lifecycle?.preStop && running.includes(name) ? name : [],
  );
  const hook = hooked.length > 0 ? `shorten or correct the preStop hook of ${listNames(hooked)}, and ` : '';
  return step(
    'wait',
    `Waiting is safe: the kubelet stops what still runs in ${formatDuration(left)}. Unless it is finishing real work, ` +
      `fix this for future pods: ${hook}make PID 1 of ${listNames(running)} exit on SIGTERM. ${HANDLE_SIGTERM}`,
  );
}

function explainUnstarted({ pod, nodeName }: Situation, unstarted: string, ends: string): CauseExplanation {
  return {
    summary:
      `Sidecar ${unstarted} never started. The kubelet probably waits for it to exit, ` +
      'and so sends no SIGTERM to the sidecar before it.',
    evidence: [`The grace period ${ends}.`],
    steps: [
      step(
        'repair',
        'Wait: the pod goes when its grace period ends. ' +
          `For future pods, upgrade the kubelet on ${nodeName} to its latest patch release, or to 1.31 or later.`,
      ),
      shortenStep(pod, 'If you cannot wait'),
    ],
  };
}

export const withinGrace: Explainer<'within-grace'> = (situation, { deadline, began, overflowed }) => {
  const { pod, stuckAt, now } = situation;
  const [left, shutdown] = [deadline - now, shutdownOf(pod)];
  const ends = left > 0 ? `ends in ${formatDuration(left)}` : `ended ${timeAgo(deadline, now)}`;
  const unstarted = isSlowShutdown(situation) && unstartedSidecarOf(situation);
  if (unstarted) return explainUnstarted(situation, unstarted, ends);
  const wait =
    stuckAt === undefined
      ? 'Wait, or make its containers exit.'
      : `Wait. The pod counts as stuck in ${formatDuration(stuckAt - now)}.`;
  const isLong = Math.min(left, now - began) > HOUR;
  const isSidecar = shutdown.waitsFor === 'sidecar' && isSlowShutdown(situation);
  const isHook =
    shutdown.waitsFor === 'hook' && (shutdown.word ?? shutdown.script) !== undefined && isSlowShutdown(situation);
  const outlook = isSidecar ? ' It may drain for the whole grace period.' : '';
  return {
    summary: `The pod is waiting for ${describeWait(shutdown)}.${outlook}`,
    evidence: [!overflowed && `The grace period ${ends}.`],
    steps: [
      ...(isSidecar || isLong || isHook
        ? slowSteps(pod, shutdown, left)
        : [isLingering(situation) ? lingeringStep(pod, left) : step('wait', wait)]),
      isLong && !isSidecar ? shortenStep(pod, 'Or, if the pod can never finish') : undefined,
    ],
  };
};

const OPEN_CONNECTIONS = /\b[1-9]\d* (active|open|remaining) connections?|waiting for .{0,40}connections/i;
const CLOSE_CONNECTIONS =
  'It waits for connections that their clients keep open, such as a metrics scrape, a watch or a connection pool. ' +
  'Close them, or keep their port out of the proxy. In Istio, list it in the annotation ' +
  'traffic.sidecar.istio.io/excludeInboundPorts. That port then has no mTLS or authorization policy.';

/** `error` and `lastLine` are from the log of the container that still runs. `peers` is set for a hook that runs a script. */
export function explainSlowShutdown(
  given: CauseExplanation,
  error: RootError | undefined,
  peers: QuorumProblem | undefined,
  lastLine: string,
): CauseExplanation {
  const down = peers?.code === 'peers-down' && listNames(peers.down.map(nameOf));
  const isAlone = peers?.code === 'impossible' && peers.others === 0;
  return {
    ...given,
    evidence: [
      isAlone &&
        'No other member stays, so the whole application may be going. A script that needs a member or its Service can never finish.',
      ...given.evidence,
    ],
    steps: [
      ...(error && isFixable(error) ? errorSteps(error, 'the container') : []),
      OPEN_CONNECTIONS.test(lastLine) ? step('repair', CLOSE_CONNECTIONS) : undefined,
      down ? step('repair', `The script may wait for the other members. Get ${down} Ready again.`) : undefined,
      ...given.steps,
    ],
  };
}

/** For a preStop hook that waits until the other members have a quorum without this one. */
export function explainQuorum(given: CauseExplanation, { pod }: Situation, problem: QuorumProblem): CauseExplanation {
  const shutdown = shutdownOf(pod);
  const lead =
    `The pod is waiting for ${describeHook(shutdown.waitsFor === 'hook' ? shutdown : {})}. ` +
    'The hook needs a quorum';
  if (problem.code === 'peers-down') {
    const names = listNames(problem.down.map(nameOf));
    return {
      ...given,
      summary: `${lead}, and ${names} is down.`,
      steps: [
        step('repair', `Get ${names} Ready again. The hook then ends by itself.`),
        step('do-not', 'Do not end the hook or shorten the grace period while the quorum depends on this pod.'),
      ],
    };
  }
  return {
    ...given,
    summary: `${lead} that it can never get: the pod has ${problem.others === 0 ? 'no' : 'only one'} other member.`,
    steps: [
      endHookStep(pod, 'The service is down until the pod is back. When you can accept that, end'),
      shortenStep(pod, 'If the pod stays'),
      step(
        'repair',
        'Before the next restart, run three members, upgrade the application, or set the hook to skip its checks.',
      ),
    ],
    leaves: 'the container and its hook running',
  };
}
