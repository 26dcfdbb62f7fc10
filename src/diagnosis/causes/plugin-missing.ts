import type { Occurrence } from '../../kube/event.ts';
import { reportedEnd } from '../pods/containers.ts';
import type { Situation } from '../pods/situation.ts';

const DRA_UNREGISTERED = /([\w.-]+) (?:not found in the list of registered DRA plugins|is not registered)/;

/** `event` is set if only an Event shows that the driver is missing. */
export function missingPlugins(situation: Situation): { names: string[]; event?: Occurrence } | undefined {
  const { pod, missingDrivers, events } = situation;
  const hasEnded = reportedEnd(pod) !== undefined;
  if (missingDrivers.length > 0) return hasEnded ? { names: missingDrivers.map(({ name }) => name) } : undefined;
  // A failed unprepare has no Event, but a prepare that failed, with no start since, shows the same driver missing.
  const event = events.find(({ reason }) => reason === 'FailedPrepareDynamicResources' || reason === 'Started');
  const name = event && DRA_UNREGISTERED.exec(event.message)?.[1];
  const started = pod.status?.containerStatuses?.some(({ containerID, state }) => containerID || state?.running);
  return name && (hasEnded || !started) ? { names: [name], event } : undefined;
}
