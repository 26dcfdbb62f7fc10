// A storage driver that fails to mount or unmount a volume.

import type { RootError } from '../../diagnosis/errors.ts';
import { type MountFault, mountFaultIn } from '../../diagnosis/plugins.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import type { Placement } from '../../evidence/pods/placement.ts';
import { nameOf } from '../../kube/kinds.ts';
import { listNames, truncate } from '../../util/text.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { errorEvidence, evidenceAbout } from '../phrases.ts';
import { explainPlacement, uncordonStep } from '../workloads/placement.ts';
import { describePlugin, explainPluginDown, restartPluginStep } from './plugin.ts';

const MOUNT_FIXES: Readonly<Record<MountFault, string>> = {
  'dead-daemon':
    "The mount's FUSE daemon has died, as it does when the driver's pod restarts. " +
    'On the node, detach the dead mount that the error names with "umount -l". The kubelet then retries.',
  'dead-server':
    'Bring the storage behind the volume back. If it is gone for good, detach the mount that the error names ' +
    'with "umount -f -l" on the node. Unwritten data is lost.',
  'call-hangs':
    "An earlier call for this volume still hangs, and blocks every retry. Fix the node's connection to the storage.",
  busy: 'On the node, find the process or the other mount that still uses the path in the error, and stop it.',
  'not-empty':
    'On the node, check that the folder in the error is no longer a mount point. Only then move its files elsewhere.',
  'other-node':
    'Find the node that still has the volume open. Stop its use there, or power that node off and add the ' +
    'out-of-service taint. Do not break the lock while that node may still write.',
};

/** A driver retries by itself, so an error that no class explains and that stays is the driver's own bug. */
export function mountErrorSteps(plugin: PluginFacts, error: RootError): Step[] {
  const fault = mountFaultIn(error.text);
  const restart = plugin.pod && restartPluginStep(plugin, plugin.pod, 'If the error stays, restart the node plugin');
  if (fault) return [step('repair', MOUNT_FIXES[fault]), ...(fault === 'call-hangs' && restart ? [restart] : [])];
  const byClass = ['forbidden', 'unreachable', 'missing-dependency', 'denied'].includes(error.class);
  const upgrade = `Upgrade driver ${plugin.name} to a release that fixes the error above, or roll it back.`;
  return byClass
    ? errorSteps(error, describePlugin(plugin))
    : [step('repair', `${upgrade} Retries hit the same error.`)];
}

/** For a pod that is waiting to start. */
export function explainMountFailure(
  plugin: PluginFacts,
  event: ReportedError,
  error: RootError | undefined,
): Explanation {
  const down = explainPluginDown(plugin);
  const summary = `Driver ${plugin.name} cannot mount a volume on ${plugin.nodeName}.`;
  const evidence = [errorEvidence(event), ...(down?.evidence ?? [])];
  if (down) return { summary: `${summary} ${down.summary}`, evidence, steps: down.steps };
  const known = error && (mountFaultIn(error.text) || error.class !== 'other') ? mountErrorSteps(plugin, error) : [];
  const fix = step('repair', "Fix the error above, in the volume's settings or at the storage.");
  return { summary, evidence, steps: known.length > 0 ? known : [fix] };
}

/** The clients of a storage system block on I/O once its servers are evicted, and a reboot would hang on them too. */
export function explainStorageDown(servers: readonly Placement[], nodeName: string): Explanation {
  const names = listNames(
    servers.map(({ pod }) => nameOf(pod)),
    6,
  );
  const [first] = servers;
  const isCordon = servers.some(({ cordoned }) => cordoned.includes(nodeName));
  const order = step(
    'repair',
    'When this pod is gone, drain again. Stop the pods that use the storage before the storage itself.',
  );
  const start = isCordon
    ? [uncordonStep([nodeName], 'Uncordon', ', so that the storage can run again')]
    : ((first && explainPlacement(first).steps) ?? []);
  return {
    summary:
      "The storage behind the pod's volume is probably down, so the pod waits for I/O. " +
      "The storage's own pods cannot be scheduled.",
    evidence: first
      ? [
          evidenceAbout(
            first.pod,
            `Pending in ${first.pod.metadata.namespace}: ${names}. ` +
              `The scheduler reports: ${truncate(first.message, 300)}`,
          ),
        ]
      : [],
    steps: [...start, order],
  };
}
