import type { Command } from 'commander';
import { parseBackup } from '../../commands/backup/format.ts';
import { planRestore } from '../../commands/restore/restore.ts';
import { bytesOf, cannotRead, labelOf, textOf } from '../../files/text.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { UserError } from '../../util/errors.ts';
import { connect, examples, type KubectlFlags, policyFrom, withKubectlFlags, withPolicyFlags } from '../flags.ts';
import { type OperationFlags, operate, withOperationFlags } from './operation.ts';

interface RestoreFlags extends KubectlFlags, PolicyFlags, OperationFlags {}

async function restore(file: string, flags: RestoreFlags, command: Command): Promise<void> {
  const label = labelOf(file);
  const text = await textOf(bytesOf(file), file).catch((error: unknown) => Promise.reject(cannotRead(file, error)));
  const saved = parseBackup(text, label);
  const elsewhere = saved.find(({ metadata }) => metadata.namespace && metadata.namespace !== flags.namespace);
  if (flags.namespace && elsewhere)
    throw new UserError(
      `${label} has objects of namespace ${elsewhere.metadata.namespace}. restore does not move objects: drop -n.`,
    );
  const policy = await policyFrom(flags);
  const api = await connect(flags);
  await operate(await planRestore(api, saved, label), { api, policy, flags, command });
}

export function register(program: Command): void {
  const command = program
    .command('restore')
    .description('create again what a backup has and the cluster lacks')
    .argument('<FILE>', 'a file from resolve --backup or teardown --backup, or - for standard input');
  examples(withPolicyFlags(withKubectlFlags(withOperationFlags(command), { allNamespaces: false })), [
    '$0 restore shop.json --dry-run',
    '$0 restore shop.json',
  ]).action(restore);
}
