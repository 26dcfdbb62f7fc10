import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { inspect } from 'node:util';
import { Command, CommanderError } from 'commander';
import { messageOf, UserError } from '../util/errors.ts';
import { mask } from '../util/mask/mask.ts';
import { commandFirst } from './arguments.ts';
import { EXIT } from './exit.ts';
import { warn } from './stderr.ts';
import { guardStdout } from './stdout.ts';

function fail(error: unknown): void {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.ok : EXIT.failed;
  if (error instanceof CommanderError) return;
  const lines = error instanceof UserError ? messageOf(error).split('\n') : [messageOf(error)];
  for (const line of lines) warn(line);
  if (process.env.GRACEGUARD_DEBUG) console.error(mask(inspect(error)));
}

async function main(args: readonly string[]): Promise<void> {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const calledAs = basename(process.argv[1] ?? '');
  const program = new Command(calledAs.startsWith('kubectl') ? 'kubectl graceguard' : 'graceguard')
    .description('Prevents, explains and safely resolves what is stuck in Terminating.')
    .version(version)
    .exitOverride();
  if (calledAs.startsWith('kubectl_complete-')) {
    const { complete } = await import('./complete.ts');
    console.log(await complete(program, args));
    // A lookup that ran out of time may still be waiting, and the shell with it.
    process.stdout.write('', () => process.exit());
  } else await program.parseAsync(await commandFirst(program, args), { from: 'user' });
}

guardStdout((error) => {
  fail(error);
  process.exit();
});

await main(process.argv.slice(2)).catch((error: unknown) => {
  fail(error);
  // A command that failed while starting may have left a server listening.
  setTimeout(() => process.exit(), 100).unref();
});
