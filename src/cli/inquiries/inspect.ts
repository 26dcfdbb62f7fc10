import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { nodeReport } from '../../kube/nodes/node-report.ts';
import { Collector } from '../../node/collector.ts';
import { toTerminationMessage } from '../../node/fit.ts';
import { renderNodeReport } from '../../output/node-report.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { listNames } from '../../util/text.ts';
import { EXIT } from '../exit.ts';
import { checkRoot, durationOption, examples, NODE_DURATIONS, nodeName, nowOption, outputOption } from '../flags.ts';

interface InspectFlags {
  readonly root: string;
  readonly node?: string;
  readonly now?: number;
  readonly pod?: readonly string[];
  readonly timeout: number;
  readonly terminationLog?: string;
  readonly output: string;
}

function podUid(text: string, earlier: readonly string[] = []): string[] {
  if (/^[0-9a-f-]{32,36}$/.test(text)) return [...earlier, text];
  throw new InvalidArgumentError("Give a pod's UID, as from: kubectl get pod NAME -o jsonpath='{.metadata.uid}'");
}

async function inspect(flags: InspectFlags): Promise<void> {
  const root = checkRoot(flags.root);
  if (!flags.node && root !== '/') throw new UserError('--root needs --node: name the Node that the files came from.');
  const node = flags.node ?? hostname().toLowerCase();
  const collectedAt = new Date(flags.now ?? systemClock.now()).toISOString();
  const collected = await new Collector(root, flags.timeout).collect({ only: flags.pod });
  const status = { source: 'inspect', collectedAt, ...collected };
  if (flags.terminationLog) writeFileSync(flags.terminationLog, toTerminationMessage(status));
  if (flags.output === 'json') console.log(JSON.stringify(nodeReport(node, status), null, 1));
  else process.stdout.write(renderNodeReport(node, status));
  const unknown = flags.pod?.filter((uid) => collected.pods?.every((pod) => pod.uid !== uid)) ?? [];
  if (unknown.length > 0) console.error(`No cgroup or mount of ${listNames(unknown)} was found. Is ${node} its node?`);
  if (!collected.pods) process.exitCode = EXIT.failed;
}

export function register(program: Command): void {
  const command = program
    .command('inspect')
    .description('show the processes and mounts of the pods on this machine; needs no cluster, and changes nothing')
    .option('--root <dir>', 'the folder that contains proc and sys, such as a capture', '/')
    .option('--node <name>', "the Node's name (default: the host name)", nodeName)
    .option('--pod <uid>', 'only this pod (repeatable)', podUid)
    .addOption(nowOption('date the report at this RFC 3339 time, such as when a capture was taken'))
    .addOption(durationOption('--timeout <duration>', 'the time limit', '15s', NODE_DURATIONS))
    .addOption(new Option('--termination-log <file>', 'for why --inspect-node').hideHelp())
    .addOption(outputOption(['text', 'json']));
  examples(command, [
    'sudo $0 inspect',
    'ssh worker-3 sudo graceguard inspect --node worker-3 -o json > report.json',
    '$0 why db-0 -n shop -f dump.json -f report.json',
  ]).action(inspect);
}
