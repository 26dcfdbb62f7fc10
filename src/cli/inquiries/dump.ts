import type { Command } from 'commander';
import { takeDump } from '../../commands/dump/dump.ts';
import { parseTargets } from '../../commands/why/targets.ts';
import { plural } from '../../util/text.ts';
import { examples, type KubectlFlags, outputOption, withKubectlFlags } from '../flags.ts';
import { Progress } from '../progress.ts';
import { liveScope } from '../scope.ts';
import { printWhole } from '../stdout.ts';

interface DumpFlags extends KubectlFlags {
  readonly probe: boolean;
  readonly output: string;
}

async function dump(args: readonly string[], flags: DumpFlags): Promise<void> {
  const targets = parseTargets(args);
  const progress = new Progress();
  try {
    const { namespace, freshView, probe } = await liveScope(flags, progress);
    const file = await takeDump(targets, namespace, { view: freshView(), probe, onProgress: progress.update });
    progress.clear();
    // With `kind` last, as kubectl prints it, YAML that was cut short is refused when it is read.
    const { kind, ...rest } = file;
    const text =
      flags.output === 'json'
        ? `${JSON.stringify(file, null, 1)}\n`
        : (await import('../../output/manifests.ts')).MANIFEST_FORMATS.yaml([{ ...rest, kind }]);
    await printWhole(text);
    const unread = file.graceguard.failed?.length ?? 0;
    const gaps = unread > 0 ? `; ${plural(unread, 'lookup')} failed, as the dump records` : '';
    console.error(`Saved ${plural(file.items.length, 'object')}${gaps}.`);
  } finally {
    progress.clear();
  }
}

export function register(program: Command): void {
  const command = program
    .command('dump')
    .description('print the objects that "why -f" needs, without secrets, to attach to a ticket')
    .argument('[TYPE/NAME...]', 'what to save the evidence for (default: everything in the namespace)')
    .addOption(outputOption(['json', 'yaml']))
    .option('--no-probe', 'skip the dry runs that find a blocking webhook');
  examples(withKubectlFlags(command), ['$0 dump db-0 -n shop > db-0.json', '$0 dump -A > cluster.json']).action(dump);
}
