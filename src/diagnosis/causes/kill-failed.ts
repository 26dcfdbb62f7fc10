import { isBusyMount } from '../../evidence/plugins/faults.ts';
import { isSandboxed, reportedEnd } from '../pods/containers.ts';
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
    | 'zombie'
    | 'missed-exit'
    | 'shim'
    | 'dead-shim'
    | 'leaked-mount'
    | 'broken-disk'
    | 'too-many'
    | 'extension'
    | 'open-file'
    | 'runtime-error'
    | 'runtime-hangs'
    | 'denied-signal'
    | 'blocked-process';
}

const RUNTIME_DOWN = /Cannot connect to the Docker daemon|\/(containerd|crio|cri-dockerd|dockershim)\.sock\W+connect: /;
export const ALREADY_STOPPED = /cannot exec in a (stopped|deleted)|no running task found/;

/** The words of Docker's shim. A probe quotes the application too, which may have timeouts of its own. */
export const RUNTIME_TIMEOUT = /operation timeout: context deadline exceeded/;
/** A probe has "errored" if the runtime could not run it, and "failed" if it ran. */
const PROBE_NOT_RUN = /probe errored.{0,80}rpc error/;

/** A process that does not die makes the runtime wait. Any other error is the runtime's own. */
const NO_ANSWER = /deadline|time(d )?out|context canceled|exit event|failed to exit|still running|to be killed/i;

/** Errors that name their own cause. */
const STATED: readonly (readonly [KillFailure['suspect'], RegExp])[] = [
  ['runtime-down', RUNTIME_DOWN],
  ['disk-full', /no space left on device|disk quota exceeded/i],
  ['exhausted', /too many open files|cannot allocate memory|(fork|pthread_create).{0,200}temporarily unavailable/i],
  [
    'lost-handler',
    /no runtime for \S{1,80} is configured|failed to find runtime handler|fork\/exec \S{1,200}: no such file/,
  ],
  ['broken-disk', /read-only file system|input\/output error|structure needs cleaning/i],
  ['too-many', /message larger than max/],
  ['extension', /\bNRI\b|poststop|OCI hook|authorization denied by plugin/i],
  ['open-file', /being used by another process/],
  ['zombie', /is zombie/],
  ['paused', /container (\S{1,80} )?is paused|paused container/i],
  ['missed-exit', /process already finished|No such container|container \S{0,80} ?(is not running|does not exist)/],
];

function suspectOf({ pod, events }: Situation, kill: KillEvent): KillFailure['suspect'] {
  const [stated] = STATED.find(([, words]) => words.test(kill.message)) ?? [];
  if (stated) return stated;
  if (events.some(({ message }) => ALREADY_STOPPED.test(message))) return 'missed-exit';
  if (/ttrpc: closed|dead agent|shim.{0,200}(connection refused|no such file)/i.test(kill.message)) return 'dead-shim';
  if (isBusyMount(kill.message)) return 'leaked-mount';
  if (/permission denied|operation not permitted/i.test(kill.message)) return 'denied-signal';
  if (/desc = \S/.test(kill.message) && !NO_ANSWER.test(kill.message)) return 'runtime-error';
  if (isSandboxed(pod) || (kill.blames === 'sandbox' && reportedEnd(pod) !== undefined)) return 'shim';
  // A process that waits for storage does not keep the runtime from answering other calls.
  const failsProbes = events.some(
    ({ reason, message }) => reason === 'Unhealthy' && (PROBE_NOT_RUN.test(message) || RUNTIME_TIMEOUT.test(message)),
  );
  return kill.blames === 'status' || failsProbes ? 'runtime-hangs' : 'blocked-process';
}

export function killFailure(situation: Situation): KillFailure | undefined {
  const { kill } = situation;
  if (!kill || kill.blames === 'network') return undefined;
  return { kill, blames: kill.blames, suspect: suspectOf(situation, kill) };
}
