import { blockedProcess } from './blocked-process.js';
import { busyMount } from './busy-mount.js';
import { chart } from './chart.js';
import { deadNfsServer } from './dead-nfs-server.js';
import { failingController } from './failing-controller.js';
import { frozenFilesystem } from './frozen-filesystem.js';
import { ghost } from './ghost.js';
import { hungHook } from './hung-hook.js';
import { hungRuntime } from './hung-runtime.js';
import { mainThread } from './main-thread.js';
import { recovery } from './recovery.js';
import { rejectedPod } from './rejected-pod.js';
import { sampler } from './sampler.js';
import { staleRuntime } from './stale-runtime.js';
import { statefulSet } from './statefulset.js';
import { stoppedDaemons } from './stopped-daemons.js';
import { taintThenReboot } from './taint-then-reboot.js';
import { taintThenWait } from './taint-then-wait.js';
import { upgrade } from './upgrade.js';

/**
 * The lanes of a round run side by side, and each lane's scenarios in turn. The two that wait four minutes for a failed
 * kill have a lane each; any more at once would starve the guest. What stops the kubelet or the machine comes after.
 * From stale-runtime on, the first scenario that asks installs the agent: first as it comes, then with ptrace.
 * The chart is last, because it replaces the webhook and the watchdog that the others use.
 */
export const ROUNDS = [
  [[hungRuntime], [blockedProcess], [hungHook, upgrade, sampler]],
  [[rejectedPod, taintThenReboot, statefulSet, recovery, taintThenWait]],
  [[failingController]],
  [[staleRuntime], [deadNfsServer, mainThread, ghost]],
  [[frozenFilesystem], [busyMount]],
  [[stoppedDaemons]],
  [[chart]],
];
