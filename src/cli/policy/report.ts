import { type Command, InvalidArgumentError } from 'commander';
import { overridesYaml, reportMarkdown, reportText, withheldLines } from '../../commands/report/formats.ts';
import { type Report, reportOf } from '../../commands/report/report.ts';
import { Tally } from '../../commands/report/tally.ts';
import { readLines } from '../../files/lines.ts';
import { STDIN } from '../../files/text.ts';
import { jsonText } from '../../output/json.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { DAY, formatTime, parseExpiry } from '../../util/time.ts';
import { EXIT } from '../exit.ts';
import { examples, outputOption } from '../flags.ts';
import { warn } from '../stderr.ts';

const OVERRIDE_DAYS = 30;

const FORMATS = {
  text: reportText,
  json: jsonText,
  markdown: reportMarkdown,
  // The file that this is appended to may not end its last line.
  overrides: (report: Report) => overridesYaml(report).replace(/^---/, '\n---'),
};

interface ReportFlags {
  readonly expires?: string;
  readonly output: keyof typeof FORMATS;
}

function futureDate(text: string): string {
  if ((parseExpiry(text) ?? 0) > systemClock.now()) return text;
  throw new InvalidArgumentError('Give a date that has not passed, as YYYY-MM-DD.');
}

async function report(logs: readonly string[], flags: ReportFlags): Promise<void> {
  if (logs.length === 0 && process.stdin.isTTY)
    throw new UserError("give the webhook's log as a file, or pipe it in from kubectl logs.");
  const tally = new Tally();
  for (const log of logs.length > 0 ? logs : [STDIN]) await readLines(log, (line) => tally.addLine(line));
  const expires = flags.expires ?? formatTime(systemClock.now() + OVERRIDE_DAYS * DAY).slice(0, 10);
  process.exitCode = tally.counts.denied > 0 ? EXIT.found : EXIT.ok;
  const result = reportOf(tally, expires);
  if (flags.output === 'overrides') for (const line of withheldLines(result)) warn(line);
  process.stdout.write(FORMATS[flags.output](result));
}

export function register(program: Command): void {
  const command = program
    .command('report')
    .description("show from the webhook's logs what enforce mode would have denied, and suggest overrides")
    .argument('[LOG...]', "the webhook's logs (default: standard input)")
    .option('--expires <date>', `when the overrides expire (default: in ${OVERRIDE_DAYS} days)`, futureDate)
    .addOption(outputOption(Object.keys(FORMATS)));
  examples(command, [
    'kubectl -n graceguard logs -l app.kubernetes.io/name=graceguard --all-containers --tail=-1 | $0 report',
    '$0 report webhook.log -o markdown',
    '$0 report webhook.log -o overrides >> policy.yaml',
  ]).action(report);
}
