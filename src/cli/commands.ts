import type { Command } from 'commander';

/** Every command, in the order of the help. Each is loaded on demand, so that none pays for another's dependencies. */
const COMMANDS: Readonly<Record<string, () => Promise<{ register(program: Command): void }>>> = {
  why: () => import('./why.ts'),
  dump: () => import('./dump.ts'),
  impact: () => import('./impact.ts'),
  resolve: () => import('./resolve.ts'),
  recover: () => import('./recover.ts'),
  teardown: () => import('./teardown.ts'),
  restore: () => import('./restore.ts'),
  check: () => import('./check.ts'),
  audit: () => import('./audit.ts'),
  report: () => import('./report.ts'),
  serve: () => import('./serve.ts'),
  watchdog: () => import('./watchdog.ts'),
  inspect: () => import('./inspect.ts'),
  agent: () => import('./agent.ts'),
  'webhook-config': () => import('./webhook-config.ts'),
  'admission-policy': () => import('./admission-policy.ts'),
  doctor: () => import('./doctor.ts'),
};

export const COMMAND_NAMES: readonly string[] = Object.keys(COMMANDS);

/** Adds these commands to the program, unless it has them. */
export async function loadCommands(program: Command, names = COMMAND_NAMES): Promise<void> {
  const wanted = names.filter((name) => !program.commands.some((command) => command.name() === name));
  for (const module of await Promise.all(wanted.map((name) => COMMANDS[name]?.()))) module?.register(program);
}
