// The repair for a pod network that cannot be set up or torn down.

import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable } from '../../diagnosis/plugins.ts';
import { delegateIn, type NetworkFault, networkFaultIn } from '../../evidence/plugins/faults.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import { nameOf } from '../../kube/kinds.ts';
import type { CauseExplanation } from '../causes/index.ts';
import { errorSteps } from '../errors.ts';
import { type Step, step } from '../explanation.ts';
import { listPodsCommand } from '../phrases.ts';
import { describePlugin, explainPluginDown, restartPluginStep } from './plugin.ts';

const NETWORK_FIXES: Partial<Record<NetworkFault, string>> = {
  definition: 'Create the NetworkAttachmentDefinition that the error names again, at least until its pods are gone.',
  'no-address':
    "The node or its subnet has no free pod address. Compare the plugin's allocations with the pods that exist, " +
    'and release only those of pods that are gone. If none has leaked, add addresses or nodes.',
  'address-held':
    'Another pod still has the address. Let that pod finish its deletion. ' +
    "If it is gone, and no longer runs, release its allocation in the plugin's records.",
  bridge:
    "The node's bridge still has the address of an earlier pod CIDR. " +
    'Drain the node and reboot it, so that the plugin creates the bridge again.',
  'standard-binary':
    'Install the standard CNI plugins (containernetworking/plugins) on the node, in the folder that the error names. ' +
    'If they are in another folder, point the runtime at that one.',
  kind:
    "Install the plugin's CRDs again, at the version that it expects. " +
    'If the plugin was uninstalled on purpose, move its leftover file out of the CNI config folder on the node.',
  version:
    "The node's CNI binaries do not support the cniVersion in its CNI config. " +
    'Upgrade the CNI plugins on the node, or set cniVersion to a version that the error lists.',
  'packet-filter':
    'Install the iptables command or load the kernel module that the error names on the node. If the node has only ' +
    'nftables, switch the plugin to that mode, or upgrade the CNI plugins.',
  'saved-state':
    "A file that the plugin saved is empty or damaged, as after a power cut. On the node, move this sandbox's file " +
    "out of /var/lib/cni or the plugin's own folder. Then upgrade the plugin: it should skip such a file.",
  lock:
    "The plugin waits for its own lock. On the node, end any of the plugin's processes that hangs. Only if none runs, " +
    'remove the lock file. Then upgrade the plugin, or start and stop fewer pods at once.',
  killed:
    'The plugin was killed, or died during the call. If its pod was OOMKilled, raise its memory limit. Otherwise it ' +
    'hangs until the runtime kills it, so restart its pod, and upgrade it.',
  'api-service':
    "The plugin cannot reach the API server's Service from the node. Get kube-proxy, or what replaces it, running " +
    "there, and check the node's firewall and proxy settings. If the plugin is left from an earlier install, " +
    'move its file out of the CNI config folder.',
};

/** A plugin's binary calls its agent on the same node. */
const LOCAL_CALL = /dial unix|dial tcp (127\.0\.0\.1|localhost|\[::1\])/;

export function leftoverConfigStep(nodeName: string): Step {
  return step(
    'repair',
    `Or, if another plugin has replaced it, move its leftover file out of the CNI config folder on ${nodeName}.`,
  );
}

/** A restart of Multus changes nothing for a plugin that it calls. */
function delegateSteps(delegate: string, error: RootError): Step[] {
  if (LOCAL_CALL.test(error.text))
    return [
      step('repair', `The agent of ${delegate} does not answer. Get its pod running on the node, or restart it.`),
    ];
  const upgrade =
    `Upgrade ${delegate} to a release that fixes the error above, or roll back its last change. ` +
    'The plugin that calls it only passes the error on.';
  return isFixable(error) ? errorSteps(error, delegate) : [step('repair', upgrade)];
}

/** For a setup or a teardown that fails although the plugin is not known to be down. */
export function networkErrorSteps(plugin: PluginFacts, error: RootError): Step[] {
  const { pod, nodeName } = plugin;
  const restart = (text: string): Step =>
    pod ? restartPluginStep(plugin, pod, text) : step('repair', `${text}. To find that pod`, listPodsCommand(nodeName));
  const name = pod ? nameOf(pod) : `the plugin's pod on ${nodeName}`;
  const fault = networkFaultIn(error.text);
  const fix = fault && NETWORK_FIXES[fault];
  if (fix) return [step('repair', fix)];
  const delegate = delegateIn(error.text);
  if (delegate && !fault) return delegateSteps(delegate, error);
  if (fault === 'credentials')
    return [
      restart(
        `The credentials in the plugin's kubeconfig on the node have expired. Restart ${name}, which writes new ones`,
      ),
      step(
        'repair',
        "They will expire again. Turn on the plugin's refresh of its token, or upgrade to a release that has one.",
      ),
      leftoverConfigStep(nodeName),
    ];
  if (fault === 'binary' || fault === 'config')
    return [
      restart(
        `Restart ${name}, which installs the plugin's ` +
          `${fault === 'binary' ? 'binaries' : 'config file'} on the node again`,
      ),
      step(
        'repair',
        'If the error stays, put what it names on the node yourself, in the folder that the runtime is set to use. ' +
          "If you no longer use that plugin, remove it from the node's CNI config.",
      ),
    ];
  if (LOCAL_CALL.test(error.text))
    return [restart(`The plugin's agent on the node does not answer. Restart ${name}`), leftoverConfigStep(nodeName)];
  const upgrade = step(
    'repair',
    `Upgrade ${describePlugin(plugin)} to a release that fixes the error above, or roll back its last change.`,
  );
  return [
    ...(isFixable(error) ? errorSteps(error, describePlugin(plugin)) : [upgrade]),
    restart(`Or restart ${name}, in case its saved data about this pod is out of date`),
  ];
}

/** The plugin's own pod needs the binary too, so it may never start to put that back. */
function unlistStep({ nodeName }: PluginFacts): Step {
  const text = `If its pod cannot start without the binary, take the plugin out of the CNI config on ${nodeName}.`;
  return step('repair', `${text} The pod adds it again.`);
}

/** `given` is what the Event alone shows. Its last steps are for a plugin that was uninstalled. */
export function explainTeardown(
  given: CauseExplanation,
  plugin: PluginFacts,
  error: RootError | undefined,
  logged?: RootError,
): CauseExplanation {
  const [down, fault] = [explainPluginDown(plugin, logged), error && networkFaultIn(error.text)];
  if (down) {
    const rest = plugin.noneFound && !plugin.successor ? given.steps.slice(1) : [];
    return {
      ...given,
      summary: `${given.summary} ${down.summary}`,
      evidence: [...given.evidence, ...(down.evidence ?? [])],
      steps: [...(down.steps ?? []), ...rest, ...(fault === 'binary' && !plugin.noneFound ? [unlistStep(plugin)] : [])],
    };
  }
  if (!error || !(plugin.pod || fault || delegateIn(error.text))) return given;
  const isLeftover = fault === 'binary';
  return {
    ...given,
    steps: [...networkErrorSteps(plugin, error), ...(isLeftover ? given.steps.slice(1) : [])],
  };
}
