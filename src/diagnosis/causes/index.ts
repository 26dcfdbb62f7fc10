import type { CauseRule } from '../pods/cause.ts';
import { admissionBlocked } from './admission-blocked.ts';
import { finalizer } from './finalizer.ts';
import { killFailed } from './kill-failed.ts';
import { kubeletRejected } from './kubelet-rejected.ts';
import { kubeletSilent } from './kubelet-silent.ts';
import { mirrorPod } from './mirror-pod.ts';
import { networkTeardown } from './network-teardown.ts';
import { nodeFenced } from './node-fenced.ts';
import { nodeGone } from './node-gone.ts';
import { nodeNotReady } from './node-not-ready.ts';
import { nodeRebooted } from './node-rebooted.ts';
import { nodeUnreachable } from './node-unreachable.ts';
import { notReaped } from './not-reaped.ts';
import { notTerminating } from './not-terminating.ts';
import { pluginMissing } from './plugin-missing.ts';
import { runtimeStale } from './runtime-stale.ts';
import { startupBlocked } from './startup-blocked.ts';
import { volumeCleanup } from './volume-cleanup.ts';
import { withinGrace } from './within-grace.ts';

/** The first match wins. */
export const CAUSES: readonly CauseRule[] = [
  notTerminating,
  mirrorPod,
  admissionBlocked,
  finalizer,
  nodeGone,
  nodeFenced,
  nodeUnreachable,
  nodeRebooted,
  runtimeStale,
  killFailed,
  networkTeardown,
  nodeNotReady,
  withinGrace,
  kubeletRejected,
  pluginMissing,
  volumeCleanup,
  notReaped,
  startupBlocked,
  kubeletSilent,
];
