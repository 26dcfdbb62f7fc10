import { blockedProcess } from './blocked-process.js';
import { hungHook } from './hung-hook.js';
import { hungRuntime } from './hung-runtime.js';
import { rejectedPod } from './rejected-pod.js';
import { sampler } from './sampler.js';
import { statefulSet } from './statefulset.js';
import { taintThenReboot } from './taint-then-reboot.js';
import { upgrade } from './upgrade.js';

/** The scenarios of a round run side by side. One that stops the kubelet or the machine has a round to itself. */
export const ROUNDS = [
  [hungRuntime, blockedProcess, hungHook, upgrade, sampler],
  [rejectedPod],
  [taintThenReboot],
  [statefulSet],
];
