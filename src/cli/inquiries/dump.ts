import type { Command } from 'commander';
import { liveLogs } from '../../cluster/logs/live.ts';
import { takeDump } from '../../commands/dump/dump.ts';
import { parseTargets } from '../../commands/why/targets.ts';
import { logSearch } from '../../evidence/logs/search.ts';
import { plural } from '../../util/text.ts';
import { examples, outputOption, withKubectlFlags } from '../flags.ts';
import { liveScope, type ScopeFlags } from '../scope.ts';
import { showProgress } from '../stderr.ts';
import { printWhole } from '../stdout.ts';

async function dump(args: readonly string[], flags: ScopeFlags & { readonly logs?: boolean }): Promise<void> {
  const targets = parseTargets(args);
  const { namespace, freshView, probe, api } = await liveScope(flags);
  const view = freshView();
  const logs = api && flags.logs !== false ? logSearch(liveLogs(api), view) : undefined;
  const file = await takeDump(targets, namespace, { view, probe, logs, onProgress: showProgress }, flags.logs);
  // With `kind` last, as kubectl prints it, YAML that was cut short is refused when it is read.
  const { kind, ...rest } = file;
  await printWhole(
    flags.output === 'json'
      ? `${JSON.stringify(file, null, 1)}\n`
      : (await import('../../output/manifests.ts')).MANIFEST_FORMATS.yaml([{ ...rest, kind }]),
  );
  const unread = file.graceguard.failed?.length;
  const gaps = unread ? `; ${plural(unread, 'lookup')} failed, as the dump records` : '';
  console.error(`Saved ${plural(file.items.length, 'object')}${gaps}.`);
}

export function register(program: Command): void {
  const command = program
    .command('dump')
    .description('print the objects that "why -f" needs, without secrets, to attach to a ticket')
    .argument('[TYPE/NAME...]', 'what to save the evidence for (default: everything in the namespace)')
    .addOption(outputOption(['json', 'yaml']))
    .option('--logs', 'save the lines that "why" quotes from logs (default: save only the class of each error)')
    .option('--no-logs', 'read no logs')
    .option('--no-probe', 'skip the dry runs that find a blocking webhook');
  examples(withKubectlFlags(command), ['$0 dump db-0 -n shop > db-0.json', '$0 dump -A > cluster.json']).action(dump);
}
