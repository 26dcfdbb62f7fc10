import type { Command } from 'commander';
import { runAgent } from '../../agent/agent.ts';
import { Api } from '../../cluster/client/api.ts';
import { serviceConfig } from '../../cluster/kubeconfig/kubeconfig.ts';
import { createLogger } from '../../daemon/log.ts';
import { Collector } from '../../node/collector.ts';
import { UserError } from '../../util/errors.ts';
import { EXIT } from '../exit.ts';
import { checkRoot, durationOption, NODE_DURATIONS, nodeName } from '../flags.ts';
import { type DaemonFlags, withServiceFlags } from './daemon.ts';

interface AgentFlags extends Pick<DaemonFlags, 'kubeconfig' | 'logLevel'> {
  readonly node: string;
  readonly root: string;
  readonly interval: number;
  readonly timeout: number;
}

async function agent(flags: AgentFlags): Promise<void> {
  const { node, interval } = flags;
  const collector = new Collector(checkRoot(flags.root), flags.timeout);
  // It holds nothing that needs saving, so nothing may delay its exit.
  for (const signal of ['SIGTERM', 'SIGINT'])
    process.on(signal, () => {
      collector.stop();
      process.exit(EXIT.ok);
    });
  const config = serviceConfig(flags);
  if (!config) throw new UserError('the agent needs a cluster: run it in a pod, or pass --kubeconfig.');
  const api = await Api.open(config);
  const log = createLogger(flags.logLevel);
  log.info({ node, server: api.server }, 'started');
  await runAgent({ api, node, collector, interval, log });
}

export function register(program: Command): void {
  const command = program
    .command('agent')
    .description("report this node's Terminating pods in a NodeReport; the chart runs it as a DaemonSet")
    .requiredOption('--node <name>', "the Node's name", nodeName)
    .option('--root <dir>', 'the folder that contains proc and sys', '/')
    .addOption(durationOption('--interval <duration>', 'the time between scans', '10s', NODE_DURATIONS))
    .addOption(durationOption('--timeout <duration>', 'the time limit for one scan', '1m', NODE_DURATIONS));
  withServiceFlags(command).action(agent);
}
