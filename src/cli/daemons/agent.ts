import { type Command, Option } from 'commander';
import { Agent } from '../../agent/agent.ts';
import { Api } from '../../cluster/client/api.ts';
import { serviceConfig } from '../../cluster/kubeconfig/kubeconfig.ts';
import { createLogger, LOG_LEVELS } from '../../daemon/log.ts';
import { Collector } from '../../node/collector.ts';
import { UserError } from '../../util/errors.ts';
import { MINUTE, SECOND } from '../../util/time.ts';
import { EXIT } from '../exit.ts';
import { checkRoot, nodeName, positiveDuration } from './node-flags.ts';

interface AgentFlags {
  readonly node: string;
  readonly root: string;
  readonly interval: number;
  readonly timeout: number;
  readonly kubeconfig?: string;
  readonly logLevel: string;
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
  await new Agent({ api, node, collector, interval, log }).run();
}

export function register(program: Command): void {
  const time = (flags: string, description: string): Option =>
    new Option(flags, description).argParser(positiveDuration);
  program
    .command('agent')
    .description("publish this node's NodeReport while a pod lingers on it; the chart runs it as a DaemonSet")
    .requiredOption('--node <name>', "the Node's name", nodeName)
    .option('--root <dir>', 'a folder that holds proc and sys', '/')
    .addOption(time('--interval <duration>', 'the time between two looks').default(10 * SECOND, '10s'))
    .addOption(time('--timeout <duration>', 'the longest that one look may take').default(MINUTE, '1m'))
    .option('--kubeconfig <file>', "the cluster to use (default: the pod's service account)")
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .action(agent);
}
