import { basename } from 'node:path';
import { inspect } from 'node:util';
import { Command, CommanderError } from 'commander';
import { messageOf, UserError } from '../util/errors.ts';
import { mask } from '../util/mask/mask.ts';
import { commandFirst } from './arguments.ts';
import { EXIT } from './exit.ts';
import { warn } from './stderr.ts';
import { guardStdout } from './stdout.ts';
import { VERSION } from './version.ts';

function fail(error: unknown): void {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.ok : EXIT.failed;
  if (error instanceof CommanderError) return;
  const lines = error instanceof UserError ? messageOf(error).split('\n') : [messageOf(error)];
  for (const line of lines) warn(line);
  if (process.env.GRACEGUARD_DEBUG) console.error(mask(inspect(error)));
}

async function main(args: readonly string[]): Promise<void> {
  const calledAs = basename(process.argv[1] ?? '');
  const program = new Command(calledAs.startsWith('kubectl') ? 'kubectl graceguard' : 'graceguard')
    .description('Prevents, explains and safely resolves what is stuck in Terminating.')
    .version(VERSION)
    .exitOverride();
  // `__complete` is Cobra's name for it. It serves where the program has only one name, as under krew.
  const typed = args[0] === '__complete' ? args.slice(1) : calledAs.startsWith('kubectl_complete-') && args;
  if (typed) {
    const { complete } = await import('./complete.ts');
    console.log(await complete(program, typed));
    // A lookup that ran out of time may still be waiting, and the shell with it.
    process.stdout.write('', () => process.exit());
  } else await program.parseAsync(await commandFirst(program, args), { from: 'user' });
}

guardStdout((error) => {
  fail(error);
  process.exit();
});

// Node exits with 0 when nothing is left to wait for, and that would say that all is well.
const failUnfinished = (): void => fail(new Error('the command stopped before it finished. This is a bug.'));
process.once('beforeExit', failUnfinished);

void main(process.argv.slice(2))
  .catch((error: unknown) => {
    fail(error);
    // A command that failed while starting may have left a server listening.
    setTimeout(() => process.exit(), 100).unref();
  })
  .finally(() => process.off('beforeExit', failUnfinished));
