import { type Command, Option } from 'commander';
import { insidePod } from '../../cluster/kubeconfig/kubeconfig.ts';
import type { ClusterFlags } from '../../cluster/kubeconfig/kubeconfig-entries.ts';
import { type DaemonLog, LOG_LEVELS } from '../../daemon/log.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { EXIT } from '../exit.ts';
import { portNumber, withPolicyFlags } from '../flags.ts';

export interface DaemonFlags extends PolicyFlags, ClusterFlags {
  readonly host?: string;
  readonly metricsPort: number;
  readonly logLevel: string;
}

export function withServiceFlags(command: Command): Command {
  return command
    .option(
      '--kubeconfig <file>',
      "the cluster to use (default: the pod's service account; never your current context)",
    )
    .addOption(new Option('--log-level <level>', 'the lowest level to log').choices(LOG_LEVELS).default('info'));
}

export function withDaemonFlags(command: Command, metricsPort: number): Command {
  withPolicyFlags(command)
    .option('--host <address>', 'the address to listen on (default: all in a pod, otherwise 127.0.0.1)')
    .option('--metrics-port <port>', 'the HTTP port for /healthz, /readyz and /metrics', portNumber, metricsPort);
  return withServiceFlags(command);
}

export function hostFrom({ host }: DaemonFlags): string {
  return host ?? (insidePod() ? '::' : '127.0.0.1');
}

/** Aborted by SIGTERM or SIGINT. Further ones are ignored, since npm passes on a signal that we also get directly. */
export function stopSignal(log: DaemonLog, message: string): AbortSignal {
  const stop = new AbortController();
  stop.signal.addEventListener('abort', () => log.info({ signal: stop.signal.reason }, message));
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort(signal));
  return stop.signal;
}

export async function shutDown(log: DaemonLog): Promise<never> {
  log.info({}, 'stopped');
  await log.written();
  process.exit(EXIT.ok);
}
