// Reads a process. Never its cmdline, environ or maps: they hold secrets, and hang behind a stuck page fault.
import type { ReportedProcess, ReportedTask } from '../kube/nodes/node-report.ts';
import { type Host, label } from './host.ts';
import { type HostMounts, parseMounts } from './mounts.ts';

const MAX_THREADS = 256;
/** USER_HZ, on every architecture that Kubernetes runs on. */
const TICKS_PER_SECOND = 100;
const SIGKILL = 0x100;
const PF_KTHREAD = 0x200000;

/** The system calls whose first argument is a file descriptor. */
const X86_64 = { read: [0, 17, 19, 217, 295, 327], write: [1, 18, 20, 74, 75, 77, 277, 285, 296, 306, 328] };
const ARM64 = { read: [61, 63, 65, 67, 69, 286], write: [46, 47, 64, 66, 68, 70, 82, 83, 84, 267, 287] };
const CALLS = new Map([
  ['x86_64', X86_64],
  ['x64', X86_64],
  ['aarch64', ARM64],
  ['arm64', ARM64],
]);

export interface Stat {
  readonly pid: number;
  readonly name: string;
  readonly state: string;
  readonly parent: number;
  readonly threads: number;
  readonly startTicks: number;
  readonly isKernel: boolean;
}

export function readStat(host: Host, pid: number, folder = `proc/${pid}`): Stat | undefined {
  const text = host.text(`${folder}/stat`);
  if (host.failure === 'denied') host.gap('processes', `/${folder}/stat could not be read: permission denied`);
  // A name can hold anything, brackets and newlines too, so the fields begin after the last bracket.
  const end = text?.lastIndexOf(') ') ?? -1;
  if (!text || end < 0) return undefined;
  const fields = text.slice(end + 2).split(' ');
  const number = (index: number): number => Number(fields[index]) || 0;
  return {
    pid,
    name: label(text.slice(text.indexOf('(') + 1, end), 32),
    state: label(fields[0] ?? '', 1),
    parent: number(1),
    isKernel: (number(6) & PF_KTHREAD) !== 0,
    threads: number(17),
    startTicks: number(19),
  };
}

export function taskOf({ pid, name, state }: Stat): ReportedTask {
  return { pid, name, state };
}

export function numbersIn(names: readonly string[] | undefined): number[] {
  return (names ?? []).filter((name) => /^\d+$/.test(name)).map(Number);
}

/** The folder of a thread that still has the process's files and mounts. A main thread that has ended has neither. */
export function liveTask(host: Host, { pid, state }: Stat): string {
  const other = state === 'Z' ? numbersIn(host.names(`proc/${pid}/task`)).find((tid) => tid !== pid) : undefined;
  return other === undefined ? `proc/${pid}` : `proc/${pid}/task/${other}`;
}

export function mountIdOf(host: Host, task: string, fd: number): string | undefined {
  return /^mnt_id:\s*(\d+)/m.exec(host.text(`${task}/fdinfo/${fd}`) ?? '')?.[1];
}

export function notePtraceGap(host: Host): void {
  host.gap('ptrace', 'seeing blocked threads and the users of a mount needs root with SYS_PTRACE and DAC_READ_SEARCH');
}

function blockedThread(host: Host, { pid, state, threads }: Stat): number | undefined {
  if (state === 'D') return pid;
  if (threads <= 1) return undefined;
  if (threads > MAX_THREADS) host.gap('limit', `only ${MAX_THREADS} of the threads of process ${pid} were read`);
  return numbersIn(host.names(`proc/${pid}/task`))
    .slice(0, MAX_THREADS)
    .find((tid) => readStat(host, tid, `proc/${pid}/task/${tid}`)?.state === 'D');
}

/** From the system call to its file descriptor, and from that to the mount as the container sees it. */
function describeBlock(host: Host, mounts: HostMounts, pid: number, tid: number): ReportedProcess['blocked'] {
  const task = `proc/${pid}/task/${tid}`;
  // Without the privilege, wchan reads as 0 and gives no error.
  const wchan = label(host.firstLine(`${task}/wchan`) ?? '', 64).replace(/^0$/, '') || undefined;
  const [number = Number.NaN, fd = Number.NaN] = host.firstLine(`${task}/syscall`)?.split(' ').map(Number) ?? [];
  if (host.failure === 'denied' || !wchan) notePtraceGap(host);
  const calls = CALLS.get(host.firstLine('proc/sys/kernel/arch') ?? process.arch);
  const call = (['write', 'read'] as const).find((kind) => calls?.[kind].includes(number));
  const mountId = call && mountIdOf(host, task, fd);
  const mount = mountId && parseMounts(host.text(`${task}/mountinfo`) ?? '').find(({ id }) => id === mountId);
  return { tid, wchan, call, mount: mount ? mounts.describe(mount) : undefined };
}

export function describeProcess(host: Host, mounts: HostMounts, stat: Stat): ReportedProcess {
  const { pid, state, threads, startTicks } = stat;
  const pending = /^ShdPnd:\s*\w*(\w{4})$/m.exec(host.text(`proc/${pid}/status`) ?? '')?.[1] ?? '0';
  const tid = blockedThread(host, stat);
  return {
    ...taskOf(stat),
    threads,
    secondsAfterBoot: Math.floor(startTicks / TICKS_PER_SECOND),
    killed: (Number.parseInt(pending, 16) & SIGKILL) !== 0 || undefined,
    leaderEnded: (state === 'Z' && threads > 1) || undefined,
    blocked: tid === undefined ? undefined : describeBlock(host, mounts, pid, tid),
  };
}
