// What `serve` and `watchdog` share.

import { type Command, Option } from 'commander';
import { insidePod } from '../../cluster/kubeconfig/kubeconfig.ts';
import type { ClusterFlags } from '../../cluster/kubeconfig/kubeconfig-entries.ts';
import { type DaemonLog, LOG_LEVELS } from '../../daemon/log.ts';
import type { PolicyFlags, PolicyStore } from '../../policy/store.ts';
import { EXIT } from '../exit.ts';
import { portNumber, withPolicyFlags } from '../flags.ts';

export interface DaemonFlags extends PolicyFlags, ClusterFlags {
  readonly host?: string;
  readonly metricsPort: number;
  readonly logLevel: string;
}

export function withDaemonFlags(command: Command, metricsPort: number): Command {
  return withPolicyFlags(command)
    .option('--host <address>', 'the address to listen on (default: all in a pod, otherwise 127.0.0.1)')
    .option('--metrics-port <port>', 'the HTTP port for /healthz, /readyz and /metrics', portNumber, metricsPort)
    .option(
      '--kubeconfig <file>',
      "the cluster to use (default: the pod's service account; never your current context)",
    )
    .addOption(new Option('--log-level <level>', 'the lowest level to log').choices(LOG_LEVELS).default('info'));
}

export function hostFrom({ host }: DaemonFlags): string {
  return host ?? (insidePod() ? '::' : '127.0.0.1');
}

/** Resolves on SIGTERM or SIGINT. Further ones are ignored, since npm passes on a signal that we also get directly. */
export function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve(signal));
  });
}

export async function shutDown(
  policies: PolicyStore,
  ops: { close(): Promise<unknown> },
  log: DaemonLog,
): Promise<never> {
  policies.close();
  await ops.close();
  log.info({}, 'stopped');
  await log.written();
  process.exit(EXIT.ok);
}
