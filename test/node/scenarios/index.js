import { blockedProcess } from './blocked-process.js';
import { hungHook } from './hung-hook.js';
import { hungRuntime } from './hung-runtime.js';
import { rejectedPod } from './rejected-pod.js';
import { sampler } from './sampler.js';
import { statefulSet } from './statefulset.js';
import { taintThenReboot } from './taint-then-reboot.js';
import { upgrade } from './upgrade.js';

/**
 * The lanes of a round run side by side, and each lane's scenarios in turn. The two that wait four minutes for a failed
 * kill have a lane each; any more at once would starve the guest. What stops the kubelet or the machine comes after.
 */
export const ROUNDS = [
  [[hungRuntime], [blockedProcess], [hungHook, upgrade, sampler]],
  [[rejectedPod, taintThenReboot, statefulSet]],
];
