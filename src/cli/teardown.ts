import type { Command } from 'commander';
import { batched } from '../cluster/views/batched.ts';
import { liveView } from '../cluster/views/live.ts';
import { identitiesIn, identitiesOf, lookUpNamed } from '../commands/teardown/named.ts';
import { planTeardown } from '../commands/teardown/teardown.ts';
import { parseTargets } from '../commands/why/targets.ts';
import type { PolicyFlags } from '../policy/store.ts';
import { UserError } from '../util/errors.ts';
import {
  connect,
  examples,
  type KubectlFlags,
  policyFrom,
  repeated,
  withKubectlFlags,
  withPolicyFlags,
} from './flags.ts';
import { type OperationFlags, operate, withOperationFlags } from './operation.ts';

interface TeardownFlags extends KubectlFlags, PolicyFlags, OperationFlags {
  readonly filename?: readonly string[];
  readonly otherNamespaces?: boolean;
}

async function teardown(args: readonly string[], flags: TeardownFlags, command: Command): Promise<void> {
  const { filename: files = [] } = flags;
  if (args.length + files.length === 0) throw new UserError('name what to tear down: TYPE/NAME, or -f FILE.');
  const targets = parseTargets(args);
  const [policy, listed] = await Promise.all([
    policyFrom(flags),
    identitiesIn(files, flags.otherNamespaces ? undefined : flags.namespace),
  ]);
  const api = await connect(flags);
  const view = batched(liveView(api));
  const typed = await identitiesOf(targets, view);
  const named = await lookUpNamed([...typed, ...listed], flags.namespace ?? api.namespace ?? 'default', view);
  await operate(await planTeardown(named, { api, view, policy, typed }), { api, policy, flags, command });
}

export function register(program: Command): void {
  const command = program
    .command('teardown')
    .description('delete an application in an order that finishes, or say what would hang')
    .argument('[TYPE/NAME...]', 'the objects, or a whole namespace')
    .option('-f, --filename <path>', 'a file or folder that lists them, or - for standard input (repeatable)', repeated)
    .option('--other-namespaces', 'let the files name other namespaces than that of -n');
  examples(withPolicyFlags(withKubectlFlags(withOperationFlags(command), { allNamespaces: false })), [
    '$0 teardown namespace/shop --dry-run',
    '$0 teardown -f app.yaml -n shop',
    '$0 teardown statefulset/db secret/db pvc/data-db-0 -n shop',
  ]).action(teardown);
}
