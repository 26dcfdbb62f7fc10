import { type Command, Option } from 'commander';
import { planLift } from '../../commands/recover/lift.ts';
import { planRecovery } from '../../commands/recover/powered-off.ts';
import { kindNamed, parseTargets } from '../../commands/why/targets.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { UserError } from '../../util/errors.ts';
import { connect, examples, type KubectlFlags, policyFrom, withKubectlFlags, withPolicyFlags } from '../flags.ts';
import {
  claimsToDestroy,
  type DestroyFlags,
  ERRORS_ONLY,
  type OperationFlags,
  operate,
  warnOfUnmatched,
  withDestroyFlag,
  withOperationFlags,
} from './operation.ts';

interface RecoverFlags extends KubectlFlags, PolicyFlags, OperationFlags, DestroyFlags {
  readonly poweredOff?: boolean;
  readonly lift?: boolean;
}

async function recover(argument: string, flags: RecoverFlags, command: Command): Promise<void> {
  const [target] = parseTargets([argument]);
  if (!target || kindNamed(target.type ?? 'node') !== 'Node')
    throw new UserError(
      `recover takes a node. To find the node behind it, run: ${whyCommand(flags.namespace, argument)}`,
    );
  const policy = await policyFrom(flags);
  const api = await connect(flags);
  const recovery = { api, policy, log: ERRORS_ONLY, nodeName: target.name };
  const consent = { poweredOff: flags.poweredOff ?? false, destroy: claimsToDestroy(flags, flags.namespace ?? '') };
  const plan = await (flags.lift ? planLift(recovery) : planRecovery(recovery, consent));
  warnOfUnmatched(consent.destroy, plan.impact);
  await operate(plan, { api, policy, flags, command });
}

export function register(program: Command): void {
  const command = program
    .command('recover')
    .description("move a dead node's pods and volumes to other nodes, or free the node once it is back")
    .argument('<NODE>', 'the node, as NAME or node/NAME')
    .option('--powered-off', 'you have made sure that the machine is off: fence it')
    .addOption(new Option('--lift', 'lift the fence from a node that is back').conflicts(['poweredOff', 'destroy']));
  withPolicyFlags(withKubectlFlags(withOperationFlags(withDestroyFlag(command)), { allNamespaces: false }));
  // A node is in no namespace, so it matters only to a --destroy that gives none.
  command.options.find(({ long }) => long === '--namespace')?.hideHelp();
  examples(command, ['$0 recover worker-3 --powered-off', '$0 recover worker-3 --lift']).action(recover);
}
