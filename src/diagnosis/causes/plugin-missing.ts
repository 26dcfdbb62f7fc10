import { fromEvent, listNodePods } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { reportedEnd } from '../pods/containers.ts';
import type { Situation } from '../pods/situation.ts';
import type { Evidence } from '../types.ts';

const DRA_UNREGISTERED = /([\w.-]+) (?:not found in the list of registered DRA plugins|is not registered)/;

function missingPlugins({ missingDrivers, events, nodeName, now }: Situation): { name: string; evidence: Evidence }[] {
  const listed = missingDrivers.map(({ type, name, source }) => ({
    name,
    evidence: { source, text: `The ${type} driver ${name} is not registered on ${nodeName}.` },
  }));
  if (listed.length > 0) return listed;
  // A failed unprepare has no Event, but a prepare that failed, with no start since, shows the same driver missing.
  const event = events.find(({ reason }) => reason === 'FailedPrepareDynamicResources' || reason === 'Started');
  const name = event && DRA_UNREGISTERED.exec(event.message)?.[1];
  return name ? [{ name, evidence: fromEvent(event, now) }] : [];
}

export const pluginMissing: CauseRule = {
  id: 'plugin-missing',
  explain(situation) {
    const { pod, nodeName } = situation;
    const missing = missingPlugins(situation);
    const started = pod.status?.containerStatuses?.some(({ containerID, state }) => containerID || state?.running);
    const neverPrepared = !started && situation.missingDrivers.length === 0;
    if (missing.length === 0 || (reportedEnd(pod) === undefined && !neverPrepared)) return undefined;
    const names = missing.map(({ name }) => name).join(', ');
    return {
      summary: `The kubelet needs ${names} to release what the pod holds, and that driver is not on ${nodeName}.`,
      evidence: missing.map(({ evidence }) => evidence),
      steps: [
        listNodePods(
          situation,
          `Get the node plugin of ${names} running on ${nodeName} again: check its DaemonSet's selector and tolerations`,
        ),
      ],
      leaves: 'the volume or device held on the node, where its replacement may wait for it',
    };
  },
};
