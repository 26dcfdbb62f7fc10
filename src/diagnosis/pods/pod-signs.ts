// What a terminating pod shows, whatever its cause: read these before guessing.

import { containersOf, graceOf, runningContainers } from '../../kube/pods/pod.ts';
import { uniqueBy } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { fromEvent, fromPod } from '../phrases.ts';
import type { Evidence } from '../types.ts';
import type { Situation } from './situation.ts';

const MAX_EVENTS = 3;
/** Annotations by which a mesh's sidecar waits before it exits. */
const DRAIN_SETTINGS =
  /(terminationDrainDuration|EXIT_ON_ZERO_ACTIVE_CONNECTIONS|proxy-wait-before-exit-seconds|shutdown-grace-period)["']?: *["']?([\w.]+)/g;

function aboutContainers({ pod, platform, nodeName }: Situation): string[] {
  const [running, { runtimeClassName }] = [runningContainers(pod), pod.spec ?? {}];
  const hooked = containersOf(pod.spec).filter(
    ({ name = '', lifecycle }) => lifecycle?.preStop && running.includes(name),
  );
  const annotations = Object.entries(pod.metadata.annotations ?? {}).filter(([key]) => /istio|linkerd/.test(key));
  const drains = annotations.flatMap((entry) =>
    [...entry.join(': ').matchAll(DRAIN_SETTINGS)].map(([, key, value]) => `${key}=${value}`),
  );
  const someEnded = pod.status?.containerStatuses?.some(({ state }) => state?.terminated);
  return [
    running.length > 0 && someEnded && `Its other containers have ended. Still reported as running: ${some(running)}.`,
    hooked.length > 0 &&
      `It has ${graceOf(pod.spec)}s of grace, and a preStop hook on ${some(hooked.map(({ name = '' }) => name))}.`,
    running.length > 0 && drains.length > 0 && `Its sidecar is set to wait before it exits: ${some(drains)}.`,
    runtimeClassName && `It runs under RuntimeClass ${runtimeClassName}, which has a shim of its own.`,
    platform.note && `Node ${nodeName} ${platform.note}.`,
  ].filter((text) => typeof text === 'string' && text !== '') as string[];
}

/** `shown` is what the cause has quoted already. */
export function signsOf(situation: Situation, shown: readonly Evidence[]): Evidence[] {
  if (!situation.deletion) return [];
  const warnings = situation.events.filter(({ warning, component }) => warning && component !== 'graceguard');
  const events = uniqueBy(warnings, ({ reason }) => reason)
    .map((event) => fromEvent(event, situation.now))
    .filter(({ source }) => !shown.some((each) => each.source === source));
  return [...events.slice(0, MAX_EVENTS), ...aboutContainers(situation).map((text) => fromPod(situation, text))];
}
