import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError } from 'commander';
import { Api } from '../../cluster/client/api.ts';
import { serviceConfig } from '../../cluster/kubeconfig/kubeconfig.ts';
import { createLogger } from '../../daemon/log.ts';
import { createRegistry, startOpsServer } from '../../daemon/ops-server.ts';
import { shrinkHeapOnceStarted } from '../../daemon/settle.ts';
import { TokenBucket } from '../../daemon/token-bucket.ts';
import { PolicyStore } from '../../policy/store.ts';
import { UserError } from '../../util/errors.ts';
import type { Tuning } from '../../watchdog/context.ts';
import { urlsOf } from '../../watchdog/notify/deliver.ts';
import { runWatchdog } from '../../watchdog/watchdog.ts';
import { durationOption, examples } from '../flags.ts';
import { type DaemonFlags, hostFrom, shutDown, stopSignal, withDaemonFlags } from './daemon.ts';

/** Any slower, and a call could spend its whole timeout waiting for its turn. */
const LEAST_QPS = 5;

interface WatchdogFlags extends DaemonFlags, Tuning {
  readonly apiQps: number;
  readonly namespace?: string;
}

function rate(text: string): number {
  if (/^\d{1,6}$/.test(text) && Number(text) >= LEAST_QPS) return Number(text);
  throw new InvalidArgumentError(`Give a whole number, at least ${LEAST_QPS}.`);
}

function resources(text: string, earlier: readonly string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim().toLowerCase());
  if (names.every((name) => /^(\*|[a-z0-9-]+)(\.[a-z0-9-]+){2,}$/.test(name))) return [...earlier, ...names];
  throw new InvalidArgumentError('Give each as RESOURCE.GROUP, such as widgets.example.com, or as *.GROUP.');
}

function limitTo(perSecond: number): () => Promise<void> {
  const bucket = new TokenBucket(perSecond, 2 * perSecond);
  return async () => {
    const wait = bucket.reserve();
    if (wait > 0) await sleep(wait);
  };
}

async function watchdog(flags: WatchdogFlags): Promise<void> {
  const config = serviceConfig(flags);
  if (!config) throw new UserError('the watchdog needs a cluster: run it in a pod, or pass --kubeconfig.');
  const log = createLogger(flags.logLevel);
  const policies = await PolicyStore.open(flags, log);
  const [api, urgentApi] = await Promise.all([Api.open(config, { throttle: limitTo(flags.apiQps) }), Api.open(config)]);
  const namespace = flags.namespace ?? api.namespace ?? 'default';
  const registry = createRegistry(policies);
  const stopping = stopSignal(log, 'stopping');
  // It shares a pod with the webhook, so no trouble with the API server or a receiver may make it unready or end it.
  const metricsPort = await startOpsServer({ host: hostFrom(flags), port: flags.metricsPort }, registry, stopping);
  const { mode, watchdog: settings } = policies.current.base;
  const { urlFromEnv, format } = settings.notify;
  const url = urlFromEnv === undefined ? undefined : urlsOf({ urlFromEnv, format });
  if (url && 'error' in url) log.error({ error: url.error }, 'notifications cannot be sent');
  const { dryRun, resolve } = settings;
  log.info({ metricsPort, cluster: api.server, namespace, mode, dryRun, removal: resolve.enabled }, 'watching');
  shrinkHeapOnceStarted();
  await runWatchdog({ ...flags, api, urgentApi, policy: () => policies.current, namespace, log }, registry, stopping);
  await shutDown(log);
}

export function register(program: Command): void {
  const command = program
    .command('watchdog')
    .description('report stuck objects and send notifications; remove pods if that is safe and the policy allows it')
    .option(
      '--namespace <name>',
      "the namespace of the Lease (default: the pod's or the kubeconfig's, otherwise default)",
    )
    .option('--probe-admission', 'find blocking webhooks with dry runs, which need delete and patch on pods')
    .option(
      '--read-custom-resources <names>',
      'custom kinds to report too, each as RESOURCE.GROUP or *.GROUP',
      resources,
    )
    .addOption(durationOption('--recheck <duration>', 'how often to check a Terminating pod', '30s', ['100ms']))
    .addOption(durationOption('--lease-duration <duration>', 'the wait before replacing a dead leader', '15s', ['2s']))
    .option('--api-qps <number>', 'the limit on average API calls per second', rate, 50);
  examples(withDaemonFlags(command, 9091), [
    '$0 watchdog --kubeconfig ~/.kube/lab --mode audit',
    '$0 watchdog --policy policy.yaml --namespace graceguard',
  ]).action(watchdog);
}
