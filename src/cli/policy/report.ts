import { type Command, InvalidArgumentError } from 'commander';
import { overridesYaml, reportMarkdown, reportText, withheldLines } from '../../commands/report/formats.ts';
import { type Report, reportOf } from '../../commands/report/report.ts';
import { Tally } from '../../commands/report/tally.ts';
import { readLines } from '../../files/lines.ts';
import { STDIN } from '../../files/text.ts';
import { jsonText } from '../../output/json.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { DAY, formatTime, parseDuration, parseExpiry } from '../../util/time.ts';
import { EXIT } from '../exit.ts';
import { connect, examples, type KubectlFlags, outputOption, policyFrom, withKubectlFlags } from '../flags.ts';
import { warn } from '../stderr.ts';

const OVERRIDE_DAYS = 30;

const FORMATS = {
  text: reportText,
  json: jsonText,
  markdown: reportMarkdown,
  // The file that this is appended to may not end its last line.
  overrides: (report: Report) => overridesYaml(report).replace(/^---/, '\n---'),
};

interface ReportFlags extends Omit<KubectlFlags, 'cluster'> {
  readonly cluster?: boolean;
  readonly since?: number;
  readonly policy?: string;
  readonly expires?: string;
  readonly output: keyof typeof FORMATS;
}

function period(text: string): number {
  const milliseconds = parseDuration(text) ?? 0;
  if (milliseconds > 0 && milliseconds < systemClock.now()) return milliseconds;
  throw new InvalidArgumentError('Give a duration such as 12h or 7d.');
}

function futureDate(text: string): string {
  if ((parseExpiry(text) ?? 0) > systemClock.now()) return text;
  throw new InvalidArgumentError('Give a date that has not passed, as YYYY-MM-DD.');
}

async function fromLogs(
  logs: readonly string[],
  { since, namespace, context, kubeconfig }: ReportFlags,
): Promise<Tally> {
  if (namespace ?? context ?? kubeconfig) throw new UserError('-n, --context and --kubeconfig need --cluster.');
  if (logs.length === 0 && process.stdin.isTTY)
    throw new UserError("pass --cluster, or give the webhook's log or an audit log as a file or on standard input.");
  const tally = new Tally(since === undefined ? undefined : systemClock.now() - since);
  for (const log of logs.length > 0 ? logs : [STDIN]) await readLines(log, (line) => tally.addLine(line));
  return tally;
}

async function fromCluster(logs: readonly string[], { cluster: _, ...flags }: ReportFlags): Promise<Tally> {
  if (logs.length > 0)
    throw new UserError('--cluster takes no name and no log. To choose a cluster, pass --context NAME.');
  const { clusterTally } = await import('../../commands/report/cluster.ts');
  const api = await connect(flags);
  return clusterTally(api, flags.namespace, flags.since).finally(() => api.close());
}

async function report(logs: readonly string[], flags: ReportFlags): Promise<void> {
  const policy = await policyFrom(flags);
  const tally = await (flags.cluster ? fromCluster : fromLogs)(logs, flags);
  const expires = flags.expires ?? formatTime(systemClock.now() + OVERRIDE_DAYS * DAY).slice(0, 10);
  const result = reportOf(tally, expires, policy);
  process.exitCode = result.summary.denied > 0 ? EXIT.found : EXIT.ok;
  if (flags.output === 'overrides') for (const line of withheldLines(result)) warn(line);
  process.stdout.write(FORMATS[flags.output](result));
}

export function register(program: Command): void {
  const command = program
    .command('report')
    .description('show what was or would be denied, and who used break glass; suggest overrides')
    .argument('[LOG...]', "the webhook's logs, or API server audit logs (default: standard input)")
    .option('--cluster', 'read the history that the webhook keeps in the cluster, not logs')
    .option('--since <duration>', 'leave out what is older, such as 7d', period)
    .option('--policy <path>', 'a policy, so that its custom rules get overrides too')
    .option('--expires <date>', `when the overrides expire (default: in ${OVERRIDE_DAYS} days)`, futureDate)
    .addOption(outputOption(Object.keys(FORMATS)));
  withKubectlFlags(command, {
    allNamespaces: false,
    cluster: false,
    namespace: "graceguard's namespace (default: the webhook's)",
  });
  examples(command, [
    '$0 report --cluster --since 7d',
    '$0 report --cluster -o overrides >> policy.yaml',
    'kubectl -n graceguard logs -l app.kubernetes.io/name=graceguard --all-containers --tail=-1 | $0 report',
    '$0 report audit.log -o markdown',
  ]).action(report);
}
