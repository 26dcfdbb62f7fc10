import type { Command } from 'commander';
import { parseBackup } from '../../commands/backup/format.ts';
import { planRestore } from '../../commands/restore/restore.ts';
import { bytesOf, cannotRead, labelOf, textOf } from '../../files/text.ts';
import { UserError } from '../../util/errors.ts';
import { invoke, type OperationFlags, operate, withOperationFlags } from './operation.ts';

async function restore(file: string, flags: OperationFlags, command: Command): Promise<void> {
  const label = labelOf(file);
  const text = await textOf(bytesOf(file), file).catch((error: unknown) => Promise.reject(cannotRead(file, error)));
  const saved = parseBackup(text, label);
  const elsewhere = saved.find(({ metadata }) => metadata.namespace && metadata.namespace !== flags.namespace);
  if (flags.namespace && elsewhere)
    throw new UserError(
      `${label} has objects in namespace ${elsewhere.metadata.namespace}. restore cannot move them, so leave out -n.`,
    );
  const invocation = await invoke(flags, command);
  await operate(await planRestore(invocation.api, saved, label), invocation);
}

export function register(program: Command): void {
  const command = program
    .command('restore')
    .description('create the objects in a backup that are missing from the cluster')
    .argument('<FILE>', 'a file from resolve --backup or teardown --backup, or - for standard input');
  withOperationFlags(command, ['$0 restore shop.json --dry-run', '$0 restore shop.json']).action(restore);
}
