import { reportedEnd } from '../pods/containers.ts';
import type { Blame, KillEvent } from '../pods/kill-events.ts';
import type { Situation } from '../pods/situation.ts';

interface KillFailure {
  readonly kill: KillEvent;
  readonly blames: Exclude<Blame, 'network'>;
  readonly suspect:
    | 'runtime-down'
    | 'disk-full'
    | 'exhausted'
    | 'lost-handler'
    | 'paused'
    | 'missed-exit'
    | 'shim'
    | 'dead-shim'
    | 'leaked-mount'
    | 'leaked-namespace'
    | 'runtime-hangs'
    | 'denied-signal'
    | 'blocked-process';
}

const RUNTIME_DOWN = /Cannot connect to the Docker daemon|\/(containerd|crio|cri-dockerd|dockershim)\.sock\W+connect: /;
const ALREADY_STOPPED = /cannot exec in a (stopped|deleted)|no running task found/;

/** Errors that name their own cause. */
const STATED: readonly (readonly [KillFailure['suspect'], RegExp])[] = [
  ['runtime-down', RUNTIME_DOWN],
  ['disk-full', /no space left on device|disk quota exceeded/i],
  ['exhausted', /too many open files|cannot allocate memory|(fork|pthread_create).{0,200}temporarily unavailable/i],
  [
    'lost-handler',
    /no runtime for \S{1,80} is configured|failed to find runtime handler|fork\/exec \S{1,200}: no such file/,
  ],
  ['paused', /container (\S{1,80} )?is paused|paused container/i],
  ['missed-exit', /process already finished|No such container|container \S{0,80} ?(is not running|does not exist)/],
];

function suspectOf({ pod, events }: Situation, kill: KillEvent): KillFailure['suspect'] {
  const [stated] = STATED.find(([, words]) => words.test(kill.message)) ?? [];
  if (stated) return stated;
  if (events.some(({ message }) => ALREADY_STOPPED.test(message))) return 'missed-exit';
  if (/ttrpc: closed|shim.{0,200}(connection refused|no such file)/.test(kill.message)) return 'dead-shim';
  if (/netns.{0,200}device or resource busy/.test(kill.message)) return 'leaked-namespace';
  if (/(unlinkat|remove|unmount) .{0,400}device or resource busy/.test(kill.message)) return 'leaked-mount';
  if (kill.blames === 'sandbox' && (reportedEnd(pod) !== undefined || pod.spec?.runtimeClassName)) return 'shim';
  if (/permission denied/i.test(kill.message)) return 'denied-signal';
  // A process that waits for storage does not keep the runtime from answering other calls.
  const failsProbes = events.some(
    ({ reason, message }) => reason === 'Unhealthy' && /rpc error|operation timeout/.test(message),
  );
  return kill.blames === 'status' || failsProbes ? 'runtime-hangs' : 'blocked-process';
}

export function killFailure(situation: Situation): KillFailure | undefined {
  const { kill } = situation;
  if (!kill || kill.blames === 'network') return undefined;
  return { kill, blames: kill.blames, suspect: suspectOf(situation, kill) };
}
