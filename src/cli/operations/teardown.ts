import type { Command } from 'commander';
import { typedNamesIn } from '../../commands/impact/targets.ts';
import { freshView } from '../../commands/operation/current.ts';
import { identitiesIn, identitiesOf, lookUpNamed } from '../../commands/teardown/named.ts';
import { planTeardown } from '../../commands/teardown/teardown.ts';
import { UserError } from '../../util/errors.ts';
import { repeated } from '../flags.ts';
import { invoke, type OperationFlags, operate, withOperationFlags } from './operation.ts';

interface TeardownFlags extends OperationFlags {
  readonly filename?: readonly string[];
  readonly otherNamespaces?: boolean;
  readonly ignoreNotFound?: boolean;
}

async function teardown(args: readonly string[], flags: TeardownFlags, command: Command): Promise<void> {
  const { filename: files = [], ignoreNotFound = false, backup: backupFile, destroy = [] } = flags;
  if (args.length + files.length + destroy.length === 0)
    throw new UserError('name what to tear down: TYPE/NAME, or -f FILE.');
  if (backupFile === '-' || backupFile === '') throw new UserError('--backup needs the name of a new file.');
  const targets = [...typedNamesIn(args), ...typedNamesIn(destroy)];
  const listed = await identitiesIn(files, flags.otherNamespaces ? undefined : flags.namespace);
  const invocation = await invoke(flags, command);
  const view = freshView(invocation.api);
  const typed = await identitiesOf(targets, { listed, ignoreNotFound }, view);
  const named = await lookUpNamed({ typed, listed }, invocation.namespace, view);
  const plan = await planTeardown(named, { ...invocation, view, ignoreNotFound, backupFile });
  await operate(plan, invocation, ['--ignore-not-found']);
}

export function register(program: Command): void {
  const command = program
    .command('teardown')
    .description('delete an application in a safe order, or say what would hang')
    .argument('[TYPE/NAME...]', 'the objects or a namespace; NAMESPACE/TYPE/NAME for an object outside -n')
    .option('-f, --filename <path>', 'a file or folder of manifests, or - for standard input (repeatable)', repeated)
    .option('--destroy <pvc>', 'also delete this PVC, even if that destroys its disk (repeatable)', repeated)
    .option('--other-namespaces', 'allow the files to have objects outside -n')
    .option('--ignore-not-found', 'treat a name that does not exist as already deleted')
    .option('--backup <file>', 'first save the objects (not their disks) in this new file, for restore');
  withOperationFlags(command, [
    '$0 teardown namespace/shop --dry-run',
    '$0 teardown -f app.yaml -n shop --backup shop.json',
    '$0 teardown statefulset/db secret/db pvc/data-db-0 -n shop',
  ]).action(teardown);
}
