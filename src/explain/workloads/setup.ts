// A scheduled pod whose volume, sandbox or network cannot be set up.

import type { RootError } from '../../diagnosis/errors.ts';
import { networkFaultIn, type SandboxFault, sandboxFaultIn } from '../../evidence/plugins/faults.ts';
import type { Setup } from '../../evidence/workloads/setup.ts';
import type { Pod } from '../../kube/kinds.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { quoteErrors } from '../phrases.ts';
import { mountFixSteps } from '../plugins/mounts.ts';
import { leftoverConfigStep, networkErrorSteps } from '../plugins/network.ts';
import { describePlugin, explainPluginDown } from '../plugins/plugin.ts';
import { attachSteps } from '../storage/attach.ts';

const SANDBOX_FIXES: Readonly<Record<SandboxFault | 'unknown', string>> = {
  'name-held':
    'An earlier try timed out, and the runtime still holds its name. Look for a slow disk or a hung network plugin ' +
    'on the node. If the name stays held, restart the container runtime.',
  image: "Let the node pull the runtime's pause image, or correct that image in the runtime's config.",
  handler:
    "Install the pod's runtime handler on the node, or give its RuntimeClass a selector for the nodes that have it.",
  exhausted:
    'The node has run out of what the error names. Free it, or raise that limit. Look for leaked mounts and cgroups.',
  unknown: "Fix the error above on the node. The container runtime's log has more. If the runtime hangs, restart it.",
};

function describeFailure({ stage, plugin }: Setup, nodeName: string): string {
  if (stage === 'attach') return `A volume of the pod cannot be attached to ${nodeName}.`;
  if (stage === 'sandbox') return `The container runtime on ${nodeName} cannot create the pod's sandbox.`;
  if (stage === 'mount')
    return `${plugin ? `Driver ${plugin.name}` : 'The kubelet'} cannot mount a volume on ${nodeName}.`;
  return `The pod gets no network from ${describePlugin(plugin ?? { type: 'CNI', name: undefined })} on ${nodeName}.`;
}

function stepsFor({ stage, plugin }: Setup, nodeName: string, error: RootError): Step[] {
  if (stage === 'attach') return attachSteps(error, nodeName, plugin);
  if (stage === 'network' && plugin) return networkErrorSteps(plugin, error);
  if (stage !== 'mount') return [step('repair', SANDBOX_FIXES[sandboxFaultIn(error.text) ?? 'unknown'])];
  return (
    mountFixSteps(plugin, error) ?? [step('repair', "Fix the error above, in the volume's settings or at the storage.")]
  );
}

/** A search that found no plugin is no proof, unless the error too says that the plugin is not there. */
function showsAbsence({ stage, event }: Setup, error: RootError | undefined): boolean {
  if (stage !== 'network') return /registered CSI drivers|csi\.sock|CSINode/.test(event?.message ?? '');
  const fault = networkFaultIn(event?.message ?? '');
  return fault === 'binary' || fault === 'config' || fault === 'credentials' || error?.class === 'unreachable';
}

export function explainSetup(setup: Setup, { spec }: Pod, error: RootError | undefined): Explanation {
  const [{ stage, event, plugin, logged = [] }, nodeName = ''] = [setup, spec?.nodeName];
  const summary = describeFailure(setup, nodeName);
  const evidence = quoteErrors([event ?? [], logged].flat(), 2);
  const isTrusted = plugin && (!plugin.noneFound || showsAbsence(setup, error));
  const down = isTrusted ? explainPluginDown(plugin, logged.length > 0 ? error : undefined) : undefined;
  if (!down) return { summary, evidence, steps: error ? stepsFor(setup, nodeName, error) : [] };
  const leftover = stage === 'network' && plugin?.noneFound && !plugin.successor ? [leftoverConfigStep(nodeName)] : [];
  return {
    summary: `${summary} ${down.summary}`,
    evidence: [...evidence, ...(down.evidence ?? [])],
    steps: [...(down.steps ?? []), ...leftover],
  };
}
