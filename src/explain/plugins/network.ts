// The repair for a network teardown that fails, once the plugin's pod is known.

import type { RootError } from '../../diagnosis/errors.ts';
import { networkFaultIn } from '../../diagnosis/plugins.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import { nameOf, type Pod } from '../../kube/kinds.ts';
import type { CauseExplanation } from '../causes/index.ts';
import { errorSteps } from '../errors.ts';
import { type Step, step } from '../explanation.ts';
import { describePlugin, explainPluginDown, restartPluginStep } from './plugin.ts';

function runningPluginSteps(plugin: PluginFacts, pod: Pod, error: RootError): Step[] {
  const restart = (text: string): Step => restartPluginStep(plugin, pod, text);
  const name = nameOf(pod);
  const fault = networkFaultIn(error.text);
  if (fault === 'credentials')
    return [
      restart(
        `The credentials in the plugin's kubeconfig on the node have expired. Restart ${name}, which writes new ones`,
      ),
      step(
        'repair',
        "They will expire again. Turn on the plugin's refresh of its token, or upgrade to a release that has one.",
      ),
    ];
  if (fault)
    return [
      restart(
        `Restart ${name}, which installs the plugin's ` +
          `${fault === 'binary' ? 'binaries' : 'config file'} on the node again`,
      ),
    ];
  const byClass = ['forbidden', 'unreachable', 'missing-dependency', 'denied'].includes(error.class);
  const upgrade = step(
    'repair',
    `Upgrade ${describePlugin(plugin)} to a release that fixes the error above, or roll back its last change.`,
  );
  return [
    ...(byClass ? errorSteps(error, describePlugin(plugin)) : [upgrade]),
    restart(`If its state is only stale, restart ${name}`),
  ];
}

/** `given` is what the Event alone shows. Its last steps are for a plugin that was uninstalled. */
export function explainTeardown(
  given: CauseExplanation,
  plugin: PluginFacts,
  error: RootError | undefined,
): CauseExplanation {
  const down = explainPluginDown(plugin);
  if (down) {
    const rest = plugin.noneFound ? given.steps.slice(1) : [];
    return {
      ...given,
      summary: `${given.summary} ${down.summary}`,
      evidence: [...given.evidence, ...(down.evidence ?? [])],
      steps: [...(down.steps ?? []), ...rest],
    };
  }
  if (!plugin.pod || !error) return given;
  const isLeftover = networkFaultIn(error.text) === 'binary';
  return {
    ...given,
    steps: [...runningPluginSteps(plugin, plugin.pod, error), ...(isLeftover ? given.steps.slice(1) : [])],
  };
}
