import { type Command, Option } from 'commander';
import { planLift } from '../../commands/recover/lift.ts';
import { planRecovery } from '../../commands/recover/powered-off.ts';
import { kindNamed, parseTargets } from '../../commands/why/targets.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { UserError } from '../../util/errors.ts';
import {
  claimsToDestroy,
  invoke,
  type OperationFlags,
  operate,
  warnOfUnmatched,
  withDestroyFlag,
  withOperationFlags,
} from './operation.ts';

interface RecoverFlags extends OperationFlags {
  readonly poweredOff?: boolean;
  readonly lift?: boolean;
}

async function recover(argument: string, flags: RecoverFlags, command: Command): Promise<void> {
  const [target] = parseTargets([argument]);
  if (!target || kindNamed(target.type ?? 'node') !== 'Node')
    throw new UserError(
      `recover takes a node. To find the node of a stuck object, run: ${whyCommand(flags.namespace, argument)}`,
    );
  const invocation = await invoke(flags, command);
  const recovery = { ...invocation, nodeName: target.name };
  const consent = { poweredOff: flags.poweredOff ?? false, destroy: claimsToDestroy(flags, flags.namespace ?? '') };
  const plan = await (flags.lift ? planLift(recovery) : planRecovery(recovery, consent));
  warnOfUnmatched(consent.destroy, plan.impact);
  await operate(plan, invocation);
}

export function register(program: Command): void {
  const command = program
    .command('recover')
    .description("move a dead node's pods and volumes to other nodes, using the out-of-service taint")
    .argument('<NODE>', 'the node, as NAME or node/NAME')
    .option('--powered-off', 'confirm that the machine is off, and add the taint')
    .addOption(new Option('--lift', 'remove the taint once the node is back').conflicts(['poweredOff', 'destroy']));
  withOperationFlags(withDestroyFlag(command), ['$0 recover worker-3 --powered-off', '$0 recover worker-3 --lift']);
  // A node has no namespace, so -n matters only to a --destroy that gives none.
  command.options.find(({ long }) => long === '--namespace')?.hideHelp();
  command.action(recover);
}
