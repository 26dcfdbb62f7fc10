// A node's plugin that is absent or failing, and how to get it to serve again.

import type { RootError } from '../../diagnosis/errors.ts';
import { type PluginState, pluginStateOf } from '../../diagnosis/plugins.ts';
import { healthOf } from '../../evidence/controllers/runners.ts';
import type { Plugin, PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import { fullName, isTerminating, labelOfObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { describeUndoing } from '../phrases.ts';
import { explainPlacement } from '../workloads/placement.ts';

export function describePlugin({ type, name }: Plugin): string {
  if (type === 'CNI') return `the network plugin${name ? ` (${name})` : ''}`;
  return type === 'operator' ? `${name}` : `the node plugin of ${name}`;
}

export function pluginLogStep(pod: Pod, text: string): Step {
  return step('inspect', text, kubectl(pod.metadata.namespace, 'logs', nameOf(pod), '--all-containers', '--tail=100'));
}

/** The restart of a storage plugin also stops any FUSE daemon that runs in it. */
export function restartPluginStep({ type }: Plugin, pod: Pod, text: string): Step {
  const cost = type === 'CSI' ? '. If it serves FUSE or NBD mounts, the other pods on the node lose theirs' : '';
  return deleteStep(`${text}${cost}`, [pod]);
}

/** For a plugin that may be running, but that the kubelet or the driver's controller does not know. */
export function registerSteps(plugin: PluginFacts): Step[] {
  const { pod, name, nodeName } = plugin;
  const why = `so that it registers ${nodeName} again`;
  return [
    pod
      ? restartPluginStep(plugin, pod, `Restart ${nameOf(pod)}, ${why}`)
      : step('repair', `Start or restart ${describePlugin(plugin)} on the node, ${why}.`),
    step(
      'inspect',
      `Check that ${name} is then listed with the ID of this machine. ` +
        "If not, read the plugin's log, and check that it uses the kubelet's real root folder",
      kubectl(undefined, 'get', 'csinode', nodeName, '-o', 'yaml'),
    ),
  ];
}

function explainNoPod(
  { daemonSet, rule, taint }: Extract<PluginState, { code: 'no-pod' }>,
  nodeName: string,
): Explanation {
  const name = `DaemonSet ${fullName(daemonSet)}`;
  const [namespace, label] = [daemonSet.metadata.namespace, labelOfObject(daemonSet)];
  const change = (text: string): Step[] => [
    step('repair', `${text}${describeUndoing(daemonSet)}`, kubectl(namespace, 'edit', label)),
  ];
  if (isTerminating(daemonSet))
    return {
      summary: `${name} is being deleted.`,
      steps: [step('repair', 'Install it again until the pods that need it are gone.')],
    };
  if (rule)
    return {
      summary: `${name} has no pod there: the node does not match its ${rule}.`,
      steps: change(`Give ${nodeName} its label back, or widen the selector of ${name}`),
    };
  if (taint)
    return {
      summary: `${name} has no pod there: it does not tolerate the taint ${taint}.`,
      steps: change(`Let ${name} tolerate ${taint}, or remove that taint`),
    };
  const describe = kubectl(namespace, 'describe', label);
  return { summary: `${name} has no pod there.`, steps: [step('repair', 'Fix what its Events report', describe)] };
}

/** Undefined if the plugin is running, or if that is not known. `error` is the one in its log. */
export function explainPluginDown(plugin: PluginFacts, error?: RootError): Explanation | undefined {
  const [state, who] = [pluginStateOf(plugin), describePlugin(plugin)];
  if (state.code === 'no-pod') return explainNoPod(state, plugin.nodeName);
  if (state.code === 'not-installed' && plugin.successor)
    return {
      summary:
        `No DaemonSet was found for ${who}, but the runtime still calls it. ` +
        `${nameOf(plugin.successor)} serves the node.`,
      steps: [
        step(
          'repair',
          `On ${plugin.nodeName}, move the leftover config of ${who} out of the CNI config folder, ` +
            "usually /etc/cni/net.d. It is a file, or an entry in the other plugin's list.",
        ),
        step('repair', `Or, if it is still needed, install ${who} again.`),
      ],
    };
  if (state.code === 'not-installed')
    return {
      summary: `No DaemonSet was found for ${who}, so it may have been uninstalled.`,
      steps: [step('repair', `Install ${who} again, at least until the pods that need it are gone.`)],
    };
  if (state.code === 'unscheduled') {
    const explanation = explainPlacement(state.placement, `Its pod ${fullName(state.pod)}`);
    if (state.placement.reasons[0] !== 'resources') return explanation;
    const text =
      `Make room on ${plugin.nodeName} for ${nameOf(state.pod)}. ` + `Evict a pod that does not need ${who} to stop.`;
    return { ...explanation, steps: [step('repair', text)] };
  }
  if (state.code !== 'failing') return undefined;
  const { pod } = state;
  const fix = `Get ${nameOf(pod)} running again`;
  const summary = `Its pod ${fullName(pod)} ${healthOf(pod, []).text}.`;
  if (
    statusesOf(pod).some(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.reason === 'OOMKilled')
  )
    return {
      summary,
      steps: [
        step('repair', `${fix}: raise the memory limit in its DaemonSet.`),
        pluginLogStep(pod, 'If it still fails, read why'),
      ],
    };
  return {
    summary,
    steps: error
      ? [
          ...errorSteps(error, nameOf(pod)),
          step('repair', `${fix}: fix the error above, or roll back its last change.`),
        ]
      : [{ ...pluginLogStep(pod, `${fix}. Read why it fails`), code: 'repair' }],
  };
}
