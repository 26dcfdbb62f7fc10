// Sharpens the words of a pod's cause with what its plugin, its storage or its provider shows.

import { leadingError, type RootError } from '../../diagnosis/errors.ts';
import { isFixable, restartSince } from '../../diagnosis/plugins.ts';
import type { PodBlocker } from '../../diagnosis/pods/blocker.ts';
import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import { awaitsCollector, isGuess, isUnmounting, teardownOf } from '../../diagnosis/pods/helpers.ts';
import { healthOf } from '../../evidence/controllers/runners.ts';
import { isForgottenVolume, isOpenUnmount, mountFaultIn } from '../../evidence/plugins/faults.ts';
import { isPluginDown } from '../../evidence/plugins/faulty.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import type { Helpers } from '../../evidence/pods/helpers.ts';
import { fullName, labelOfObject, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { problemsOfNode } from '../../kube/nodes/node.ts';
import { listNames, truncate } from '../../util/text.ts';
import { MINUTE } from '../../util/time.ts';
import { type CauseExplanation, explainCause } from '../causes/index.ts';
import { explainQuorum, explainSlowShutdown } from '../causes/within-grace.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, step } from '../explanation.ts';
import { evidenceAbout, quoteErrors, timeAgo } from '../phrases.ts';
import { explainStorageDown, explainUnmount, mountFixSteps, unmountSteps } from '../plugins/mounts.ts';
import { withNeighbours } from '../plugins/neighbours.ts';
import { explainTeardown, networkErrorSteps } from '../plugins/network.ts';
import { describePlugin, explainPluginDown, pluginLogStep, restartPluginStep } from '../plugins/plugin.ts';
import { abortFuse, checkProvider, listContainers, type Note, restartKubelet, unmountLeftovers } from './phrases.ts';

function explainProvider(given: CauseExplanation, { own, error }: PodBlocker, provider: Workload): CauseExplanation {
  const name = `${labelOfObject(provider)} in ${provider.metadata.namespace}`;
  const health = healthOf(provider, []);
  const log = kubectl(provider.metadata.namespace, 'logs', labelOfObject(provider), '--all-containers', '--tail=100');
  const byClass = error ? errorSteps(error, name) : [];
  const fix = step(
    'repair',
    error ? `Fix the error above in ${name}.` : `Fix or restart ${name}. Read its log`,
    error ? undefined : log,
  );
  return {
    ...given,
    summary: `Node ${own.situation.nodeName} is virtual, and its provider has not finished the deletion.`,
    evidence: [evidenceAbout(provider, `The provider is probably ${name}, which ${health.text}.`)],
    steps: byClass.length > 0 ? byClass : [!error && health.state === 'running' ? checkProvider(name) : undefined, fix],
    leaves: "the pod's instance running at the provider, where it may still cost money",
  };
}

/** A cause's first note is a fact. The others are guesses, as is all that is said of a silent kubelet. */
function stillTrue({ evidence }: CauseExplanation, { cause }: PodDecision): Note[] {
  return cause === 'kubelet-silent' ? [] : evidence.slice(0, 1);
}

/** A FUSE daemon that runs in the plugin's pod dies with it, and the kubelet then fails before it calls the driver. */
function withRestart(given: CauseExplanation, { situation }: PodDecision, plugin: Pod): CauseExplanation {
  const startedAt = restartSince(plugin, situation.pod);
  if (startedAt === undefined) return given;
  const note = `The driver's pod ${fullName(plugin)} restarted ${timeAgo(startedAt, situation.now)}, after this pod started.`;
  const fix =
    'If the volume is a FUSE mount, that restart killed its daemon. ' +
    'On the node, detach the dead mount with "umount -l".';
  return {
    ...given,
    evidence: [...given.evidence, evidenceAbout(plugin, note)],
    steps: given.steps.filter(Boolean).toSpliced(abortFuse(situation) ? 0 : 1, 0, step('repair', fix)),
  };
}

/** A kubelet that has reported the pod's end has not lost track of it, so an unmount is what remains. */
function afterReboot(
  given: CauseExplanation,
  { situation }: PodDecision,
  plugin: PluginFacts,
  pod: Pod,
): CauseExplanation {
  const read = pluginLogStep(
    pod,
    `Read the log of ${describePlugin(plugin)}. If its unmount fails on a file or a mount that the reboot removed, ` +
      'upgrade the driver',
  );
  if (!situation.finishedByKubelet) return { ...given, steps: [...given.steps, read] };
  return {
    ...given,
    summary: `${given.summary} Driver ${plugin.name} is probably failing to unmount a volume.`,
    steps: [read, ...given.steps],
  };
}

/** A driver logs a call when it begins, and logs nothing more if it hangs. Many log no success either. */
function withOpenCall(given: CauseExplanation, plugin: Pod, line: string): CauseExplanation {
  const fix =
    'On the node, run "timeout 5 stat" on the path in that log line. If that answers, the driver skips the unmount, ' +
    'so upgrade the driver. If it times out or fails, the node cannot reach the storage, so bring that back. ' +
    'Only if the storage is gone for good, run "umount -f -l" on the path. Unwritten data is lost.';
  return {
    ...given,
    summary:
      `The driver in pod ${fullName(plugin)} began to unmount a volume, and has logged no result. ` +
      'The unmount hangs, or the driver returns without doing it.',
    leaves: 'the volume mounted on the node, so a new pod may not start until the unmount ends',
    evidence: [evidenceAbout(plugin, `Its last line about the volume: ${truncate(line, 300)}`), ...given.evidence],
    steps: given.steps[0]?.code === 'repair' ? given.steps : [step('repair', fix), ...given.steps],
  };
}

/** A driver that does not know a volume reports success, and the kubelet then finds the path still mounted. */
function withLostRecord(given: CauseExplanation, own: PodDecision, plugin: Pod, line: string): CauseExplanation {
  return {
    ...given,
    summary: `The driver in pod ${fullName(plugin)} has no record of the pod's volume, so it probably does not unmount it.`,
    evidence: [evidenceAbout(plugin, `Its last line about the volume: ${truncate(line, 300)}`)],
    steps: [
      unmountLeftovers(own.situation, 'Then upgrade the driver. A restart does not bring its record back'),
      listContainers(own.situation),
    ],
  };
}

function withDriverDown(
  given: CauseExplanation,
  own: PodDecision,
  plugin: PluginFacts,
  down: Explanation,
): CauseExplanation {
  // A search that found nothing does not replace the other things to check.
  if (plugin.noneFound && own.cause !== 'plugin-missing') return given;
  const lead = isUnmounting(own)
    ? `The kubelet cannot unmount a volume without ${describePlugin(plugin)}.`
    : given.summary;
  const evidence = [...stillTrue(given, own), ...(down.evidence ?? [])];
  return { ...given, summary: `${lead} ${down.summary}`, evidence, steps: down.steps ?? [] };
}

/** The kubelet retries a failed unmount at least every two minutes. */
const NO_LONGER_RETRIED = 20 * MINUTE;

function withStalledKubelet(given: CauseExplanation, { situation }: PodDecision, error: RootError): CauseExplanation {
  const { at = situation.now } = error;
  const restart = situation.now - at > NO_LONGER_RETRIED && restartKubelet(situation);
  if (!restart) return given;
  const text = `On ${situation.nodeName}, restart the kubelet, so that it tries again. Containers keep running. If the error comes back, go on`;
  return {
    ...given,
    summary: `${given.summary} That was ${timeAgo(at, situation.now)}, so the kubelet has probably stopped retrying.`,
    steps: [{ ...restart, text }, ...given.steps],
  };
}

function withDriverError(
  given: CauseExplanation,
  own: PodDecision,
  plugin: PluginFacts,
  error: RootError,
): CauseExplanation {
  const known = {
    ...given,
    evidence: stillTrue(given, own),
    leaves: given.leaves ?? 'whatever is still mounted on the node',
  };
  if (isUnmounting(own)) {
    const { summary, steps } = explainUnmount(plugin, error, own.situation.pod);
    // The driver's error is then its own, and the mount may be healthy.
    const byHand = mountFaultIn(error.text) ? undefined : unmountLeftovers(own.situation, 'That may free this pod now');
    return withStalledKubelet({ ...known, summary, steps: [...steps, byHand] }, own, error);
  }
  return { ...known, steps: [...(mountFixSteps(plugin, error) ?? given.steps.slice(0, 1)), ...given.steps.slice(1)] };
}

function explainDriver(
  given: CauseExplanation,
  { cause, own, error }: PodBlocker,
  plugin: PluginFacts,
  logged: RootError | undefined,
): CauseExplanation {
  const down = explainPluginDown(plugin, logged);
  const { pod } = plugin;
  if (down) return withDriverDown(given, own, plugin, down);
  if (!pod) return given;
  if (error && plugin.type === 'CSI' && cause !== 'plugin-missing') return withDriverError(given, own, plugin, error);
  if (error && plugin.type === 'CNI')
    return { ...given, steps: [...networkErrorSteps(plugin, error), ...given.steps.slice(1)] };
  const read = pluginLogStep(pod, `Read the log of ${describePlugin(plugin)}`);
  if (own.cause === 'node-rebooted') return afterReboot(given, own, plugin, pod);
  if (isUnmounting(own)) return withRestart({ ...given, steps: given.steps.toSpliced(-3, 0, read) }, own, pod);
  const restart = restartPluginStep(plugin, pod, `Restart ${nameOf(pod)}, so that it registers with the kubelet again`);
  return { ...given, steps: cause === 'plugin-missing' ? [restart, read] : [read, ...given.steps.slice(1)] };
}

/** The kubelet releases a pod's devices after its containers stop, and reports nothing until that has succeeded. */
function explainDevices(given: CauseExplanation, plugin: PluginFacts, error: RootError | undefined): CauseExplanation {
  const down = explainPluginDown(plugin, error);
  const steps = down?.steps ?? (error && unmountSteps(plugin, error));
  if (!steps) return given;
  return {
    ...given,
    summary:
      `The kubelet cannot finish until driver ${plugin.name} releases the pod's device. ` +
      `${down?.summary ?? 'That call fails.'}`,
    evidence: [...(down?.evidence ?? []), 'Until then, a container that has exited may still be reported as running.'],
    steps: plugin.noneFound ? [...steps, ...given.steps] : steps,
    leaves: 'the device prepared for this pod, while Kubernetes gives it to another',
  };
}

function sharpen(
  given: CauseExplanation,
  blocker: PodBlocker,
  { plugin, storagePods, provider, logged = [], lastMention = '' }: Helpers,
): CauseExplanation {
  const { cause, own, error, quorum } = blocker;
  if (provider) return explainProvider(given, blocker, provider);
  if (quorum) return explainQuorum(given, own.situation, quorum);
  if (storagePods) {
    const { summary, evidence = [], steps = [] } = explainStorageDown(storagePods, own.situation.nodeName);
    return { ...given, summary, evidence: [...evidence, ...given.evidence.slice(0, 1)], steps };
  }
  if (cause === 'within-grace') return explainSlowShutdown(given, error, blocker.peers, logged[0]?.message ?? '');
  if (!plugin) return given;
  const inLog = leadingError(logged);
  if (plugin.type === 'CNI' && teardownOf(own)) return explainTeardown(given, plugin, error, inLog);
  if (plugin.type === 'DRA' && cause !== 'plugin-missing') return explainDevices(given, plugin, inLog);
  const byDriver = explainDriver(given, blocker, plugin, inLog);
  if (!isUnmounting(own) || inLog || !plugin.pod || isPluginDown(plugin)) return byDriver;
  if (isForgottenVolume(lastMention)) return withLostRecord(byDriver, own, plugin.pod, lastMention);
  return isOpenUnmount(lastMention) ? withOpenCall(byDriver, plugin.pod, lastMention) : byDriver;
}

/** Where no kubelet will delete the pod, its only error is the pod garbage collector's. */
function withCollectorError(given: CauseExplanation, { own, error }: PodBlocker): CauseExplanation {
  if (!error || error.general || !awaitsCollector(own)) return given;
  const fixes = isFixable(error)
    ? errorSteps(error, 'kube-controller-manager')
    : [step('repair', 'Upgrade the control plane. Retries hit the same error, such as a duplicate key in the pod.')];
  return {
    ...given,
    summary: `${given.summary} The pod garbage collector fails to remove the pod.`,
    steps: [...fixes, ...given.steps],
  };
}

function withNodeProblems(given: CauseExplanation, own: PodDecision, helpers: Helpers): CauseExplanation {
  const { node, nodeName, nodeState, stuck } = own.situation;
  const problems = stuck && nodeState === 'up' && isGuess(own, helpers) ? problemsOfNode(node?.object) : [];
  if (problems.length === 0) return given;
  const fix = `Fix ${listNames(problems)} on ${nodeName}. The kubelet and the runtime need a healthy node to stop a pod.`;
  return { ...given, steps: given.steps.filter(Boolean).toSpliced(1, 0, step('repair', fix)) };
}

export function explainWithHelpers(blocker: PodBlocker, helpers: Helpers): CauseExplanation {
  const [{ own }, { neighbours }] = [blocker, helpers];
  const sharp = withNodeProblems(
    sharpen(withCollectorError(explainCause(own), blocker), blocker, helpers),
    own,
    helpers,
  );
  const explanation = neighbours ? withNeighbours(sharp, own.situation, neighbours, isGuess(own, helpers)) : sharp;
  return { ...explanation, evidence: [...explanation.evidence, ...quoteErrors(helpers.logged ?? [], 1)] };
}
