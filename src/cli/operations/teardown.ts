import type { Command } from 'commander';
import { freshView } from '../../commands/operation/current.ts';
import { identitiesIn, identitiesOf, lookUpNamed, targetsIn } from '../../commands/teardown/named.ts';
import { planTeardown } from '../../commands/teardown/teardown.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { UserError } from '../../util/errors.ts';
import {
  connect,
  examples,
  type KubectlFlags,
  policyFrom,
  repeated,
  withKubectlFlags,
  withPolicyFlags,
} from '../flags.ts';
import { type OperationFlags, operate, withOperationFlags } from './operation.ts';

interface TeardownFlags extends KubectlFlags, PolicyFlags, OperationFlags {
  readonly filename?: readonly string[];
  readonly otherNamespaces?: boolean;
  readonly ignoreNotFound?: boolean;
  readonly destroy?: readonly string[];
  readonly backup?: string;
}

async function teardown(args: readonly string[], flags: TeardownFlags, command: Command): Promise<void> {
  const { filename: files = [], ignoreNotFound = false, backup: backupFile, destroy = [] } = flags;
  if (args.length + files.length + destroy.length === 0)
    throw new UserError('name what to tear down: TYPE/NAME, or -f FILE.');
  if (backupFile === '-' || backupFile === '') throw new UserError('--backup needs the name of a new file.');
  const targets = [...targetsIn(args), ...targetsIn(destroy)];
  const [policy, listed] = await Promise.all([
    policyFrom(flags),
    identitiesIn(files, flags.otherNamespaces ? undefined : flags.namespace),
  ]);
  const api = await connect(flags);
  const view = freshView(api);
  const namespace = flags.namespace ?? api.namespace ?? 'default';
  const typed = await identitiesOf(targets, { listed, ignoreNotFound }, view);
  const named = await lookUpNamed({ typed, listed }, namespace, view);
  const plan = await planTeardown(named, { api, view, policy, namespace, ignoreNotFound, backupFile });
  await operate(plan, { api, policy, flags, command, resumeFlags: ['--ignore-not-found'] });
}

export function register(program: Command): void {
  const command = program
    .command('teardown')
    .description('delete an application in an order that finishes, or say what would hang')
    .argument('[TYPE/NAME...]', 'the objects, or a whole namespace; NAMESPACE/TYPE/NAME for one outside -n')
    .option('-f, --filename <path>', 'a file or folder that lists them, or - for standard input (repeatable)', repeated)
    .option('--destroy <pvc>', 'one more TYPE/NAME, spelt as for resolve and recover (repeatable)', repeated)
    .option('--other-namespaces', 'let the files name other namespaces than that of -n')
    .option('--ignore-not-found', 'take a name on the command line that does not exist as already deleted')
    .option('--backup <file>', 'first save the objects in this new file, for restore (it holds no disks)');
  examples(withPolicyFlags(withKubectlFlags(withOperationFlags(command), { allNamespaces: false })), [
    '$0 teardown namespace/shop --dry-run',
    '$0 teardown -f app.yaml -n shop --backup shop.json',
    '$0 teardown statefulset/db secret/db pvc/data-db-0 -n shop',
  ]).action(teardown);
}
